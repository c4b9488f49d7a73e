"""Einsum, Gemm and MatMul, against NumPy."""

import numpy as np
import pytest
from graphs import Graph, operators_run

EQUATIONS = {
    "bij,bkj->bik": [(2, 3, 4), (2, 5, 4)],
    "bhqd,bhkd->bqhk": [(2, 3, 4, 5), (2, 3, 2, 5)],
    "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
    "ij,jk,kl->li": [(2, 3), (3, 4), (4, 5)],
    "iji->j": [(3, 2, 3)],
    "ii->i": [(3, 3)],
    "i, j -> ji": [(2,), (3,)],
    "ab,ab->": [(2, 3), (2, 3)],
    "ab,ab->ab": [(2, 1), (1, 3)],
    "abc,cd->d": [(2, 3, 4), (4, 5)],
    "aB": [(2, 3)],
    ",a->a": [(), (3,)],
    "ij,jk": [(2, 0), (0, 3)],
}


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_einsum(trefoil, backend, dtype):
    g = Graph()
    outputs, wanted = [], []
    for equation, shapes in EQUATIONS.items():
        # Products of these integers have more bits than a float.
        arrays = [np.asarray(g.floats(*shape) * (1 if dtype == np.float32 else 2**18), dtype) for shape in shapes]
        outputs.append(g.Einsum(*map(g.input, arrays), equation=equation))
        wanted.append(np.einsum(equation, *arrays))
    for got, array in zip(trefoil.outputs(*g.save(*outputs), "--backend", backend), wanted, strict=True):
        np.testing.assert_allclose(got - array, np.zeros_like(array), atol=1e-5, strict=True)


def test_einsum_keeps_within_the_axes_of_firmware_where_it_can(trefoil):
    g = Graph()
    factors = [g.input(g.floats(2, 2, 2, 2, *rest)) for rest in [(), (), (9, 9), (9, 9)]]
    g.check(trefoil, g.Einsum(*factors, equation="abcd,efgh,abefyz,cdghyz->yz"), atol=1e-4)
    assert trefoil.report("compile", "model.onnx", "-o", "firmware")["layers"]


def test_einsum_with_weights_is_one_dense_layer(trefoil):
    g = Graph()
    g.check(trefoil, g.Einsum(g.input(g.floats(2, 3, 4)), g.floats(5, 6, 4), equation="bsd,hkd->bshk"))
    assert operators_run(trefoil) == ["FullyConnected"]


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        ("ij", "each input needs one term"),
        ("ijk,jk", "a term does not fit its input's rank"),
        ("ij,ij", "axes with the same label differ in extent"),
        ("ij,jk->ii", "the output has a label twice"),
        ("ij,jk->il", "the output has a label that no input has"),
        ("i1,jk", "a term may have only letters and one ellipsis"),
    ],
)
def test_a_wrong_equation_is_refused(trefoil, equation, cause):
    g = Graph()
    y = g.Einsum(g.input(g.floats(2, 3)), g.floats(3, 4), equation=equation)
    assert cause in trefoil.refusal(*g.save(y))


def test_a_beta_of_zero_leaves_the_addend_unread(trefoil, backend):
    g = Graph()
    x, weights = g.floats(2, 4), g.floats(4, 2)
    y = g.Gemm(g.input(x), weights, np.float32([np.inf, np.nan]), beta=0.0)
    np.testing.assert_allclose(trefoil.outputs(*g.save(y), "--backend", backend)[0], x @ weights, atol=1e-6)


def test_a_product_of_integers_takes_only_whole_factors(trefoil):
    g = Graph()
    x = g.input(np.int32([[2**24 + 1, 2]]))
    assert trefoil.outputs(*g.save(g.Gemm(x, x, alpha=3.0, transA=1)))[0][0, 1] == 6 * (2**24 + 1)
    assert "alpha is 0.5; accepted: whole numbers" in trefoil.refusal(*g.save(g.Gemm(x, x, alpha=0.5, transA=1)))
