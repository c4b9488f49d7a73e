"""ONNX's own tests of each operator, which its Python package ships. Each must pass, or be refused by name."""

import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

SUITE = Path(onnx.__file__).parent / "backend/test/data/node"
TYPES = {
    getattr(TensorProto, name) for name in ["FLOAT", "FLOAT16", "UINT8", "INT8", "INT16", "INT32", "INT64", "BOOL"]
}
MAX_RANK = 6
# What ONNX's runner allows.
TOLERANCE = {"rtol": 1e-3, "atol": 1e-7}
FEWEST_PASSES = 750


def fits(tensor):
    return tensor.elem_type in TYPES and len(tensor.shape.dim) <= MAX_RANK


@pytest.fixture(scope="module")
def cases():
    """The graphs whose inputs and outputs Trefoil can hold, by their folders."""
    graphs = {folder: onnx.load(folder / "model.onnx").graph for folder in sorted(SUITE.iterdir())}
    return {
        folder: graph
        for folder, graph in graphs.items()
        if all(fits(port.type.tensor_type) for port in [*graph.input, *graph.output])
    }


def tensors(case, role, count):
    return [numpy_helper.to_array(onnx.load_tensor(case / f"test_data_set_0/{role}_{i}.pb")) for i in range(count)]


def expected_outputs(case, graph):
    recorded = tensors(case, "output", len(graph.output))
    if not re.match(r"test_qlinearmatmul_.D_int8", case.name):
        return recorded
    # These were recorded with results that wrap around, though the standard says that they saturate.
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = (x.astype(float) for x in tensors(case, "input", 8))
    steps = (np.rint((a - a_zero) @ (b - b_zero) * a_scale * b_scale / scale) + zero).astype(int)
    assert np.array_equal(steps.astype(np.int8), recorded[0])
    return [steps.clip(-128, 127).astype(np.int8)]


def outcome(trefoil, backend, case, graph):
    """Whether it passed or was refused, or else what went wrong."""
    folder = trefoil.folder / case.name
    folder.mkdir()
    arguments = ["run", case / "model.onnx", "--backend", backend, "--threads", "1", "--output-dir", folder]
    for i, array in enumerate(tensors(case, "input", len(graph.input))):
        np.save(folder / f"input{i}.npy", array)
        arguments += ["--input", folder / f"input{i}.npy"]
    done = trefoil(*arguments, status=None)
    if done.returncode != 0:
        named = re.findall(r"node \d+ (\S+) '", done.stderr)
        operators = {".".join(filter(None, [node.domain, node.op_type])) for node in graph.node}
        is_by_name = done.returncode == 1 and named and set(named) <= operators
        return "refused" if is_by_name else f"exit {done.returncode}: {done.stderr}"
    try:
        for i, wanted in enumerate(expected_outputs(case, graph)):
            np.testing.assert_allclose(np.load(folder / f"{i}.npy"), wanted, **TOLERANCE, strict=True)
    except AssertionError as error:
        return str(error)
    return "passed"


@pytest.mark.parametrize("backend", ["cpu", "opencl"], indirect=True)
def test_every_case_passes_or_is_refused_by_name(trefoil, backend, cases):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(lambda case: outcome(trefoil, backend, *case), cases.items()))
    faults = [
        f"{case.name}: {how}" for case, how in zip(cases, outcomes, strict=True) if how not in ("passed", "refused")
    ]
    assert not faults, "\n".join(faults)
    counts = Counter(outcomes)
    print(f"{backend}: {counts['passed']} passed, {counts['refused']} refused")
    assert counts["passed"] >= FEWEST_PASSES
