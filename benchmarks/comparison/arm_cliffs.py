"""The seeded single layers of `cliffs` in modelled cycles, against the AArch64 wheel of ONNX Runtime or LiteRT."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from . import arm_models, armcost, cliffs, models, peers
from .markdown import SUMMARY_COLUMNS, print_heading, print_table, summary_cells
from .options import Options
from .workspace import ROOT, MeasurementError, Workspace, progress

PEER_PROGRAM = ROOT / "benchmarks/peer_regions.py"


def peer_cycles(workspace: Workspace, core: str, peer: str, layers: list[Path]) -> dict[str, int | None]:
    """By layer, with None where the peer refuses. The figures are kept beside the layers."""
    record = layers[0].parent / f"cycles-{peers.PACKAGES[peer]}-{peers.version_of(workspace, peer)}-{core}.json"
    cycles: dict[str, int | None] = json.loads(record.read_text()) if record.exists() else {}
    if missing := [layer for layer in layers if layer.name not in cycles]:
        progress(f"running {peer} on {len(missing)} layers as {core}")
        (python, *_), settings = peers.on_aarch64(workspace, peer)
        regions = armcost.measure(core, [python, "-B", PEER_PROGRAM, peer, *missing], settings)
        cycles |= {layer.name: None for layer in missing} | {region.label: region.cycles for region in regions}
        record.write_text(json.dumps(cycles))
    return cycles


def report_core(options: Options, core: str, layers: list[Path]) -> None:
    workspace = options.workspace
    theirs: dict[str, int | None] = {}
    for peer in sorted({peers.native_to(layer) for layer in layers}):
        theirs |= peer_cycles(workspace, core, peer, [layer for layer in layers if peers.native_to(layer) == peer])
    cases = [models.with_recorded_inputs(workspace, layer) for layer in layers]
    run_ours = partial(arm_models.run_once, core, [workspace.program("aarch64", "model_worker")])
    with ThreadPoolExecutor(options.jobs) as pool:
        ours = {layer.name: region.cycles for layer, region in zip(layers, pool.map(run_ours, cases), strict=True)}

    ratios = {name: ours[name] / cycles for name in ours if (cycles := theirs[name])}
    worst_first = sorted(ratios, key=lambda name: -ratios[name])
    rows = [[name, f"{ours[name]:,}", f"{theirs[name]:,}", f"{ratios[name]:.2f}"] for name in worst_first]
    print_table([f"Layer on {core}", "Trefoil>", "Peer>", "Ratio>"], rows)
    above = sum(ratio > 1.5 for ratio in ratios.values())
    print_table(["Layers>", "Above 1.5>", *SUMMARY_COLUMNS], [[str(len(ratios)), str(above), *summary_cells(ratios)]])


def report(options: Options) -> None:
    folder = cliffs.generated(options)
    layers = [folder / name for name in json.loads((folder / "layers.json").read_text()) if options.only.search(name)]
    if not layers:
        raise MeasurementError("the filters leave no layer")
    print_heading(
        "Single layers on Cortex-A, in modelled cycles",
        "Float against ONNX Runtime and int8 against LiteRT, for one warmed-up run on one thread, modelled by armcost. "
        "A ratio under 1 favours Trefoil.",
    )
    for core in options.cores or ["a76"]:
        report_core(options, core, layers)
