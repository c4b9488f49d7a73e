"""Quantised ONNX layers are within a step of their definition in floats, however far apart their scales are."""

import numpy as np
import onnx
import pytest
from graphs import MODEL, Graph, operators_run
from onnx import TensorProto, helper

STEP = 0.1
ZERO = np.int8(3)


def dequantized(g, *shape, scale=STEP, spread=128):
    return g.DequantizeLinear(g.input(g.random.integers(-spread, spread, shape, np.int8) | ZERO), scale, ZERO)


def weights(g, *shape, scale=1.0):
    return g.DequantizeLinear(g.random.integers(-1, 2, shape, np.int8), np.float32(scale), axis=0)


def small_image(g):
    """Its results saturate only in part, even with a fine step."""
    levels = g.random.integers(-2, 3, (1, 8, 10, 10), np.int8) + ZERO
    return g.DequantizeLinear(g.input(levels), STEP, ZERO)


def mask(g):
    return g.DequantizeLinear(np.int8([0, -128] * 5), 1e9 / 128)


def check(trefoil, backend, g, outputs, atol=0, wanted=None):
    """Also holds the backend to the reference's bytes."""
    wanted = wanted or g.expected(*outputs)
    model = g.model(*outputs)
    for port, array in zip(model.graph.output, wanted, strict=True):
        port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    onnx.save(model, MODEL)
    arguments = [MODEL, *g.input_arguments(), "--backend"]
    results = trefoil.outputs(*arguments, backend)
    for got, right, reference in zip(results, wanted, trefoil.outputs(*arguments, "reference"), strict=True):
        np.testing.assert_allclose(got.astype(float), right.astype(float), rtol=0, atol=atol, strict=True)
        np.testing.assert_array_equal(got, reference)
    return results


