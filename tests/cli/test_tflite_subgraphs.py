"""Nodes that call other subgraphs of a .tflite file."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_models import Model, Node, Result, Tensor, options

X = np.float32([[1, -2, 3], [0.5, 0, -4]])


def like(x):
    return Result(x.data.dtype, x.quantization, x.data.shape)


def composite(subgraph, inputs, results):
    table = options("StableHLOComposite", name="test.layer", decompositionSubgraphIndex=subgraph)
    return Node("STABLEHLO_COMPOSITE", inputs, results, table)


@pytest.mark.parametrize("x", [Tensor(X), Tensor(np.int8(X * 20), (0.05, 3))], ids=["float32", "int8"])
def test_composites_share_a_decomposition_and_nest(trefoil, x):
    results = [like(x)]
    weights = Tensor(x.data[::-1], x.quantization, is_constant=True)
    model = Model([composite(2, [composite(1, [x], results)], results)])
    model.add_subgraph([Node("ADD", [Node("MUL", [x, weights], results), weights], results)])
    model.add_subgraph([composite(1, [composite(1, [x], results)], results)])
    [got], [wanted] = trefoil.outputs(*model.save(trefoil.folder)), model.expected()
    np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("x", [Tensor(X), Tensor(np.int8(X), (0.5, 3)), Tensor(X > 0)], ids=["float32", "int8", "bool"])
def test_a_decomposition_may_give_its_input_or_a_constant(trefoil, x):
    constant = Tensor(x.data[::-1], x.quantization, is_constant=True)
    model = Model([composite(1, [x], [like(x)] * 4)])
    body = model.file.subgraphs[model.add_subgraph([Node("CONCATENATION", [x, constant])])]
    body.operators, body.outputs = [], [0, 1, 0, 1]
    for got, wanted in zip(trefoil.outputs(*model.save(trefoil.folder)), [x, constant] * 2, strict=True):
        np.testing.assert_array_equal(got, wanted.data, strict=True)


def chain(length, calls):
    """Each subgraph calls the next so many times."""
    x = Tensor(X)
    model = Model([composite(1, [x], [like(x)])])
    for level in range(length):
        node = x
        for _ in range(calls):
            node = composite(level + 2, [node], [like(x)])
        model.add_subgraph([node])
    model.add_subgraph([Node("NEG", [x])])
    return model


def test_composites_are_held_to_the_limits(trefoil):
    assert "the limit on nesting is 32" in trefoil.refusal(*chain(40, 1).save(trefoil.folder))
    arguments = chain(30, 2).save(trefoil.folder)
    assert "the limit on nodes is 1000" in trefoil.refusal(*arguments, "--max-nodes", "1000")
    assert "the limit on total bytes" in trefoil.refusal(*arguments, "--max-total-bytes", "1000000")


def test_a_composite_must_fit_its_decomposition(trefoil):
    model = chain(0, 1)
    model.file.subgraphs[1].tensors[0].type = schema.TensorType.INT32
    assert "does not fit its decomposition: got F32" in trefoil.refusal(*model.save(trefoil.folder))
    model.file.subgraphs[1].inputs = []
    assert "got 1 tensors for 0" in trefoil.refusal(*model.save(trefoil.folder))


CALLERS = {
    "IF": lambda callee: options("If", thenSubgraphIndex=1, elseSubgraphIndex=callee),
    "WHILE": lambda callee: options("While", condSubgraphIndex=1, bodySubgraphIndex=callee),
    "CALL_ONCE": lambda callee: options("CallOnce", initSubgraphIndex=callee),
    "STABLEHLO_COMPOSITE": lambda callee: options("StableHLOComposite", decompositionSubgraphIndex=callee),
}


@pytest.mark.parametrize("operator", CALLERS)
@pytest.mark.parametrize(("callee", "cause"), [(0, "graph 0 calls itself"), (2, "calls graph 2 of 2")])
def test_a_bad_call_is_refused(trefoil, operator, callee, cause):
    model = Model([Node(operator, [Tensor(X)], options=CALLERS[operator](callee))])
    model.add_subgraph([Node("NEG", [Tensor(X)])])
    assert cause in trefoil.refusal(*model.save(trefoil.folder))
