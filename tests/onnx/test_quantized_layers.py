"""Each kind of layer goes through `trefoil quantize`, and the result through LiteRT."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from graphs import MODEL, Graph
from interpreter import interpret
from onnx import TensorProto

WINDOW = {"kernel_shape": [3, 3], "strides": [2, 2]}

LAYERS = {
    "padded convolution": lambda g, x: g.Clip(
        g.Conv(x, g.floats(6, 4, 3, 3), pads=[2, 0, 1, 1], strides=[2, 1]), -0.5, 2.0
    ),
    "grouped convolution": lambda g, x: g.Conv(x, g.floats(6, 2, 3, 3), g.floats(6), group=2, dilations=[2, 2]),
    "depthwise": lambda g, x: g.Relu(g.Conv(x, g.floats(8, 1, 3, 3), g.floats(8), group=4, pads=[1, 1, 1, 1])),
    "withered channel": lambda g, x: g.Conv(
        x, g.floats(3, 4, 1, 1) * np.float32([1, 1e-20, 0])[:, None, None, None], np.float32([0, 1, 0])
    ),
    "transposed": lambda g, x: g.ConvTranspose(
        x, g.floats(4, 3, 3, 3), strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[1, 1]
    ),
    "dense": lambda g, x: g.Relu(g.Add(g.MatMul(g.Reshape(x, [2, 2, 64]), g.floats(64, 5)), g.floats(5))),
    "product": lambda g, x: g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2])),
    "padded maximum": lambda g, x: g.MaxPool(g.Sub(x, 1.0), pads=[1, 1, 1, 1], **WINDOW),
    "padded average": lambda g, x: g.AveragePool(x, pads=[1, 1, 1, 1], **WINDOW),
    "global average": lambda g, x: g.GlobalAveragePool(g.Abs(x)),
    "prelu": lambda g, x: g.PRelu(x, 2 * g.floats(4, 1, 1)),
    "hard swish": lambda g, x: g.HardSwish(g.Mul(x, 4.0)),
    "hard sigmoid": lambda g, x: g.HardSigmoid(g.Mul(x, 4.0)),
    "curves": lambda g, x: g.Add(g.Tanh(x), g.Mul(g.LeakyRelu(x), g.Sigmoid(x))),
    "float curves": lambda g, x: g.Add(g.Softplus(x), g.Add(g.Elu(x, alpha=0.5), g.Gelu(x))),
    "joined scales": lambda g, x: g.Concat(g.Softmax(x, axis=1), g.Mul(x, 3.0), g.floats(1, 1, 8, 8), axis=1),
    "resize": lambda g, x: g.Resize(x, "", np.float32([1, 1, 2, 2]), mode="linear"),
    "movement": lambda g, x: g.Gather(g.Slice(x, [-1], [-99], [3], [-2]), [3, 0], axis=1),
    "pads": lambda g, x: g.Pad(g.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"), [0, 0, 1, 0, 0, 0, 0, 1], 2.0),
    "reductions": lambda g, x: g.Add(g.ReduceSum(x, [2]), g.Mul(g.ReduceMax(x, [2]), g.ReduceMean(x, [2]))),
    "layer norm": lambda g, x: g.LayerNormalization(x, g.floats(8), g.floats(8)),
    "division": lambda g, x: g.Div(g.Div(x, 3.0), g.Add(g.Abs(x), 1.0)),
}


def quantize(trefoil, graph, *options, status=0):
    """Widens nothing by measurement, which would hide the faults that these tests look for."""
    calibration = [word.replace("--input", "--calibration") for word in graph.input_arguments()]
    return trefoil("quantize", MODEL, *calibration, "--min-cosine", "0", "-o", "out.tflite", *options, status=status)


def sqnr_db(wanted, got):
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.sum(wanted**2) / np.sum((wanted - got) ** 2))


@pytest.mark.parametrize(("scheme", "least_db"), [("int8", 25), ("pow2-int8", 20), ("int16", 35), ("pow2-int16", 35)])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_stays_close(trefoil, name, scheme, least_db):
    graph = Graph()
    x = graph.floats(1, 4, 8, 8)
    output = LAYERS[name](graph, graph.input(x))
    (wanted,) = graph.check(trefoil, output, atol=1e-4)
    quantize(trefoil, graph, "--scheme", scheme, "--float-io")
    (ours,) = trefoil.outputs("out.tflite", *graph.input_arguments())
    (theirs,) = interpret("out.tflite", [x], OpResolverType.AUTO)[1]
    assert theirs.shape == wanted.shape
    assert sqnr_db(wanted, ours) > least_db
    assert sqnr_db(wanted, theirs) > least_db


def test_integer_inputs_and_outputs_pass_through(trefoil):
    graph = Graph()
    tokens = graph.input(np.int64([[4, 0, 2]]))
    output = graph.ArgMax(graph.Add(graph.Gather(np.eye(5, dtype=np.float32), tokens), 0.5), axis=2, keepdims=0)
    graph.model = lambda *outputs: Graph.model(graph, *outputs, element=TensorProto.INT64)
    graph.save(output)
    quantize(trefoil, graph)
    assert interpret("out.tflite", [np.int64([[1, 3, 3]])])[1][0].tolist() == [[1, 3, 3]]


def test_all_layers_that_tflite_lacks_are_named(trefoil):
    graph = Graph()
    graph.save(graph.Mod(graph.Erf(graph.input(graph.floats(2, 3))), 0.3, fmod=1))
    message = quantize(trefoil, graph, status=1).stderr
    assert "'Erf0'" in message
    assert "'Mod1'" in message


def in_both(trefoil, graph, *options):
    """Quantises the saved model, and gives its first output from Trefoil and from both kinds of LiteRT's kernels."""
    quantize(trefoil, graph, "--float-io", *options)
    ours = trefoil.outputs("out.tflite", *graph.input_arguments())[0]
    kinds = [OpResolverType.AUTO, OpResolverType.BUILTIN_REF]
    return [ours, *(interpret("out.tflite", graph.feeds.values(), kind)[1][0] for kind in kinds)]


