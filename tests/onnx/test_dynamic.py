"""Models whose shapes or steps depend on values, from dynamic/. tests/api runs such models many times over."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def arguments(shape, start, end, count):
    return [floats(12), np.int64(shape), np.int64([start]), np.int64([end]), np.int64(count)]


def boxes(count, least):
    return [floats(1, count, 4), floats(1, 2, count), np.float32([least])]


CASES = [
    ("selection_chain", [floats(3, 5)]),
    ("selection_chain", [floats(9, 11)]),
    ("arguments", arguments([3, 4], 1, 3, 6)),
    ("arguments", arguments([-1, 6], -4, 2**63 - 1, 1)),
    ("arguments", arguments([0, 1], 5, 2, 2)),
    ("arguments", arguments([2, -1], -(2**63), -1, 0)),
    ("suppression", boxes(20, 0)),
    ("suppression", boxes(1, -1)),
    *[("branches", [floats(2, 3), np.bool_(joins), np.bool_(flattens)]) for joins in (0, 1) for flattens in (0, 1)],
    ("carried_weights", [floats(3, 2), floats(2), np.int64(4)]),
    ("growing_loop", [floats(2, 3), np.int64(1)]),
    ("growing_loop", [floats(2, 1), np.int64(40)]),
    ("nested_loops", [floats(3), np.int64(0), np.float32(100)]),
    ("nested_loops", [floats(3), np.int64(5), np.float32(100)]),
    ("nested_loops", [floats(4), np.int64(2**62), np.float32(20)]),
    ("scan", [floats(1, 2), floats(2)]),
    ("scan", [floats(7, 2), floats(2)]),
    ("functions", [floats(30)]),
]


def save(name, inputs):
    """Gives the model, and the arguments of `trefoil run`."""
    model = onnx.parser.parse_model((Path(__file__).parent / f"dynamic/{name}.onnxtxt").read_text())
    onnx.save(model, "model.onnx")
    words = ["model.onnx"]
    for port, array in zip(model.graph.input, inputs, strict=True):
        np.save(f"{port.name}.npy", array)
        words += ["--input", f"{port.name}.npy"]
    return model, words


@pytest.mark.parametrize(("name", "inputs"), CASES, ids=[name for name, _ in CASES])
def test_results_are_those_of_the_reference_evaluator(trefoil, name, inputs):
    model, words = save(name, inputs)
    feeds = {port.name: np.asarray(array) for port, array in zip(model.graph.input, inputs, strict=True)}
    expected = ReferenceEvaluator(model).run(None, feeds)
    if item := {"growing_loop": (2, 1), "carried_weights": (3, 2)}.get(name):
        # The evaluator joins the items of a stack along their first axis, where ONNX gives them a new one.
        expected[-1] = expected[-1].reshape(-1, *item)
    for got, wanted in zip(trefoil.outputs(*words), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("name", "inputs", "shapes"),
    [
        ("selection_chain", [np.zeros((2, 3), np.float32)], [(2, 0), (0,), (0,), (0,), (2, 2)]),
        ("suppression", boxes(5, 2), [(0, 3), (1, 0, 4)]),
        ("growing_loop", [floats(2, 3), np.int64(0)], [(2, 3), (0, 2, 1)]),
        ("scan", [floats(0, 2), floats(2)], [(2,), (0, 2)]),
        ("functions", [-np.ones(4, np.float32)], [(0,)]),
    ],
)
def test_nothing_found_and_no_iterations_give_empty_tensors(trefoil, name, inputs, shapes):
    assert [array.shape for array in trefoil.outputs(*save(name, inputs)[1])] == shapes


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        (arguments([5, 5], 0, 1, 1), "Reshape 'matrix'"),
        (arguments([2**62, 4], 0, 1, 1), "Reshape 'matrix'"),
        (arguments([3, 4], 0, 1, -2), "Expand 'y'"),
        (arguments([3, 4], 0, 1, 2**40), "Range"),
    ],
)
def test_values_that_make_no_shape_are_refused_by_the_name_of_their_node(trefoil, inputs, node):
    assert node in trefoil.refusal(*save("arguments", inputs)[1])
