"""LiteRT's side of a comparison of whole models. comparison/worker.py defines the arguments and the requests."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

FEWEST_TIMED_RUNS = 3


def process_kib(field: str) -> int:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(field) + 1])


def random_elements(shape: list[int], dtype: Any) -> NDArray[Any]:
    """Distributed as in src/cli/random_data.h."""
    generator = np.random.default_rng(0)
    if np.issubdtype(dtype, np.floating):
        values = generator.random(shape, np.float32)
        values *= 2  # in place, since a temporary would count as LiteRT's memory
        values -= 1
        return values.astype(dtype, copy=False)
    is_narrow = np.issubdtype(dtype, np.integer) and np.dtype(dtype).itemsize <= 2
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if is_narrow else (0, 1)
    return np.asarray(generator.integers(low, high, shape, dtype, endpoint=True))


def milliseconds_of(function: Callable[..., object], *arguments: object) -> float:
    begin = perf_counter()
    function(*arguments)
    return (perf_counter() - begin) * 1000


def start(model: str, threads: int, size: list[int]) -> tuple[Interpreter, float, int]:
    """The interpreter after its first result, and the milliseconds and KiB that it took to get there."""
    for dtype in (np.float32, np.int8, np.uint8):
        random_elements([64], dtype)  # pages numpy's code in, so that it is not counted
    resident_kib = process_kib("VmRSS:")
    begin = perf_counter()
    interpreter = Interpreter(model, num_threads=threads)
    if size:
        (image,) = interpreter.get_input_details()
        interpreter.resize_tensor_input(image["index"], [image["shape"][0], *size, image["shape"][3]])
    interpreter.allocate_tensors()
    milliseconds = (perf_counter() - begin) * 1000

    for port in interpreter.get_input_details():
        elements = random_elements(port["shape"], port["dtype"])
        milliseconds += milliseconds_of(interpreter.set_tensor, port["index"], elements)
        del elements
    milliseconds += milliseconds_of(interpreter.invoke)
    return interpreter, milliseconds, process_kib("VmHWM:") - resident_kib


def time_turn(interpreter: Interpreter, turn_ms: float) -> list[float]:
    interpreter.invoke()
    times: list[float] = []
    end = perf_counter() + turn_ms / 1000
    while len(times) < FEWEST_TIMED_RUNS or perf_counter() < end:
        times.append(milliseconds_of(interpreter.invoke))
    return times


def main() -> None:
    threads, *size = map(int, sys.argv[2:])
    interpreter, *startup = start(sys.argv[1], threads, size)
    if not any(node["op_name"] == "DELEGATE" for node in interpreter._get_ops_details()):
        sys.exit("litert_worker: XNNPACK took no part of the model")
    for line in sys.stdin:
        match line.split():
            case ["startup"]:
                print(*startup, flush=True)
            case ["shape"]:
                print(*interpreter.get_input_details()[0]["shape"], flush=True)
            case ["time", turn_ms]:
                print(*time_turn(interpreter, float(turn_ms)), flush=True)
            case ["region"]:
                os.access("armcost:begin", os.F_OK)
                interpreter.invoke()
                os.access("armcost:end", os.F_OK)
            case _:
                sys.exit(f"litert_worker: unknown request: {line}")


if __name__ == "__main__":
    main()
