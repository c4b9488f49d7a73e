"""Products of floats with weights of 2, 4 and 8 bits."""

import numpy as np
import onnxruntime
import pytest
from graphs import MODEL, Graph, operators_run
from onnx import TensorProto, helper
from transformer_models import RUNTIME, check, nibbles


def quantised_matrix(g, bits, block, has_zero_points, outputs=19, depth=80):
    """Gives the levels, scales and zero points, and the floats that they stand for."""
    blocks = -(-depth // block)
    levels, scales = g.random.integers(0, 2**bits, (outputs, blocks, block)), g.floats(outputs, blocks) / 2**bits
    zeros = g.random.integers(0, 2**bits, (outputs, blocks)) if has_zero_points else np.full(scales.shape, 2**bits // 2)
    return levels, scales, zeros, ((levels - zeros[..., None]) * scales[..., None]).reshape(outputs, -1)[:, :depth]


def rounding_bound(x, weights):
    """What rounding each input to one of 255 steps can do to a sum."""
    return abs(x).max() / 254 * abs(weights).sum(1).max()


def packed(levels, bits):
    """Along the last axis, the first in the low bits."""
    levels = np.pad(levels, [(0, 0)] * (levels.ndim - 1) + [(0, -levels.shape[-1] % (8 // bits))])
    return np.uint8((levels.reshape(*levels.shape[:-1], -1, 8 // bits) << np.arange(0, 8, bits)).sum(-1))


@pytest.mark.parametrize(
    ("bits", "block", "has_zero_points"), [(2, 16, True), (2, 32, False), (4, 16, True), (4, 32, False), (8, 64, True)]
)
@pytest.mark.parametrize("level", [0, 2, 4])
def test_matmul_n_bits(trefoil, backend, bits, block, has_zero_points, level):
    g = Graph()
    levels, scales, zeros, weights = quantised_matrix(g, bits, block, has_zero_points)
    x, bias, zeros = g.floats(2, 3, 80), g.floats(19), packed(zeros, bits).ravel() if has_zero_points else ""
    inputs = [g.input(x), packed(levels, bits), scales.ravel(), zeros, "", bias]
    y = g.MatMulNBits(*inputs, K=80, N=19, bits=bits, block_size=block, accuracy_level=level, **RUNTIME)
    share_of_bound = {0: 0, 2: 1 / 254, 4: 1}[level] if backend == "cpu" else 0
    check(trefoil, g, [y], [x @ weights.T + bias], backend, share_of_bound * rounding_bound(x, weights) or 2e-5)
    assert operators_run(trefoil) == ["LowBitFullyConnected"]


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("zero_type", "is_reordered"), [(float, False), (float, True), (int, True), (None, True)])
def test_matmul_n_bits_with_float_zero_points_or_g_idx(trefoil, backend, bits, zero_type, is_reordered):
    g = Graph()
    levels, scales, zeros, _ = quantised_matrix(g, bits, 32, zero_type is not None)
    if zero_type is float:
        zeros = np.float32(zeros + g.floats(*zeros.shape))
    blocks = np.arange(80, dtype=np.int32) // 32
    if is_reordered:
        g.random.shuffle(blocks)
    weights = (levels.reshape(19, -1)[:, :80] - zeros[:, blocks]) * scales[:, blocks]
    x, bias = g.floats(2, 3, 80), g.floats(19)
    zeros = zeros if zero_type is float else packed(zeros, bits) if zero_type else ""
    inputs = [g.input(x), packed(levels, bits), scales, zeros, blocks if is_reordered else "", bias]
    y = g.MatMulNBits(*inputs, K=80, N=19, bits=bits, block_size=32, **RUNTIME)
    check(trefoil, g, [y], [x @ weights.T + bias], backend)
    assert operators_run(trefoil) == ["FullyConnected"]


@pytest.mark.parametrize("blocks", [[5] * 80, [-1] * 80, [0] * 79])
def test_matmul_n_bits_refuses_a_g_idx_that_does_not_fit(trefoil, blocks):
    g = Graph()
    levels, scales, _, _ = quantised_matrix(g, 4, 16, False)
    inputs = [g.input(g.floats(1, 80)), nibbles(levels), scales, "", np.int32(blocks)]
    message = trefoil.refusal(*g.save(g.MatMulNBits(*inputs, K=80, N=19, block_size=16, **RUNTIME)))
    assert "g_idx must name a block for each of the K inputs" in message


@pytest.mark.parametrize(
    ("change", "reason"), [({"bits": 3}, "bits is 3"), ({"K": 81}, "K the input's"), ({"N": 7}, "a row for each")]
)
def test_matmul_n_bits_refuses_what_does_not_fit(trefoil, change, reason):
    g = Graph()
    levels, scales, _, _ = quantised_matrix(g, 4, 16, False)
    options = {"K": 80, "N": 19, "block_size": 16} | change
    message = trefoil.refusal(
        *g.save(g.MatMulNBits(g.input(g.floats(1, 80)), nibbles(levels), scales, **options, **RUNTIME))
    )
    assert "MatMulNBits" in message
    assert reason in message


@pytest.mark.parametrize("has_zero_points", [False, True])
def test_only_the_rows_that_are_looked_up_are_dequantised(trefoil, backend, has_zero_points):
    g = Graph()
    levels, scales, zeros, table = quantised_matrix(g, 4, 16, has_zero_points)
    rows = np.int64([[3, -1, 0], [18, 3, 7]])
    inputs = [nibbles(levels.reshape(19, -1)), g.input(rows), scales, nibbles(zeros) if has_zero_points else ""]
    check(trefoil, g, [g.GatherBlockQuantized(*inputs, block_size=16, **RUNTIME)], [table[rows]], backend)


def kernels_run(trefoil, graph):
    report = trefoil.report("bench", MODEL, *graph.input_arguments(), "--warmup", "0", "--runs", "1")
    return [node["kernel"] for node in report["nodes"]]


def tied_model(bits, block, depth, has_zero_points, rows):
    """Looks up rows of the weights that it then multiplies by, as a language model with tied embeddings does."""
    g = Graph()
    levels, scales, zeros, table = quantised_matrix(g, bits, block, has_zero_points, outputs=83, depth=depth)
    weights, zeros = g.name_of(packed(levels, bits)), packed(zeros, bits) if has_zero_points else ""
    looked_up = g.Gather(g.Reshape(weights, np.int64([83, -1])), g.input(rows))
    x = g.floats(2, depth)
    y = g.MatMulNBits(g.input(x), weights, scales, zeros, K=depth, N=83, bits=bits, block_size=block, **RUNTIME)
    return g, [looked_up, y], packed(levels, bits).reshape(83, -1), x @ table.T


@pytest.mark.parametrize(
    ("bits", "block", "depth", "has_zero_points"),
    [
        (4, 32, 96, False),
        (4, 16, 80, True),
        (4, 64, 128, True),
        (4, 128, 128, False),
        (8, 16, 48, True),
        (8, 64, 64, False),
    ],
)
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_a_tied_table_is_read_from_the_packed_weights(trefoil, bits, block, depth, has_zero_points, index_type):
    rows = np.arange(-83, 83, dtype=index_type).reshape(2, -1)
    g, outputs, stored, product = tied_model(bits, block, depth, has_zero_points, rows)
    check(trefoil, g, outputs, [stored[rows], product])
    assert "gather_from_packed" in kernels_run(trefoil, g)


def test_a_tied_table_is_kept_if_packing_drops_the_end_of_its_rows(trefoil):
    rows = np.int64([82, 0])
    g, outputs, stored, product = tied_model(4, 32, 80, False, rows)
    check(trefoil, g, outputs, [stored[rows], product])
    assert "gather_from_packed" not in kernels_run(trefoil, g)


def test_a_tied_table_refuses_a_row_that_it_lacks(trefoil):
    g, outputs, _, _ = tied_model(4, 32, 64, False, np.int64([5, 83]))
    assert "83" in trefoil.refusal(*g.save(*outputs), "--backend", "cpu")


@pytest.mark.parametrize("inexact", [None, 0, 600_000, -1])
def test_a_large_table_is_held_as_bfloat16_only_if_that_loses_nothing(trefoil, inexact):
    g = Graph()
    bits = g.random.integers(0, 2**16, (1101, 1000), np.uint32) << 16
    if inexact is not None:
        bits.flat[inexact] |= 1
    rows = np.int64([[0, 600, -1], [550, 17, 17]])
    (got,) = trefoil.outputs(*g.save(g.Gather(bits.view(np.float32), g.input(rows))), "--backend", "cpu")
    np.testing.assert_array_equal(got.view(np.uint32), bits[rows])
    assert operators_run(trefoil) == (["Gather", "Cast"] if inexact is None else ["Gather"])


@pytest.mark.parametrize(("element", "raised"), [(TensorProto.INT4, 8), (TensorProto.UINT4, 0)])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_dequantised_nibbles_stay_nibbles_and_give_the_float_result(trefoil, element, raised, has_zero_points):
    g = Graph()
    levels, scales, zeros, _ = quantised_matrix(g, 4, 16, True)
    for name, matrix in ("levels", levels.reshape(19, -1).T), ("zeros", zeros.T):
        g.constants.append(helper.make_tensor(name, element, matrix.shape, matrix.ravel() - raised))
    weights = g.DequantizeLinear("levels", scales.T, "zeros" if has_zero_points else "", axis=0, block_size=16)
    g.check(trefoil, g.Add(g.MatMul(g.input(g.floats(5, 80)), weights), g.floats(19)))
    assert operators_run(trefoil) == ["LowBitFullyConnected"]


@pytest.mark.parametrize(("dtype", "channels"), [(np.int8, ()), (np.int8, (19,)), (np.uint8, (19,))])
def test_a_dynamically_quantised_product_is_one_layer(trefoil, dtype, channels):
    g = Graph()
    x, scales = g.floats(2, 5, 80), abs(g.floats(*channels)) / 128
    levels, zeros = (g.random.integers(0, 256, shape).astype(dtype) for shape in [(80, 19), channels])
    g.DynamicQuantizeLinear(g.input(x))
    steps, step, zero = g.results(3)
    y = g.Mul(g.Cast(g.MatMulInteger(steps, levels, zero, zeros), to=TensorProto.FLOAT), g.Mul(step, scales))
    weights = (levels.astype(float) - zeros) * scales
    check(trefoil, g, [y], [x @ weights], atol=rounding_bound(x, weights.T))
    assert operators_run(trefoil) == ["LowBitFullyConnected"]


@pytest.mark.parametrize("adds_after", [False, True])
def test_a_clamp_joins_its_low_bit_layer_and_keeps_its_place(trefoil, backend, adds_after):
    g = Graph()
    levels, scales, _, weights = quantised_matrix(g, 4, 16, False, outputs=70)
    x, addend = g.floats(7, 80), g.floats(70)
    y = g.Relu(g.MatMulNBits(g.input(x), packed(levels, 4), scales, K=80, N=70, bits=4, block_size=16, **RUNTIME))
    want = np.maximum(x @ weights.T, 0) + addend * adds_after
    check(trefoil, g, [g.Add(y, addend) if adds_after else y], [want], backend)
    assert operators_run(trefoil) == ["LowBitFullyConnected"] + ["Add"] * adds_after


@pytest.mark.parametrize("spread", [10, 30, 60])
@pytest.mark.parametrize("outlier", [1, 10])
def test_a_dynamically_quantised_product_is_about_as_accurate_as_the_file_asks(trefoil, spread, outlier):
    """The wider the weights, the coarser the inputs of a kernel that sums in 16 bits."""
    g = Graph()
    x = g.random.normal(size=(100, 256)).astype(np.float32)
    x[:, 7] *= outlier
    levels = g.random.normal(0, spread, (256, 64)).round().clip(-127, 127).astype(np.int8)
    g.DynamicQuantizeLinear(g.input(x))
    steps, step, zero = g.results(3)
    y = g.Mul(g.Cast(g.MatMulInteger(steps, levels, zero), to=TensorProto.FLOAT), g.Mul(step, np.float32(1)))
    (got,) = trefoil.outputs(*g.save(y), "--backend", "cpu")
    one_step = np.ptp(x) / 255
    allowed = np.linalg.norm(((x / one_step).round() * one_step - x) @ levels)
    assert np.linalg.norm(got - x @ levels) < allowed * (1.4 if outlier == 1 else 0.5)


@pytest.mark.parametrize("table", [0, 1])
def test_weights_from_the_tables_of_bitsandbytes(trefoil, backend, table):
    g = Graph()
    x, codes = g.floats(2, 3, 21), g.random.integers(0, 256, 53).astype(np.uint8)
    y = g.MatMulBnb4(g.input(x), codes, g.floats(7), K=21, N=5, block_size=16, quant_type=table, **RUNTIME)
    [got] = trefoil.outputs(*g.save(y), "--backend", backend)
    model = g.model(y, element=TensorProto.FLOAT)
    model.ir_version = 10
    [wanted] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, g.feeds)
    np.testing.assert_allclose(got, wanted, atol=1e-5)


def rounding_layers(trefoil, graph):
    report = trefoil.report("bench", MODEL, *graph.input_arguments(), "--warmup", "0", "--runs", "1")
    return sum("dynamic" in node["kernel"] for node in report["nodes"])


def dynamic_convolution(g, x, levels, bias, is_bias_in_steps, **attributes):
    """As ONNX Runtime's quantiser writes it, with weights of (levels - 100) / 128."""
    g.DynamicQuantizeLinear(x)
    steps, step, zero = g.results(3)
    sums, scales = g.ConvInteger(steps, levels, zero, np.uint8(100), **attributes), g.Mul(step, np.float32(1 / 128))
    by_channel = np.array([1, -1] + [1] * (levels.ndim - 2))
    if not is_bias_in_steps:
        return g.Add(g.Mul(g.Cast(sums, to=TensorProto.FLOAT), scales), g.Reshape(bias, by_channel))
    whole = g.Reshape(g.Cast(g.Floor(g.Div(bias, scales)), to=TensorProto.INT32), by_channel)
    return g.Mul(g.Cast(g.Add(sums, whole), to=TensorProto.FLOAT), scales)


@pytest.mark.parametrize("is_bias_in_steps", [False, True])
@pytest.mark.parametrize("channels", [1, 72])
def test_a_dynamically_quantised_convolution_is_one_layer(trefoil, channels, is_bias_in_steps):
    g = Graph()
    x, bias = g.floats(1, channels, 6, 7), g.floats(channels + 1) * 50
    levels = g.random.integers(0, 256, (channels + 1, channels, 2, 3)).astype(np.uint8)
    y = g.Relu(dynamic_convolution(g, g.input(x), levels, bias, is_bias_in_steps, strides=[2, 1], pads=[1, 0, 0, 2]))
    weights = (levels.astype(float) - 100) / 128
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)]), (2, 3), (2, 3))
    exact = np.einsum("ncyxij,ocij->noyx", patches[:, :, ::2], weights) + bias[:, None, None]
    # One channel is faster in floats.
    allowed = 2e-5 if channels == 1 else rounding_bound(x, weights.reshape(len(bias), -1)) / 4
    check(trefoil, g, [y], [exact.clip(0)], atol=allowed)
    assert [op for op in operators_run(trefoil) if op != "Permute"] == ["Convolution"]
    assert rounding_layers(trefoil, g) == (channels > 1)


def test_a_dynamically_quantised_convolution_keeps_its_integers_through_what_is_fused_into_it(trefoil):
    g = Graph()
    x, bias, levels = g.floats(2, 64, 5, 6), g.floats(64), g.random.integers(0, 256, (64, 64, 1, 1)).astype(np.uint8)
    factors, slopes, image = g.floats(64, 1, 1), g.floats(64, 1, 1), g.Relu(g.input(x))
    scaled = g.Mul(dynamic_convolution(g, image, levels, bias, False), factors)
    y = g.Concat(g.PRelu(g.Add(scaled, image), slopes), image, axis=1)
    weights, x = (levels[..., 0, 0].astype(float) - 100) / 128, x.clip(0)
    exact = (np.einsum("ncyx,oc->noyx", x, weights) + bias[:, None, None]) * factors + x
    allowed = rounding_bound(x, weights) / 4 * abs(factors).max() * max(abs(slopes).max(), 1)
    check(trefoil, g, [y], [np.concatenate([np.where(exact > 0, exact, exact * slopes), x], 1)], atol=allowed)
    assert not {"Multiply", "Add", "PRelu"} & set(operators_run(trefoil))
    assert rounding_layers(trefoil, g) == 1


@pytest.mark.parametrize("length", [1, 9, 700])
def test_a_dynamically_quantised_convolution_of_a_signal_takes_any_length(trefoil, length):
    g = Graph()
    x, bias, levels = g.floats(2, 64, length), g.floats(64), g.random.integers(0, 256, (64, 64, 3)).astype(np.uint8)
    y = dynamic_convolution(g, g.input(x, ["batch", 64, "length"]), levels, bias, True, dilations=[4], pads=[4, 4])
    weights = (levels.astype(float) - 100) / 128
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (4, 4)]), 9, 2)[..., ::4]
    exact = np.einsum("ncxi,oci->nox", patches, weights) + bias[:, None]
    check(trefoil, g, [y], [exact], atol=rounding_bound(x, weights.reshape(64, -1)) / 4)
    assert rounding_layers(trefoil, g) == 1
