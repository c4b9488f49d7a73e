"""What ONNX's own cases leave out of the rarer operators: other layouts, open shapes, and the ends of their ranges."""

import numpy as np
import pytest
from graphs import Graph, layers_imported_for_each_shape


def image(g, *shape):
    """Of any size, and stored with its channels last."""
    return g.Conv(g.input(g.floats(*shape), [*shape[:2], "h", "w"]), g.floats(shape[1], shape[1], 1, 1))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_trigonometry_is_accurate_from_the_least_to_the_greatest(trefoil, backend):
    g = Graph()
    sizes = [0, 1e-20, 1e-4, 0.5, 0.9999, 1, 1.0001, 3, 88, 1e20, np.inf, np.nan]
    x = g.input(np.float32([sizes, np.negative(sizes)]))
    functions = [g.Asin, g.Acos, g.Atan, g.Sinh, g.Cosh, g.Asinh, g.Acosh, g.Atanh]
    g.check(trefoil, *(function(x) for function in functions), backend=backend, atol=0)


def test_bits_that_are_shifted_out_are_lost(trefoil, backend):
    g = Graph()
    x, counts = g.input(np.uint8([[1], [0x96], [255]])), g.input(np.uint8([0, 1, 7, 8, 9, 255]))
    g.check(trefoil, *(g.BitShift(x, counts, direction=way) for way in ("LEFT", "RIGHT")), backend=backend)


def test_determinants(trefoil, backend):
    g = Graph()
    swapped, singular = np.eye(3, dtype=np.float32)[[1, 0, 2]], np.ones((4, 4), np.float32)
    matrices = [g.floats(2, 3, 7, 7), g.floats(5, 1, 1), swapped, singular]
    g.check(trefoil, *(g.Det(g.input(each)) for each in matrices), backend=backend)


def test_global_norms(trefoil):
    g = Graph()
    x = image(g, 2, 3, 4, 5)
    rows = g.expected(x)[0].reshape(2, 3, 1, 1, -1)
    for p, got in enumerate(trefoil.outputs(*g.save(*(g.GlobalLpPool(x, p=p) for p in (1, 2, 3)))), 1):
        np.testing.assert_allclose(got, np.linalg.norm(rows, p, -1), rtol=1e-5, strict=True)


def test_crops_and_reversals_take_any_size(trefoil, backend):
    g = Graph()
    x = image(g, 3, 4, 5, 6)
    outputs = [
        g.CenterCropPad(x, [8, 1], axes=[2, -1]),
        g.CenterCropPad(x, [3, 2, 4, 10]),
        g.ReverseSequence(x, g.input(np.int64([4, 1, 2])), batch_axis=0, time_axis=1),
        g.ReverseSequence(x, [1, 3, 2, 3]),
    ]
    g.check(trefoil, *outputs, backend=backend)
    assert not layers_imported_for_each_shape(trefoil, g)


def test_overlapping_blocks_are_added_into_an_image_of_any_size(trefoil, backend):
    g = Graph()
    size = g.Shape(image(g, 1, 1, 6, 7), start=2)
    columns = g.input(g.floats(2, 3 * 6, 4 * 5), [2, 18, "blocks"])
    y = g.Col2Im(columns, size, [2, 3], strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 2])
    g.check(trefoil, y, backend=backend)
    assert not layers_imported_for_each_shape(trefoil, g)


def test_unpooling_puts_the_maxima_back(trefoil, backend):
    g = Graph()
    x = g.floats(2, 3, 4, 6)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    g.MaxPool(g.input(x), **window)
    pooled = g.results(2)
    outputs = g.MaxUnpool(*pooled, **window), g.MaxUnpool(*pooled, g.input(np.int64(x.shape)), **window)
    maxima = x.reshape(2, 3, 2, 2, 3, 2).max((3, 5)).repeat(2, 2).repeat(2, 3)
    first, second = trefoil.outputs(*g.save(*outputs), "--backend", backend)
    np.testing.assert_array_equal([first, second], [np.where(x == maxima, x, 0)] * 2)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_losses_take_any_size(trefoil, reduction):
    g = Graph()
    scores = image(g, 2, 4, 3, 5)
    labels = g.input(g.random.choice([-100, 0, 1, 2, 3], (2, 3, 5)), [2, "h", "w"])
    options = {"reduction": reduction, "ignore_index": -100}
    weighted = g.NegativeLogLikelihoodLoss(scores, labels, abs(g.floats(4)), **options)
    g.check(trefoil, weighted, g.SoftmaxCrossEntropyLoss(scores, labels, **options))
    assert not layers_imported_for_each_shape(trefoil, g)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (lambda g, x: g.Det(x), "square matrices"),
        (lambda g, x: g.CenterCropPad(x, [-1], axes=[0]), "cannot be negative"),
        (lambda g, x: g.ReverseSequence(x, g.input(np.int64([1, 2, 3, 1]))), "index"),
        (lambda g, x: g.Col2Im(x, [3, 3], [2, 2]), "elements of a block"),
        (lambda g, x: g.Col2Im(x, [1, 3], [2, 2]), "smaller than a block"),
        (lambda g, x: g.MaxUnpool(x, np.full((2, 4, 3), 32), kernel_shape=[2]), "index"),
        (lambda g, x: g.MaxUnpool(x, np.zeros((2, 4, 3), np.int64), [2, 4, 5], kernel_shape=[2]), "the window gives"),
        (lambda g, x: g.SoftmaxCrossEntropyLoss(x, g.input(np.full((2, 3), -1))), "index"),
        (lambda g, x: g.SoftmaxCrossEntropyLoss(x, [0, 1]), "without their classes"),
    ],
)
def test_refusals(trefoil, node, message):
    g = Graph()
    assert message in trefoil.refusal(*g.save(node(g, g.input(g.floats(2, 4, 3)))))
