"""Compares the .tflite operators that are decomposed with LiteRT's reference kernels."""

import itertools
import struct
from collections import defaultdict

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_models import Model, Node, Result, Tensor, options, record, schema

RANDOM = np.random.default_rng(1)
SHAPE = (3, 5, 7)
INT8, UINT8, INT16 = ("int8", (0.05, -9)), ("uint8", (0.04, 120)), ("int16", (0.0003, 0))
FLOAT, INT32, INT64, BOOL = ("float32", None), ("int32", None), ("int64", None), ("bool", None)
SAME, VALID = 0, 1
RELU6 = 3
# By name, the nodes of one model, and whether their results are rounded and so may differ a little.
CASES, INEXACT = defaultdict(list), set()


def tensor(kind=FLOAT, shape=SHAPE, least=None, most=None, is_constant=False):
    """The bounds are of stored values."""
    dtype, quantization = kind
    limits = (np.iinfo(dtype).min, np.iinfo(dtype).max) if quantization else (0, 1) if kind == BOOL else (-6, 6)
    least, most = limits[0] if least is None else least, limits[1] if most is None else most
    values = RANDOM.uniform(least, most, shape) if kind == FLOAT else RANDOM.integers(least, most + 1, shape)
    return Tensor(np.asarray(values, dtype), quantization, is_constant)


def constant(values, dtype="float32"):
    return Tensor(np.array(values, dtype), is_constant=True)


def divisor(kind, shape):
    values = tensor(kind, shape, 1, 4).data
    return Tensor(values * RANDOM.choice([-1, 1], shape).astype(values.dtype))


def case(operator, inputs, *results, table=None, exact=True):
    name = operator if exact else f"{operator}-rounded"
    CASES[name].append(Node(operator, inputs, [Result(*each) for each in results], table))
    if not exact:
        INEXACT.add(name)


def unary_cases():
    halves = Tensor(np.arange(-13, 14, dtype=np.float32) / 4)
    for operator in "ABS", "CEIL", "FLOOR", "ROUND", "SIGN", "SQUARE":
        case(operator, [halves])
    for operator in "COS", "SIN", "EXP", "ELU":
        case(operator, [tensor()], exact=False)
    for operator in "LOG", "SQRT", "RSQRT":
        case(operator, [tensor(least=0.01)], exact=False)
    for operator, kind in ("ABS", INT32), ("SIGN", INT32), ("NEG", INT32), ("NEG", INT64), ("LOGICAL_NOT", BOOL):
        case(operator, [tensor(kind)])
    for operator, kind in ("ABS", INT8), ("ABS", INT16), ("ELU", INT8):
        case(operator, [tensor(kind)], exact=False)
    case("EXP", [tensor(INT8, most=40)], ("int8", (0.05, -128)), exact=False)
    for operator in "LOG", "RSQRT":
        case(operator, [tensor(INT8, least=-8)], ("int8", (0.03, -20)), exact=False)
    for kind in FLOAT, INT8, UINT8:
        for approximate in False, True:
            case("GELU", [tensor(kind)], table=options("Gelu", approximate=approximate), exact=False)
    for source, to in (FLOAT, INT32), (FLOAT, BOOL), (INT64, FLOAT), (BOOL, INT64), (UINT8, FLOAT), (INT8, INT32):
        case("CAST", [tensor(source)], to)


def binary_cases():
    other = (5, 1)
    for operator in "ADD", "SUB", "MUL":
        case(operator, [tensor(INT64, most=2**40), tensor(INT64, other)], table=options(operator.title()))
    clamp = options("Add", fusedActivationFunction=RELU6)
    case("ADD", [tensor(INT64), tensor(INT64, other)], table=clamp)
    for kind in FLOAT, INT32:
        case("ADD_N", [tensor(kind) for _ in range(3)])
        for table in options("Div"), options("Div", fusedActivationFunction=RELU6):
            case("DIV", [tensor(kind, most=40), divisor(kind, other)], table=table, exact=kind != FLOAT)
        for operator in "FLOOR_DIV", "FLOOR_MOD":
            case(operator, [tensor(kind), divisor(kind, other)], exact=kind != FLOAT)
        case("POW", [tensor(kind, least=1), constant([[0], [1], [2], [3], [5]], kind[0])], exact=kind != FLOAT)
        case("SQUARED_DIFFERENCE", [tensor(kind), tensor(kind, other)])
    case("FLOOR_MOD", [tensor(INT64), divisor(INT64, other)])
    case("DIV", [tensor(UINT8), tensor(UINT8, least=130)], table=options("Div"), exact=False)
    case("SQUARED_DIFFERENCE", [tensor(INT8), tensor(INT8, other)], ("int8", (0.5, -128)), exact=False)
    for kind in FLOAT, INT8, INT64:
        for operator in "MAXIMUM", "MINIMUM":
            case(operator, [tensor(kind), tensor(kind, other)])
    for operator in "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL":
        case(operator, [tensor(INT32), tensor(INT32, other)], BOOL)
        case(operator, [tensor(), tensor(FLOAT, other)], BOOL)
    case("LESS", [tensor(INT8), tensor(("int8", (0.0317, 4)), other)], BOOL)
    for operator, kind in ("LOGICAL_AND", BOOL), ("LOGICAL_OR", BOOL), ("BITWISE_XOR", INT32):
        case(operator, [tensor(kind), tensor(kind, other)])
    for kind in FLOAT, INT8:
        for condition in SHAPE, SHAPE[:1]:
            case("SELECT", [tensor(BOOL, condition), tensor(kind), tensor(kind)], kind)
        case("SELECT_V2", [tensor(BOOL, (7,)), tensor(kind, other), tensor(kind, (3, 1, 1))], kind)


