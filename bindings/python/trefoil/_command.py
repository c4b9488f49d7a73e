"""The `trefoil` command that is installed with the module, and the functions that call it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._errors import Error
from ._model import FilePath

# An editable install keeps what is compiled apart from this file.
_PROGRAM = Path(_native.__file__).parent / "bin/trefoil"

Samples = FilePath | ArrayLike
Shapes = Mapping[str, Sequence[int]]


def quantize(
    model: FilePath,
    output: FilePath,
    calibration: Samples | Mapping[str, Samples] | None = None,
    *,
    scheme: Literal["int8", "int16", "pow2-int8", "pow2-int16", "dynamic-int8", "int4"] = "int8",
    shapes: Shapes | None = None,
    **options: object,
) -> dict[str, Any]:
    """Writes an integer .tflite file for a float model, and returns the report of `trefoil quantize --json`.

    `calibration` is an array or a list of samples, a folder of images or .npy files, or a dict with one of those for
    each input. The schemes "dynamic-int8" and "int4" need none. Any other flag of the command is a keyword, such as
    `float_io=True`, `method="kl"` or `keep_float=["Softmax"]`.
    """
    by_input = {} if calibration is None else calibration if isinstance(calibration, Mapping) else {"": calibration}
    with tempfile.TemporaryDirectory() as folder:
        sources = []
        for index, (name, samples) in enumerate(by_input.items()):
            if isinstance(samples, str | os.PathLike):
                path = Path(samples)
            else:
                path = Path(folder, f"calibration{index}.npy")
                np.save(path, np.asarray(samples), allow_pickle=False)
            sources.append(f"{name}={path}" if name else path)
        return _call("quantize", model, shapes, {"output": output, "calibration": sources, "scheme": scheme} | options)


def compile(
    model: FilePath,
    folder: FilePath,
    target: str = "generic",
    *,
    shapes: Shapes | None = None,
    **options: object,
) -> dict[str, Any]:
    """Writes a model as C++ sources for a microcontroller, and returns the report of `trefoil compile --json`.

    `target` is a core, such as "cortex-m4". Any other flag of the command is a keyword, such as `name="keywords"` or
    `max_ram="12K"`.
    """
    return _call("compile", model, shapes, {"output_dir": folder, "target": target} | options)


def main() -> NoReturn:
    # Python ignores these signals, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(_PROGRAM, sys.argv)


def _call(command: str, model: FilePath, shapes: Shapes | None, options: Mapping[str, object]) -> dict[str, Any]:
    words = [f"--shape={name}={','.join(map(str, shape))}" for name, shape in (shapes or {}).items()]
    for keyword, value in options.items():
        flag = "--" + keyword.replace("_", "-")
        if isinstance(value, bool | np.bool_):
            # A flag that is off is passed too, so that the command refuses one that it does not have.
            words.append(flag if value else f"{flag}=false")
        elif value is not None:
            each_value = value if isinstance(value, list | tuple | np.ndarray) else [value]
            words += [f"{flag}={os.fspath(each) if isinstance(each, os.PathLike) else each}" for each in each_value]
    # A path that begins with a folder cannot be taken for a flag.
    done = subprocess.run(
        [_PROGRAM, command, os.path.join(os.curdir, os.fspath(model)), "--json", *words],  # noqa: PTH118 - pathlib drops the dot
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    message = "\n".join(line.removeprefix("trefoil: ") for line in done.stderr.splitlines())
    if done.returncode != 0:
        raise Error(message or f"trefoil {command} ended with status {done.returncode}")
    if message:
        warnings.warn(message, stacklevel=3)
    report: dict[str, Any] = json.loads(done.stdout)
    return report
