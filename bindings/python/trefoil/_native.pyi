import enum
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

__version__: str

class Limits:
    tensor_bytes: int
    total_bytes: int
    nodes: int
    nesting: int
    iterations: int

# The name, the name in the signature, the shape, the type, the scale and the zero point.
_Port = tuple[str, str, tuple[int, ...], np.dtype[Any] | None, float, int]

class Model:
    @staticmethod
    def load(path: bytes, limits: Limits, /) -> Model: ...
    @staticmethod
    def from_memory(file: bytes, limits: Limits, /) -> Model: ...
    def inputs(self) -> list[_Port]: ...
    def outputs(self) -> list[_Port]: ...
    def open_axes(self, input: int, /) -> tuple[int, ...]: ...

class Backend(enum.Enum):
    reference = 0
    cpu = 1
    opencl = 2

class Context:
    @staticmethod
    def create(backend: Backend, threads: int, cache_directory: bytes, tuning: str, /) -> Context: ...

class Options:
    taps: list[str]
    tied_inputs: dict[str, str]
    half_precision: bool
    seed: int
    cache_capacity: int
    def set_shapes(self, shapes: Sequence[Sequence[int]], /) -> None: ...

class Runner:
    def __init__(
        self, context: Context, model: Model, options: Options, is_state: list[bool], results: list[int], /
    ) -> None: ...
    def run(self, arrays: list[NDArray[Any] | None], /) -> list[NDArray[Any]]: ...
    def profile(self, arrays: list[NDArray[Any] | None], /) -> list[tuple[str, str, str, str, float]]: ...
    def output(self, index: int, /) -> NDArray[Any]: ...
    def reset(self) -> None: ...
    def cancel(self) -> None: ...
