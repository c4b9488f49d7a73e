"""Axes are stored in another order than the file's for as long as that helps, and no result may show it."""

import numpy as np
import pytest
from graphs import MODEL, Graph, operators_run


def random_shape_like(random, shape):
    """Merges two neighbouring axes, or splits one."""
    shape, axis = list(shape), int(random.integers(len(shape)))
    if axis > 0 and (len(shape) >= 5 or random.random() < 0.5):
        return [*shape[: axis - 1], shape[axis - 1] * shape[axis], *shape[axis + 1 :]]
    factor = int(random.choice([n for n in range(1, shape[axis] + 1) if shape[axis] % n == 0]))
    return [*shape[:axis], factor, shape[axis] // factor, *shape[axis + 1 :]] if len(shape) < 5 else shape


def random_step(g, x, shape):
    random, rank = g.random, len(shape)
    axis = int(random.integers(rank))
    broadcasting = [extent if random.random() < 0.6 else 1 for extent in shape[axis:]]
    order = random.permutation(rank)
    steps = [
        lambda: g.Transpose(x, perm=order.tolist()),
        lambda: g.Reshape(x, random_shape_like(random, shape)),
        lambda: g.Reshape(x, random_shape_like(random, random_shape_like(random, shape))),
        lambda: g.Mul(g.floats(*broadcasting), x),
        lambda: g.Sub(x, g.Transpose(g.input(g.floats(*shape).transpose(order).copy()), perm=order.argsort().tolist())),
        lambda: g.Concat(g.input(g.floats(*shape)), x, axis=axis - rank),
        lambda: g.Slice(x, [-1], [-99], [axis], [-2]),
        lambda: g.Pad(x, random.integers(0, 2, 2 * rank), 0.5),
        lambda: g.Pad(x, [1, 2], "", [axis], mode="edge"),
        lambda: g.ReduceMean(x, [axis], keepdims=int(rank < 3)),
        lambda: g.Gather(x, [0, -1, 0] if rank < 3 else -1, axis=axis),
        lambda: g.Softmax(x, axis=axis),
        lambda: g.Tile(x, [1 + (i == axis) for i in range(rank)]),
        lambda: g.MatMul(x, g.floats(shape[-1], 4)),
        lambda: g.MatMul(x, g.input(g.floats(shape[-1], 3))),
    ]
    if rank in (3, 4):
        window = [2] * (rank - 2)
        steps += [
            lambda: g.Conv(x, g.floats(6, shape[1], *window), g.floats(6), pads=[1] * 2 * len(window)),
            lambda: g.Conv(x, g.floats(shape[1], 1, *window), group=shape[1], auto_pad="SAME_LOWER"),
            lambda: g.ConvTranspose(x, g.floats(shape[1], 2, *window), g.floats(2), strides=window),
            lambda: g.AveragePool(x, kernel_shape=window, pads=[1] * 2 * len(window), count_include_pad=axis % 2),
            lambda: g.InstanceNormalization(x, g.floats(shape[1]), g.floats(shape[1]), epsilon=0.1),
        ]
    return steps[random.integers(len(steps))]()


@pytest.mark.parametrize("seed", range(60))
def test_random_chains_of_operators(trefoil, seed):
    g = Graph(seed)
    x = g.Transpose(g.input(g.floats(1 + seed % 2, 4, 3, 6)), perm=[0, 3, 1, 2])
    for _ in range(8):
        x = random_step(g, x, g.expected(x)[0].shape)
    g.check(trefoil, x)


def test_images_are_transposed_only_at_the_edges(trefoil, backend):
    g = Graph()
    x = g.Conv(g.input(g.floats(1, 3, 8, 8)), g.floats(4, 3, 3, 3), pads=[1, 1, 1, 1])
    small = g.MaxPool(g.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1]), kernel_shape=[3, 3], strides=[2, 2])
    large = g.Resize(small, "", np.float32([1, 1, 2, 2]), mode="linear")
    gated = g.Mul(large, g.Sigmoid(g.GlobalAveragePool(x)))
    joined = g.Slice(g.Concat(x, gated, axis=1), [1], [7], [1])
    g.check(trefoil, g.Conv(joined, g.floats(5, 6, 1, 1)), backend=backend)
    assert sum("Permute" in name for name in operators_run(trefoil)) == 2