def reduction_cases():
    for axes, keep in ([1], True), ([-1, 0, 2], False), ([], False):
        table = options("Reducer", keepDims=keep)
        for operator in "REDUCE_MAX", "REDUCE_MIN":
            for kind in FLOAT, INT8:
                case(operator, [tensor(kind), axes], table=table)
        for operator in "REDUCE_ANY", "REDUCE_ALL":
            case(operator, [Tensor((tensor().data > 5) ^ (operator == "REDUCE_ALL")), axes], table=table)
        for operator in "SUM", "REDUCE_PROD":
            case(operator, [tensor(INT32, least=1, most=2), axes], table=table)
            case(operator, [tensor(FLOAT, least=0.5, most=1.5), axes], table=table, exact=False)
    case("SUM", [tensor(INT8), [1]], ("int8", (0.2, 5)), table=options("Reducer"), exact=False)
    for operator, kind in ("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin"):
        for source, axis, to in (FLOAT, -1, INT32), (INT8, 0, INT64), (INT32, 1, INT32):
            table = options(kind, outputType=getattr(schema.TensorType, to[0].upper()))
            case(operator, [tensor(source), axis], to, table=table)
    for kind in FLOAT, UINT8, INT32:
        case("TOPK_V2", [tensor(kind), 3], kind, INT32)
    for kind, axis, exclusive, reverse in (FLOAT, 1, False, False), (INT32, -1, True, False), (INT64, 0, True, True):
        table = options("Cumsum", exclusive=exclusive, reverse=reverse)
        case("CUMSUM", [tensor(kind), axis], table=table, exact=kind != FLOAT)
    for kind, result in (FLOAT, None), (INT8, (1 / 128, 0)), (UINT8, (1 / 128, 128)):
        case("L2_NORMALIZATION", [tensor(kind)], (kind[0], result), table=options("L2Norm"), exact=False)
    for kind, result in (FLOAT, None), (INT8, (1 / 16, 127)), (UINT8, (1 / 16, 255)):
        case("LOG_SOFTMAX", [tensor(kind)], (kind[0], result), exact=False)
    for radius in 2, 9:
        table = options("LocalResponseNormalization", radius=radius, bias=1.5, alpha=0.1, beta=0.75)
        case("LOCAL_RESPONSE_NORMALIZATION", [tensor(FLOAT, (2, *SHAPE))], table=table, exact=False)


def indexing_cases():
    for kind, index in (FLOAT, INT32), (INT8, INT64):
        for axis, batch, shape in (0, 0, ()), (1, 0, (2, 4)), (-1, 1, (3, 2)), (2, -1, (3, 5, 4)):
            table = options("Gather", axis=axis, batchDims=batch)
            case("GATHER", [tensor(kind), tensor(index, shape, 0, SHAPE[axis] - 1)], table=table)
        for shape in (4, 1), (2, 3, 2), (3,):
            case("GATHER_ND", [tensor(kind), tensor(index, shape, 0, 2)])
    rows = tensor(INT32, (6,), 0, 2)
    case("EMBEDDING_LOOKUP", [rows, tensor(is_constant=True)], FLOAT)
    for scales in 0.1, [0.1, 0.2, 0.3]:
        case("EMBEDDING_LOOKUP", [rows, tensor(("int8", (scales, 0)), (3, 7), is_constant=True)], FLOAT, exact=False)
    for kind in FLOAT, INT32:
        case("SCATTER_ND", [tensor(INT32, (4, 3, 2), 0, 2), tensor(kind, (4, 3, 7)), SHAPE], kind)
        for axis in 0, 1, -1:
            inputs = [tensor(INT32, (3, 5), -1, 4), 4, tensor(kind, ()), constant(-1, kind[0])]
            case("ONE_HOT", inputs, kind, table=options("OneHot", axis=axis))


