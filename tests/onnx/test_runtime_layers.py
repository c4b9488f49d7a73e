"""What ONNX Runtime's optimiser and quantiser write in place of standard layers, against those layers."""

import numpy as np
import pytest
from graphs import Graph

RUNTIME = {"domain": "com.microsoft"}


def check(trefoil, backend, g, plain, write_fused):
    wanted = g.expected(*plain)
    results = trefoil.outputs(*g.save(*write_fused()), "--backend", backend)
    for got, right in zip(results, wanted, strict=True):
        np.testing.assert_allclose(got, right, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("activation", "parameters", "plain"),
    [
        ("Relu", None, lambda g, x: g.Relu(x)),
        ("Tanh", None, lambda g, x: g.Tanh(x)),
        ("LeakyRelu", [0.3], lambda g, x: g.LeakyRelu(x, alpha=0.3)),
        ("HardSigmoid", [0.4, 0.1], lambda g, x: g.HardSigmoid(x, alpha=0.4, beta=0.1)),
        ("Clip", [-0.5, 1.0], lambda g, x: g.Clip(x, -0.5, 1.0)),
    ],
)
def test_a_fused_convolution_adds_before_its_activation(trefoil, backend, activation, parameters, plain):
    g = Graph()
    operands, addend = [g.input(g.floats(2, 4, 6, 5)), g.floats(6, 2, 3, 3), g.floats(6)], g.input(g.floats(2, 6, 4, 3))
    y = plain(g, g.Add(g.Conv(*operands, group=2), addend))
    options = {"activation": activation, "activation_params": parameters, "group": 2, **RUNTIME}
    check(trefoil, backend, g, [y], lambda: [g.FusedConv(*operands, addend, **options)])


def test_a_fused_product_keeps_its_alpha_apart_from_that_of_its_activation(trefoil, backend):
    g = Graph()
    operands = [g.input(g.floats(3, 5)), g.floats(4, 5), g.floats(4)]
    y = g.Elu(g.Gemm(*operands, transB=1, alpha=2.0), alpha=0.25)
    options = {"transB": 1, "alpha": 2.0, "activation": "Elu", "activation_alpha": 0.25, **RUNTIME}
    check(trefoil, backend, g, [y], lambda: [g.FusedGemm(*operands, **options)])


@pytest.mark.parametrize(
    ("options", "cause"), [({"activation": "Cosh"}, "activation is Cosh"), ({"activation_rho": 1.0}, "rho")]
)
def test_an_unknown_activation_is_refused_by_name(trefoil, options, cause):
    g = Graph()
    assert cause in trefoil.refusal(*g.save(g.FusedGemm(g.input(g.floats(3, 5)), g.floats(5, 4), **options, **RUNTIME)))


@pytest.mark.parametrize("each", [(1,), (1, 16)], ids=["one scale", "a scale for each output"])
def test_a_dynamically_quantised_lstm_has_its_weights_transposed(trefoil, backend, each):
    g = Graph()
    x, bias = g.input(g.floats(5, 2, 3)), g.floats(1, 32)
    levels = [g.random.integers(0, 256, (1, depth, 16), np.uint8) for depth in (3, 4)]
    scalings = [(g.floats(*each) / 99, g.random.integers(100, 150, each, np.uint8)) for _ in levels]
    reals = [((w - np.float32(zero)) * scale).swapaxes(1, 2) for w, (scale, zero) in zip(levels, scalings, strict=True)]
    g.LSTM(x, *reals, bias, hidden_size=4)

    def write_fused():
        g.DynamicQuantizeLSTM(x, *levels, bias, "", "", "", "", *scalings[0], *scalings[1], hidden_size=4, **RUNTIME)
        return g.results(2)

    check(trefoil, backend, g, g.results(2), write_fused)


def test_a_quantised_selection_rescales_both_sides(trefoil, backend):
    g = Graph()
    flags, zero = g.input(np.array([True, False, True])), np.uint8(100)
    sides = [(g.input(np.uint8([90, 104, 255])), 0.5, zero), (g.input(np.uint8([3, 77, 9])), 0.25, np.uint8(7))]
    y = g.QuantizeLinear(g.Where(flags, *(g.DequantizeLinear(*side) for side in sides)), 0.125, zero)
    check(trefoil, backend, g, [y], lambda: [g.QLinearWhere(flags, *sides[0], *sides[1], 0.125, zero, **RUNTIME)])
