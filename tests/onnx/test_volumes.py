"""Layers in three dimensions, which are made of layers in two."""

import numpy as np
import pytest
from graphs import Graph, operators_run

SLIDES = {"strides": [2, 1, 2], "pads": [1, 0, 1, 0, 1, 1]}
HALVED = {"kernel_shape": [3, 2, 2], "strides": [2, 2, 2]}

# Each with whether it may join planes, which copies its input.
LAYERS = {
    "grouped": (
        lambda g, x: g.Conv(x, g.floats(6, 2, 2, 3, 2), g.floats(6), group=2, dilations=[2, 1, 1], **SLIDES),
        1,
    ),
    "depthwise": (lambda g, x: g.Conv(x, g.floats(8, 1, 3, 3, 2), g.floats(8), group=4, **SLIDES), 0),
    "flat": (lambda g, x: g.Conv(x, g.floats(6, 4, 1, 3, 2), strides=[1, 2, 1], pads=[0, 1, 0, 0, 0, 1]), 0),
    "deep": (lambda g, x: g.Conv(x, g.floats(6, 4, 3, 1, 1), strides=[2, 1, 1], pads=[2, 0, 0, 1, 0, 0]), 0),
    "deep depthwise": (lambda g, x: g.Conv(x, g.floats(4, 1, 2, 1, 1), group=4, dilations=[3, 1, 1]), 0),
    "transposed": (lambda g, x: g.ConvTranspose(x, g.floats(4, 2, 3, 2, 2), g.floats(2), **SLIDES), 1),
    "transposed and extended": (
        lambda g, x: g.ConvTranspose(x, g.floats(4, 2, 3, 3, 3), output_padding=[1, 0, 1], **SLIDES),
        1,
    ),
    "maximum": (lambda g, x: g.MaxPool(x, **HALVED, pads=[1, 0, 1, 1, 1, 0]), 0),
    "maximum rounded up": (lambda g, x: g.MaxPool(x, **HALVED, ceil_mode=1), 0),
    "average": (lambda g, x: g.AveragePool(x, **HALVED, pads=[1, 1, 1, 1, 1, 1]), 0),
    "average with padding": (lambda g, x: g.AveragePool(x, **HALVED, pads=[1] * 6, count_include_pad=1), 0),
    "trilinear": (lambda g, x: g.Resize(x, "", np.float32([1, 1, 2, 1.5, 3]), mode="linear"), 0),
    "nearest": (lambda g, x: g.Resize(x, "", np.float32([1, 1, 0.5, 2, 2])), 0),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_of_volumes(trefoil, backend, name):
    g = Graph()
    layer, joins = LAYERS[name]
    g.check(trefoil, layer(g, g.input(g.floats(2, 4, 6, 4, 3))), backend=backend)
    assert operators_run(trefoil).count("Concatenate") == joins


@pytest.mark.parametrize("window", [(3, 3, 2), (1, 3, 3), (2, 1, 1)])
def test_a_quantised_convolution_of_volumes_runs_on_integers(trefoil, window):
    g = Graph()
    x = g.DequantizeLinear(g.input(g.random.integers(-128, 128, (1, 4, 5, 4, 3), np.int8)), 0.1, np.int8(3))
    levels = g.random.integers(-127, 128, (6, 4, *window), np.int8)
    weights = g.DequantizeLinear(levels, np.linspace(0.01, 0.02, 6, dtype=np.float32), axis=0)
    y = g.QuantizeLinear(g.Conv(x, weights, pads=[window[0] - 1, 0, 0] * 2), 2.0, np.int8(-7))
    [got] = trefoil.outputs(*g.save(y))
    np.testing.assert_allclose(got, g.expected(y)[0], atol=1, rtol=0, strict=True)
    report = trefoil.report("bench", "model.onnx", "--warmup", "0", "--runs", "1")
    [kernel] = [node["kernel"] for node in report["nodes"] if node["op"] == "Convolution"]
    assert "i8" in kernel