def movement_cases():
    for kind in FLOAT, INT8:
        case("TILE", [tensor(kind), [2, 1, 3]])
        case("REVERSE_V2", [tensor(kind), [1]])
        case("BROADCAST_TO", [tensor(kind, (5, 1)), (2, *SHAPE)])
        case("UNPACK", [tensor(kind)], *[kind] * 5, table=options("Unpack", num=5, axis=-2))
        for mode in 0, 1:
            case("MIRROR_PAD", [tensor(kind), [[0, 0], [4, 1], [2, 6]]], table=options("MirrorPad", mode=mode))
        case("DEPTH_TO_SPACE", [tensor(kind, (2, 3, 5, 18))], table=options("DepthToSpace", blockSize=3))
        case("SPACE_TO_DEPTH", [tensor(kind, (2, 6, 10, 3))], table=options("SpaceToDepth", blockSize=2))
        case("SPACE_TO_BATCH_ND", [tensor(kind, (2, *SHAPE)), [2, 3], [[1, 2], [0, 1]]])
        case("SPACE_TO_BATCH_ND", [tensor(kind), [4], [[2, 1]]])
        case("BATCH_TO_SPACE_ND", [tensor(kind, (12, *SHAPE)), [2, 3], [[1, 2], [0, 1]]])
        case("BATCH_TO_SPACE_ND", [tensor(kind), [3], [[2, 1]]])
        case("FILL", [[2, 3], tensor(kind, ())], kind)
    parts = [tensor(("uint8", quantization), (2, 300)) for quantization in [UINT8[1], (0.0137, 90), (0.02, 131)]]
    case("CONCATENATION", parts, table=options("Concatenation", axis=1))
    case("ZEROS_LIKE", [tensor()])
    case("RANK", [tensor()], INT32)
    case("RANGE", [9, -3, -4], INT32)
    case("RANGE", [constant(0.5), constant(2), constant(0.25)], FLOAT)
    case("BROADCAST_ARGS", [[3, 1, 7], [5, 1]], INT32)


def window_cases():
    for padding in SAME, VALID:
        table = options("Pool2D", padding=padding, strideH=2, strideW=1, filterHeight=3, filterWidth=2)
        case("L2_POOL_2D", [tensor(FLOAT, (2, 6, 5, 3))], table=table, exact=False)
        table = options("Conv3D", padding=padding, strideD=2, strideH=1, strideW=3, dilationDFactor=2)
        weights, bias = tensor(FLOAT, (3, 2, 3, 3, 5), -0.1, 0.1, True), tensor(FLOAT, (5,), is_constant=True)
        case("CONV_3D", [tensor(FLOAT, (2, 8, 4, 7, 3)), weights, bias], table=table, exact=False)
        table = options("Conv3D", padding=padding, strideD=2, strideH=1, strideW=3)
        weights = tensor(FLOAT, (3, 2, 3, 5, 3), -0.1, 0.1, True)
        for depth in (7, 8) if padding == SAME else (9, 10):
            shape = [2, depth, 4, 6] if padding == SAME else [2, depth, 5, 6]
            operands = [[*shape, 5], weights, tensor(FLOAT, (2, 4, 4, 2, 3)), bias]
            case("CONV_3D_TRANSPOSE", operands, FLOAT, table=table, exact=False)