CAUSAL = np.tril(np.ones((16, 16), np.float32))
MASKS = {
    "constant": lambda g, x: g.Add(x, (1 - CAUSAL) * -10000),
    "infinite": lambda g, x: g.Add(np.where(CAUSAL, 0, -np.inf).astype(np.float32), x),
    "scaled and moved": lambda g, x: g.Transpose(g.Mul(g.Sub(x, (1 - CAUSAL.T) * 1e9), 0.5), perm=[0, 2, 1]),
    "chosen": lambda g, x: g.Where(CAUSAL > 0, x, float(np.finfo(np.float32).min)),
    "given": lambda g, x: g.Add(x, g.Mul(g.Sub(1.0, g.input(CAUSAL)), -1e9)),
}


@pytest.mark.parametrize("options", [[], ["--scheme", "pow2-int8", "--method", "kl"], ["--scheme", "int16"]])
@pytest.mark.parametrize("name", MASKS)
def test_a_mask_leaves_the_logits_their_steps(trefoil, name, options):
    graph = Graph()
    (wanted,) = graph.check(trefoil, graph.Softmax(MASKS[name](graph, graph.input(3 * graph.floats(1, 16, 16)))))
    for got in in_both(trefoil, graph, *options):
        assert sqnr_db(wanted, got) > 30


def less_its_peak(g, x):
    return g.Sub(x, g.ReduceMax(x, [-1]))


def shares(g, x):
    return g.Div(x, g.ReduceSum(x, [-1]))


MASK_READERS = {
    "softmax after its peak": lambda g, x: g.Softmax(less_its_peak(g, x)),
    "softmax taken apart": lambda g, x: shares(g, g.Exp(less_its_peak(g, x))),
    "log softmax": lambda g, x: g.Exp(g.LogSoftmax(x)),
    "sigmoid": lambda g, x: g.Sigmoid(x),
    "maximum": lambda g, x: g.ReduceMax(x, [-1]),
}


@pytest.mark.parametrize("mask", ["infinite", "chosen", "given"])
@pytest.mark.parametrize("name", MASK_READERS)
def test_a_mask_that_cannot_saturate_stays_in_float(trefoil, name, mask):
    graph = Graph()
    masked = MASKS[mask](graph, graph.Mul(graph.input(graph.floats(1, 16, 16)), 3.0))
    with np.errstate(divide="ignore"):
        (wanted,) = graph.check(trefoil, MASK_READERS[name](graph, masked))
    for got in in_both(trefoil, graph):
        assert sqnr_db(wanted, got) > 30


def test_large_activations_and_the_padding_of_a_maximum_are_not_taken_for_masks(trefoil):
    graph = Graph()
    x = graph.input(graph.floats(1, 4, 8, 8))
    graph.save(graph.Sigmoid(graph.Add(graph.Mul(x, 500.0), x)), LAYERS["padded maximum"](graph, x))
    assert "F32" not in quantize(trefoil, graph).stdout


