"""OpenCV's side of `compare camera`. comparison/camera.py defines the arguments, and worker.py the request `time`.

Each step writes into an array that was made beforehand, and the steps are in the order that leaves the least to do.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from peer_worker import time_turn

Image = NDArray[Any]
Step = Callable[[], Image]

CONVERSIONS = {"nv21": cv2.COLOR_YUV2RGB_NV21, "i420": cv2.COLOR_YUV2RGB_I420, "rgba": cv2.COLOR_RGBA2RGB}
FILTERS = {"nearest": cv2.INTER_NEAREST_EXACT, "bilinear": cv2.INTER_LINEAR, "area": cv2.INTER_AREA}
ROTATIONS = {"90": cv2.ROTATE_90_CLOCKWISE, "180": cv2.ROTATE_180, "270": cv2.ROTATE_90_COUNTERCLOCKWISE}


def prepared(function: Callable[..., Image], *arguments: object, **options: object) -> Step:
    return partial(function, *arguments, dst=function(*arguments, **options), **options)


def fastest_normalisation(image: Image, data_type: str) -> Step:
    """Of two ways to compute (level - 128) / 128. Both take the channels alike, which is OpenCV's fastest case."""
    flat = image.reshape(len(image), -1)
    levels = np.arange(-128, 128)
    if data_type == "int8":
        ways = [prepared(cv2.LUT, flat, levels.astype(np.int8)), prepared(cv2.subtract, flat, 128, dtype=cv2.CV_8S)]
    else:
        table = (levels / 128).astype(np.float32)
        ways = [prepared(cv2.LUT, flat, table), prepared(cv2.addWeighted, flat, 1 / 128, flat, 0, -1, dtype=cv2.CV_32F)]
    return min(ways, key=lambda way: min(time_turn(way, 10)))


def main() -> None:
    pixel_format, *numbers, rotation, side_text, filter_name, fit, data_type, frame_file, result_file = sys.argv[1:]
    width, height, side = map(int, [*numbers, side_text])
    cv2.setNumThreads(1)
    image: Image = np.fromfile(frame_file, np.uint8)
    steps: list[Step] = []

    def then(function: Callable[..., Image], *arguments: object, **options: object) -> None:
        nonlocal image
        steps.append(prepared(function, image, *arguments, **options))
        image = steps[-1]()

    if pixel_format == "rgba":
        image = image.reshape(height, width, 4)
    else:
        image = image.reshape(-1, width)
        then(cv2.cvtColor, CONVERSIONS[pixel_format])
    size = (side, round(side * height / width) if fit == "letterbox" else side)
    if size != (width, height):
        then(cv2.resize, size, interpolation=FILTERS[filter_name])
    if pixel_format == "rgba":
        then(cv2.cvtColor, CONVERSIONS[pixel_format])
    if rotation in ROTATIONS:
        then(cv2.rotate, ROTATIONS[rotation])
    if fit == "letterbox":
        rows, columns = (side - image.shape[0]) // 2, (side - image.shape[1]) // 2
        then(cv2.copyMakeBorder, rows, rows, columns, columns, cv2.BORDER_CONSTANT)
    steps.append(fastest_normalisation(image, data_type))
    steps[-1]().tofile(result_file)

    for line in sys.stdin:
        print(*time_turn(lambda: [step() for step in steps], float(line.removeprefix("time"))), flush=True)


if __name__ == "__main__":
    main()