def plain_integer_cases():
    large = 2**60 + 1
    for operator in "ADD", "SUB", "MUL":
        for activation in 1, 2, RELU6:
            table = options(operator.title(), fusedActivationFunction=activation)
            case(operator, [tensor(INT32), tensor(INT32, (5, 1))], table=table)
    case("MUL", [tensor(("int16", None)), tensor(("int16", None))], table=options("Mul"))
    for axes, keep in ([1], True), ([0, -1], False):
        case("MEAN", [tensor(INT32, least=-(2**31), most=2**31 - 1), axes], table=options("Reducer", keepDims=keep))
        case("MEAN", [tensor(INT64, least=-(2**55), most=2**55), axes], table=options("Reducer", keepDims=keep))
    margins = [[0, 0], [2, 0], [1, 3]]
    for dtype, value in ("int64", large), ("int32", 2**24 + 1), ("uint8", 200), ("int8", -7), ("float32", 0.5):
        for is_constant in True, False:
            fill = Tensor(np.array(value, dtype), is_constant=is_constant)
            case("PADV2", [tensor((dtype, None), least=0), margins, fill])
    case("PADV2", [tensor(INT8), margins, tensor(INT8, ())])
    for bounds in (large, large + 7, 2), (large, -large, -(2**59) - 1):
        case("RANGE", [constant(each, "int64") for each in bounds], INT64)
    case("CAST", [tensor(INT32)], INT8)
    short = Tensor(np.array([[2, 0], [1, 1]], np.int16))
    case("GATHER", [tensor(), short], table=options("Gather", axis=1))
    case("GATHER_ND", [tensor(), short])
    case("TOPK_V2", [tensor(), constant(3, "int16")], FLOAT, ("int16", None))
    case("BATCH_MATMUL", [tensor(INT8), tensor(INT8)], INT32, table=options("BatchMatMul", adjY=True))
    for dtype in "uint8", "int8", "int16":
        image = tensor((dtype, None), (1, 4, 5, 3), np.iinfo(dtype).min, np.iinfo(dtype).max)
        case("RESIZE_NEAREST_NEIGHBOR", [image, [7, 9]], table=options("ResizeNearestNeighbor", halfPixelCenters=True))
        if dtype != "int16":
            case("RESIZE_BILINEAR", [image, [8, 10]], table=options("ResizeBilinear"), exact=False)


def option_cases():
    ranges = [([1, -4], [2, 4], [1, 1]), ([-9, 1], [2, 3], [1, 2]), ([9, -2], [-1, -2], [-1, -1])]
    for (begin, lengths, strides), mask in itertools.product(ranges, [0, 2]):
        table = options("StridedSlice", offset=True, beginMask=mask)
        case("STRIDED_SLICE", [tensor(), [*begin, 0], [*lengths, 7], [*strides, 1]], table=table)
    for operator, shifts, by_shifting in itertools.product(["ADD", "SUB"], [(0, 1), (3, 0), (0, 0)], [True, False]):
        for scale in 2**-12, 1 / 32767:
            summands = [tensor(("int16", (scale / 2**shift, 0))) for shift in shifts]
            table = options(operator.title(), potScaleInt16=by_shifting)
            case(operator, summands, ("int16", (scale, 0)), table=table)
    table = options("FullyConnected", quantizedBiasType=schema.TensorType.INT32)
    weights = tensor(("int8", (0.0123, 0)), (8, 8), -127, is_constant=True)
    case("FULLY_CONNECTED", [tensor(INT16, (50, 8)), weights], ("int16", (0.0011, 0)), table=table)
    whole = Tensor(np.arange(-30, 31, dtype=np.float32).reshape(-1, 1))
    case("FLOOR_DIV", [whole, constant([0.1, -0.2, 0.3, 2, 1 / 3, 1e30])])


def nearly_equal_scale_cases():
    pool = options("Pool2D", strideH=1, strideW=1, filterHeight=2, filterWidth=2)
    for (dtype, (scale, zero_point)), towards in itertools.product([INT8, UINT8, INT16], [0, 1]):
        image = tensor((dtype, (scale, zero_point)), (1, 4, 4, 2))
        result = dtype, (np.nextafter(np.float32(scale), np.float32(towards)), zero_point)
        for operator in "AVERAGE_POOL_2D", "MAX_POOL_2D":
            case(operator, [image], result, table=pool)
        case("RESHAPE", [image, [4, 8]], result)
        case("TRANSPOSE", [image, [0, 3, 1, 2]], result)
        case("SLICE", [image, [0, 1, 1, 0], [1, 2, 2, 2]], result)
        case("SPLIT", [1, image], result, result, table=options("Split", numSplits=2))
        case("RESIZE_NEAREST_NEIGHBOR", [image, [5, 3]], result, table=options("ResizeNearestNeighbor"))


