"""Writes small sound files for the fuzzer to start from, a folder for each reader: seeds.py FOLDER"""

import copy
import io
import itertools
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from dynamic_tflite_models import MODELS

ROOT = Path(__file__).parents[2]
CASES = ROOT.parent / "shared/cases"
LARGEST = 16_000


def tflite_files():
    paths = [*ROOT.glob("examples/**/*.tflite"), *ROOT.glob("tests/**/*.tflite"), *CASES.glob("*/*.tflite")]
    return [*(path.read_bytes() for path in sorted(paths)), *(bytes(model) for model in MODELS.values())]


def with_open_axes(model):
    opened = copy.deepcopy(model)
    for port in opened.graph.input[:1]:
        for axis, extent in enumerate(port.type.tensor_type.shape.dim):
            extent.dim_param = f"axis{axis}"
    return opened


def onnx_files():
    """The releases' models, those whose shapes change, and ONNX's operator tests.

    The tests have their later inputs as constants, and every fourth has only constants. Every fourth comes a second
    time, with no constants and with its first input's axes open.
    """
    yield from (path.read_bytes() for path in sorted(ROOT.glob("tests/compatibility/*/*.onnx")))
    for path in sorted(ROOT.glob("tests/onnx/dynamic/*.onnxtxt")):
        yield onnx.parser.parse_model(path.read_text()).SerializeToString()
    for number, folder in enumerate(sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/*"))):
        model = onnx.load(folder / "model.onnx")
        if number % 4 == 2:
            yield with_open_axes(model).SerializeToString()
        for index, port in enumerate(model.graph.input):
            if (index > 0 or number % 4 == 0) and port.type.HasField("tensor_type"):
                model.graph.initializer.append(onnx.load_tensor(folder / f"test_data_set_0/input_{index}.pb"))
                model.graph.initializer[-1].name = port.name
        yield model.SerializeToString()


def npy_files():
    types = ["<f2", ">f4", "<f4", "<f8", "i1", "u1", ">i2", "<i4", "<i8", "<u8", "?"]
    for dtype, shape, order in itertools.product(types, [(), (0, 2), (2, 3, 2)], "CF"):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones(shape, dtype, order), (1 + len(shape) % 3, 0))
        yield file.getvalue()


def tuning_files():
    """The stub driver's device has to be named for the rest to be heeded."""
    for path in sorted(ROOT.glob("tests/compatibility/*/tuning.txt")):
        lines = path.read_text().splitlines()
        yield "\n".join("device Mali-G610 r0p0" if line.startswith("device") else line for line in lines).encode()


def cache_files():
    return [b"\nmachine code ", b"\nmachine code", b"trefoil program 1 2 3 12\nmachine code"]


for files in (tflite_files, onnx_files, npy_files, tuning_files, cache_files):
    folder = Path(sys.argv[1]) / files.__name__.removesuffix("_files")
    folder.mkdir(parents=True, exist_ok=True)
    for number, contents in enumerate(files()):
        if len(contents) <= LARGEST:
            (folder / f"seed{number}").write_bytes(contents)