LAYERS = {
    "mask": lambda g, x: g.Add(x, mask(g)),
    "subtracted mask": lambda g, x: g.Sub(x, mask(g)),
    "large average": lambda g, x: g.AveragePool(x, kernel_shape=[9, 9]),
    "padded average": lambda g, x: g.AveragePool(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    "bilinear": lambda g, x: g.Resize(g.Slice(x, [0], [1], [1]), "", "", np.int64([1, 1, 13, 17]), mode="linear"),
    "long bilinear": lambda g, x: g.Resize(
        dequantized(g, 1, 1, 1, 40), "", "", np.int64([1, 1, 1, 120]), mode="linear"
    ),
    "float bias": lambda g, x: g.Conv(x, weights(g, 4, 8, 3, 3), g.floats(4), pads=[1, 1, 1, 1]),
    "float bias by channel": lambda g, x: g.Conv(x, weights(g, 8, 1, 1, 1, scale=[1, 0.01] * 4), g.floats(8), group=8),
    "dense": lambda g, x: g.Gemm(g.Reshape(x, [2, 400]), weights(g, 9, 400, scale=0.3), g.floats(9), transB=1),
    "ceiling": lambda g, x: g.Ceil(dequantized(g, 500)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_within_a_step_at_any_scale(trefoil, backend, name):
    g = Graph()
    real = LAYERS[name](g, small_image(g))
    scales = np.float32(STEP / np.array([0.01, 1, 1.4, 7, 90, 1e4]))
    # ONNX's own QuantizeLinear wraps beyond 32 bits.
    (reals,) = g.expected(real)
    wanted = [np.clip(np.rint(reals / scale) - 7, -128, 127).astype(np.int8) for scale in scales]
    check(trefoil, backend, g, [g.QuantizeLinear(real, scale, np.int8(-7)) for scale in scales], 1, wanted)


def test_a_bias_that_leaves_no_room_for_the_sum_does_not_wrap(trefoil, backend):
    g = Graph()
    x = g.input(np.full((1, 300, 1, 1), 127, np.int8))
    filters = np.full((2, 300, 1, 1), 127, np.int8)
    zero = np.int8(0)
    bias = g.DequantizeLinear(np.int32([2**31 - 1000, 0]), 1.0)
    real = g.Conv(g.DequantizeLinear(x, 1.0, zero), g.DequantizeLinear(filters, 1.0, zero), bias)
    (got,) = check(trefoil, backend, g, [g.QuantizeLinear(real, 2.0**25, zero)])
    assert got.ravel().tolist() == [64, 0]


@pytest.mark.parametrize("groups", [1, 8])
def test_a_dead_channel_with_a_huge_bias_leaves_its_layer_in_integers(trefoil, groups):
    g = Graph()
    levels = g.random.integers(-127, 128, (8, 8 // groups, 3, 3)).astype(np.int8)
    scales, counts = np.float32([1e-3] * 6 + [1e-8, 2e-8]), np.int32([50] * 6 + [2**31 - 1000, 1000 - 2**31])
    x = g.DequantizeLinear(g.input(g.random.integers(-128, 128, (1, 8, 5, 5)).astype(np.int8)), 0.05, np.int8(0))
    weights = g.DequantizeLinear(levels, scales, np.zeros(8, np.int8), axis=0)
    real = g.Conv(x, weights, g.DequantizeLinear(counts, scales * np.float32(0.05), axis=0), group=groups)
    check(trefoil, "cpu", g, [g.QuantizeLinear(real, 0.04, np.int8(0))], 1)
    nodes = trefoil.report("bench", MODEL, "--warmup", "0", "--runs", "1")["nodes"]
    assert ["f32" in node["kernel"] for node in nodes if "Convolution" in node["op"]] == [False]


def test_ties_go_to_even(trefoil, backend):
    g = Graph()
    halves = np.arange(-260, 260, dtype=np.float32) / 2
    x = g.input(np.concatenate([halves, np.nextafter(halves, 999), np.nextafter(halves, -999)]))
    odd = g.DequantizeLinear(g.input(np.arange(-128, 128, dtype=np.int8)), 0.5)
    outputs = [g.QuantizeLinear(real, 1.0, zero) for real in [x, odd] for zero in [np.int8(0), np.uint8(127)]]
    check(trefoil, backend, g, [*outputs, g.QuantizeLinear(x, 1.0, np.int16(1))])


@pytest.mark.parametrize("precision", [TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_the_division_has_the_precision_that_is_asked_for(trefoil, backend, precision):
    g = Graph(opset=23)
    x, scale = 12 * g.floats(2000), np.float32(0.1)
    narrow = helper.tensor_dtype_to_np_dtype(precision)
    steps = np.rint((x.astype(narrow) / np.array(scale).astype(narrow)).astype(np.float32))
    real = g.input(x)
    outputs = [g.QuantizeLinear(real, scale, zero, precision=precision) for zero in [np.int8(0), np.int16(0)]]
    check(trefoil, backend, g, outputs, wanted=[steps.astype(np.int8), steps.astype(np.int16)])


def test_a_division_in_double_is_refused(trefoil):
    g = Graph(opset=23)
    levels = g.QuantizeLinear(g.input(g.floats(4)), 0.1, precision=TensorProto.DOUBLE)
    assert "precision is 11" in trefoil.refusal(*g.save(levels))


def dynamically_quantized(g, x):
    names = [f"dynamic{len(g.nodes)}_{i}" for i in range(3)]
    g.nodes.append(helper.make_node("DynamicQuantizeLinear", [x], names))
    return names


def test_zeros_are_quantised_dynamically_with_a_scale_of_one(trefoil, backend):
    g = Graph()
    levels, scale, zero = dynamically_quantized(g, g.input(np.zeros((3, 4), np.float32)))
    results = trefoil.outputs(*g.save(g.Cast(levels, to=1), scale, g.Cast(zero, to=1)), "--backend", backend)
    assert [np.unique(result).tolist() for result in results] == [[0], [1], [0]]


@pytest.mark.parametrize("depth", [8, 3001, 20001])
def test_integer_matrix_products_are_exact(trefoil, backend, depth):
    g = Graph()
    a = g.input(g.random.integers(200, 256, (2, 3, depth), np.uint8))
    b = g.random.integers(60, 128, (depth, 5), np.int8)
    outputs = [g.MatMulInteger(a, b), g.MatMulInteger(a, g.input(b), g.input(np.uint8(3)), np.int8([-128, 0, 1, 2, 3]))]
    check(trefoil, backend, g, outputs)


def test_integer_convolutions_are_exact(trefoil, backend):
    g = Graph()
    x = g.input(g.random.integers(200, 256, (1, 64, 6, 6), np.uint8))
    filters = g.random.integers(200, 256, (16, 64, 3, 3), np.uint8)
    plain = g.ConvInteger(x, filters, np.uint8(1), np.uint8(2), pads=[1, 1, 1, 1])
    check(trefoil, backend, g, [plain, g.ConvInteger(x, filters[:, :16], group=4, strides=[2, 2])])


def test_scales_that_are_close_keep_the_integer_kernels(trefoil):
    g = Graph()
    y = g.Resize(dequantized(g, 1, 4, 6, 6), "", np.float32([1, 1, 2, 2]), mode="linear")
    y = g.DequantizeLinear(g.QuantizeLinear(y, 0.09, ZERO), 0.09, ZERO)
    y = g.AveragePool(y, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    g.save(g.DequantizeLinear(g.QuantizeLinear(y, 0.07, ZERO), 0.07, ZERO))
    assert {"Scale", "Pooling"} <= set(operators_run(trefoil))
    assert not {"Gather", "Divide"} & set(operators_run(trefoil))


INT4, UINT4 = (helper.tensor_dtype_to_np_dtype(element) for element in [TensorProto.INT4, TensorProto.UINT4])


def test_activations_saturate_at_16_and_4_bits(trefoil, backend):
    g = Graph()
    x = g.input(np.float32([-1e9, -4e4, -9, -2.5, -0.5, 0, 1.5, 6.5, 9, 17, 4e4, 1e9]))
    outputs = [g.DequantizeLinear(g.QuantizeLinear(x, 1.0, output_dtype=TensorProto.UINT16), 1.0)]
    for zero in [np.uint16(33000), np.array(-2, INT4), np.array(3, UINT4)]:
        outputs.append(g.DequantizeLinear(g.Reshape(g.QuantizeLinear(x, 1.0, zero), [3, 4]), 0.5, zero))
    check(trefoil, backend, g, outputs)


@pytest.mark.parametrize("zero", [np.int16(0), np.int16(-700), np.uint16(33000)], ids=str)
@pytest.mark.parametrize("rectifies", [False, True])
def test_a_trip_through_integers_is_one_node_with_the_same_bytes(trefoil, zero, rectifies):
    g = Graph()
    odd = [np.nan, np.inf, -np.inf, -0.0, 1e9, *np.arange(-9, 9) * np.float32(0.375 / 2)]
    x = g.input(np.float32([*odd, *g.floats(700) * 3e4, *g.floats(100)]))
    y = g.DequantizeLinear(g.QuantizeLinear(x, 0.375, zero), 0.3, zero)
    arguments = g.save(g.Relu(y) if rectifies else y)
    (fused,), (in_steps,) = (trefoil.outputs(*arguments, "--backend", each) for each in ["cpu", "reference"])
    assert fused.tobytes() == in_steps.tobytes()
    assert operators_run(trefoil) == ["RoundTrip"]


def test_weights_may_have_4_or_16_bits(trefoil, backend):
    g = Graph()
    x = g.input(g.floats(2, 3))
    levels = g.random.integers(0, 16, (3, 15))
    listed = helper.make_tensor("listed", TensorProto.INT4, [3, 15], (levels - 8).ravel())
    matrices = [
        g.DequantizeLinear((levels - 8).astype(INT4), g.floats(3, 2), axis=1, block_size=8),
        g.DequantizeLinear(levels.astype(UINT4), g.floats(3), np.array([0, 8, 15], UINT4), axis=0),
        g.DequantizeLinear(g.Constant(value=listed), 0.1),
        g.DequantizeLinear((levels * 4369).astype(np.uint16), 1e-5, np.uint16(40000)),
    ]
    g.check(trefoil, *(g.MatMul(x, matrix) for matrix in matrices), backend=backend)


def test_arithmetic_on_uint16_is_refused_as_it_would_not_wrap(trefoil):
    g = Graph()
    levels = g.QuantizeLinear(g.input(g.floats(4)), 1.0, np.uint16(60000))
    assert "uint16" in trefoil.refusal(*g.save(g.DequantizeLinear(g.Add(levels, levels), 1.0)))
