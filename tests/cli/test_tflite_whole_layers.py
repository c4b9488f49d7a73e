"""The layers that the TFLite converter takes apart run as one again."""

import numpy as np
import pytest
from tflite_models import Model, Node, Result, Tensor, options

RANDOM = np.random.default_rng(0)
RELU = 1


class ConnectedModel(Model):
    """A tensor or a node that is used twice is in the file once."""

    def __init__(self, last):
        self.known = {}
        super().__init__([last])

    def add_input(self, given):
        if id(given) not in self.known:
            self.known[id(given)] = super().add_input(given)
        return self.known[id(given)]


def floats(*shape, is_constant=False):
    return Tensor(RANDOM.uniform(-2, 3, shape).astype(np.float32), is_constant=is_constant)


def node(operator, *inputs, table=None):
    return Node(operator, list(inputs), [Result("float32")], table)


def mean(x):
    return node("MEAN", x, [-1], table=options("Reducer", keepDims=True))


def layer_norm(x, activation=0):
    centre = mean(x)
    variance = node("ADD", mean(node("SQUARED_DIFFERENCE", x, centre)), Tensor(np.float32([1e-3]), is_constant=True))
    gain = node("MUL", node("RSQRT", variance), floats(12, is_constant=True))
    shift = node("ADD", node("MUL", node("NEG", centre), gain), floats(12, is_constant=True))
    return node("ADD", node("MUL", x, gain, table=options("Mul", fusedActivationFunction=activation)), shift)


@pytest.mark.parametrize(
    ("layer", "is_whole"),
    [
        (layer_norm, True),
        (lambda x: layer_norm(x, RELU), False),
        (lambda x: node("MUL", x, node("LOGISTIC", x)), True),
    ],
    ids=["layer norm", "with a clamp inside", "silu"],
)
def test_layers_are_recognised(trefoil, tmp_path, layer, is_whole):
    model = ConnectedModel(layer(floats(2, 5, 12)))
    [got] = trefoil.outputs(*model.save(tmp_path))
    np.testing.assert_allclose(got, model.expected()[0], rtol=1e-4, atol=1e-5)
    report = trefoil.report("bench", "model.tflite", "--warmup", "0", "--runs", "1")
    assert (len(report["nodes"]) == 1) == is_whole
