"""A race of whole models on this computer, against every peer that can run each."""

import os
import platform
import re
from pathlib import Path

from . import models, peers
from .markdown import SUMMARY_COLUMNS, print_heading, print_table, summary_cells
from .options import Options
from .worker import interleaved_medians
from .workspace import Command, progress


def processor() -> str:
    name = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{name[1] if name else platform.machine()} with {len(os.sched_getaffinity(0))} cores"


def report(options: Options) -> None:
    workspace = options.workspace
    cases = models.select(options)
    trefoil = workspace.program("host", "model_worker")
    versions = ", ".join(f"{peer} {peers.version_of(workspace, peer)}" for peer in peers.PACKAGES)
    print_heading(
        "Whole models on the host, in wall time",
        f"Milliseconds against {versions}, on {processor()}. Medians of {options.rounds} interleaved rounds. The ratio "
        "is to the fastest peer, and under 1 favours Trefoil. A peer has no figure for a model that it cannot run.",
    )
    summary = []
    for threads in options.threads or [1, 2]:
        rows, ratios = {}, {}
        for case in cases:
            name = case.model.name
            progress(f"timing {name}")
            rivals = [peers.native_to(case.model), "OpenVINO", "MNN"]
            workers: dict[str, Command] = {
                "Trefoil": [trefoil],
                **{peer: peers.on_host(workspace, peer) for peer in rivals},
            }
            commands = {side: [*worker, *case.arguments(threads)] for side, worker in workers.items()}
            times = interleaved_medians(commands, options.rounds, may_refuse=rivals)
            if theirs := [times[peer] for peer in rivals if peer in times]:
                ratios[name] = times["Trefoil"] / min(theirs)
                rows[name] = [f"{times[side]:.3f}" if side in times else "" for side in workers]
        print_table(
            [f"Threads: {threads}", "Trefoil>", "LiteRT or ONNX Runtime>", "OpenVINO>", "MNN>", "Ratio>"],
            [[name, *rows[name], f"{ratios[name]:.2f}"] for name in sorted(ratios, key=lambda name: -ratios[name])],
        )
        summary.append([str(threads), *summary_cells(ratios)])
    print_table(["Threads>", *SUMMARY_COLUMNS], summary)
