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
    calibration = [word.replace("--input", "--calibration") for word in graph.input_arguments()]
    return trefoil("quantize", MODEL, *calibration, "-o", "out.tflite", *options, status=status)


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
