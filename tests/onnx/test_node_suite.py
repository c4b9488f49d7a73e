"""ONNX's own tests of each operator, which its Python package ships. Each must pass, or be refused by name.

passing_cases.txt names those that pass. With TREFOIL_UPDATE_CASES=1 in the environment, this module rewrites it.
"""

import os
import re
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import TensorProto, compose, helper, numpy_helper

SUITE = Path(onnx.__file__).parent / "backend/test/data/node"
TYPES = {
    getattr(TensorProto, name)
    for name in ["FLOAT", "DOUBLE", "FLOAT16", "UINT8", "INT8", "INT16", "INT32", "INT64", "BOOL"]
}
MAX_RANK = 8
# What ONNX's runner allows.
TOLERANCE = {"rtol": 1e-3, "atol": 1e-7}
PASSING_CASES = Path(__file__).with_name("passing_cases.txt")
# These align the corners of a fractional size. PyTorch and ONNX Runtime use the size of the output, as Trefoil does.
KNOWN_TO_DIFFER = {
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
}
# These recorded what NumPy's generator happened to draw. tests/api checks the distributions instead.
RANDOM = "test_bernoulli"
CASES_PER_PROCESS = 100


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    inputs: list
    outputs: list


def tensors(folder, role, count):
    """A network's inputs and outputs hold doubles as floats."""
    arrays = [numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/{role}_{i}.pb")) for i in range(count)]
    return [array.astype(np.float32) if array.dtype == np.float64 else array for array in arrays]


def saturated_product(inputs, recorded):
    """The int8 cases of QLinearMatMul were recorded wrapping around, though the standard says that it saturates."""
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = (array.astype(float) for array in inputs)
    steps = np.rint((a - a_zero) @ (b - b_zero) * a_scale * b_scale / scale) + zero
    return np.select([steps < -128, steps > 127], [np.int8(-128), np.int8(127)], recorded)


@pytest.fixture(scope="module")
def cases():
    """Those whose inputs and outputs a Trefoil tensor can hold."""
    found = []
    for folder in sorted(SUITE.iterdir()):
        model = onnx.load(folder / "model.onnx")
        ports = [port.type.tensor_type for port in [*model.graph.input, *model.graph.output]]
        if folder.name in KNOWN_TO_DIFFER or folder.name.startswith(RANDOM):
            continue
        if not all(port.elem_type in TYPES and len(port.shape.dim) <= MAX_RANK for port in ports):
            continue
        inputs = tensors(folder, "input", len(model.graph.input))
        outputs = tensors(folder, "output", len(model.graph.output))
        if re.match(r"test_qlinearmatmul_.D_int8", folder.name):
            outputs = [saturated_product(inputs, *outputs)]
        if folder.name.startswith("test_l2normalization"):
            # A vector of zeros was recorded as NaN. ONNX Runtime keeps the zeros.
            outputs = [np.nan_to_num(output) for output in outputs]
        if folder.name.startswith("test_dft_inverse"):
            # These were computed in float, and have rounding errors above the tolerance where the answer is 0.
            signal = np.fft.ifft(inputs[0].astype(float) @ [1, 1j], axis=1)
            outputs = [np.stack([signal.real, signal.imag], -1).astype(np.float32)]
        found.append(Case(folder.name, model, inputs, outputs))
    return found


def run(trefoil, backend, model, inputs):
    """How the command ended, and any outputs."""
    with tempfile.TemporaryDirectory(dir=trefoil.folder) as name:
        folder = Path(name)
        onnx.save(model, folder / "model.onnx")
        arguments = ["run", folder / "model.onnx", "--backend", backend, "--threads", "1", "--output-dir", folder]
        for i, array in enumerate(inputs):
            np.save(folder / f"input{i}.npy", array)
            arguments += ["--input", folder / f"input{i}.npy"]
        done = trefoil(*arguments, status=None)
        return done, [np.load(folder / f"{i}.npy") for i in range(len(model.graph.output)) if done.returncode == 0]


def check_outputs(case, outputs):
    for got, wanted in zip(outputs, case.outputs, strict=True):
        np.testing.assert_allclose(got, wanted, **TOLERANCE, err_msg=case.name, strict=True)


def passes_alone(trefoil, case):
    """False if it is refused as it should be. Anything worse fails the test."""
    done, outputs = run(trefoil, "cpu", case.model, case.inputs)
    if done.returncode == 0:
        check_outputs(case, outputs)
        return True
    named = set(re.findall(r"node \d+ (\S+) '", done.stderr))
    operators = {".".join(filter(None, [node.domain, node.op_type])) for node in case.model.graph.node}
    assert (done.returncode, bool(named), named - operators) == (1, True, set()), f"{case.name}: {done.stderr}"
    return False


def check_side_by_side(trefoil, backend, batch):
    graph = helper.make_graph([], "batch", [], [])
    for case in batch:
        graph.MergeFrom(compose.add_prefix_graph(case.model.graph, f"{case.name}/"))
    model = helper.make_model(graph, opset_imports=batch[0].model.opset_import)
    done, outputs = run(trefoil, backend, model, [array for case in batch for array in case.inputs])
    assert done.returncode == 0, done.stderr
    for case in batch:
        check_outputs(case, outputs[: len(case.outputs)])
        del outputs[: len(case.outputs)]


def in_parallel(function, items):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))


@pytest.fixture(scope="module")
def passing(shared_trefoil, cases):
    outcomes = in_parallel(lambda case: passes_alone(shared_trefoil, case), cases)
    return [case for case, passes in zip(cases, outcomes, strict=True) if passes]


def test_each_case_passes_on_the_cpu_or_is_refused_by_name(cases, passing):
    print(f"{len(passing)} cases passed and {len(cases) - len(passing)} were refused")
    names = sorted(case.name for case in passing)
    if "TREFOIL_UPDATE_CASES" in os.environ:
        PASSING_CASES.write_text("".join(f"{name}\n" for name in names))
    pinned = set(PASSING_CASES.read_text().split())
    assert not pinned - set(names), "these cases no longer pass"
    assert not set(names) - pinned, f"add these cases to {PASSING_CASES.name}, with TREFOIL_UPDATE_CASES=1"


@pytest.mark.parametrize("backend", ["reference", "opencl"], indirect=True)
def test_what_the_cpu_runs_is_right_on_every_backend(trefoil, backend, passing):
    """Refusals do not depend on the backend. Cases share a model, as starting an OpenCL compiler takes long."""
    by_opset = defaultdict(list)
    for case in passing:
        by_opset[str(case.model.opset_import)].append(case)
    batches = [
        alike[first : first + CASES_PER_PROCESS]
        for alike in by_opset.values()
        for first in range(0, len(alike), CASES_PER_PROCESS)
    ]
    in_parallel(lambda batch: check_side_by_side(trefoil, backend, batch), batches)