def int4(shape, scales):
    pairs = RANDOM.integers(0, 256, (np.prod(shape) + 1) // 2).astype(np.uint8)
    return Tensor(pairs, (scales, 0), is_constant=True, shape=shape, dtype="int4")


def weight_cases():
    def bias(count, scale):
        return tensor(("int32", (scale, 0)), (count,), -500, 500, True)

    result = "int8", (0.3, 2)
    case("FULLY_CONNECTED", [tensor(INT8, (2, 6)), int4((5, 6), 0.1), bias(5, 0.005)], result)
    table = options("Conv2D", strideH=1, strideW=1)
    inputs = [tensor(INT8, (1, 4, 4, 3)), int4((3, 3, 3, 3), [0.1, 0.05, 0.02]), bias(3, 0.005)]
    case("CONV_2D", inputs, result, table=table)
    for depth, transposes in (8, (False, False)), (1500, (True, False)), (1025, (False, True)):
        left = tensor(INT16, (2, depth, 3) if transposes[0] else (2, 3, depth))
        right = tensor(INT16, (4, depth) if transposes[1] else (depth, 4))
        table = options("BatchMatMul", adjX=transposes[0], adjY=transposes[1])
        case("BATCH_MATMUL", [left, right], ("int16", (0.002 * depth**0.5, 0)), table=table)
    inputs = [tensor(UINT8, (3, 16)), tensor(("uint8", (0.01, 117)), (4, 16), is_constant=True), bias(4, 0.0004)]
    case("FULLY_CONNECTED", inputs, ("int16", (0.002, 0)), exact=False)
    table = tensor(("uint8", (0.1, 0)), (3, 7), is_constant=True)
    case("EMBEDDING_LOOKUP", [[2, 0, 1], table], FLOAT, exact=False)


def fourier_cases():
    for operator, lengths in ("REAL", [4, 8]), ("IMAG", [8, 4]), ("COMPLEX_ABS", [1, 16]):
        spectrum = Node("RFFT2D", [tensor(least=-1, most=1), lengths], [Result("complex64")])
        case(operator, [Node("RESHAPE", [spectrum, [3, -1]], [Result("complex64")])], FLOAT, exact=False)
    squeezed = Node("SQUEEZE", [spectrum], [Result("complex64")], options("Squeeze", squeezeDims=[-2]))
    case("REAL", [squeezed], FLOAT, exact=False)
    for shape, lengths in ((5, 1, 8000), [1, 2**13]), ((2048, 2), [2048, 2]):
        signal = Tensor(tensor(shape=shape).data / 1024)
        case("IMAG", [Node("RFFT2D", [signal, lengths], [Result("complex64")])], FLOAT, exact=False)


def sparse_weights(columns=(0, 2, 1)):
    """A 4 by 9 matrix in blocks of 2 by 3, of which three are stored."""
    level = {"format": 1, "arraySegmentsType": 2, "arraySegments": record("Uint16Vector", values=[0, 2, 3])}
    level |= {"arrayIndicesType": 3, "arrayIndices": record("Uint8Vector", values=list(columns))}
    levels = [
        record("DimensionMetadata", **each) for each in ({"denseSize": 2}, level, {"denseSize": 2}, {"denseSize": 3})
    ]
    layout = record("SparsityParameters", traversalOrder=[0, 1, 2, 3], blockMap=[0, 1], dimMetadata=levels)
    return Tensor(np.arange(1, 19, dtype=np.float32), is_constant=True, sparsity=layout, shape=(4, 9))


def detection(kind=FLOAT, **settings):
    """There are always enough boxes, as LiteRT leaves the rest of its outputs unwritten."""
    scales = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    limits = {"max_detections": 7, "max_classes_per_detection": 1, "nms_score_threshold": 0.3, "nms_iou_threshold": 0.3}
    anchors = tensor(FLOAT, (60, 4), 0.3, 0.7, True) if kind == FLOAT else tensor(kind, (60, 4), 128, 140, True)
    table = bytes(flexbuffers.Dumps({"num_classes": 3} | scales | limits | settings))
    inputs = [tensor(kind, (1, 60, 4)), tensor(kind, (1, 60, 4)), anchors]
    return Node("TFLite_Detection_PostProcess", inputs, [Result("float32")] * 4, table)


for add_cases in (
    unary_cases,
    binary_cases,
    reduction_cases,
    indexing_cases,
    movement_cases,
    window_cases,
    fourier_cases,
    plain_integer_cases,
    option_cases,
    nearly_equal_scale_cases,
    weight_cases,
):
    add_cases()
case("DENSIFY", [sparse_weights()], ("float32", None, (4, 9)))
CASES["detection"] = [
    detection(),
    detection(UINT8),
    detection(max_classes_per_detection=2, num_classes=4),
    detection(use_regular_nms=True, detections_per_class=3),
]
INEXACT.add("detection")


def run(trefoil, model, backend):
    trefoil("run", *model.save(trefoil.folder), "--backend", backend, "--output-dir", backend)
    return [np.load(f"{backend}/{i}.npy") for i in range(len(model.graph.outputs))]


def assert_close(got, expected, place=""):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), place
    if got.dtype == np.float32:
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5, err_msg=place)
    else:
        np.testing.assert_allclose(got.astype(np.int64), expected, rtol=0, atol=1, err_msg=place)


