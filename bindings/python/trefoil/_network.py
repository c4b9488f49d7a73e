"""A model that is ready to run on one backend."""

import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InvalidArgumentError, whole_number
from ._inputs import InputArranger, Inputs, Names
from ._model import FilePath, Model, Port


class LayerTime(NamedTuple):
    """One row of a profile. Layers that were fused share a row."""

    name: str
    op: str
    backend: str
    kernel: str
    milliseconds: float


def _has_open_length(port: Port) -> bool:
    """Whether an axis other than the batch is open. An input's only axis is a length."""
    shape = port.shape or ()
    return None in (shape[1:] or shape)


class Network:
    """Runs a model. Threads may share a network, and then take turns; give each its own to run them at once.

    Args:
        model: A path, the bytes of a file, or a `Model`.
        backend: Where to run.
        threads: How many CPU threads to use. 0 means one for each fast core.
        shapes: The first shapes of some inputs, by name. Only a state with open axes needs one.
        states: From the name of an input to that of the output which becomes it after each run, such as a key-value
            cache. A state starts as zeros and stays inside the network, so `run` neither needs nor returns it.
        taps: Names of tensors inside the model, which `run` then returns too.
        half_precision: Runs the float32 layers in float16.
        seed: For random operators.
        cache_capacity: The length for which a state that grows has room from the start.
        cache_directory: A folder in which OpenCL's compiled programs are kept for the next start.
        tuning: A file that `trefoil tune` wrote, for OpenCL.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    def __init__(
        self,
        model: FilePath | bytes | Model,
        backend: Literal["cpu", "opencl", "reference"] = "cpu",
        threads: int = 0,
        *,
        shapes: Mapping[str, Sequence[int]] | None = None,
        states: Mapping[str, str] | None = None,
        taps: Sequence[str] = (),
        half_precision: bool = False,
        seed: int = 0,
        cache_capacity: int = 0,
        cache_directory: FilePath = "",
        tuning: FilePath | None = None,
    ) -> None:
        if backend not in _native.Backend.__members__:
            raise InvalidArgumentError(f"the backend must be 'cpu', 'opencl' or 'reference', not {backend!r}")
        self._model = model if isinstance(model, Model) else Model(model)
        self.inputs, self.outputs = self._model.inputs, self._model.outputs
        tuning_text = Path(tuning).read_text("utf-8") if tuning else ""
        self._context = _native.Context.create(
            _native.Backend[backend], whole_number("threads", threads, 31), os.fsencode(cache_directory), tuning_text
        )

        self._options = _native.Options()
        self._options.tied_inputs = dict(states or {})
        self._options.taps = [taps] if isinstance(taps, str) else list(taps)
        self._options.half_precision = bool(half_precision)
        self._options.seed = whole_number("seed", seed, 64)
        self._options.cache_capacity = whole_number("cache_capacity", cache_capacity, 31)

        self._find_input, find_output = Names("input", self.inputs).find, Names("output", self.outputs).find
        self._state_outputs = {self._find_input(name): find_output(output) for name, output in (states or {}).items()}
        self._is_state = [index in self._state_outputs for index in range(len(self.inputs))]
        self._arrange = InputArranger(self.inputs, self._is_state).arrange
        self._results = self._name_results()
        self._first_shapes = self._choose_first_shapes(shapes or {})
        self._lock = threading.Lock()
        self._runner: _native.Runner | None = None
        try:
            self._configure([None] * len(self.inputs))
        except InvalidArgumentError:
            # An open axis was taken as 1, which may be too short for the model. The first run brings the real length.
            given = {self._find_input(name) for name in shapes or {}}
            if not any(_has_open_length(port) for index, port in enumerate(self.inputs) if index not in given):
                raise

    def run(self, inputs: Inputs) -> dict[str, NDArray[Any]]:
        """Takes arrays by name, or in the model's order, and gives new arrays by output name.

        The network follows the shapes of the arrays. Other Python threads go on while it runs.
        """
        arrays = self._arrange(inputs)
        with self._lock:
            outputs = (self._runner or self._configure(arrays)).run(arrays)
        return dict(zip(self._results, outputs))  # noqa: B905 - a keyword here would double the cost of this line

    def profile(self, inputs: Inputs) -> list[LayerTime]:
        """Runs one layer at a time, and gives the time that each took. States advance as in `run`."""
        arrays = self._arrange(inputs)
        with self._lock:
            return [LayerTime(*row) for row in (self._runner or self._configure(arrays)).profile(arrays)]

    def state(self, name: str) -> NDArray[Any]:
        """A copy of the state with this input's name. To set a state, pass it to `run` by that name."""
        index = self._find_input(name)
        if index not in self._state_outputs:
            raise InvalidArgumentError(f"input {name!r} is not among the network's states")
        with self._lock:
            if not self._runner:
                return np.zeros(self._first_shapes[index], self.inputs[index].dtype)
            return self._runner.output(self._state_outputs[index])

    def reset(self) -> None:
        """Returns every state, the model's own included, to what it was before the first run."""
        with self._lock:
            if self._runner:
                self._runner.reset()

    def cancel(self) -> None:
        """From another thread: makes the run that is in progress raise `CancelledError`."""
        if self._runner:
            self._runner.cancel()

    def _name_results(self) -> dict[str, int]:
        results: dict[str, int] = {}
        for index, name in enumerate([port.name for port in self.outputs] + self._options.taps):
            if index in self._state_outputs.values():
                continue
            # A file may give two outputs one name, and neither may be lost.
            while name in results:
                name += f":{index}"
            results[name] = index
        return results

    def _choose_first_shapes(self, shapes: Mapping[str, Sequence[int]]) -> list[Sequence[int]]:
        given = {
            self._find_input(name): [whole_number(f"each length in the shape of {name!r}", each, 31) for each in shape]
            for name, shape in shapes.items()
        }
        for index in self._state_outputs.keys() - given.keys():
            port = self.inputs[index]
            # A cache that started with one position of zeros would give wrong results without a word.
            if None in (port.shape or ()):
                raise InvalidArgumentError(
                    f"the state '{port.name}' has the shape {port.shape}, so `shapes` must say how it starts; "
                    "a cache that grows starts with a length of 0"
                )
        return [
            given.get(index, [1 if extent is None else extent for extent in port.shape or ()])
            for index, port in enumerate(self.inputs)
        ]

    def _configure(self, arrays: Sequence[NDArray[Any] | None]) -> _native.Runner:
        self._options.set_shapes(
            [
                first if array is None or is_state else array.shape
                for array, first, is_state in zip(arrays, self._first_shapes, self._is_state, strict=True)
            ]
        )
        results = list(self._results.values())
        self._runner = _native.Runner(self._context, self._model._native, self._options, self._is_state, results)
        return self._runner
