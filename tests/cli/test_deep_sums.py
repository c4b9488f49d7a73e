"""Integer layers whose sums outgrow 32 bits give the real result, where TFLite's wrap around."""

import numpy as np
from tflite_models import Model, Node, Result, Tensor, options

RANDOM = np.random.default_rng(0)


def extreme(dtype, *shape, spread=9):
    top = np.iinfo(dtype).max
    return RANDOM.integers(top - spread, top + 1, shape, dtype)


def product(operator, x, weights, zero_points=(0, 0), bias=0, is_constant=True):
    """Each row of the weights is multiplied with all of x. Gives the node and its right result."""
    weights[1] = zero_points[1] + 1  # This channel's sum is small.
    sums = (weights.reshape(len(weights), -1).astype(int) - zero_points[1]) @ (x.ravel().astype(int) - zero_points[0])
    scale = np.float32((sums.max() + bias) / np.iinfo(x.dtype).max)
    inputs = [Tensor(x, (1, zero_points[0])), Tensor(weights, (1, zero_points[1]), is_constant)]
    parameters = {
        "FULLY_CONNECTED": options("FullyConnected"),
        "CONV_2D": options("Conv2D", padding=1, strideW=1, strideH=1),
        "BATCH_MATMUL": options("BatchMatMul", adjY=True),
    }[operator]
    if operator != "BATCH_MATMUL":
        inputs.append([bias] * len(weights))
    return Node(operator, inputs, [Result(x.dtype, (scale, 0))], parameters), (sums + bias) / scale


def test_sums_do_not_wrap(trefoil, backend):
    depth = 70_001
    cases = [
        product("FULLY_CONNECTED", extreme(np.int8, 1, depth), extreme(np.int8, 3, depth), (-128, 0), 999),
        product("FULLY_CONNECTED", extreme(np.uint8, 1, depth), extreme(np.uint8, 3, depth), (5, 9), is_constant=False),
        product("CONV_2D", extreme(np.uint8, 1, 3, 3, 4999), extreme(np.uint8, 3, 3, 3, 4999), (1, 2)),
        product("BATCH_MATMUL", extreme(np.int8, 1, depth), extreme(np.int8, 3, depth), (-99, -99), is_constant=False),
        # This one is as deep, but its weights are too small to overflow.
        product("FULLY_CONNECTED", extreme(np.int8, 1, depth), extreme(np.int8, 3, depth) // 9, (-128, 0)),
        product("FULLY_CONNECTED", extreme(np.int8, 1, 900), extreme(np.int8, 3, 900), bias=2**31 - 9),
        product("FULLY_CONNECTED", extreme(np.int16, 1, 900), extreme(np.int8, 3, 900)),
    ]
    arguments = Model([node for node, _ in cases]).save(trefoil.folder)
    results = trefoil.outputs(*arguments, "--backend", backend)
    references = trefoil.outputs(*arguments, "--backend", "reference")
    for got, reference, (_, wanted) in zip(results, references, cases, strict=True):
        np.testing.assert_allclose(got.ravel(), wanted, rtol=2**-15, atol=0.75)
        np.testing.assert_array_equal(got, reference)
