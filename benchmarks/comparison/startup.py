"""Time and memory from a model's file to its first result, against the peer whose format it is in."""

from statistics import median

from . import models, peers
from .markdown import SUMMARY_COLUMNS, print_heading, print_table, summary_cells
from .options import Options
from .worker import ask_fresh_worker
from .workspace import Command, MeasurementError, progress


def measure(commands: list[Command], processes: int) -> list[tuple[float, float]]:
    """The median milliseconds and MiB of each command. They take turns."""
    rounds = [[ask_fresh_worker(command, "startup") for command in commands] for _ in range(processes)]
    return [
        (median(ms for ms, _ in answers), median(kib for _, kib in answers) / 1024)
        for answers in zip(*rounds, strict=True)
    ]


def compared(ours: float, theirs: float) -> list[str]:
    return [f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"]


def report(options: Options) -> None:
    workspace = options.workspace
    trefoil = workspace.program("host", "model_worker")
    rows, ratios = [], {}
    for case in models.select(options):
        progress(f"loading {case.model.name}")
        workers: list[Command] = [[trefoil], peers.on_host(workspace, peers.native_to(case.model))]
        for threads in options.threads or [1]:
            commands = [[*worker, *case.arguments(threads)] for worker in workers]
            try:
                ask_fresh_worker(commands[1], "startup")
            except MeasurementError:
                progress(f"the peer cannot run {case.model.name}")
                break
            (our_ms, our_mib), (peer_ms, peer_mib) = measure(commands, options.rounds)
            rows.append([case.model.name, str(threads), *compared(our_ms, peer_ms), *compared(our_mib, peer_mib)])
            ratios[f"{case.model.name}, threads: {threads}"] = our_ms / peer_ms

    print_heading(
        "From the file to the first result",
        "Wall time, and growth of the peak resident memory, against LiteRT or ONNX Runtime. Medians of "
        f"{options.rounds} fresh processes, whose own start is left out. A ratio under 1 favours Trefoil.",
    )
    print_table(
        ["Model", "Threads>", "Trefoil, ms>", "Peer, ms>", "Ratio>", "Trefoil, MiB>", "Peer, MiB>", "Ratio>"], rows
    )
    print_table(SUMMARY_COLUMNS, [summary_cells(ratios)])
