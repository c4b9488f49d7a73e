"""Layers that exporters take apart run as one again, and quantised ones run in integers."""

import numpy as np
import pytest
from graphs import Graph, operators_run


def slopes(g):
    return g.floats(3, 1, 1)


def gelu_by_tanh(g, x, cubic):
    return g.Mul(g.Mul(0.5, x), g.Add(1.0, g.Tanh(cubic)))


ROOT = (2 / np.pi) ** 0.5
ACTIVATIONS = {
    "silu": lambda g, x: g.Mul(x, g.Sigmoid(x)),
    "gelu by tanh": lambda g, x: gelu_by_tanh(g, x, g.Mul(ROOT, g.Add(x, g.Mul(0.044715, g.Pow(x, 3.0))))),
    "gelu by tanh, factored": lambda g, x: gelu_by_tanh(
        g, x, g.Mul(g.Mul(x, ROOT), g.Add(1.0, g.Mul(g.Mul(0.044715, x), x)))
    ),
    "hard swish by clip": lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0),
    "hard swish by hard sigmoid": lambda g, x: g.Mul(g.HardSigmoid(x, alpha=1 / 6), x),
    "gelu halved last": lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5),
    "gelu halved first": lambda g, x: g.Mul(g.Mul(x, 0.5), g.Add(1.0, g.Erf(g.Mul(x, 0.5**0.5)))),
    "prelu by relu": lambda g, x: g.Add(g.Relu(x), g.Mul(slopes(g), g.Relu(g.Neg(x)))),
    "prelu by subtraction": lambda g, x: g.Sub(g.Relu(x), g.Mul(slopes(g), g.Relu(g.Neg(x)))),
    "prelu by min": lambda g, x: g.Add(g.Mul(g.Min(x, 0.0), slopes(g)), g.Max(0.0, x)),
}
LOOKALIKES = {
    "quick gelu": lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(x, 1.702))),
    "another cubic": lambda g, x: gelu_by_tanh(g, x, g.Mul(ROOT, g.Add(x, g.Mul(0.05, g.Pow(x, 3.0))))),
    "another slope": lambda g, x: g.Mul(g.HardSigmoid(x), x),
    "another divisor": lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 5.0),
    "another input": lambda g, x: g.Mul(g.Mul(g.Abs(x), g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5),
    "the other way round": lambda g, x: g.Sub(g.Mul(slopes(g), g.Relu(g.Neg(x))), g.Relu(x)),
}


@pytest.mark.parametrize("name", ACTIVATIONS | LOOKALIKES)
def test_activations_are_recognised(trefoil, name):
    g = Graph()
    g.check(trefoil, (ACTIVATIONS | LOOKALIKES)[name](g, g.input(5 * g.floats(2, 3, 4, 5))))
    assert (len(operators_run(trefoil)) == 1) == (name in ACTIVATIONS)


@pytest.mark.parametrize(
    "layer",
    [
        lambda g, x: g.Conv(x, g.floats(4, 2, 3, 3), group=2),
        lambda g, x: g.Conv(x, g.floats(4, 1, 3, 3), g.floats(4), group=4),
        lambda g, x: g.ConvTranspose(x, g.floats(4, 4, 2, 2), g.floats(4)),
    ],
)
def test_batch_normalisation_and_biases_go_into_the_weights(trefoil, layer):
    g = Graph()
    x = layer(g, g.Transpose(g.input(g.floats(2, 5, 6, 4)), perm=[0, 3, 1, 2]))
    x = g.BatchNormalization(g.Add(x, g.floats(4, 1, 1)), g.floats(4), g.floats(4), g.floats(4), g.floats(4) + 2)
    g.check(trefoil, g.Transpose(g.Relu(x), perm=[0, 2, 3, 1]))
    assert len(operators_run(trefoil)) == 1


def test_a_bias_goes_into_a_product_but_a_constant_by_row_does_not(trefoil):
    g = Graph()
    x = g.Add(g.floats(4), g.MatMul(g.input(g.floats(2, 4, 3)), g.floats(3, 4)))
    g.check(trefoil, g.Mul(x, g.floats(4, 1)))
    assert len(operators_run(trefoil)) == 2


@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize("options", [{"pads": [1, 0, 3, 1]}, {"dilations": [2, 1], "output_padding": [1, 2]}])
def test_transposed_convolutions_in_groups(trefoil, groups, options):
    g = Graph()
    x, weights, bias = g.floats(2, 4, 5, 3), g.floats(4, 3, 3, 2), g.floats(3 * groups)
    options = options | {"strides": [2, 3]}
    # The reference evaluator is reliable only for one group at a time.
    parts = zip(*(np.split(array, groups, axis) for array, axis in [(x, 1), (weights, 0), (bias, 0)]), strict=True)
    (wanted,) = g.expected(g.Concat(*(g.ConvTranspose(*part, **options) for part in parts), axis=1))
    (got,) = trefoil.outputs(*g.save(g.ConvTranspose(g.input(x), weights, bias, group=groups, **options)))
    np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True)


