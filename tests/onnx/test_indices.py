"""Indices out of range, inputs that are made up for models with indices, and long sorts and scatters."""

import numpy as np
import pytest
from graphs import MODEL, Graph
from onnx import TensorProto

WRAPS_TO_ONE = 2**32 + 1
# Each is given an input {3, 4}. Its bad index would lie inside it if it were flattened or cut to 32 bits.
OPERATORS = {
    "Gather": ([[0, 2], [WRAPS_TO_ONE, 9]], WRAPS_TO_ONE, lambda g, x, i: g.Gather(x, i)),
    "one index": (-5, -5, lambda g, x, i: g.Gather(x, i, axis=1)),
    "GatherElements": ([[0], [4]], 4, lambda g, x, i: g.GatherElements(x, i, axis=1)),
    "GatherND": ([[0, 0], [1, -5]], -5, lambda g, x, i: g.GatherND(x, i)),
    "batches": ([[4], [0], [0]], 4, lambda g, x, i: g.GatherND(x, i, batch_dims=1)),
    "ScatterElements": ([[2**62]], 2**62, lambda g, x, i: g.ScatterElements(x, i, g.floats(1, 1))),
    "ScatterND": ([[0, 4]], 4, lambda g, x, i: g.ScatterND(x, i, g.floats(1))),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_a_run_names_the_node_and_the_index(trefoil, backend, name):
    indices, bad, add = OPERATORS[name]
    graph = Graph()
    output = add(graph, graph.input(graph.floats(3, 4)), graph.input(np.array(indices)))
    message = trefoil.refusal(*graph.save(output), "--backend", backend)
    kind = "Scatter" if name.startswith("Scatter") else "Gather"
    assert f"{kind} '{output}': an index is out of range: got {bad} for an axis" in message


@pytest.mark.parametrize("name", OPERATORS)
def test_check_refuses_a_constant_index(trefoil, name):
    indices, bad, add = OPERATORS[name]
    graph = Graph()
    graph.save(add(graph, graph.floats(3, 4), indices))
    assert f"got {bad} for an axis" in trefoil("check", MODEL, status=1).stderr


def picky_model():
    """Its indices are valid only if the first input is 0 and the second is 1."""
    graph = Graph()
    narrow = graph.Cast(graph.input(np.zeros(20, np.uint8)), to=TensorProto.INT64)
    shifted = graph.Sub(graph.input(np.ones(20, np.int64)), 2)
    return graph, graph.Add(graph.Gather(graph.floats(1), narrow), graph.Gather(graph.floats(1), shifted))


def test_commands_make_up_valid_indices(trefoil, backend):
    graph, output = picky_model()
    graph.save(output)
    assert trefoil.report("bench", MODEL, "--backend", backend, "--runs", "1")["nodes"]
    assert trefoil.report("diff", MODEL, "--backend", backend)["identical"]


def test_auto_runs_a_model_that_no_made_up_input_suits(trefoil, opencl):
    graph = Graph()
    output = graph.Gather(graph.floats(3), graph.Sub(graph.input(np.array([100, 102])), 100))
    graph.check(trefoil, output, backend="auto")
    assert "no made-up input suits this model" in trefoil("bench", MODEL, status=1).stderr


@pytest.mark.parametrize(("length", "count"), [(20_000, 20_000), (672_000, 300)])
def test_a_long_top_k_keeps_ties_in_order(trefoil, backend, length, count):
    graph = Graph()
    scores = graph.random.integers(0, length // 8, length).astype(np.float32)
    values = graph.TopK(graph.input(scores), [count])
    graph.nodes[-1].output.append("places")
    arguments = graph.save(values, graph.Cast("places", to=TensorProto.FLOAT))
    expected = np.argsort(-scores, kind="stable")[:count]
    np.testing.assert_array_equal(trefoil.outputs(*arguments, "--backend", backend), [scores[expected], expected])


@pytest.mark.parametrize("reduction", ["none", "add"])
def test_many_updates_to_one_place_keep_their_order(trefoil, backend, reduction):
    graph = Graph()
    rows = np.minimum(graph.random.integers(0, 1000, 30_000), 99)
    expected, updates = graph.floats(100), graph.floats(30_000)
    output = graph.ScatterElements(expected.copy(), graph.input(rows), graph.input(updates), reduction=reduction)
    for row, update in zip(rows, updates, strict=True):
        expected[row] = update + (expected[row] if reduction == "add" else 0)
    np.testing.assert_array_equal(trefoil.outputs(*graph.save(output), "--backend", backend)[0], expected)


def test_a_quantised_model_still_checks_each_coordinate(trefoil):
    graph = Graph()
    output = graph.GatherND(graph.input(graph.floats(1, 4)), graph.input(np.array([[0, -1]])))
    arguments = graph.save(output)[1:]
    calibration = [word.replace("--input", "--calibration") for word in arguments]
    trefoil("quantize", MODEL, *calibration, "--float-io", "-o", "small.tflite")
    np.testing.assert_allclose(trefoil.outputs("small.tflite", *arguments), graph.expected(output), atol=0.01)
    np.save("input1.npy", np.array([[1, -4]]))
    assert "got 1 for an axis of 1" in trefoil.refusal("small.tflite", *arguments)


def test_lines_too_long_for_one_work_item_stay_on_opencl(trefoil, opencl):
    """A work-item may take 2^20 steps, and a node that needs more in one would be moved to the CPU."""
    graph = Graph()
    line = np.ones(2**20 + 77, np.float32)
    line[[5, -9, -3]] = -2, 8, 0.25
    x = graph.input(line)
    outputs = [
        graph.ReduceMax(x),
        graph.ReduceProd(x),
        graph.Cast(graph.ArgMax(x), to=TensorProto.FLOAT),
        graph.Gather(graph.CumSum(x, 0), [-1]),
        graph.ScatterElements(np.zeros(1, np.float32), graph.input(np.zeros(len(line), np.int32)), x, reduction="add"),
    ]
    arguments = graph.save(*outputs)
    results = np.ravel(trefoil.outputs(*arguments, "--backend", "opencl"))
    np.testing.assert_array_equal(results, [8, -4, len(line) - 9, line.sum(), line.sum()])
    nodes = trefoil.report("bench", MODEL, "--backend", "opencl", "--warmup", "0", "--runs", "1")["nodes"]
    assert {node["backend"] for node in nodes} == {"opencl"}


@pytest.mark.parametrize(("given", "axis"), [((7, 1, 1), 0), ((4, 2, 1), 1), ((1, 2, 1), 1), ((7, 1, 5), 0)])
def test_indices_that_repeat_along_the_last_axes_move_whole_rows(trefoil, backend, given, axis):
    g = Graph()
    shape = [4, 3, 5]
    x = g.input(g.floats(*shape))
    extent, shape[axis] = shape[axis], given[axis]
    indices = g.Expand(g.input(g.random.integers(-extent, extent, given)), shape)
    summed = g.ScatterElements(x, indices, g.input(g.floats(*shape)), axis=axis, reduction="add")
    g.check(trefoil, g.GatherElements(x, indices, axis=axis), summed, backend=backend)
