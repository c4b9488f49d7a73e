from pathlib import Path

import numpy as np
import pytest
from paths import FLOAT_MODEL, INT8_MODEL, SNEAKER
from tflite_models import Model, Node, Result, Tensor
from tiny_models import identity_model

X = np.float32([[1, -2, 3, 4]])


def chain(path, offset):
    """x * 2, then + offset, then - 3 x."""

    def step(operator, operand, constant):
        return Node(operator, [operand, Tensor(np.float32(constant), is_constant=True)], [Result("float32")])

    last = step("SUB", step("ADD", step("MUL", Tensor(X), [2]), [offset]), 3 * X)
    Path(path).write_bytes(bytes(Model([last])))


def test_the_figures_and_the_first_and_worst_layers(trefoil):
    chain("a.tflite", 0)
    chain("b.tflite", 0.5)
    np.save("x.npy", X)
    report = trefoil.report("diff", "a.tflite", "b.tflite", "--data", "x.npy")
    product, total, difference = report["layers"]
    assert (product["largest_error"], product["sqnr_db"], product["cosine"]) == (0, None, 1)
    assert total["largest_error"] == 0.5
    assert total["sqnr_db"] == pytest.approx(10 * np.log10(120))
    assert total["cosine"] == pytest.approx(126 / np.sqrt(120 * 133))
    assert (report["identical"], report["first"], report["worst"]) == (False, total["name"], difference["name"])
    text = trefoil("diff", "a.tflite", "b.tflite", "--data", "x.npy").stdout
    assert f"worst: Subtract '{difference['name']}'" in text


def test_an_integer_model_is_identical_on_each_backend(trefoil, backend):
    assert "layers are identical" in trefoil("diff", INT8_MODEL, "--backend", f"cpu,{backend}").stdout


def test_another_converters_layers_are_paired(trefoil):
    layers = trefoil.report("diff", FLOAT_MODEL, INT8_MODEL, "--data", SNEAKER)["layers"]
    assert len(layers) == len(trefoil.report("diff", FLOAT_MODEL)["layers"])
    assert all(15 < layer["sqnr_db"] < 90 for layer in layers)


def test_half_precision_is_compared_with_single(trefoil):
    layers = trefoil.report("diff", FLOAT_MODEL, "--fp16", "--data", SNEAKER)["layers"]
    assert 50 < layers[0]["sqnr_db"] < 90


def test_models_that_cannot_be_compared_are_refused(trefoil):
    assert "give --data" in trefoil("diff", FLOAT_MODEL, INT8_MODEL, status=1).stderr
    message = trefoil("diff", FLOAT_MODEL, identity_model([1, 28, 28, 1]), status=1).stderr
    assert "outputs [1, 10] and the second [1, 28, 28, 1]" in message
