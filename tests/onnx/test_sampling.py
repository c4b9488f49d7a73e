"""Operators that read images between their pixels, against the reference evaluator."""

import itertools

import numpy as np
import pytest
from graphs import Graph, layers_imported_for_each_shape


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("size", [(4,), (3, 5), (2, 3, 2)])
def test_grids_that_reach_far_outside(trefoil, mode, size):
    g = Graph()
    x = g.input(g.floats(2, 5, *size))
    points = g.floats(2, 4, *[2, 1][: len(size) - 1], len(size))
    near, far = g.input(points), g.input(points * 4)
    outputs = [
        g.GridSample(x, grid, mode=mode, padding_mode=padding, align_corners=aligns)
        for grid, padding, aligns in itertools.product([near, far], ["zeros", "border", "reflection"], [0, 1])
        if (mode, padding, grid) != ("cubic", "border", far)
    ]
    g.check(trefoil, *outputs)


def test_a_cubic_border_is_that_of_an_image_with_its_edges_repeated(trefoil):
    """So it is in PyTorch. The reference evaluator moves the point to the edge first."""
    g = Graph()
    image, points = g.floats(1, 2, 4, 4), g.floats(1, 5, 5, 2) * 2
    [got] = trefoil.outputs(*g.save(g.GridSample(g.input(image), points, mode="cubic", padding_mode="border")))
    padded = np.pad(image, [(0, 0), (0, 0), (6, 6), (6, 6)], "edge")
    [wanted] = g.expected(g.GridSample(padded, points / 4, mode="cubic"))
    np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True)


def test_points_that_are_no_numbers_read_nothing_outside_the_image(trefoil):
    g = Graph()
    x = g.input(np.ones((1, 1, 3, 1), np.float32))
    grid = g.input(np.float32(list(itertools.product([np.nan, np.inf, -np.inf, 1e30, -3e9], repeat=2)))[None, None])
    modes = list(itertools.product(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1]))
    outputs = [
        g.GridSample(x, grid, mode=m, padding_mode=p, align_corners=0 if p == "zeros" else a) for m, p, a in modes
    ]
    for got, (_, padding, _) in zip(trefoil.outputs(*g.save(*outputs)), modes, strict=True):
        np.testing.assert_allclose(got, padding != "zeros", atol=1e-6)


@pytest.mark.parametrize("aligns", [0, 1])
def test_a_spatial_transformer_takes_any_size(trefoil, backend, aligns):
    g = Graph()
    x = g.Conv(g.input(g.floats(2, 3, 5, 7), ["n", 3, "h", "w"]), g.floats(4, 3, 1, 1))
    grid = g.AffineGrid(g.input(g.floats(2, 2, 3), ["n", 2, 3]), g.Shape(x), align_corners=aligns)
    g.check(trefoil, g.GridSample(x, grid, align_corners=aligns), grid, backend=backend)
    assert not layers_imported_for_each_shape(trefoil, g)


def regions(g):
    """Inside, over each edge, far outside, tiny, and larger than the image."""
    boxes = [[1, 2, 9, 8], [-5, -6, 4, 3], [9, 7, 20, 19], [40, 40, 50, 50], [3, 3, 3.2, 3], [-70, -90, 80, 60]]
    images = g.input(g.floats(2, 5, 6, 7), [2, 5, "h", "w"])
    return images, g.input(np.float32(boxes), ["boxes", 4]), g.input(np.int64([0, 1, 1, 0, 1, 0]), ["boxes"])


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_regions(trefoil, backend, mode):
    g = Graph()
    inputs = regions(g)
    common = {"mode": mode, "output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    outputs = [
        g.RoiAlign(*inputs, sampling_ratio=samples, coordinate_transformation_mode=pixels, **common)
        for samples, pixels in itertools.product([0, 2], ["half_pixel", "output_half_pixel"])
    ]
    g.check(trefoil, *outputs, backend=backend)
    assert not layers_imported_for_each_shape(trefoil, g)


def test_regions_had_no_half_pixels_before_operator_set_16(trefoil):
    old, new = Graph(opset=10), Graph()
    [got] = trefoil.outputs(*old.save(old.RoiAlign(*regions(old), sampling_ratio=2)))
    y = new.RoiAlign(*regions(new), sampling_ratio=2, coordinate_transformation_mode="output_half_pixel")
    np.testing.assert_allclose(got, new.expected(y)[0], atol=1e-5, strict=True)


def test_no_boxes_and_endless_boxes(trefoil):
    g = Graph()
    x = g.input(g.floats(1, 2, 3, 3))
    endless = np.float32([[-1e9, -1e9, 1e9, 1e9], [0, 0, np.inf, np.inf], [np.nan] * 4])
    outputs = [
        g.RoiAlign(x, g.input(boxes), g.input(np.zeros(len(boxes), np.int64))) for boxes in (endless[:0], endless)
    ]
    none, vanishing = trefoil.outputs(*g.save(*outputs))
    assert none.shape == (0, 2, 1, 1)
    np.testing.assert_allclose(vanishing, 0, atol=1e-6)


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 1), (2, 2), (1, 4)])
def test_deformable_convolutions(trefoil, backend, groups, offset_groups):
    g = Graph()
    x, weights = g.input(g.floats(2, 4, 5, 6)), g.floats(6, 4 // groups, 2, 3)
    offsets, mask = (g.input(g.floats(2, parts * 6 * offset_groups, 3, 4) * 2) for parts in (2, 1))
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 1, 1, 1], "group": groups}
    y = g.DeformConv(x, weights, offsets, g.floats(6), mask, offset_group=offset_groups, **window)
    g.check(trefoil, y, backend=backend)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (lambda g, x: g.GridSample(x, g.floats(2, 3, 3, 3)), "a coordinate for each"),
        (lambda g, x: g.GridSample(x, g.floats(1, 3, 3, 2)), "rank and batch"),
        (lambda g, x: g.GridSample(g.input(g.floats(2, 1, 0, 4)), g.floats(2, 3, 3, 2)), "empty image"),
        (lambda g, x: g.AffineGrid(g.floats(1, 3, 4), [1, 1, 4, 4]), "theta must be"),
        (lambda g, x: g.AffineGrid(g.floats(1, 2, 3), [1, 1, -4, 4]), "must be positive"),
        (lambda g, x: g.RoiAlign(x, g.floats(1, 4), g.input(np.int64([2]))), "index"),
        (lambda g, x: g.RoiAlign(x, g.floats(2, 4), [0]), "do not fit each other"),
        (lambda g, x: g.RoiAlign(x, g.floats(1, 4), [0], sampling_ratio=2**20), "out of range"),
        (lambda g, x: g.DeformConv(x, g.floats(1, 1, 2, 2), g.floats(2, 8, 4, 4)), "the output's size"),
    ],
)
def test_refusals(trefoil, node, message):
    g = Graph()
    assert message in trefoil.refusal(*g.save(node(g, g.input(g.floats(2, 1, 4, 4)))))
