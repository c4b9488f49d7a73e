"""Resize takes the pixels that PyTorch and ONNX Runtime take."""

import numpy as np
import pytest
from graphs import Graph

AS_PYTORCH = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}


def numbered_row(g, width):
    return g.input(np.arange(width, dtype=np.float32).reshape(1, 1, 1, -1))


def test_nearest_positions_are_computed_in_float(trefoil, backend):
    """In double, 1 / float32(0.2) and 33 / (110 / 50) each fall just short of a pixel."""
    g = Graph()
    by_scale = g.Resize(numbered_row(g, 20), "", np.float32([1, 1, 1, 0.2]), **AS_PYTORCH)
    by_size = g.Resize(numbered_row(g, 50), "", "", [1, 1, 1, 110], **AS_PYTORCH)
    fifths, stretched = trefoil.outputs(*g.save(by_scale, by_size), "--backend", backend)
    assert fifths.ravel().tolist() == [0, 5, 10, 15]
    assert stretched.ravel().tolist() == np.floor(np.arange(110, dtype=np.float32) / np.float32(2.2)).tolist()
    assert stretched.ravel()[33] == 15


def test_a_size_is_computed_in_float(trefoil):
    g = Graph()
    (result,) = trefoil.outputs(*g.save(g.Resize(numbered_row(g, 10), "", np.float32([1, 1, 1, 0.7]))))
    assert result.shape == (1, 1, 1, 7)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_corners_are_aligned_on_the_whole_size(trefoil, backend, mode):
    g = Graph()
    options = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
    y = g.Resize(numbered_row(g, 5), "", np.float32([1, 1, 1, 0.75]), **options)
    np.testing.assert_allclose(trefoil.outputs(*g.save(y), "--backend", backend)[0].ravel(), [0, 2, 4], atol=1e-6)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiasing_takes_any_number_of_taps(trefoil, backend, mode):
    g = Graph()
    y = g.Resize(g.input(g.floats(1, 1, 2, 400)), "", "", [1, 1, 2, 4], mode=mode, antialias=1)
    g.check(trefoil, y, backend=backend)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32])
def test_integers_are_interpolated_to_the_same_bytes_on_every_backend(trefoil, backend, dtype):
    g = Graph()
    limits = np.iinfo(dtype)
    pixels = g.random.integers(max(limits.min, -(2**16)), min(limits.max, 2**16), (1, 2, 4, 6), dtype, endpoint=True)

    def resized(x):
        return [g.Resize(x, "", "", [1, 2, 7, 9], mode=mode) for mode in ["linear", "cubic"]]

    exact = g.expected(*resized(pixels.astype(np.float64)))
    g = Graph()
    arguments = g.save(*resized(g.input(pixels)))
    results = trefoil.outputs(*arguments, "--backend", backend)
    for got, wanted, same in zip(results, exact, trefoil.outputs(*arguments, "--backend", "reference"), strict=True):
        np.testing.assert_allclose(got, wanted.clip(limits.min, limits.max), atol=0.6, rtol=0)
        np.testing.assert_array_equal(got, same.astype(dtype), strict=True)


def test_a_flat_image_of_large_integers_stays_exact(trefoil):
    g = Graph()
    y = g.Resize(g.input(np.full((1, 1, 3, 3), 2**31 - 3, np.int32)), "", "", [1, 1, 7, 5], mode="cubic")
    assert np.unique(trefoil.outputs(*g.save(y))).tolist() == [2**31 - 3]


def test_a_crop_may_keep_the_size_and_reach_outside(trefoil, backend):
    g = Graph()
    options = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": -1.0}
    y = g.Resize(numbered_row(g, 5), np.float32([0, 0, 0, 0.375, 1, 1, 1, 1.375]), "", [1, 1, 1, 5], **options)
    assert trefoil.outputs(*g.save(y), "--backend", backend)[0].ravel().tolist() == [1.5, 2.5, 3.5, -1, -1]


@pytest.mark.parametrize("scale", [0.5, 0.25])
def test_an_odd_size_shrinks_by_a_whole_number(trefoil, backend, scale):
    g = Graph()
    y = g.Resize(g.input(g.floats(2, 3, 13, 19)), "", np.float32([1, 1, scale, scale]), mode="linear")
    g.check(trefoil, y, backend=backend)
