"""From a camera's frame to a tensor on one thread, beside OpenCV.

Both workers take the fields of a Case, then the frame's file, and a file for the bytes of their first result.
"""

import random
import tempfile
from array import array
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import NamedTuple

from . import peers
from .markdown import SUMMARY_COLUMNS, print_heading, print_table, summary_cells
from .options import Options
from .worker import Worker
from .workspace import ROOT, Command, MeasurementError, progress


class Case(NamedTuple):
    format: str
    width: int
    height: int
    rotation: int
    side: int
    filter: str
    fit: str
    type: str

    @property
    def name(self) -> str:
        return f"{self.format}/{self.height}p/turn{self.rotation}/{self.fit}{self.side}/{self.filter}/{self.type}"


FILTERS = ["nearest", "bilinear", "area"]
FORMATS = ["nv21", "i420", "rgba"]
# Half turns and mirroring only reorder a table, so they cost what these two rotations do.
CASES = [
    Case(pixel_format, *frame, rotation, side, filter_name, fit, data_type)
    for pixel_format, frame, rotation, (side, fit), filter_name, data_type in product(
        FORMATS,
        [(640, 480), (1920, 1080), (3840, 2160)],
        [0, 90],
        [(224, "stretch"), (640, "letterbox")],
        FILTERS,
        ["f32", "int8"],
    )
]
# Each side rounds to whole levels, and OpenCV does so after every step.
MOST_LEVELS_APART = 2
TURN_MS = 5


def write_frame(case: Case, path: Path) -> None:
    """Noise in colours that RGB can show, as the two sides clip the others at different steps."""
    pixels = case.width * case.height
    noise = random.Random(0).randbytes
    if case.format == "rgba":
        path.write_bytes(noise(4 * pixels))
    else:
        luma = noise(pixels).translate(bytes(64 + byte // 2 for byte in range(256)))
        path.write_bytes(luma + noise(pixels // 2).translate(bytes(112 + byte // 8 for byte in range(256))))


def check_agreement(case: Case, results: list[Path]) -> None:
    # Where a centre falls exactly between two pixels, the sides may take different ones as the nearest.
    if case.filter == "nearest":
        return
    ours, theirs = (array("f" if case.type == "f32" else "b", path.read_bytes()) for path in results)
    levels = max(abs(a - b) for a, b in zip(ours, theirs, strict=True)) * (128 if case.type == "f32" else 1)
    if levels > MOST_LEVELS_APART:
        raise MeasurementError(f"{case.name}: the results are {levels} levels apart")


def measure(case: Case, workers: dict[str, Command], rounds: int) -> dict[str, float]:
    """The least milliseconds. On a busy machine a median would favour the side whose runs are interrupted less."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        write_frame(case, folder / "frame")
        arguments: Command = [*map(str, case), folder / "frame"]
        running = {
            side: stack.enter_context(Worker([*worker, *arguments, folder / side])) for side, worker in workers.items()
        }
        times: dict[str, list[float]] = {side: [] for side in workers}
        for _, (side, worker) in product(range(rounds), running.items()):
            times[side] += worker.ask(f"time {TURN_MS}")
        check_agreement(case, [folder / side for side in workers])
    return {side: min(runs) for side, runs in times.items()}


def report(options: Options) -> None:
    cases = [case for case in CASES if options.only.search(case.name) and case.type in options.types]
    if not cases:
        raise MeasurementError(f"no case matches; their names are like {CASES[0].name}")
    workers: dict[str, Command] = {
        "Trefoil": [options.workspace.program("host", "camera_worker")],
        "OpenCV": [peers.opencv_python(options.workspace), ROOT / "benchmarks/opencv_worker.py"],
    }
    rows = []
    ratios = {}
    for case in cases:
        progress(case.name)
        times = measure(case, workers, options.rounds)
        ratios[case] = times["Trefoil"] / times["OpenCV"]
        rows.append([case.name, f"{times['Trefoil']:.3f}", f"{times['OpenCV']:.3f}", f"{ratios[case]:.2f}"])

    print_heading(
        "Camera to tensor",
        f"Wall time on one thread, beside OpenCV {peers.opencv_version(options.workspace)}. "
        f"The fastest run in {options.rounds} interleaved rounds.",
    )
    print_table(["Case", "Trefoil, ms>", "OpenCV, ms>", "Ratio>"], rows)
    summary = []
    for group in product(FORMATS, FILTERS):
        if members := {case.name: ratio for case, ratio in ratios.items() if (case.format, case.filter) == group}:
            summary.append([*group, *summary_cells(members)])
    summary.append(["all", "all", *summary_cells({case.name: ratio for case, ratio in ratios.items()})])
    print_table(["Format", "Filter", *SUMMARY_COLUMNS], summary)
