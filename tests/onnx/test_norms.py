"""Norms run as one layer, whether the file has them whole or in parts, and are taken apart for those who need that."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from graphs import MODEL, Graph, operators_run
from interpreter import interpret

CHANNELS = 20


def mean(g, x, axis=-1):
    return g.ReduceMean(x, [axis])


def root(g, square, axis=-1):
    return g.Sqrt(g.Add(mean(g, square, axis), 0.1))


def affine(g, x):
    return g.Add(g.Mul(x, g.floats(CHANNELS)), g.floats(CHANNELS))


def unit(g, x, axis=-1):
    centred = g.Sub(x, mean(g, x, axis))
    return g.Div(centred, root(g, g.Pow(centred, 2.0), axis))


def distributed(g, x, finish):
    centre = mean(g, x)
    centred = g.Sub(x, centre)
    gain = g.Mul(g.Reciprocal(root(g, g.Mul(centred, centred))), g.floats(CHANNELS))
    return g.Add(g.Mul(x, gain), finish(centre, gain))


def by_sum(g, x):
    mean_square = g.Div(g.ReduceSum(g.Mul(x, x), [-1]), float(CHANNELS))
    return g.Mul(x, g.Pow(g.Add(mean_square, 0.1), -0.5))


NORMS = {
    "LayerNormalization": lambda g, x: g.LayerNormalization(x, g.floats(CHANNELS), g.floats(CHANNELS)),
    "RMSNormalization": lambda g, x: g.RMSNormalization(x, g.floats(CHANNELS)),
    "layer norm from PyTorch": lambda g, x: affine(g, unit(g, x)),
    "layer norm with no scale": lambda g, x: g.Add(unit(g, x), g.floats(CHANNELS)),
    "RMS norm from Optimum": lambda g, x: g.Mul(g.floats(CHANNELS), g.Mul(x, g.Div(1.0, root(g, g.Pow(x, 2.0))))),
    "RMS norm by a sum": by_sum,
    "layer norm from Keras 2": lambda g, x: distributed(g, x, lambda m, k: g.Sub(g.floats(CHANNELS), g.Mul(m, k))),
    "layer norm from Keras 3": lambda g, x: distributed(
        g, x, lambda m, k: g.Add(g.Mul(g.Neg(m), k), g.floats(CHANNELS))
    ),
}
LOOKALIKES = {
    "another axis": lambda g, x: unit(g, x, axis=1),
    "another dividend": lambda g, x: g.Div(x, root(g, g.Pow(g.Sub(x, mean(g, x)), 2.0))),
    "another mean": lambda g, x: unit(g, g.Sub(x, mean(g, g.Abs(x)))),
    "the mean added": lambda g, x: distributed(g, x, lambda m, k: g.Add(g.Mul(m, k), g.floats(CHANNELS))),
    "scaled after the shift": lambda g, x: g.Mul(affine(g, unit(g, x)), g.floats(CHANNELS)),
    "scaled by row": lambda g, x: g.Mul(unit(g, x), g.floats(3, 1)),
}


@pytest.mark.parametrize("name", NORMS | LOOKALIKES)
def test_norms_are_one_layer(trefoil, name):
    g = Graph(opset=23)
    g.check(trefoil, (NORMS | LOOKALIKES)[name](g, g.input(2 + 3 * g.floats(2, 3, CHANNELS))))
    assert (operators_run(trefoil) == ["Normalize"]) == (name in NORMS)


def test_a_norm_over_the_channels_of_an_image_is_one_layer(trefoil):
    g = Graph()
    image = g.Conv(g.Transpose(g.input(g.floats(1, 3, 5, 4)), perm=[0, 3, 1, 2]), g.floats(6, 4, 1, 1))
    g.check(trefoil, g.Transpose(g.Mul(unit(g, image, axis=1), g.floats(6, 1, 1)), perm=[0, 2, 3, 1]))
    assert operators_run(trefoil) == ["Convolution", "Normalize"]


def pytorch_group_norm(g, x, channels, groups):
    rows = g.InstanceNormalization(g.Reshape(x, [0, groups, -1]), np.ones(groups, "f"), np.zeros(groups, "f"))
    return g.Add(g.Mul(g.Reshape(rows, g.Shape(x)), g.floats(channels, 1, 1)), g.floats(channels, 1, 1))


IMAGE_NORMS = {
    "instance": lambda g, x, channels, _: g.InstanceNormalization(x, g.floats(channels), g.floats(channels)),
    "group": lambda g, x, channels, groups: g.GroupNormalization(
        x, g.floats(channels), g.floats(channels), num_groups=groups
    ),
    "group from PyTorch": pytorch_group_norm,
}


@pytest.mark.parametrize("name", IMAGE_NORMS)
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("shape", "groups"),
    [((2, 6, 5, 7), 3), ((1, 3, 130, 101), 1), ((1, 135, 9, 15), 27), ((3, 1, 9, 4), 1), ((2, 4, 1, 5), 2)],
)
def test_instance_and_group_norms_are_one_layer(trefoil, name, channels_last, shape, groups):
    g = Graph()
    order = [0, 2, 3, 1] if channels_last else [0, 1, 2, 3]
    x = g.Transpose(g.input((2 + 3 * g.floats(*shape)).transpose(order).copy()), perm=np.argsort(order).tolist())
    g.check(trefoil, g.Transpose(g.Relu(IMAGE_NORMS[name](g, x, shape[1], groups)), perm=order))
    assert operators_run(trefoil) == ["GroupNormalize"]


@pytest.mark.parametrize("name", IMAGE_NORMS)
def test_instance_and_group_norms_are_one_layer_for_any_size(trefoil, name):
    g = Graph()
    x = g.Transpose(g.input(g.floats(2, 5, 7, 6), ["batch", "height", "width", 6]), perm=[0, 3, 1, 2])
    g.check(trefoil, g.Transpose(IMAGE_NORMS[name](g, x, 6, 2), perm=[0, 2, 3, 1]))
    report = trefoil.report("bench", MODEL, *g.input_arguments(), "--warmup", "0", "--runs", "1")
    assert [node["op"] for node in report["nodes"] if node["op"] != "Reshape"] == ["GroupNormalize"]


def test_a_group_norm_of_opset_18_has_a_scale_for_each_group(trefoil):
    g = Graph(opset=18)
    pixels, scale, shift = g.floats(1, 5, 7, 6), g.floats(2), g.floats(2)
    y = g.GroupNormalization(g.Transpose(g.input(pixels), perm=[0, 3, 1, 2]), scale, shift, num_groups=2)
    [got] = trefoil.outputs(*g.save(g.Transpose(y, perm=[0, 2, 3, 1])))
    groups = pixels.reshape(35, 2, 3)
    units = (groups - groups.mean((0, 2), keepdims=True)) / np.sqrt(groups.var((0, 2), keepdims=True) + 1e-5)
    np.testing.assert_allclose(got.reshape(35, 2, 3), units * scale[:, None] + shift[:, None], atol=1e-5)
    assert operators_run(trefoil) == ["GroupNormalize"]


@pytest.mark.parametrize("order", [[0, 1, 2], [0, 2, 1]])
def test_an_instance_norm_is_accurate_with_a_large_mean_and_outliers(trefoil, order):
    g = Graph()
    pixels = 80_000
    x = 1e4 + g.floats(1, 2, pixels)
    x[0, 0, pixels // 8 :: pixels // 4] += 1e3  # the elements that the kernel guesses the mean from
    planes = g.Transpose(g.input(x.transpose(order).copy()), perm=order)
    [got] = trefoil.outputs(*g.save(g.InstanceNormalization(planes, np.ones(2, "f"), np.zeros(2, "f"))))
    centred = x - x.mean(axis=2, keepdims=True, dtype=np.float64)
    np.testing.assert_allclose(got, centred / np.sqrt(centred.var(axis=2, keepdims=True) + 1e-5), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("length", [24, 37, 3000])
def test_a_log_softmax_is_one_layer(trefoil, length):
    g = Graph()
    x = 100 + 20 * g.floats(2, 9, length)
    x[0, 0, 1] = -np.inf
    g.check(trefoil, g.LogSoftmax(g.input(x)))
    assert operators_run(trefoil) == ["LogSoftmax"]


def test_a_log_softmax_that_is_quantised_keeps_its_steps(trefoil):
    g = Graph()
    g.save(g.QuantizeLinear(g.LogSoftmax(g.input(g.floats(9, 64))), np.float32(0.05), np.int8(127)))
    assert "Log" in operators_run(trefoil)


def test_any_step_of_a_norm_can_still_be_read(trefoil):
    g = Graph()
    y = affine(g, unit(g, g.input(g.floats(3, CHANNELS))))
    for step in [node.output[0] for node in g.nodes[:-1]]:
        got = trefoil.outputs(*g.save(y), "--tap", step)
        for each, wanted in zip(got, g.expected(y, step), strict=True):
            np.testing.assert_allclose(each, wanted, rtol=1e-4, atol=1e-5, err_msg=step)


def block():
    g = Graph(opset=23)
    x = g.input(g.floats(1, 8, CHANNELS))
    x = g.MatMul(NORMS["LayerNormalization"](g, x), g.floats(CHANNELS, CHANNELS))
    return g, NORMS["RMSNormalization"](g, g.Mul(x, g.Sigmoid(x)))


def test_whole_norms_are_quantised_for_litert(trefoil):
    g, y = block()
    g.save(y)
    trefoil("quantize", MODEL, "--calibration", "input0.npy", "-o", "small.tflite")
    [got] = interpret("small.tflite", g.feeds.values(), OpResolverType.AUTO)[2]
    [wanted] = g.expected(y)
    assert np.linalg.norm(got - wanted) < 0.1 * np.linalg.norm(wanted)


def test_whole_norms_stay_whole_in_firmware(trefoil):
    g, y = block()
    g.save(y)
    report = trefoil.report("compile", MODEL, "-o", "firmware", "--name", "block")
    assert [layer["op"] for layer in report["layers"]].count("Normalize") == 2


def test_a_sound_of_any_length_keeps_its_layout_through_a_norm_of_each_channel(trefoil):
    g = Graph()
    x = g.Conv(g.input(g.floats(1, 1, 200), [1, 1, "samples"]), g.floats(8, 1, 10), strides=[5])
    unit = g.InstanceNormalization(g.Reshape(x, [0, 8, -1]), np.ones(8, np.float32), np.zeros(8, np.float32))
    y = g.Transpose(g.Reshape(unit, g.Shape(x)), perm=[0, 2, 1])
    g.check(trefoil, y)
    nodes = trefoil.report("bench", *g.save(y), "--warmup", "0", "--runs", "1")["nodes"]
    assert "Permute" not in [node["op"] for node in nodes]
