"""Sequences, in the forms that PyTorch's exporters write for `split`, `unbind` and loops that collect a list."""

import numpy as np
import onnx
import onnx.parser
import pytest

X = np.random.default_rng(0).uniform(-1, 1, (5, 7, 3)).astype(np.float32)
COLLECTING_LOOP = """
    steps = Shape<end = 1>(x)
    count = Squeeze(steps)
    yes = Constant<value = bool {1}>()
    zero = Constant<value_int = 0>()
    first = Gather(x, zero)
    last, collected = Loop(count, yes, first, begun)
        <body = step (int64 i, bool go, sum, list) => (goes, more, longer) {
        goes = Identity(go)
        row = Gather(x, i)
        more = Add(sum, row)
        longer = SequenceInsert(list, more)
    }>
"""
SUMS = list(X.cumsum(0) + X[0])


def save(nodes, shape="[5, 7, 3]"):
    text = f'<ir_version: 10, opset_import: ["": 21]> main (float{shape} x) => (y) {{ {nodes} }}'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    np.save("x.npy", X)
    return ["model.onnx", "--input", "x.npy"]


def check(trefoil, nodes, wanted):
    for shape in ["[5, 7, 3]", "[a, b, 3]"]:
        (got,) = trefoil.outputs(*save(nodes, shape))
        np.testing.assert_allclose(got, wanted, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("split", "position", "wanted"),
    [
        ("s = SplitToSequence<axis = 1>(x)", 2, X[:, 2:3]),
        ("s = SplitToSequence<axis = -2, keepdims = 0>(x)", -1, X[:, 6]),
        ("n = Constant<value_int = 3>() s = SplitToSequence<axis = 1, keepdims = 0>(x, n)", 1, X[:, 3:6]),
        ("n = Constant<value_int = 3>() s = SplitToSequence<axis = 1>(x, n)", -1, X[:, 6:]),
        ("n = Constant<value_ints = [1, 0, 4]>() s = SplitToSequence(x, n)", 2, X[1:]),
    ],
)
def test_an_item_of_a_split(trefoil, split, position, wanted):
    check(trefoil, f"{split} i = Constant<value_int = {position}>() y = SequenceAt(s, i)", wanted)


def test_a_loop_over_the_items_of_a_split(trefoil):
    nodes = """
        s = SplitToSequence<axis = 1, keepdims = 0>(x)
        count = SequenceLength(s)
        y = Loop(count, "") <body = step (int64 i, bool go) => (goes, row) {
            goes = Identity(go) row = SequenceAt(s, i)
        }>
    """
    check(trefoil, nodes, X.transpose(1, 0, 2))


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize(("new_axis", "join"), [(0, np.concatenate), (1, np.stack)])
def test_a_loop_that_collects_a_list(trefoil, axis, new_axis, join):
    reader = f"ConcatFromSequence<axis = {axis}, new_axis = {new_axis}>"
    check(trefoil, f"begun = SequenceEmpty() {COLLECTING_LOOP} y = {reader}(collected)", join(SUMS, axis))
    around = f"""
        top = ReduceMax<keepdims = 0>(x, axes)
        begun = SequenceConstruct(top, top)
        {COLLECTING_LOOP}
        ended = SequenceInsert(collected, first)
        y = {reader}(ended)
    """
    check(trefoil, f"axes = Constant<value_ints = [0]>() {around}", join([X.max(0)] * 2 + SUMS + [X[0]], axis))


@pytest.mark.parametrize(("position", "wanted"), [(0, X), (2, SUMS[1]), (-1, SUMS[-1])])
def test_an_item_of_a_collected_list(trefoil, position, wanted):
    reader = f"p = Constant<value_int = {position}>() y = SequenceAt(collected, p)"
    check(trefoil, f"begun = SequenceConstruct(x) {COLLECTING_LOOP} {reader}", wanted)


def test_branches_may_give_one_name_to_a_sequence_and_a_tensor(trefoil):
    nodes = """
        top = ReduceMax<keepdims = 0>(x)
        c = Greater(top, top)
        y = If(c) <then_branch = a () => (u) { s = SequenceConstruct(x) u = ConcatFromSequence<axis = 0>(s) },
                   else_branch = b () => (v) { s = Neg(x) v = Identity(s) }>
    """
    check(trefoil, nodes, -X)


def test_a_loop_may_hide_the_names_of_a_sequence_and_of_its_part(trefoil):
    nodes = """
        s = SplitToSequence<keepdims = 0>(x)
        count = SequenceLength(s)
        z = Neg(x)
        a = Loop(count, "", z) <body = first (int64 i, bool go, s) => (goes, t) { goes = Identity(go) t = Neg(s) }>
        b, y = Loop(count, "", a) <body = second (int64 i, bool go, x) => (goes, same, row) {
            goes = Identity(go) same = Identity(x) row = SequenceAt(s, i)
        }>
    """
    check(trefoil, nodes, X)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = SequenceConstruct(x)", "may not be an output"),
        ("s = SequenceConstruct(x) y = Neg(s)", "a use that is not supported"),
        (
            "s = SequenceConstruct(x) i = Constant<value_int = 0>() t = SequenceInsert(s, x, i) y = SequenceLength(t)",
            "appended",
        ),
        ("s = SplitToSequence(x) i = Constant<value_int = 5>() y = SequenceAt(s, i)", "got 5 of 5 items"),
        ("n = Constant<value_int = 0>() s = SplitToSequence(x, n) y = SequenceLength(s)", "one size must be positive"),
        ("s = SequenceEmpty() y = ConcatFromSequence<axis = 0>(s)", "the sequence is empty"),
        ("s = SplitToSequence<g = b () => (k) { k = SequenceLength(s) }>(x) y = SequenceLength(s)", "not supported"),
        ("s = SequenceConstruct(x) y = SequenceLength<parts = [1]>(s)", "not supported"),
        ("y = SequenceLength(x)", "the input must be a sequence"),
    ],
)
def test_refusals_name_the_cause(trefoil, nodes, cause):
    assert cause in trefoil.refusal(*save(nodes))
