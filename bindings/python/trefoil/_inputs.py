"""From what a caller passes to one dense array of the right type for each input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InvalidArgumentError
from ._model import Port

Inputs = Mapping[str, ArrayLike] | Sequence[ArrayLike] | NDArray[Any]


class Names:
    """Finds ports by their own names, or else by those in the signature."""

    def __init__(self, role: str, ports: Sequence[Port]) -> None:
        self._role = role
        self._ports = ports
        self._indices = {port.signature_name: index for index, port in enumerate(ports) if port.signature_name}
        self._indices |= {port.name: index for index, port in reversed(list(enumerate(ports)))}

    def find(self, name: str) -> int:
        try:
            return self._indices[name]
        except KeyError:
            message = f"the model has no {self._role} named {name!r}; it has {_listed(self._ports)}"
            raise InvalidArgumentError(message) from None


class InputArranger:
    def __init__(self, ports: Sequence[Port], is_state: Sequence[bool]) -> None:
        self._ports = ports
        self._find = Names("input", ports).find
        self._needed = [index for index, state in enumerate(is_state) if not state]

    def arrange(self, inputs: Inputs) -> list[NDArray[Any] | None]:
        """The arrays in the model's order, with None for each state that is not given."""
        ports = self._ports
        arrays: list[NDArray[Any] | None] = [None] * len(ports)
        if isinstance(inputs, np.ndarray):
            inputs = [inputs]
        # Asking for the abstract class is slow, so the two usual types are tried first.
        if type(inputs) is dict or (type(inputs) is not list and isinstance(inputs, Mapping)):
            for name, value in inputs.items():
                index = self._find(name)
                if arrays[index] is not None:
                    raise InvalidArgumentError(f"input '{ports[index].name}' is given under both of its names")
                arrays[index] = _as_input(value, ports[index])
            if len(inputs) < len(ports) and (missing := [ports[i] for i in self._needed if arrays[i] is None]):
                raise InvalidArgumentError(f"no array is given for {_listed(missing)}")
        elif len(inputs) == len(self._needed):
            for position, index in enumerate(self._needed):
                arrays[index] = _as_input(inputs[position], ports[index])
        else:
            needed = [ports[index] for index in self._needed]
            raise InvalidArgumentError(
                f"got {len(inputs)} inputs, and the model takes {len(needed)}: {_listed(needed)}"
            )
        return arrays


def _listed(ports: Sequence[Port]) -> str:
    return ", ".join(repr(port.name) for port in ports) or "none"


def _as_input(value: ArrayLike, port: Port) -> NDArray[Any]:
    array = np.asarray(value, order="C")
    if array.dtype != port.dtype:
        return _converted(array, port, has_own_type=hasattr(value, "dtype"))
    return array if array.flags.aligned else array.copy()


def _converted(array: NDArray[Any], port: Port, has_own_type: bool) -> NDArray[Any]:
    """Converts only where that cannot change what the values mean. Plain Python numbers have no type of their own."""
    assert port.dtype is not None
    given, wanted = array.dtype.kind, port.dtype.kind
    refusal = f"input '{port.name}' takes {port.dtype}, and was given {array.dtype}"
    if wanted == "f":
        if given == "f" or (given in "iu" and not has_own_type):
            return array.astype(port.dtype)
    elif array.size == 0 or array.dtype.newbyteorder("=") == port.dtype:
        return array.astype(port.dtype)
    elif port.dtype == np.uint16:
        refusal += "; the elements are the bits of bfloat16 numbers"
    elif port.scale and (has_own_type or given == "f"):
        refusal += "; it is quantised, so pass real values through network.inputs[i].quantize(values)"
    elif wanted in "iu" and given in "iub":
        limits = np.iinfo(port.dtype)
        if limits.min <= int(array.min()) and int(array.max()) <= limits.max:
            return array.astype(port.dtype)
        refusal += f" with values outside {limits.min} to {limits.max}"
    raise InvalidArgumentError(refusal)
