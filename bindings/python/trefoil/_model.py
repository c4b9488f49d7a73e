"""A model's file, and what it says of its inputs and outputs."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import InvalidArgumentError, whole_number

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Port:
    """An input or an output, as the file declares it."""

    name: str
    signature_name: str
    """What the model's author called it, where a .tflite signature says so. Otherwise it is empty."""
    dtype: np.dtype[Any] | None
    """It is None only for an output whose type the file does not declare."""
    scale: float
    """A stored integer stands for scale * (stored - zero_point). The scale is 0 if the port is not quantised."""
    zero_point: int
    shape: tuple[int | None, ...] | None
    """An input has None for each open axis. An output has no shape here, since that follows from the inputs."""

    def quantize(self, values: ArrayLike) -> NDArray[Any]:
        """The integers that stand for these real values. Values out of range saturate."""
        if not self.scale or self.dtype is None:
            return np.asarray(values, self.dtype)
        scaled = (np.asarray(values, np.float32) / np.float32(self.scale)).astype(np.float64)
        if np.isnan(scaled).any():
            raise InvalidArgumentError(f"NaN cannot be quantised for '{self.name}'")
        # The library rounds halves away from zero, and NumPy would round them to even.
        stored = np.trunc(scaled + np.copysign(0.5, scaled)) + self.zero_point
        return np.asarray(np.clip(stored, np.iinfo(self.dtype).min, np.iinfo(self.dtype).max), self.dtype)

    def dequantize(self, stored: ArrayLike) -> NDArray[Any]:
        """The real values that these integers stand for."""
        if not self.scale:
            return np.asarray(stored)
        return np.asarray((np.asarray(stored, np.float32) - self.zero_point) * np.float32(self.scale))


class Model:
    """A verified .tflite or .onnx file, from a path or from its bytes. Any number of networks may share it.

    The limits are for files that you do not trust: a model that asks for more is refused.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    def __init__(
        self,
        file: FilePath | bytes,
        *,
        max_tensor_bytes: int | None = None,
        max_total_bytes: int | None = None,
        max_nodes: int | None = None,
        max_nesting: int | None = None,
        max_iterations: int | None = None,
    ) -> None:
        limits = _native.Limits()
        for name, limit in {
            "tensor_bytes": max_tensor_bytes,
            "total_bytes": max_total_bytes,
            "nodes": max_nodes,
            "nesting": max_nesting,
            "iterations": max_iterations,
        }.items():
            if limit is not None:
                setattr(limits, name, whole_number(f"max_{name}", limit, 31 if name == "nesting" else 64))
        if isinstance(file, bytes):
            self._native = _native.Model.from_memory(file, limits)
        elif b"\0" in os.fsencode(file):
            raise InvalidArgumentError("a path cannot hold a null character")
        else:
            self._native = _native.Model.load(os.fsencode(file), limits)

        self.inputs = tuple(
            Port(name, alias, dtype, scale, zero_point, self._with_open_axes(index, shape))
            for index, (name, alias, shape, dtype, scale, zero_point) in enumerate(self._native.inputs())
        )
        self.outputs = tuple(
            Port(name, alias, dtype, scale, zero_point, None)
            for name, alias, _, dtype, scale, zero_point in self._native.outputs()
        )

    def _with_open_axes(self, index: int, shape: tuple[int, ...]) -> tuple[int | None, ...]:
        open_axes = self._native.open_axes(index)
        return tuple(None if axis in open_axes else extent for axis, extent in enumerate(shape))
