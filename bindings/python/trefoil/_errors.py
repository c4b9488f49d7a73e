"""An exception for each of the library's status codes, and the check of integer options."""

from numbers import Integral


class Error(RuntimeError):
    """The base of all that Trefoil raises. Its text names the cause."""


class InvalidArgumentError(Error, ValueError):
    """An input, a shape, a name or an option is wrong."""


class UnsupportedError(Error):
    """The model is valid, but has something that Trefoil does not run."""


class BadFileError(Error):
    """A file cannot be read, or is damaged."""


class OutOfMemoryError(Error, MemoryError):
    """There was not enough memory."""


class DeviceError(Error):
    """There is no OpenCL device, or its driver failed."""


class CancelledError(Error):
    """Another thread called `Network.cancel`."""


def whole_number(name: str, value: object, bits: int) -> int:
    """The value of an option that the library holds in so many bits."""
    if not isinstance(value, Integral) or not 0 <= int(value) < 2**bits:
        raise InvalidArgumentError(f"{name} must be a whole number from 0 to 2**{bits} - 1, and not {value!r}")
    return int(value)
