"""Integers keep all their bits, and so do doubles where they are cast, compared, moved or computed one by one."""

import numpy as np
import pytest
from graphs import Graph
from onnx import TensorProto, helper

BEYOND_FLOAT = 2**24 + 1
BEYOND_DOUBLE = 2**53 + 1


def check_exactly(trefoil, backend, g, wanted):
    """`wanted` maps tensors to their values."""
    results = trefoil.outputs(*g.save(*wanted), "--backend", backend)
    for got, (name, array) in zip(results, wanted.items(), strict=True):
        np.testing.assert_array_equal(got, array, err_msg=name, strict=True)


def test_a_range_of_integers(trefoil, backend):
    g = Graph()
    zero = g.input(np.int64([0]))
    ranges = [(BEYOND_DOUBLE, BEYOND_DOUBLE + 5, 2), (2**62, -(2**63), -(2**62) - 1), (3, 3, 1), (0, 2**40, 2**39 - 1)]
    check_exactly(trefoil, backend, g, {g.Add(g.Range(*bounds), zero): np.int64(range(*bounds)) for bounds in ranges})


def test_powers_of_integers(trefoil, backend):
    g = Graph()
    x = g.input(np.int64([3, -7, 1001, 99_999]))
    cubes = np.int64([27, -343, 1001**3, 99_999**3])
    wanted = {g.Pow(x, exponent): cubes for exponent in [3.0, np.int32(3), g.input(np.float32([3]))]}
    wanted[g.Pow(g.input(np.int64([BEYOND_FLOAT**2, 8])), 0.5)] = np.int64([BEYOND_FLOAT, 2])
    wanted[g.Pow(g.input(np.int64([3])), 39.0)] = np.int64([3**39])
    check_exactly(trefoil, backend, g, wanted)


@pytest.mark.parametrize(("dtype", "big"), [(np.int32, 2**30 + 1), (np.int64, BEYOND_DOUBLE)])
def test_integers_never_pass_through_floats(trefoil, backend, dtype, big):
    g = Graph()
    x = g.input(dtype([big, -big, 2]))
    wanted = {
        g.Pad(x, [1, 0], dtype(big)): [big, big, -big, 2],
        g.Pad(x, [0, 1], g.input(dtype([-big]))): [big, -big, 2, -big],
        g.Clip(x, dtype(2 - big), dtype(big - 2)): [big - 2, 2 - big, 2],
        g.PRelu(x, dtype([-1])): [big, big, 2],
        g.Relu(x): [big, 0, 2],
        g.Neg(x): [-big, big, -2],
        g.Div(x, dtype(1)): [big, -big, 2],
        g.Mod(x, dtype(big - 1)): [1, big - 2, 2],
        g.CumSum(x, 0): [big, 0, 2],
        g.ReduceMax(x): [big],
        g.ReduceMean(g.Abs(x)): [(2 * big + 2) // 3],
        g.MatMul(x, dtype([[1], [0], [1]])): [big + 2],
        g.Resize(x, "", "", [6]): [big, big, -big, -big, 2, 2],
        g.ConstantOfShape(
            [1], value=helper.make_tensor("", helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [1], [big])
        ): [big],
    }
    check_exactly(trefoil, backend, g, {name: dtype(values) for name, values in wanted.items()})


def test_real_functions_of_integers(trefoil, backend):
    g = Graph()
    x = g.input(np.int32([3 * BEYOND_FLOAT, -4 * BEYOND_FLOAT, 1]))
    wanted = {
        g.ReduceL2(x): np.int32([5 * BEYOND_FLOAT]),
        g.Shrink(x, lambd=1.5, bias=2.0): np.int32([3 * BEYOND_FLOAT - 2, 2 - 4 * BEYOND_FLOAT, 0]),
    }
    check_exactly(trefoil, backend, g, wanted)


def test_a_float_is_compared_with_a_double_as_a_double(trefoil, backend):
    g = Graph()
    x = g.Cast(g.input(np.float32([0.1, 0.05])), to=TensorProto.DOUBLE)
    g.constants.append(helper.make_tensor("listed", TensorProto.DOUBLE, [2], [0.1, 0.1]))
    wanted = {g.Greater(x, limit): np.array([True, False]) for limit in [np.array(0.1), "listed"]}
    check_exactly(trefoil, backend, g, wanted)


def test_integers_keep_their_bits_on_a_way_through_doubles(trefoil, backend):
    g = Graph()
    numbers = np.int64([[2**50 + 1, -BEYOND_FLOAT, 7]])
    x = g.Cast(g.input(numbers), to=TensorProto.DOUBLE)
    wanted = {
        g.Floor(g.Div(g.Mul(x, np.array(3.0)), np.array(2.0))): numbers * 3 // 2,
        g.Concat(g.Transpose(x), np.float64([[BEYOND_FLOAT]]), axis=0): np.append(numbers, BEYOND_FLOAT)[:, None],
        g.Where(g.Less(x, np.array(0.0)), g.Neg(x), x): abs(numbers),
        g.Range(*map(np.array, np.float64([BEYOND_FLOAT, BEYOND_FLOAT + 3, 2]))): np.int64(
            [BEYOND_FLOAT, BEYOND_FLOAT + 2]
        ),
    }
    check_exactly(trefoil, backend, g, {g.Cast(name, to=TensorProto.INT64): array for name, array in wanted.items()})


def test_a_shape_may_be_computed_in_doubles(trefoil):
    g = Graph()
    x = g.input(g.floats(12))
    half = g.Cast(g.Mul(g.Cast(g.Shape(x), to=TensorProto.DOUBLE), np.array(0.5)), to=TensorProto.INT64)
    assert g.check(trefoil, g.Reshape(x, g.Concat(half, [-1], axis=0)))[0].shape == (6, 2)