@pytest.mark.parametrize(("operator", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers_run_in_both_directions(trefoil, operator, gates):
    g = Graph()
    x = g.input(g.floats(5, 2, 3))
    parameters = [g.floats(2, gates * 4, 3), g.floats(2, gates * 4, 4), g.floats(2, gates * 8)]
    options = {"hidden_size": 4} | ({"linear_before_reset": 1} if operator == "GRU" else {})
    layer = getattr(g, operator)

    def backwards(sequence):
        return g.Slice(sequence, [-1], [-99], [0], [-1])

    # The reference evaluator goes only forwards.
    first = layer(x, *(array[:1] for array in parameters), **options)
    second = backwards(layer(backwards(x), *(array[1:] for array in parameters), **options))
    (wanted,) = g.expected(g.Concat(first, second, axis=1))
    (got,) = trefoil.outputs(*g.save(layer(x, *parameters, direction="bidirectional", **options)))
    np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True)


STEP = 0.05


def quantised_network(activations, by_channel):
    g = Graph()
    middle = activations(128 if activations == np.uint8 else 0)

    def rounded(x, scale=STEP):
        return g.DequantizeLinear(g.QuantizeLinear(x, scale, middle), scale, middle)

    def weights(*shape, axis=0):
        scales = g.random.uniform(0.001, 0.003, shape[axis] if by_channel else ()).astype(np.float32)
        return g.DequantizeLinear(g.random.integers(-127, 128, shape, np.int8), scales, axis=axis)

    x = rounded(g.input(3 * g.floats(1, 4, 6, 6)))
    y = rounded(g.Relu(g.Conv(x, weights(4, 4, 3, 3), g.floats(4), pads=[1, 1, 1, 1])))
    y = rounded(g.Add(x, rounded(g.Conv(y, weights(4, 1, 1, 1), group=4), 0.011)))
    y = rounded(g.AveragePool(g.MaxPool(y, kernel_shape=[3, 3]), kernel_shape=[3, 3]), 0.031)
    y = rounded(g.Gemm(g.Flatten(y), weights(8, 16), g.floats(8), transB=1))
    return g, rounded(g.MatMul(y, weights(8, 10, axis=1)))


@pytest.mark.parametrize("by_channel", [False, True])
@pytest.mark.parametrize("activations", [np.int8, np.uint8])
def test_quantised_layers_run_in_integers(trefoil, backend, activations, by_channel):
    g, y = quantised_network(activations, by_channel)
    (got,) = g.check(trefoil, y, backend=backend, atol=STEP)
    assert np.array_equal(got, trefoil.outputs(*g.save(y), "--backend", "reference")[0])
    assert sum("uantiz" in name for name in operators_run(trefoil)) == 2


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # The evaluator pools with NaN as padding.
def test_a_quantised_operator_takes_and_gives_plain_integers(trefoil, backend):
    g = Graph()
    x = g.input(g.random.integers(0, 256, (1, 3, 5, 5), np.uint8))
    filters = g.random.integers(0, 256, (4, 3, 2, 2), np.uint8)
    bias = g.random.integers(-999, 999, 4, np.int32)
    y = g.QLinearConv(x, 0.1, np.uint8(100), filters, 0.01, np.uint8(120), 0.5, np.uint8(90), bias)
    g.check(trefoil, g.Cast(g.MaxPool(y, kernel_shape=[2, 2]), to=1), backend=backend, atol=1)


@pytest.mark.parametrize(("groups", "inputs", "outputs"), [(8, 2, 2), (6, 4, 4), (9, 3, 1), (4, 2, 5), (3, 12, 12)])
@pytest.mark.parametrize(("dtype", "weight_zero_point"), [(np.int8, 0), (np.uint8, 120)])
@pytest.mark.parametrize("size", [1, 3])
def test_small_quantised_groups_give_the_reference_bytes(
    trefoil, groups, inputs, outputs, dtype, weight_zero_point, size
):
    g = Graph()
    limits = np.iinfo(dtype)
    x = g.input(g.random.integers(limits.min, limits.max, (2, groups * inputs, 9, 11), dtype))
    filters = g.random.integers(limits.min + 1, limits.max, (groups * outputs, inputs, size, size), dtype)
    bias = g.random.integers(-999, 999, groups * outputs, np.int32)
    operands = [x, 0.1, dtype(100), filters, 0.01, dtype(weight_zero_point), 0.9, dtype(90), bias]
    y = g.QLinearConv(*operands, group=groups, pads=[size // 2] * 4)
    (wanted,) = trefoil.outputs(*g.save(y), "--backend", "reference")
    (got,) = trefoil.outputs(*g.save(y), "--backend", "cpu")
    assert len(np.unique(wanted)) > 20
    np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("size", [(7, 80), (3, 17)])
def test_a_lone_nearest_resize_is_not_transposed(trefoil, size):
    g = Graph()
    options = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    g.check(trefoil, g.Resize(g.input(g.floats(2, 5, 6, 33)), "", "", np.int64([2, 5, *size]), **options))
    assert operators_run(trefoil) == ["Scale"]


def test_one_hot_heeds_all_64_bits_of_an_index(trefoil, backend):
    g = Graph()
    y = g.OneHot(g.input(np.int64([1, -1, 2**32 + 1, -(2**32) - 1, 2**63 - 1])), 3, np.float32([0, 1]))
    (result,) = trefoil.outputs(*g.save(y), "--backend", backend)
    assert result.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0], [0, 0, 0]]


def test_a_device_with_small_work_groups_runs_odd_sizes(trefoil, opencl):
    trefoil.environment["POCL_MAX_WORK_GROUP_SIZE"] = "64"
    graph = Graph()
    x = graph.input(graph.floats(1, 5, 7, 13))
    y = graph.Conv(graph.Relu(graph.Conv(x, graph.floats(5, 5, 3, 3), pads=[1] * 4)), graph.floats(5, 1, 1, 3), group=5)
    graph.check(trefoil, graph.Softmax(graph.MaxPool(y, kernel_shape=[2, 2]), axis=1), backend="opencl")
