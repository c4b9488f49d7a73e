"""Time per pixel as a model's image grows, beside LiteRT with XNNPACK."""

from math import sqrt
from pathlib import Path

from . import litert, models
from .markdown import print_heading, print_table
from .options import Options
from .worker import ask_fresh_worker, interleaved_medians
from .workspace import Command, MeasurementError, progress

PIXEL_FACTORS = [1, 2, 4, 10]
# Sides grow by a multiple of the usual total strides, so that the branches of a model still meet.
SIDE_STEP = 64


def grown(side: float, pixel_factor: int) -> int:
    return int(side) + SIDE_STEP * round(side * (sqrt(pixel_factor) - 1) / SIDE_STEP)


def measure(workers: dict[str, Command], path: Path, threads: str, rounds: int) -> list[list[str]]:
    shape = ask_fresh_worker([*workers["Trefoil"], path, threads], "shape")
    if len(shape) != 4:
        raise MeasurementError(f"{path.stem} does not take an image")
    sizes = sorted({(grown(shape[1], factor), grown(shape[2], factor)) for factor in PIXEL_FACTORS})
    commands = {
        (side, size): [*worker, path, threads, *map(str, size)] for size in sizes for side, worker in workers.items()
    }
    times = interleaved_medians(commands, rounds)
    per_pixel = {(side, size): ms * 1e6 / (size[0] * size[1]) for (side, size), ms in times.items()}

    rows = []
    for size in sizes:
        row = [path.stem, threads, f"{size[0]}x{size[1]}", f"{size[0] * size[1] / (shape[1] * shape[2]):.1f}"]
        for side in workers:
            row += [f"{per_pixel[side, size]:.1f}", f"{per_pixel[side, size] / per_pixel[side, sizes[0]]:.2f}"]
        rows.append(row)
    return rows


def report(options: Options) -> None:
    paths = models.select(options, models.REPRESENTATIVE)
    trefoil = options.workspace.program("host", "model_worker")
    peer = litert.on_host(options.workspace)

    rows = []
    for path in paths:
        progress(f"resizing {path.stem}")
        for threads in map(str, options.threads or [1]):
            rows += measure({"Trefoil": [trefoil], "LiteRT": peer.worker}, path, threads, options.rounds)

    print_heading(
        "Larger images",
        f"Wall time per pixel, beside LiteRT {peer.version} with XNNPACK. Medians of {options.rounds} interleaved "
        "rounds. Pixels and growth are relative to the model's own size: a growth of 1 is linear.",
    )
    print_table(["Model", "Threads>", "Image>", "Pixels>", "Trefoil, ns>", "Growth>", "LiteRT, ns>", "Growth>"], rows)
