"""The attributes and outputs of convolutions, pools and padding that exporters seldom write."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from graphs import MODEL, Graph, operators_run
from interpreter import interpret


@pytest.mark.parametrize(
    ("options", "before", "size"),
    [
        ({"output_shape": [12, 16]}, [0, 0], [12, 16]),
        ({"output_shape": [9, 11]}, [1, 2], [9, 11]),
        ({"output_shape": [9, 11], "auto_pad": "SAME_UPPER"}, [0, 1], [9, 11]),
        ({"auto_pad": "SAME_LOWER"}, [0, 0], [12, 16]),
    ],
)
def test_a_transposed_convolution_is_cropped_or_extended_to_its_output_shape(trefoil, backend, options, before, size):
    g = Graph()
    x, weights = g.input(g.floats(1, 3, 3, 4)), g.floats(3, 2, 2, 2)
    (whole,) = g.expected(g.ConvTranspose(x, weights, strides=[4, 4]))
    wanted = np.pad(whole, [(0, 0), (0, 0), (0, 2), (0, 2)])[:, :, before[0] :, before[1] :][:, :, : size[0], : size[1]]
    (got,) = trefoil.outputs(*g.save(g.ConvTranspose(x, weights, strides=[4, 4], **options)), "--backend", backend)
    np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True)


def test_indices_that_nothing_reads_cost_nothing(trefoil):
    g = Graph()
    g.MaxPool(g.input(g.floats(1, 1, 4, 4)), kernel_shape=[2, 2])
    g.check(trefoil, g.results(2)[0])
    assert len(operators_run(trefoil)) == 1


def test_max_pool_gives_the_index_of_each_first_maximum(trefoil, backend):
    g = Graph()
    x = g.random.integers(-2, 1, (2, 3, 4, 5)).astype(np.float32)
    g.MaxPool(g.input(x), kernel_shape=[2, 3], pads=[1, 1, 0, 1])
    values, indices = trefoil.outputs(*g.save(*g.results(2)), "--backend", backend)

    def windows(array):
        padded = np.pad(array, [(0, 0), (0, 0), (1, 0), (1, 1)], constant_values=-9)
        return np.lib.stride_tricks.sliding_window_view(padded, (2, 3), (2, 3)).reshape(*x.shape, 6)

    first = windows(x).argmax(-1, keepdims=True)
    wanted = np.take_along_axis(windows(np.arange(x.size).reshape(x.shape)), first, -1)[..., 0]
    np.testing.assert_array_equal(indices, wanted, strict=True)
    np.testing.assert_array_equal(values, windows(x).max(-1), strict=True)


@pytest.mark.parametrize("mode", ["edge", "reflect"])
def test_a_repeated_border_is_one_layer_and_is_quantised_for_litert(trefoil, mode):
    g = Graph()
    y = g.Pad(g.input(g.floats(1, 3, 5, 6)), [0, 0, 1, 2, 0, 0, 4, 0], mode=mode)
    g.check(trefoil, y)
    assert operators_run(trefoil) == ["Pad"]
    trefoil("quantize", MODEL, "--calibration", "input0.npy", "-o", "small.tflite")
    [got] = interpret("small.tflite", g.feeds.values(), OpResolverType.AUTO)[2]
    np.testing.assert_allclose(got, g.expected(y)[0], atol=0.01)
