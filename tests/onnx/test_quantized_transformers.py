"""What `trefoil quantize` does about outliers and norms, and its schemes that quantise only weights."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType
from graphs import MODEL, Graph
from interpreter import interpret
from onnx import TensorProto

OUT = Path("out.tflite")
KERNELS = [OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.BUILTIN_REF]
TOKENS, WIDTH = 12, 192


def normal(g, *shape):
    return g.random.normal(size=shape).astype(np.float32)


def dense(g, x, inputs=WIDTH, outputs=WIDTH):
    return g.Add(g.MatMul(x, normal(g, inputs, outputs) / inputs**0.5), 0.1 * g.floats(outputs))


def gelu(g, x):
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)


def transformer(outlier):
    """As in a trained one, a channel of the residual stream is far larger than the rest, and the norms undo that."""
    g = Graph(opset=17)
    offsets = np.zeros(WIDTH, np.float32)
    offsets[[3, 70]] = outlier, -outlier
    gain = np.where(offsets == 0, np.sqrt(1 + np.mean(offsets**2)), 0).astype(np.float32)
    x = g.Add(g.input(normal(g, 1, TOKENS, WIDTH)), offsets)
    for _ in range(2):
        y = g.LayerNormalization(x, gain)
        scores = g.Mul(g.MatMul(dense(g, y), g.Transpose(dense(g, y), perm=[0, 2, 1])), WIDTH**-0.5)
        x = g.Add(x, dense(g, g.MatMul(g.Softmax(scores), dense(g, y))))
        y = gelu(g, dense(g, g.LayerNormalization(x, gain), outputs=4 * WIDTH))
        x = g.Add(x, dense(g, y, inputs=4 * WIDTH))
    return g, dense(g, g.LayerNormalization(x, gain), outputs=10)


def calibration(g):
    """Other samples than the graph's own input, on which the result is judged."""
    np.save("samples.npy", normal(g, 8, *g.feeds["input0"].shape[1:]))
    return ["--calibration", "samples.npy"]


def quantize(trefoil, *options):
    return trefoil.report("quantize", MODEL, "-o", OUT, *options)


def cosine(a, b):
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def results(trefoil, g):
    """From Trefoil and from each kind of LiteRT's kernels, for a model with float ports."""
    ours = trefoil.outputs(OUT, *g.input_arguments())[0]
    return [ours, *(interpret(OUT, g.feeds.values(), kind)[1][0] for kind in KERNELS)]


def stored_weights():
    """The type of each tensor in the file that has a scale for each channel, other than a bias."""
    graph = schema.ModelT.InitFromPackedBuf(OUT.read_bytes(), 0).subgraphs[0]
    names = {schema.TensorType.INT4: "int4", schema.TensorType.INT8: "int8"}
    return [names[each.type] for each in graph.tensors if each.name.endswith(b"/weights")]


def test_a_transformer_with_outliers_stays_close_and_small(trefoil):
    g, y = transformer(outlier=300)
    g.save(y)
    (wanted,) = g.expected(y)
    data = calibration(g)
    quantize(trefoil, *data, "--min-cosine", "0")
    assert cosine(wanted, interpret(OUT, g.feeds.values())[2][0]) < 0.8

    report = quantize(trefoil, *data, "--float-io")
    assert report["overall_error"]["cosine"] > 0.99
    assert OUT.stat().st_size < 0.3 * MODEL.stat().st_size
    for got in results(trefoil, g):
        assert cosine(wanted, got) > 0.99


def test_a_transformer_without_outliers_keeps_its_integer_layers(trefoil):
    g, y = transformer(outlier=0)
    g.save(y)
    report = quantize(trefoil, *calibration(g))
    assert {layer.get("note") for layer in report["layers"]} <= {None, "is part of a norm", "like its neighbours"}
    assert {layer["type"] for layer in report["layers"] if layer["op"] == "FullyConnected"} == {"QASYMM8_SIGNED"}
    assert cosine(g.expected(y)[0], interpret(OUT, g.feeds.values())[2][0]) > 0.99


def chain_with_one_outlier():
    """Only the tensor between the layers 'MatMul12' and 'MatMul13' has an outlier.

    The layers are wide enough that the CPU rounds their inputs once they are dynamic."""
    g = Graph()
    x = g.input(normal(g, 1, TOKENS, 128))
    gains = np.float32([1000] + [1] * 127)
    for i in range(16):
        weights = np.linalg.qr(normal(g, 128, 128))[0]
        x = g.MatMul(x, weights * gains if i == 12 else weights * (gains == 1)[:, None] if i == 13 else weights)
    return g, x