def test_a_softmax_that_would_round_to_nothing_stays_in_float(trefoil):
    graph = Graph()
    (wanted,) = graph.check(trefoil, graph.Softmax(graph.input(graph.floats(2, 2000))))
    for got in in_both(trefoil, graph):
        assert sqnr_db(wanted, got) > 30


def test_a_resize_that_would_drift_in_integers_stays_in_float(trefoil):
    graph = Graph()
    x = graph.input(graph.floats(1, 2, 2, 300))
    (wanted,) = graph.check(trefoil, graph.Resize(x, "", np.float32([1, 1, 2, 3]), mode="linear"), atol=1e-3)
    for got in in_both(trefoil, graph):
        assert sqnr_db(wanted, got) > 35


def test_an_empty_slice_is_left_out_of_a_concatenation(trefoil):
    graph = Graph()
    x = graph.input(graph.floats(2, 3))
    (wanted,) = graph.check(trefoil, graph.Concat(x, graph.Slice(graph.Neg(x), [0], [0], [1]), axis=1))
    for got in in_both(trefoil, graph):
        np.testing.assert_allclose(got, wanted, atol=0.01)


ON_THE_HOST = {
    "Mul": lambda g, x: real(g, g.Mul(g.Cast(x, to=TensorProto.DOUBLE), np.array(0.1))),
    "LSTM": lambda g, x: g.LSTM(x, g.floats(1, 8, 4), g.floats(1, 8, 2), hidden_size=2, clip=0.5),
}


@pytest.mark.parametrize("name", ON_THE_HOST)
def test_what_runs_only_on_the_host_is_refused_by_quantize_and_compile(trefoil, name):
    graph = Graph()
    graph.save(ON_THE_HOST[name](graph, graph.input(graph.floats(3, 1, 4))))
    for done in [quantize(trefoil, graph, status=1), trefoil("compile", MODEL, "-o", "firmware", status=1)]:
        assert "runs only on the host" in done.stderr


DEEP = {
    "dense": (70_000, lambda g, x: g.MatMul(x, np.ones((70_000, 2), np.float32)), "int8"),
    "product": (70_000, lambda g, x: g.MatMul(x, g.Transpose(x)), "int8"),
    "mean": (70_000, lambda g, x: g.ReduceMean(x, [1]), "int16"),
    "average": (90_000, lambda g, x: g.AveragePool(g.Reshape(x, [1, 1, 300, 300]), kernel_shape=[300, 300]), "int16"),
}


@pytest.mark.parametrize("name", DEEP)
def test_a_layer_that_could_overflow_is_widened(trefoil, name):
    depth, layer, scheme = DEEP[name]
    graph = Graph()
    (wanted,) = graph.check(trefoil, layer(graph, graph.input(np.ones((1, depth), np.float32))))
    for got in in_both(trefoil, graph, "--scheme", scheme):
        np.testing.assert_allclose(got, wanted, rtol=1e-4)


def test_a_layer_may_have_more_weights_than_a_table(trefoil):
    graph = Graph()
    weights = graph.Expand(0.5, [4097, 4096])
    graph.save(graph.MatMul(graph.input(np.ones((1, 4097), np.float32)), weights))
    quantize(trefoil, graph, "--float-io")
    assert (trefoil.folder / "out.tflite").stat().st_size == pytest.approx(4097 * 4096, rel=0.02)
    np.testing.assert_allclose(trefoil.outputs("out.tflite", *graph.input_arguments())[0], 4097 / 2, rtol=1e-2)


@pytest.mark.parametrize("is_given", [False, True])
def test_indices_that_count_from_the_end_run_in_litert(trefoil, is_given):
    graph = Graph()
    x = graph.input(graph.floats(2, 5))
    indices = np.int64([0, -1, 3, -5])
    (wanted,) = graph.check(trefoil, graph.Gather(x, graph.input(indices) if is_given else indices, axis=1))
    for got in in_both(trefoil, graph):
        np.testing.assert_allclose(got, wanted, atol=0.01)


def whole(g, x, element):
    return g.Cast(g.Mul(g.Abs(x), 9.0), to=element)


def real(g, x):
    return g.Cast(x, to=TensorProto.FLOAT)


