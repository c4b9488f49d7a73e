"""Seeded single layers against ONNX Runtime or LiteRT, and against the machine's limits, worst first."""

import hashlib
import json
from pathlib import Path

from . import host, models, peers
from .markdown import SUMMARY_COLUMNS, print_heading, print_table, summary_cells
from .options import Options
from .worker import interleaved_medians
from .workspace import ROOT, Command, MeasurementError, output_of, progress

GENERATOR = ROOT / "benchmarks/cliff_layers.py"
TURN_MS = 5


def generated(options: Options) -> Path:
    workspace = options.workspace
    digest = hashlib.sha256(GENERATOR.read_bytes()).hexdigest()[:8]
    folder = workspace.peers / f"cliffs-{digest}-{options.seed}-{options.draws}"
    if not (folder / "layers.json").exists():
        progress("drawing the layers")
        choices = [str(options.seed), str(options.draws)]
        output_of([peers.host_python(workspace), GENERATOR, workspace.command(), folder, *choices])
    return folder


def report(options: Options) -> None:
    workspace = options.workspace
    trefoil = workspace.program("host", "model_worker")
    folder = generated(options)
    work = json.loads((folder / "layers.json").read_text())
    threads = (options.threads or [1])[0]

    times = {}
    for name in filter(options.only.search, work):
        progress(f"timing {name}")
        case = models.with_recorded_inputs(workspace, folder / name)
        workers: dict[str, Command] = {
            "ours": [trefoil],
            "theirs": peers.on_host(workspace, peers.native_to(case.model)),
        }
        commands = {side: [*worker, *case.arguments(threads)] for side, worker in workers.items()}
        ms = interleaved_medians(commands, options.rounds, may_refuse=["theirs"], turn_ms=TURN_MS)
        if "theirs" in ms:
            times[name] = ms
    if not times:
        raise MeasurementError("the filters leave no layer")

    def best_rate(quantity: str, suffix: str) -> float:
        alike = (name for name in times if name.endswith(suffix))
        return max(float(work[name][quantity]) / min(times[name].values()) for name in alike) or 1

    def roofline_ms(name: str) -> float:
        return max(float(work[name][each]) / best_rate(each, Path(name).suffix) for each in ("bytes", "macs"))

    ratios = {name: ms["ours"] / ms["theirs"] for name, ms in times.items()}
    print_heading(
        "Single layers on the host, in wall time",
        f"Float against ONNX Runtime and int8 against LiteRT, on {host.processor()}; threads: {threads}. A ratio under "
        "1 favours Trefoil. The roofline is the time that a layer's bytes or its multiply-adds would take, whichever "
        "is longer, at the best rate that either side reached for its type in this run.",
    )
    rows = []
    for name in sorted(ratios, key=lambda name: -ratios[name]):
        ours, theirs = times[name]["ours"], times[name]["theirs"]
        rows.append([name, f"{ours:.4f}", f"{theirs:.4f}", f"{ratios[name]:.2f}", f"{ours / roofline_ms(name):.1f}"])
    print_table(["Layer", "Trefoil, ms>", "Peer, ms>", "Ratio>", "Over the roofline>"], rows)
    above = sum(ratio > 1.5 for ratio in ratios.values())
    print_table(["Layers>", "Above 1.5>", *SUMMARY_COLUMNS], [[str(len(ratios)), str(above), *summary_cells(ratios)]])
