import io
from pathlib import Path

import numpy as np
import pytest
from tiny_models import identity_model

VALUES = np.arange(24).reshape(2, 3, 4)


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def passed_through(trefoil, contents, shape=VALUES.shape, dtype="float32"):
    Path("x.npy").write_bytes(contents)
    return trefoil.outputs(identity_model(shape, dtype), "--input", "x.npy")[0]


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int8", "int16", "int32", "int64", "bool"])
def test_every_type_comes_back(trefoil, dtype):
    array = (VALUES - 3).astype(dtype)
    assert_same(passed_through(trefoil, saved(array), dtype=dtype), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions(trefoil, version):
    assert_same(passed_through(trefoil, saved(np.float32(VALUES), version)), np.float32(VALUES))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("stored", ["<f2", ">f4", "<f8", ">f8"])
def test_floats_in_any_order_and_width(trefoil, stored, order):
    assert_same(passed_through(trefoil, saved(VALUES.astype(stored, order=order))), np.float32(VALUES))


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 1, 7), (0, 3, 4)])
def test_the_file_sets_open_axes(trefoil, shape):
    array = np.ones(shape, np.float32)
    assert_same(passed_through(trefoil, saved(array), [-1, -1, -1]), array)


def test_headers_from_other_writers(trefoil):
    contents = with_header('{"shape":(2L,),"fortran_order":False,"descr":"<f4"}', np.float32([1, 2]).tobytes())
    assert_same(passed_through(trefoil, contents, [2]), np.float32([1, 2]))


def shaped(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


BAD_FILES = {
    "holds int64; accepted: float32": saved(np.int64(VALUES)),
    "holds 'c8'": saved(np.complex64(VALUES)),
    "holds 'O'": saved(np.array([None])),
    "named fields": saved(np.zeros(2, [("x", "f4")])),
    "95 of the 96 bytes of its data": saved(np.float32(VALUES))[:-1],
    "bytes of its header": saved(np.float32(VALUES))[:40],
    "bytes of its signature": b"\x93NUMPY",
    "4 bytes follow": saved(np.float32(VALUES)) + b"more",
    "unknown .npy version: 9": b"\x93NUMPY\x09\x00\x00\x00",
    "lacks descr": with_header("{}"),
    "expected a string": with_header("{'descr"),
    "negative extent": shaped("(-1, 3, 4)"),
    "too large": shaped("(2000000000, 2000000000, 4)"),
    "below 2^31": shaped("(99999999999,)"),
    "too many axes": shaped("(1, 1, 1, 1, 1, 1, 1, 1, 1)"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_by_name(trefoil, cause):
    Path("x.npy").write_bytes(BAD_FILES[cause])
    message = trefoil.refusal(identity_model(VALUES.shape), "--input", "x.npy")
    assert "x.npy" in message
    assert cause in message


def test_floats_are_not_quantised_silently(trefoil):
    np.save("x.npy", np.float32([1]))
    message = trefoil.refusal(identity_model([1], "int8", (0.5, 0)), "--input", "x.npy")
    assert "holds float32; accepted: int8" in message