def test_only_the_layers_around_an_outlier_are_widened(trefoil):
    g, y = chain_with_one_outlier()
    g.save(y)
    report = quantize(trefoil, *calibration(g), "--float-io")
    layers = report["layers"]
    assert report["widened_layers"] == 2
    widened = [(layer["name"], layer["type"]) for layer in layers if "note" in layer]
    assert widened == [("MatMul12", "F32"), ("MatMul13", "F32")]
    for got in results(trefoil, g):
        assert cosine(g.expected(y)[0], got) > 0.99


def test_a_class_is_judged_by_the_scores_that_it_is_chosen_from(trefoil):
    g, y = chain_with_one_outlier()
    g.model = lambda *outputs: Graph.model(g, *outputs, element=TensorProto.INT64)
    g.save(g.ArgMax(y, axis=2))
    layers = quantize(trefoil, *calibration(g))["layers"]
    assert [layer["name"] for layer in layers if layer.get("note") == "for accuracy"] == ["MatMul12", "MatMul13"]


def test_a_power_of_two_scheme_stays_integer_and_warns(trefoil):
    g, y = chain_with_one_outlier()
    g.save(y)
    done = trefoil("quantize", MODEL, *calibration(g), "--scheme", "pow2-int8", "-o", OUT)
    assert "F32" not in done.stdout
    assert done.stdout.splitlines()[-1].startswith("overall error on 8 samples: cosine 0.")
    assert "warning" in done.stderr


def test_a_probability_that_is_always_tiny_widens_nothing(trefoil):
    g = Graph()
    g.save(g.Sigmoid(g.Sub(dense(g, g.input(normal(g, 1, WIDTH))), 12.0)))
    assert {layer["type"] for layer in quantize(trefoil, *calibration(g))["layers"]} == {"QASYMM8_SIGNED"}


def test_the_overall_error_is_that_of_the_worst_output(trefoil):
    g = Graph()
    x = g.input(normal(g, 1, WIDTH))
    outputs = g.Mul(x, 2.0), dense(g, x)
    g.save(*outputs)
    error = quantize(trefoil, "--scheme", "int4", "--calibration", "input0.npy")["overall_error"]
    wanted, got = g.expected(*outputs)[1], trefoil.outputs(OUT, *g.input_arguments())[1]
    assert error["output"] == outputs[1]
    assert error["cosine"] == pytest.approx(cosine(wanted, got), abs=1e-4)
    assert error["largest_error"] == pytest.approx(np.abs(wanted - got).max(), rel=1e-3)


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["--min-cosine", "0.9999999"], 1, "asked for"),
        (["--min-cosine", "0.999", "--scheme", "int4"], 1, "asked for 0.999"),
        (["--min-cosine", "1.5"], 1, "accepted: 0 to 1"),
        (["--keep-int16", "MatMul0", "--scheme", "int4"], 1, "float activations"),
        (["--keep-dynamic", "nothing"], 1, "'nothing'"),
    ],
)
def test_what_cannot_be_had_is_refused(trefoil, options, status, cause):
    g, y = chain_with_one_outlier()
    g.save(y)
    assert cause in trefoil("quantize", MODEL, *calibration(g), "-o", OUT, *options, status=status).stderr
    assert not OUT.exists()


@pytest.mark.parametrize("options", [[], ["--scheme", "int4", "--min-cosine", "0.9"]])
def test_calibrating_and_demanding_a_cosine_need_data(trefoil, options):
    assert "--calibration is required" in trefoil("quantize", MODEL, "-o", OUT, *options, status=2).stderr


def layer_norm_in_parts(g, x):
    deviations = g.Sub(x, g.ReduceMean(x, [-1]))
    spread = g.Sqrt(g.Add(g.ReduceMean(g.Pow(deviations, 2.0), [-1]), 1e-5))
    return g.Add(g.Mul(g.Div(deviations, spread), g.floats(16)), g.floats(16))


NORMS = {
    "layer": lambda g, x: g.LayerNormalization(x, g.floats(16), g.floats(16)),
    "layer, in parts": layer_norm_in_parts,
    "rms": lambda g, x: g.RMSNormalization(x, g.floats(16)),
    "rms, by a sum": lambda g, x: g.Mul(x, g.Pow(g.Add(g.Div(g.ReduceSum(g.Mul(x, x), [-1]), 16.0), 1e-5), -0.5)),
    "instance": lambda g, x: g.InstanceNormalization(x, g.floats(4), g.floats(4)),
}


