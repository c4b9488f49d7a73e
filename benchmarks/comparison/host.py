"""Wall time of whole models on this computer, against LiteRT with XNNPACK."""

import os
import platform
import re
from pathlib import Path
from typing import NamedTuple

from . import litert, models
from .markdown import SUMMARY_COLUMNS, print_heading, print_table, summary_cells
from .options import Options
from .worker import interleaved_medians
from .workspace import Command, progress


class Peer(NamedTuple):
    name: str
    version: str
    worker: Command


def processor() -> str:
    name = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{name[1] if name else platform.machine()} with {len(os.sched_getaffinity(0))} cores"


def report(options: Options) -> None:
    paths = models.select(options, models.ALL)
    version, worker = litert.on_host(options.workspace)
    peer = Peer("LiteRT", f"{version} with XNNPACK", worker)
    compare(options, "Whole models on the host, in wall time", paths, peer)


def compare(options: Options, title: str, paths: list[Path], peer: Peer) -> None:
    trefoil = options.workspace.program("host", "model_worker")
    workers: dict[str, Command] = {"Trefoil": [trefoil], peer.name: peer.worker}
    counts = options.threads or [1, 2]

    times = {}
    for path in paths:
        progress(f"timing {path.stem}")
        commands = {(side, n): [*worker, path, str(n)] for n in counts for side, worker in workers.items()}
        times[path.stem] = interleaved_medians(commands, options.rounds)

    print_heading(
        title,
        f"Against {peer.name} {peer.version}, on {processor()}. Medians of {options.rounds} interleaved "
        "rounds. A ratio under 1 favours Trefoil.",
    )
    summary = []
    for n in counts:
        ratios = {model: ms["Trefoil", n] / ms[peer.name, n] for model, ms in times.items()}
        sped_up = list(workers) if n > 1 and 1 in counts else []
        print_table(
            [
                f"{n} thread{'s' if n > 1 else ''}",
                *(f"{side}, ms>" for side in workers),
                "Ratio>",
                *(f"{side}'s speed-up>" for side in sped_up),
            ],
            [
                [
                    model,
                    *(f"{ms[side, n]:.3f}" for side in workers),
                    f"{ratios[model]:.2f}",
                    *(f"{ms[side, 1] / ms[side, n]:.2f}" for side in sped_up),
                ]
                for model, ms in times.items()
            ],
        )
        summary.append([str(n), *summary_cells(ratios)])
    print_table(["Threads>", *SUMMARY_COLUMNS], summary)
