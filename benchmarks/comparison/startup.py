"""Time and memory from a model's file to its first result, against LiteRT with XNNPACK."""

from statistics import median

from . import litert, models
from .markdown import print_heading, print_table
from .options import Options
from .worker import ask_fresh_worker
from .workspace import Command, progress

PROCESSES = 7


def measure(commands: list[Command]) -> list[tuple[float, float]]:
    """The median milliseconds and MiB of each command. They take turns."""
    rounds = [[ask_fresh_worker(command, "startup") for command in commands] for _ in range(PROCESSES)]
    return [
        (median(ms for ms, _ in answers), median(kib for _, kib in answers) / 1024)
        for answers in zip(*rounds, strict=True)
    ]


def compared(ours: float, theirs: float) -> list[str]:
    return [f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"]


def report(options: Options) -> None:
    paths = models.select(options, models.ALL)
    trefoil = options.workspace.program("host", "model_worker")
    peer = litert.on_host(options.workspace)

    rows = []
    for path in paths:
        progress(f"loading {path.stem}")
        for threads in map(str, options.threads or [1]):
            (our_ms, our_mib), (peer_ms, peer_mib) = measure([[trefoil, path, threads], [*peer.worker, path, threads]])
            rows.append([path.stem, threads, *compared(our_ms, peer_ms), *compared(our_mib, peer_mib)])

    print_heading(
        "From the file to the first result",
        f"Wall time, and growth of the peak resident memory, against LiteRT {peer.version} with XNNPACK. Medians of "
        f"{PROCESSES} fresh processes, whose own start is left out. A ratio under 1 favours Trefoil.",
    )
    print_table(
        ["Model", "Threads>", "Trefoil, ms>", "LiteRT, ms>", "Ratio>", "Trefoil, MiB>", "LiteRT, MiB>", "Ratio>"], rows
    )