@pytest.mark.parametrize("name", NORMS)
def test_no_step_of_a_norm_is_rounded(trefoil, name):
    g = Graph(opset=23)
    # The squares of the small rows would round to 0.
    x = normal(g, 1, 4, 3, 16) * np.float32([1, 0.03, 10, 0.1])[:, None, None]
    (wanted,) = g.check(trefoil, NORMS[name](g, g.input(x)), atol=1e-4)
    quantize(trefoil, "--calibration", "input0.npy", "--min-cosine", "0", "--float-io")
    for got in results(trefoil, g):
        np.testing.assert_allclose(got, wanted, atol=1e-4)


def image(g):
    return g.input(normal(g, 2, 16, 6, 6))


def rows(g, length):
    return g.input(normal(g, 2, 3, length))


# With the type that their weights have in the int4 scheme, if they are quantised.
WEIGHTED = {
    "dense": (lambda g: g.Relu(dense(g, rows(g, 64), 64, 48)), "int4"),
    "odd dense": (lambda g: dense(g, rows(g, 63), 63, 47), "int4"),
    "one channel": (
        lambda g: g.Concat(dense(g, x := rows(g, 1024), 1024, 1), g.Slice(x, [0], [1], [2]), axis=2),
        "int8",
    ),
    "dead channel": (lambda g: g.MatMul(rows(g, 64), normal(g, 64, 32) * (np.arange(32) > 0)), "int4"),
    "small": (lambda g: dense(g, rows(g, 16), 16, 16), None),
    "convolution": (lambda g: g.Conv(image(g), normal(g, 15, 16, 3, 3), g.floats(15), pads=[2, 0, 1, 1]), "int4"),
    "grouped": (lambda g: g.Conv(image(g), normal(g, 16, 8, 3, 3), group=2), "int4"),
    "depthwise": (lambda g: g.Conv(image(g), normal(g, 48, 1, 5, 5), group=16), "int8"),
    "transposed": (lambda g: g.ConvTranspose(image(g), normal(g, 16, 8, 3, 3), strides=[2, 2]), "int8"),
    "table": (lambda g: g.Gather(normal(g, 50, 33), g.input(np.int64([[4, 0, -1], [7, 49, 4]]))), "int8"),
    "one row of a table": (lambda g: g.Gather(normal(g, 50, 33), g.input(np.array(7, np.int32))), "int8"),
}


@pytest.mark.parametrize("scheme", ["dynamic-int8", "int4"])
@pytest.mark.parametrize("name", WEIGHTED)
def test_weights_are_quantised_without_data(trefoil, name, scheme):
    g = Graph()
    layer, narrowest = WEIGHTED[name]
    (wanted,) = g.check(trefoil, layer(g), atol=1e-4)
    assert quantize(trefoil, "--scheme", scheme)["overall_error"]["cosine"] > 0.98
    stored = narrowest and (narrowest if scheme == "int4" else "int8")
    assert stored_weights() == ([stored] if stored else [])
    ours, *theirs = results(trefoil, g)
    assert ours.shape == wanted.shape
    assert cosine(wanted, ours) > (0.99 if stored == "int4" else 0.9999)
    for got in theirs:
        assert np.linalg.norm(got - ours) < 0.02 * np.linalg.norm(ours)


def test_four_bit_steps_beat_those_that_span_the_largest_weight(trefoil):
    g = Graph()
    weights = g.random.laplace(size=(512, 8)).astype(np.float32)
    g.save(g.MatMul(g.input(np.eye(512, dtype=np.float32)), weights))
    quantize(trefoil, "--scheme", "int4")
    steps = np.abs(weights).max(axis=0) / 7
    plain_error = np.sum((np.round(weights / steps) * steps - weights) ** 2)
    assert np.sum((results(trefoil, g)[0] - weights) ** 2) < 0.8 * plain_error


def test_layers_can_be_kept_wider_than_four_bits(trefoil):
    g, y = chain_with_one_outlier()
    g.save(y)
    layers = quantize(trefoil, "--scheme", "int4", "--keep-dynamic", "MatMul0", "--keep-float", "MatMul1")["layers"]
    assert [layer["weight_bits"] for layer in layers] == [8, 32] + [4] * 14
    assert stored_weights() == ["int8"] + ["int4"] * 14


def test_a_table_that_only_a_norm_reads_is_not_stored_in_float(trefoil):
    g = Graph()
    tokens = g.input(np.int64([[4, 0, 2]]))
    (wanted,) = g.check(trefoil, g.LayerNormalization(g.Gather(normal(g, 500, 128), tokens), g.floats(128)))
    quantize(trefoil, "--calibration", "input0.npy")
    assert OUT.stat().st_size < 0.3 * MODEL.stat().st_size
    for got in results(trefoil, g):
        assert cosine(wanted, got) > 0.9999
