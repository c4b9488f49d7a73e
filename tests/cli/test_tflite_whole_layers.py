"""The layers that the TFLite converter takes apart run as one again."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_models import Model, Node, Result, Tensor, options

RANDOM = np.random.default_rng(0)
RELU = 1


class ConnectedModel(Model):
    """A tensor or a node that is used twice is in the file once."""

    def __init__(self, last):
        self.known = {}
        super().__init__([last])

    def add_input(self, given):
        key = id(self.graph), id(given)
        if key not in self.known:
            self.known[key] = super().add_input(given)
        return self.known[key]


def floats(*shape, is_constant=False):
    return Tensor(RANDOM.uniform(-2, 3, shape).astype(np.float32), is_constant=is_constant)


def node(operator, *inputs, table=None):
    return Node(operator, list(inputs), [Result("float32")], table)


def mean(x):
    return node("MEAN", x, [-1], table=options("Reducer", keepDims=True))


def layer_norm(x, activation=0):
    centre = mean(x)
    variance = node("ADD", mean(node("SQUARED_DIFFERENCE", x, centre)), Tensor(np.float32([1e-3]), is_constant=True))
    gain = node("MUL", node("RSQRT", variance), floats(12, is_constant=True))
    shift = node("ADD", node("MUL", node("NEG", centre), gain), floats(12, is_constant=True))
    return node("ADD", node("MUL", x, gain, table=options("Mul", fusedActivationFunction=activation)), shift)


def number(value):
    return Tensor(np.float32([value]), is_constant=True)


def rms_norm(x, shape=(2, 5, 1)):
    """As litert-torch writes it: the sum drops its axis, and a reshape puts it back."""
    total = node("SUM", node("MUL", x, x), [-1], table=options("Reducer", keepDims=False))
    inverse = node("RSQRT", node("ADD", node("MUL", total, number(1 / 12)), number(1e-3)))
    return node("MUL", x, node("RESHAPE", inverse, list(shape)) if shape else inverse)


def operators_run(trefoil):
    report = trefoil.report("bench", "model.tflite", "--warmup", "0", "--runs", "1")
    return [node["op"] for node in report["nodes"]]


@pytest.mark.parametrize(
    ("layer", "is_whole"),
    [
        (layer_norm, True),
        (lambda x: layer_norm(x, RELU), False),
        (lambda x: node("MUL", x, node("LOGISTIC", x)), True),
    ],
    ids=["layer norm", "with a clamp inside", "silu"],
)
def test_layers_are_recognised(trefoil, tmp_path, layer, is_whole):
    model = ConnectedModel(layer(floats(2, 5, 12)))
    [got] = trefoil.outputs(*model.save(tmp_path))
    np.testing.assert_allclose(got, model.expected()[0], rtol=1e-4, atol=1e-5)
    assert (len(operators_run(trefoil)) == 1) == is_whole


@pytest.mark.parametrize(
    ("extents", "shape", "is_whole"),
    [
        ((2, 5, 12), (2, 5, 1), True),
        ((1, 1, 12), None, True),
        ((12, 12), None, False),
        ((5, 5, 12), (5, 5, 1, 1), False),
    ],
    ids=["reshaped", "one row", "spread over the columns", "spread over another axis"],
)
def test_a_norm_may_drop_its_axis_if_each_row_gets_its_own_sum(trefoil, extents, shape, is_whole):
    model = ConnectedModel(rms_norm(floats(*extents), shape))
    [got] = trefoil.outputs(*model.save(trefoil.folder))
    np.testing.assert_allclose(got, model.expected()[0], rtol=1e-4, atol=1e-5)
    assert ("Normalize" in operators_run(trefoil)) == is_whole


@pytest.mark.parametrize(
    ("extents", "shift", "is_whole"),
    [
        ((1, 12, 12), number(0), True),
        ((1, 12, 12), floats(12, is_constant=True), False),
        ((2, 12, 12), number(0), False),
    ],
    ids=["plain", "a shift for each row", "a mean over the batch"],
)
def test_a_layer_norm_may_work_on_a_list_of_its_rows(trefoil, extents, shift, is_whole):
    """As litert-torch writes it."""

    def listed_mean(x):
        return node("MEAN", x, [0, 2], table=options("Reducer", keepDims=False))

    def column(x):
        return node("RESHAPE", x, [1, 12, 1])

    x = floats(*extents)
    centre = listed_mean(x)
    gain = node("RSQRT", node("ADD", listed_mean(node("SQUARED_DIFFERENCE", x, column(centre))), number(1e-3)))
    offset = node("SUB", shift, node("MUL", gain, centre))
    model = ConnectedModel(node("ADD", node("MUL", x, column(gain)), column(offset)))
    [got] = trefoil.outputs(*model.save(trefoil.folder))
    np.testing.assert_allclose(got, model.expected()[0], rtol=1e-4, atol=1e-5)
    assert (operators_run(trefoil) == ["Normalize"]) == is_whole


def quantized(x):
    return Node("QUANTIZE", [x], [Result("int8", (0.1, 0))])


def test_a_norm_after_quantised_tensors_is_whole(trefoil):
    model = ConnectedModel(layer_norm(node("DEQUANTIZE", quantized(floats(2, 5, 12)))))
    [got] = trefoil.outputs(*model.save(trefoil.folder))
    np.testing.assert_allclose(got, model.expected()[0], rtol=1e-4, atol=1e-5)
    assert operators_run(trefoil) == ["Quantize", "Dequantize", "Normalize"]


@pytest.mark.parametrize("has_product", [False, True])
def test_a_norm_stays_in_parts_if_its_rounding_decides_an_integer(trefoil, has_product):
    y = layer_norm(floats(2, 5, 12))
    y = node("FULLY_CONNECTED", y, floats(7, 12, is_constant=True)) if has_product else node("NEG", y)
    model = ConnectedModel(quantized(y))
    np.testing.assert_array_equal(trefoil.outputs(*model.save(trefoil.folder))[0], model.expected()[0])
    assert ("Normalize" in operators_run(trefoil)) == has_product


def composite(name, attributes, inputs, shape, decomposition, ports=None):
    stored = np.frombuffer(flexbuffers.Dumps(attributes), np.uint8)
    table = options("StableHLOComposite", name=name, decompositionSubgraphIndex=1, compositeAttributes=stored)
    model = ConnectedModel(Node("STABLEHLO_COMPOSITE", inputs, [Result("float32", shape=shape)], table))
    decomposition.results[0].shape = shape
    model.add_subgraph([decomposition], ports or inputs)
    return model


@pytest.mark.parametrize("factor", [None, 0.25])
def test_a_composite_norm_is_whole_and_keeps_what_its_attributes_omit(trefoil, factor):
    x, gamma = floats(2, 5, 12), floats(12)
    unit = rms_norm(x) if factor is None else node("MUL", rms_norm(x), number(factor))
    operands = [x, Tensor(gamma.data, is_constant=True)]
    model = composite("odml.rms_norm", {"epsilon": 1e-3}, operands, (2, 5, 12), node("MUL", unit, gamma), [x, gamma])
    [got] = trefoil.outputs(*model.save(trefoil.folder))
    np.testing.assert_allclose(got, model.expected()[0], rtol=1e-4, atol=1e-5)
    assert operators_run(trefoil) == ["Normalize"] + ["Multiply"] * (0 if factor is None else 2)


PLAIN, TRANSPOSED = "odml.scaled_dot_product_attention", "odml.sdpa_transposed"


def attention(name, mask, scale, cap=None):
    """The operands, and the decomposition. Four heads share one group, which the products broadcast."""
    shapes = [(2, 3, 4, 8), (2, 5, 1, 8), (2, 5, 1, 8)] if name == PLAIN else [(2, 4, 3, 8), (2, 1, 5, 8), (2, 1, 8, 5)]
    operands = [floats(*shape) for shape in shapes]

    def swapped(x):
        return node("TRANSPOSE", x, [0, 2, 1, 3]) if name == PLAIN else x

    query, key, value = map(swapped, operands)
    scores = node("MUL", node("BATCH_MATMUL", query, key, table=options("BatchMatMul", adjY=True)), number(scale))
    if cap:
        scores = node("MUL", node("TANH", node("DIV", scores, number(cap))), number(cap))
    if mask is not None:
        operands.append(mask)
        scores = node("SELECT_V2", mask, scores, number(-1e4)) if mask.data.dtype == bool else node("ADD", scores, mask)
    weights = node("SOFTMAX", scores, table=options("Softmax", beta=1.0))
    return operands, swapped(node("BATCH_MATMUL", weights, value, table=options("BatchMatMul", adjY=name != PLAIN)))


# The first query sees no key.
SEEN = Tensor(np.tri(3, 5, -1, bool)[None, None])
ATTENTIONS = [
    (PLAIN, {}, floats(1, 1, 3, 5), 8**-0.5, None),
    (PLAIN, {"scale": 0.5, "logit_cap": 2.0}, floats(2, 4, 1, 5), 0.5, 2),
    (TRANSPOSED, {"k_ts_idx": 2, "v_ts_idx": 3}, floats(1, 1, 3, 5), 1, None),
    (TRANSPOSED, {"softcap": 3.0, "is_causal": True}, SEEN, 1, 3),
]


@pytest.mark.parametrize("is_custom", [False, True], ids=["composite", "custom"])
@pytest.mark.parametrize(("name", "attributes", "mask", "scale", "cap"), ATTENTIONS)
def test_attention_is_whole(trefoil, backend, is_custom, name, attributes, mask, scale, cap):
    operands, parts = attention(name, mask, scale, cap)
    [wanted] = ConnectedModel(parts).expected()
    if is_custom:
        model = Model([Node(name, operands, options=bytes(flexbuffers.Dumps(attributes)))])
    else:
        model = composite(name, attributes, operands, wanted.shape, parts)
    [got] = trefoil.outputs(*model.save(trefoil.folder), "--backend", backend)
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)
    assert operators_run(trefoil)[-1] == "Attention"


@pytest.mark.parametrize(
    ("attributes", "mask"),
    [
        ({"scale": 0.5}, None),
        ({"scale": 0.5}, floats(3, 5)),
        ({"scale": [0.5]}, floats(1, 1, 3, 5)),
        ({"scale": 0.5, "window": 2}, floats(1, 1, 3, 5)),
    ],
    ids=["no mask", "a mask of two axes", "a list for a number", "an unknown attribute"],
)
def test_other_attention_runs_as_its_decomposition(trefoil, attributes, mask):
    operands, parts = attention(PLAIN, mask, 0.5)
    model = composite(PLAIN, attributes, operands, (2, 3, 4, 8), parts)
    np.testing.assert_allclose(trefoil.outputs(*model.save(trefoil.folder))[0], model.expected()[0], 1e-4, 1e-5)
    assert "Attention" not in operators_run(trefoil)


def test_custom_attention_needs_no_mask_and_refuses_what_it_cannot_honour(trefoil):
    operands, parts = attention(PLAIN, None, 8**-0.5)
    [got] = trefoil.outputs(*Model([Node(PLAIN, operands)]).save(trefoil.folder))
    np.testing.assert_allclose(got, ConnectedModel(parts).expected()[0], 1e-4, 1e-5)
    causal = Model([Node(PLAIN, operands, options=bytes(flexbuffers.Dumps({"is_causal": True})))])
    assert "unsupported attribute: is_causal" in trefoil.refusal(*causal.save(trefoil.folder))
    bounded = Model([Node(PLAIN, [*operands, SEEN, [0, 4]])])
    assert "the length of the cache" in trefoil.refusal(*bounded.save(trefoil.folder))


def test_a_norm_may_scale_its_gain_and_not_its_result(trefoil):
    x = floats(2, 5, 12)
    centre = mean(x)
    inverse = node("RSQRT", node("ADD", mean(node("SQUARED_DIFFERENCE", x, centre)), number(1e-3)))
    model = ConnectedModel(node("MUL", node("SUB", x, centre), node("MUL", inverse, floats(12, is_constant=True))))
    [got] = trefoil.outputs(*model.save(trefoil.folder))
    np.testing.assert_allclose(got, model.expected()[0], rtol=1e-4, atol=1e-5)
    assert operators_run(trefoil) == ["Normalize"]


@pytest.mark.parametrize("order", [[0, 2, 3, 1], [0, 2, 1, 3]], ids=["transposed keys", "adjoint product"])
@pytest.mark.parametrize(
    ("mask", "key_heads", "is_whole"),
    [(None, 3, True), ((2, 1, 1, 21), 3, True), ((1, 3, 19, 21), 3, True), ((1, 1, 19, 1), 3, False), (None, 1, False)],
)
def test_attention_that_is_spelt_out_is_one_layer(trefoil, order, mask, key_heads, is_whole):
    def product(a, b, is_adjoint=False):
        return node("BATCH_MATMUL", a, b, table=options("BatchMatMul", adjY=is_adjoint))

    keys = node("TRANSPOSE", floats(2, 21, key_heads, 8), order)
    scores = node("MUL", product(floats(2, 3, 19, 8), keys, order[3] == 3), number(0.25))
    scores = node("ADD", scores, floats(*mask)) if mask else scores
    weights = node("SOFTMAX", scores, table=options("Softmax", beta=1.0 if mask else 0.5))
    model = ConnectedModel(product(weights, node("TRANSPOSE", floats(2, 21, 3, 5), [0, 2, 1, 3])))
    [got] = trefoil.outputs(*model.save(trefoil.folder))
    np.testing.assert_allclose(got, model.expected()[0], rtol=1e-4, atol=1e-5)
    assert (operators_run(trefoil) == ["Attention"]) == is_whole
