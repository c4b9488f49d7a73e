"""Time per pixel as a model's image grows, beside LiteRT with XNNPACK."""

from math import sqrt

from . import models, peers
from .markdown import print_heading, print_table
from .options import Options
from .worker import interleaved_medians
from .workspace import Command, output_of, progress

PIXEL_FACTORS = [1, 2, 4, 10]
# Sides grow by a multiple of the usual total strides, so that the branches of a model still meet.
SIDE_STEP = 64


def grown(side: float, pixel_factor: int) -> int:
    return int(side) + SIDE_STEP * round(side * (sqrt(pixel_factor) - 1) / SIDE_STEP)


# Given an image's file, prints its height and width. Given also another file and size, repeats the image to fill that.
RESIZE = """
import sys, numpy
image = numpy.load(sys.argv[1])
print(*image.shape[1:3])
if sys.argv[2:]:
    numpy.save(sys.argv[2], numpy.resize(image, (len(image), *map(int, sys.argv[3:]), image.shape[3])))
"""


def measure(options: Options, workers: dict[str, Command], case: models.Case, threads: str) -> list[list[str]]:
    path, image = case.model, case.inputs[0]
    resize: Command = [peers.host_python(options.workspace), "-c", RESIZE, image]
    height, width = map(int, output_of(resize).split())
    sizes = sorted({(grown(height, factor), grown(width, factor)) for factor in PIXEL_FACTORS})
    commands: dict[tuple[str, tuple[int, int]], Command] = {}
    for size in sizes:
        resized = image.with_stem(f"{size[0]}x{size[1]}")
        output_of([*resize, resized, *map(str, size)])
        commands |= {(side, size): [*worker, path, threads, resized] for side, worker in workers.items()}
    times = interleaved_medians(commands, options.rounds)
    per_pixel = {(side, size): ms * 1e6 / (size[0] * size[1]) for (side, size), ms in times.items()}

    rows = []
    for size in sizes:
        row = [path.stem, threads, f"{size[0]}x{size[1]}", f"{size[0] * size[1] / (height * width):.1f}"]
        for side in workers:
            row += [f"{per_pixel[side, size]:.1f}", f"{per_pixel[side, size] / per_pixel[side, sizes[0]]:.2f}"]
        rows.append(row)
    return rows


def report(options: Options) -> None:
    cases = models.select(options, models.REPRESENTATIVE)
    trefoil = options.workspace.program("host", "model_worker")
    workers: dict[str, Command] = {"Trefoil": [trefoil], "LiteRT": peers.on_host(options.workspace, "LiteRT")}
    version = peers.version_of(options.workspace, "LiteRT")

    rows = []
    for case in cases:
        progress(f"resizing {case.model.stem}")
        for threads in map(str, options.threads or [1]):
            rows += measure(options, workers, case, threads)

    print_heading(
        "Larger images",
        f"Wall time per pixel, beside LiteRT {version} with XNNPACK. Medians of {options.rounds} interleaved "
        "rounds. Pixels and growth are relative to the model's own size: a growth of 1 is linear.",
    )
    print_table(["Model", "Threads>", "Image>", "Pixels>", "Trefoil, ns>", "Growth>", "LiteRT, ns>", "Growth>"], rows)