@pytest.mark.parametrize("name", sorted(CASES))
def test_an_operator_agrees_with_litert(trefoil, backend, name):
    model = Model(CASES[name])
    outputs = run(trefoil, model, backend)
    for i, (got, expected) in enumerate(zip(outputs, model.expected(), strict=True)):
        if name in INEXACT:
            assert_close(got, expected, f"output {i}")
        else:
            np.testing.assert_array_equal(got, expected, f"output {i}", strict=True)
    if name in INEXACT and backend != "reference":
        for got, reference in zip(outputs, run(trefoil, model, "reference"), strict=True):
            assert got.dtype == np.float32 or np.array_equal(got, reference)


@pytest.mark.parametrize(("padding", "size"), [(SAME, (8, 15)), (VALID, (9, 16))])
def test_mediapipes_transposed_convolution_is_the_builtin_one(trefoil, backend, padding, size):
    image, weights = tensor(FLOAT, (1, 4, 5, 3)), tensor(FLOAT, (2, 3, 4, 3), -0.1, 0.1, True)
    bias = constant([1, -2])
    custom = Node("Convolution2DTransposeBias", [image, weights, bias], options=struct.pack("<3i", padding + 1, 3, 2))
    table = options("TransposeConv", padding=padding, strideW=3, strideH=2)
    builtin = Node("TRANSPOSE_CONV", [[1, *size, 2], weights, image, bias], [Result("float32")], table)
    assert_close(run(trefoil, Model([custom]), backend)[0], Model([builtin]).expected()[0])


@pytest.mark.parametrize("is_constant", [True, False])
def test_dynamic_range_weights_marked_uint8_are_signed(trefoil, backend, is_constant):
    rows, weights = tensor(FLOAT, (2, 16)), tensor(("uint8", (0.01, 0)), (5, 16), is_constant=is_constant)
    [got] = run(trefoil, Model([Node("FULLY_CONNECTED", [rows, weights])]), backend)
    assert_close(got, rows.data @ weights.data.view(np.int8).T * np.float32(0.01))


@pytest.mark.parametrize("is_convolution", [False, True])
@pytest.mark.parametrize("scales", [0.01, np.linspace(0.01, 0.02, 40)])
def test_large_dynamic_range_weights_stay_integers_on_the_cpu(trefoil, is_convolution, scales):
    rows, bias = tensor(FLOAT, (1, 2, 3, 134)), tensor(FLOAT, (40,), is_constant=True)
    weights = tensor(("int8", (scales, 0)), (40, 1, 1, 134) if is_convolution else (40, 134), is_constant=True)
    table = options("Conv2D", strideW=1, strideH=1) if is_convolution else None
    model = Model([Node("CONV_2D" if is_convolution else "FULLY_CONNECTED", [rows, weights, bias], options=table)])
    exact = rows.data.reshape(6, 134) @ weights.data.reshape(40, 134).T * scales + bias.data
    [got] = run(trefoil, model, "cpu")
    assert got.shape == ((1, 2, 3, 40) if is_convolution else (6, 40))
    # Each input is within half a step of 6 / 127, and the errors add up like noise.
    assert 1e-4 < np.abs(got.reshape(6, 40) - exact).max() < 0.02 * np.abs(exact).max()


@pytest.mark.parametrize(
    ("window", "stride", "dilation", "padding"),
    [((3, 3), 1, 1, SAME), ((2, 3), 1, 2, VALID), ((3, 3), 2, 1, SAME), ((1, 1), 3, 1, SAME)],
)
def test_a_dynamic_range_convolution_keeps_its_integer_weights(trefoil, window, stride, dilation, padding):
    weights = tensor(("int8", (np.linspace(0.01, 0.02, 128), 0)), (128, *window, 72), is_constant=True)
    table = options("Conv2D", padding=padding, strideH=stride, strideW=1, dilationWFactor=dilation)
    operands = [tensor(FLOAT, (2, 6, 7, 72)), weights, tensor(FLOAT, (128,), is_constant=True)]
    model = Model([Node("CONV_2D", operands, options=table)])
    [got], [exact] = run(trefoil, model, "cpu"), run(trefoil, model, "reference")
    assert got.shape == exact.shape
    assert 1e-3 < np.abs(got - exact).max() < 0.02 * np.abs(exact).max()