# LiteRT's kernels for these take four or five axes, or fewer types. The inputs have six axes, and broadcast.
BEYOND_KERNELS = {
    "division": lambda g, x, y: g.Div(x, g.Add(g.Abs(y), 1.0)),
    "power": lambda g, x, y: g.Pow(g.Add(g.Abs(x), 1.0), y),
    "maximum": lambda g, x, y: g.Min(g.Max(x, y), 0.5),
    "choice": lambda g, x, y: g.Where(g.Or(g.Less(x, y), g.Not(g.LessOrEqual(y, 0.5))), x, y),
    "prelu": lambda g, x, y: g.PRelu(x, g.floats(3, 1, 4)),
    "softmax": lambda g, x, y: g.Softmax(g.Mul(x, y)),
    "product": lambda g, x, y: g.MatMul(x, g.Transpose(y, perm=[0, 1, 2, 3, 5, 4])),
    "bytes": lambda g, x, y: real(g, g.Sub(whole(g, x, TensorProto.UINT8), whole(g, y, TensorProto.UINT8))),
    "equal shorts": lambda g, x, y: real(g, g.Equal(whole(g, x, TensorProto.INT16), whole(g, y, TensorProto.INT16))),
    "signs": lambda g, x, y: g.Add(real(g, g.Sign(g.Abs(whole(g, x, TensorProto.INT8)))), y),
    "padded flags": lambda g, x, y: real(g, g.Pad(g.Reshape(g.Less(x, y), [-1]), [1, 2], np.bool_(True))),
}


@pytest.mark.parametrize("scheme", ["int8", "int16"])
@pytest.mark.parametrize("name", BEYOND_KERNELS)
def test_litert_runs_ranks_and_types_that_its_kernels_lack(trefoil, name, scheme):
    graph = Graph()
    # Few levels, so that rounding leaves comparisons and casts as they are.
    x, y = (np.round(graph.floats(*shape) * 3) / 4 for shape in [(2, 1, 2, 3, 2, 4), (1, 2, 2, 1, 2, 4)])
    (wanted,) = graph.check(trefoil, BEYOND_KERNELS[name](graph, graph.input(x), graph.input(y + 0.1)))
    for got in in_both(trefoil, graph, "--scheme", scheme):
        assert got.shape == wanted.shape
        assert sqnr_db(wanted, got) > 25


def test_what_litert_cannot_run_is_refused_by_name(trefoil):
    graph = Graph()
    x = graph.input(graph.floats(2, 2, 2, 2, 2, 3))
    graph.save(graph.Slice(x, [1], [3], [5]), real(graph, graph.Abs(graph.Cast(x, to=TensorProto.INT64))))
    message = quantize(trefoil, graph, status=1).stderr
    assert "STRIDED_SLICE takes 5 axes" in message
    assert "ABS does not take S64" in message


def test_seven_axes_are_refused_for_litert_and_for_firmware(trefoil):
    graph = Graph()
    graph.save(graph.Transpose(graph.input(graph.floats(2, 2, 2, 2, 2, 2, 3))))
    assert "TRANSPOSE has a tensor of more than 6 axes" in quantize(trefoil, graph, status=1).stderr
    assert "too many axes for firmware" in trefoil("compile", MODEL, "-o", "firmware", status=1).stderr


# Each result is tiny beside the layer's inputs, of which the largest is 1.
FAINT = {
    "dense": lambda g, x: g.Relu(g.Gemm(x, np.eye(64, dtype=np.float32), np.full(64, 1e-5 - 1, np.float32))),
    "hard swish": lambda g, x: g.HardSwish(g.Sub(g.Mul(x, 1e4), 9999.0)),
    "product": lambda g, x: g.Mul(g.Relu(x), g.Add(g.Relu(g.Neg(x)), 1e-9)),
    "masked sum": lambda g, x: g.Relu(g.Add(x, np.float32([0, -1e9] * 32))),
    "softmax": lambda g, x: g.Softmax(g.Mul(x, 1e-8)),
}


@pytest.mark.parametrize("scheme", ["int8", "pow2-int8", "int16"])
@pytest.mark.parametrize("name", FAINT)
def test_litert_runs_a_layer_whose_scales_are_far_apart(trefoil, name, scheme):
    graph = Graph()
    x = graph.input(np.linspace(-1, 1, 64, dtype=np.float32)[None])
    (wanted,) = graph.check(trefoil, FAINT[name](graph, x), atol=1e-2)
    # The hard swish's input has steps of over 100, and the other layers' have steps of about 0.01.
    for got in in_both(trefoil, graph, "--scheme", scheme):
        np.testing.assert_allclose(got, wanted, atol=256 if name == "hard swish" else 0.02)
