"""Runs .tflite and .onnx models on NumPy arrays, quantises them, and compiles them for microcontrollers.

>>> network = trefoil.Network("model.onnx")
>>> outputs = network.run({"input": array})
"""

from ._command import compile, quantize
from ._errors import (
    BadFileError,
    CancelledError,
    DeviceError,
    Error,
    InvalidArgumentError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._model import Model, Port
from ._native import __version__
from ._network import LayerTime, Network

__all__ = [
    "BadFileError",
    "CancelledError",
    "DeviceError",
    "Error",
    "InvalidArgumentError",
    "LayerTime",
    "Model",
    "Network",
    "OutOfMemoryError",
    "Port",
    "UnsupportedError",
    "__version__",
    "compile",
    "quantize",
]