def test_a_dynamic_range_dense_layer_gives_each_of_many_rows_its_own_scale(trefoil):
    rows, scales = tensor(FLOAT, (2, 19, 134)), np.linspace(0.01, 0.02, 70)
    rows.data[:] *= np.logspace(-4, 4, 19, dtype=np.float32)[:, None]
    weights = tensor(("int8", (scales, 0)), (70, 134), is_constant=True)
    exact = rows.data.reshape(38, 134) @ weights.data.T * scales
    [got] = run(trefoil, Model([Node("FULLY_CONNECTED", [rows, weights])]), "cpu")
    errors = np.abs(got - exact).max(1) / np.abs(exact).max(1)
    assert 1e-4 < errors.min() <= errors.max() < 0.02


def test_a_dynamic_range_transposed_convolution_keeps_its_integer_weights(trefoil):
    weights = tensor(("int8", (np.linspace(0.01, 0.02, 64), 0)), (64, 3, 3, 72), is_constant=True)
    table = options("TransposeConv", padding=SAME, strideH=2, strideW=2)
    operands = [[2, 12, 14, 64], weights, tensor(FLOAT, (2, 6, 7, 72))]
    model = Model([Node("TRANSPOSE_CONV", operands, [Result("float32")], table)])
    [got], [exact] = run(trefoil, model, "cpu"), run(trefoil, model, "reference")
    assert got.shape == exact.shape
    assert 1e-3 < np.abs(got - exact).max() < 0.02 * np.abs(exact).max()


def test_an_embedding_table_with_a_scale_for_each_row_gives_its_real_rows(trefoil, backend):
    scales, rows = np.linspace(0.01, 0.02, 9, dtype=np.float32), Tensor(np.array([8, 0, 3], np.int32))
    table = tensor(("int8", (scales, 0)), (9, 5), is_constant=True)
    [got] = run(trefoil, Model([Node("EMBEDDING_LOOKUP", [rows, table], [Result("float32")])]), backend)
    np.testing.assert_array_equal(got, (table.data * scales[:, None])[rows.data])


def test_a_slice_by_length_runs_backwards_to_the_first_element(trefoil):
    row = tensor(FLOAT, (5,))
    node = Node("STRIDED_SLICE", [row, [-3], [-3], [-1]], options=options("StridedSlice", offset=True))
    np.testing.assert_array_equal(run(trefoil, Model([node]), "cpu")[0], row.data[2::-1])


def test_a_dense_layer_takes_int8_to_int16(trefoil, backend):
    """LiteRT is no guide here: it reads both factors as unsigned, and saturates."""
    rows, weights = tensor(INT8, (2, 16)), tensor(("int8", (0.01, 0)), (4, 16), is_constant=True)
    [got] = run(trefoil, Model([Node("FULLY_CONNECTED", [rows, weights], [Result("int16", (0.002, 0))])]), backend)
    assert_close(got, np.round((rows.data + 9.0) @ weights.data.T * (0.05 * 0.01 / 0.002)).astype(np.int16))


def test_half_precision_keeps_the_range_of_floats_inside_operators(trefoil):
    rows = Tensor(np.array([[[[-6e4, 6e4, 6e4, -6e4], [300, -400, 20, 0]]]], np.float32))
    identity, floats = constant(np.eye(4)), [Result("float32")]
    halves = Node("FULLY_CONNECTED", [rows, identity], floats, options=options("FullyConnected", keepNumDims=True))
    response = options("LocalResponseNormalization", radius=1, bias=1, alpha=1, beta=0.5)
    for node in [
        Node("L2_NORMALIZATION", [halves], floats, options=options("L2Norm")),
        Node("LOCAL_RESPONSE_NORMALIZATION", [halves], floats, options=response),
        Node("CUMSUM", [halves, 3], floats, options=options("Cumsum")),
        Node("ADD_N", [halves, halves, Node("NEG", [halves], floats)], floats),
    ]:
        arguments = Model([node]).save(trefoil.folder)
        np.testing.assert_allclose(trefoil.outputs(*arguments, "--fp16"), trefoil.outputs(*arguments), rtol=1e-3)


def test_a_norm_in_parts_keeps_the_range_of_floats_in_a_half_model(trefoil, backend):
    rows, halves = Tensor(np.array([[300, -400]], np.float16)), [Result("float16")]
    energy = Node("SUM", [Node("SQUARE", [rows]), [1]], halves, options=options("Reducer"))
    [length] = run(trefoil, Model([Node("SQRT", [energy], halves)]), backend)
    assert length.tolist() == [500]