def test_convex_upsampling_in_seven_axes(trefoil, backend):
    g = Graph()
    mask = g.Conv(g.input(g.floats(2, 4, 5, 6)), g.floats(9 * 2 * 2, 4, 1, 1))
    weights = g.Softmax(g.Reshape(mask, [2, 1, 9, 2, 2, 5, 6]), axis=2)
    mixed = g.ReduceSum(g.Mul(weights, g.input(g.floats(2, 2, 9, 1, 1, 5, 6))), [2], keepdims=0)
    g.check(trefoil, g.Reshape(g.Transpose(mixed, perm=[0, 1, 4, 2, 5, 3]), [2, 2, 10, 12]), backend=backend)


def test_eight_axes_of_which_none_merge(trefoil, backend):
    g = Graph()
    x = g.Transpose(g.input(g.floats(2, 3, 2, 3, 2, 3, 2, 5)), perm=[7, 5, 3, 1, 6, 4, 2, 0])
    y = g.Add(x, g.input(g.floats(5, 1, 3, 1, 2, 1, 2, 1)))
    g.check(trefoil, y, g.ReduceMean(y, [0, 2, 4, 6]), g.ReduceMax(y, [1, 3, 5, 7]), backend=backend)


def test_a_channel_shuffle_is_one_move(trefoil):
    g = Graph()
    x = g.Conv(g.Transpose(g.input(g.floats(1, 5, 7, 3)), perm=[0, 3, 1, 2]), g.floats(6, 3, 1, 1))
    shuffled = g.Reshape(g.Transpose(g.Reshape(x, [1, 2, 3, 5, 7]), perm=[0, 2, 1, 3, 4]), [1, 6, 5, 7])
    g.check(trefoil, g.Transpose(g.Conv(shuffled, g.floats(2, 6, 1, 1)), perm=[0, 2, 3, 1]))
    assert len(operators_run(trefoil)) == 3


def test_a_transformer_on_the_pixels_of_an_image_copies_only_at_its_start(trefoil):
    g = Graph(opset=23)
    x = g.Transpose(g.input(g.floats(2, 16, 7)), perm=[0, 2, 1])
    packed = g.MatMul(g.LayerNormalization(x, g.floats(16), g.floats(16)), g.floats(16, 48))
    query, key, value = (g.Slice(packed, [16 * i], [16 * i + 16], [2]) for i in range(3))
    attended = g.Attention(query, key, value, q_num_heads=2, kv_num_heads=2)
    g.check(trefoil, g.Add(x, g.MatMul(attended, g.floats(16, 16))), atol=1e-4)
    nodes = trefoil.report("bench", MODEL, "--warmup", "0", "--runs", "1")["nodes"]
    working = [node["op"] for node in nodes if node["kernel"] != "view"]
    assert working == ["Permute", "Normalize", "FullyConnected", "Attention", "FullyConnected"]


def test_a_tap_has_the_files_layout_and_survives_fusion(trefoil):
    g = Graph()
    inner = g.Conv(g.input(g.floats(1, 3, 4, 5)), g.floats(2, 3, 1, 1))
    outer = g.Add(inner, g.floats(2, 1, 1))
    for got, wanted in zip(trefoil.outputs(*g.save(outer), "--tap", inner), g.expected(outer, inner), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-6, strict=True)
    assert "no tensor named 'absent'" in trefoil.refusal(*g.save(outer), "--tap", "absent")


@pytest.mark.parametrize(("opset", "axes"), [(12, (1, 2)), (13, (1,))])
def test_softmax_changed_its_axes(trefoil, opset, axes):
    g = Graph(opset=opset)
    x = g.floats(2, 3, 4)
    (got,) = trefoil.outputs(*g.save(g.Softmax(g.input(x), axis=1)))
    np.testing.assert_allclose(got, np.exp(x) / np.exp(x).sum(axes, keepdims=True), atol=1e-6)


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("stride", [1, 2, 4])
def test_wide_planes_are_pooled_as_they_lie(trefoil, pool, stride):
    g = Graph()
    x = g.input(g.floats(2, 5, 9, 37))
    g.check(trefoil, getattr(g, pool)(x, kernel_shape=[3, 3], strides=[stride] * 2))
    assert operators_run(trefoil) == ["Pooling"]