def test_half_precision_leaves_integer_results_alone(trefoil):
    wide = ("int8", (2.0, 0))
    node = Node("SQUARED_DIFFERENCE", [tensor(wide), tensor(wide)], [Result("int8", (1024.0, -128))])
    arguments = Model([node]).save(trefoil.folder)
    np.testing.assert_array_equal(trefoil.outputs(*arguments, "--fp16"), trefoil.outputs(*arguments))


def test_rows_with_no_detection_are_zero(trefoil):
    outputs = run(trefoil, Model([detection(nms_score_threshold=100.0)]), "cpu")
    assert [each.shape for each in outputs] == [(1, 7, 4), (1, 7), (1, 7), (1,)]
    assert not any(each.any() for each in outputs)


def test_firmware_gets_a_hook_for_detection(trefoil):
    node = detection()
    node.results = [Result("float32", shape=shape) for shape in [(1, 7, 4), (1, 7), (1, 7), (1,)]]
    Model([node]).save(trefoil.folder)
    trefoil("compile", "model.tflite", "--name", "ssd", "-o", "firmware")
    assert "ssd_hook_TFLite_Detection_PostProcess" in (trefoil.folder / "firmware/ssd.h").read_text()


def test_check_shows_the_names_in_the_signature(trefoil):
    model = Model([Node("ABS", [tensor()])])
    inputs, outputs = ([record("TensorMap", name=name, tensorIndex=i)] for i, name in enumerate(["sound", "level"]))
    model.file.signatureDefs = [record("SignatureDef", inputs=inputs, outputs=outputs, signatureKey="serve")]
    lines = trefoil("check", model.save(trefoil.folder)[0]).stdout.splitlines()
    assert [line.split(", '")[-1] for line in lines if "signature" in line] == [
        "sound' in the signature",
        "level' in the signature",
    ]


def with_options(node, table):
    node.options = table
    return node


SPECTRUM = Node("RFFT2D", [tensor(), [4, 8]], [Result("complex64")])
REFUSALS = {
    "INT4 is only for dense constants": Node("DEQUANTIZE", [Tensor(np.zeros(2, np.int8), (1, 0))], [Result("int4")]),
    "keeps the quantisation": Node("RESHAPE", [tensor(INT8), [-1]], [Result("int8", (0.051, -9))]),
    "unsupported padding": Node("MAX_POOL_2D", [tensor()], options=options("Pool2D", padding=2)),
    "unsupported mode": Node("MIRROR_PAD", [tensor(), [[0, 0]] * 3], options=options("MirrorPad", mode=2)),
    "tiled axis is too long": Node("TILE", [tensor(), [1, 1, 2**30]]),
    "none of them negative": Node("MIRROR_PAD", [tensor(), [[0, 0], [-1, 0], [0, 0]]]),
    "channels do not make whole blocks": Node(
        "DEPTH_TO_SPACE", [tensor(FLOAT, (1, *SHAPE))], options=options("DepthToSpace", blockSize=2**30)
    ),
    "positive block size": Node("SPACE_TO_BATCH_ND", [tensor(), [0], [[0, 0]]]),
    "the crop is larger": Node("BATCH_TO_SPACE_ND", [tensor(), [3], [[9, 9]]]),
    "must address some of the input's axes": Node("GATHER_ND", [tensor(), [[0, 0, 0, 0]]]),
    "share their batch axes": Node("GATHER", [tensor(), [[0], [0]]], options=options("Gather", axis=1, batchDims=1)),
    "parts do not make up the axis": Node("UNPACK", [tensor()]),
    "step must reach the limit": Node("RANGE", [0, 5, 0], [Result("int32")]),
    "cumulative sum cannot be quantised": Node("CUMSUM", [tensor(INT8), 0]),
    "Fourier transform that is too long": Node("RFFT2D", [tensor(), [1, 2**23 + 1]], [Result("complex64")]),
    "COMPLEX64 is only for": Node("ABS", [SPECTRUM], [Result("complex64")]),
    "expected a complex input": Node("REAL", [tensor(FLOAT, (3, 2))]),
    "an index leaves its axis": Node("DENSIFY", [sparse_weights((0, 3, 1))], [Result("float32", shape=(4, 9))]),
    "max_detections": detection(max_detections=-1),
    "do not fit each other": detection(num_classes=9),
    "not a FlexBuffers map": with_options(detection(), detection().options[40:]),
    "unknown custom operator": Node("Abs", [tensor()]),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_bad_node_is_refused_with_its_reason(trefoil, reason):
    assert reason in trefoil.refusal(*Model([REFUSALS[reason]]).save(trefoil.folder))
