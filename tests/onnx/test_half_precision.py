"""Half is a storage type: what is inside an operator or a norm keeps float's range, and a mask never makes a NaN."""

import json

import numpy as np
import onnx
import pytest
from graphs import MODEL, Graph, operators_run

SHAPE = 4, 4, 4, 8
LOWEST = float(np.finfo(np.float32).min)


class Typed(Graph):
    """Every float is one that a half can hold, so that the same model can be built in either type."""

    def __init__(self, dtype):
        super().__init__(opset=23)
        self.dtype = dtype
        self.element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def rounded(self, values):
        return np.asarray(values, np.float16).astype(self.dtype)

    def stored(self, values):
        """The result of a product, which is a half under --fp16 too."""
        return self.MatMul(self.input(self.rounded(values)), self.rounded(np.eye(values.shape[-1])))

    def large(self):
        return self.stored(600 * self.floats(*SHAPE))

    def huge(self):
        return self.stored(45000 + 5000 * self.floats(*SHAPE))

    def some(self, *shape):
        return self.rounded(1 + self.floats(*shape) / 2)

    def mask(self):
        return self.dtype(LOWEST if self.dtype == np.float32 else -65504)


def layer_norm_in_parts(g, x):
    centred = g.Sub(x, g.ReduceMean(x, [-1]))
    variance = g.ReduceMean(g.Pow(centred, g.rounded(2)), [-1])
    return g.Div(centred, g.Sqrt(g.Add(variance, g.rounded(1e-5))))


def rms_norm_in_parts(g, x):
    return g.Mul(x, g.Reciprocal(g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), [-1]), g.rounded(1e-6)))))


def softmax_in_parts(g, x):
    exponentials = g.Exp(x)
    return g.Div(exponentials, g.ReduceSum(exponentials, [-1]))


def batch_norm(g, x):
    return g.BatchNormalization(x, g.some(4), g.some(4), g.rounded([200] * 4), g.some(4))


def masked(g, add_mask):
    """Some rows are masked wholly. Their scores are equal, as a float would otherwise round them to the mask."""
    keep = g.floats(*SHAPE) > 0
    keep[0] = False
    scores = np.where(keep.any(-1, keepdims=True), 3 * g.floats(*SHAPE) - 20, -20)
    return g.Softmax(add_mask(g.stored(scores), keep))


def attention(g, x):
    return g.MatMul(g.Softmax(g.Div(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2])), g.rounded(8))), x)


def through_float(g, x):
    """PyTorch's transformers ask for their softmax in float."""
    return g.Cast(g.Softmax(g.Cast(x, to=onnx.TensorProto.FLOAT)), to=g.element)


def weighted(g, inputs, weights, factor):
    return g.Mul(g.MatMul(g.stored(inputs * g.floats(2, 8)), g.rounded(weights * g.floats(8, 4))), g.rounded(factor))


LAYERS = {
    "LayerNormalization": lambda g: g.LayerNormalization(g.large(), g.some(8), g.some(8)),
    "InstanceNormalization": lambda g: g.InstanceNormalization(g.large(), g.some(4), g.some(4)),
    "GroupNormalization": lambda g: g.GroupNormalization(g.large(), g.some(4), g.some(4), num_groups=2),
    "RMSNormalization": lambda g: g.RMSNormalization(g.large(), g.some(8)),
    "MeanVarianceNormalization": lambda g: g.MeanVarianceNormalization(g.large()),
    "BatchNormalization": lambda g: batch_norm(g, g.stored(200 + g.floats(*SHAPE))),
    "LRN": lambda g: g.LRN(g.large(), size=3),
    "LpNormalization": lambda g: g.LpNormalization(g.large()),
    "LpNormalization of tiny values": lambda g: g.LpNormalization(g.stored(2e-4 * g.floats(*SHAPE))),
    "LpPool": lambda g: g.LpPool(g.large(), kernel_shape=[2, 2]),
    "ReduceL2": lambda g: g.ReduceL2(g.large(), [-1]),
    "ReduceLogSum": lambda g: g.ReduceLogSum(g.huge(), [-1]),
    "ReduceMean": lambda g: g.ReduceMean(g.huge(), [-1]),
    "Mean": lambda g: g.Mean(g.huge(), g.huge()),
    "Sum": lambda g: g.Sum(g.huge(), g.huge(), g.Neg(g.huge())),
    "CumSum": lambda g: g.CumSum(g.stored(np.array([[-6e4, 6e4, 6e4, -6e4]])), 1),
    "AveragePool": lambda g: g.AveragePool(g.huge(), kernel_shape=[2, 2], dilations=[2, 2]),
    "Gemm": lambda g: g.Gemm(g.stored(600 * g.floats(4, 8)), g.stored(600 * g.floats(8, 8)), alpha=1e-3),
    "layer norm in parts": lambda g: layer_norm_in_parts(g, g.large()),
    "layer norm in parts, far from zero": lambda g: layer_norm_in_parts(g, g.stored(200 + g.floats(*SHAPE))),
    "RMS norm in parts": lambda g: rms_norm_in_parts(g, g.large()),
    "softmax in parts": lambda g: softmax_in_parts(g, g.stored(30 * g.floats(*SHAPE))),
    "log of a weighted power": lambda g: g.Log(g.MatMul(g.Pow(g.large(), g.rounded(2)), g.some(8, 3))),
    "computed mask": lambda g: masked(
        g, lambda x, keep: g.Add(x, g.Mul(g.Sub(g.rounded(1), g.input(g.rounded(keep))), g.mask()))
    ),
    "constant mask": lambda g: masked(g, lambda x, keep: g.Add(x, ~keep * g.mask())),
    "selected mask": lambda g: masked(g, lambda x, keep: g.Where(g.input(keep), x, g.mask())),
    "mask that is an input": lambda g: masked(g, lambda x, keep: g.Add(x, g.input(~keep * g.mask()))),
    "attention": lambda g: attention(g, g.large()),
    "scores cast to float": lambda g: through_float(g, g.MatMul(g.large(), g.stored(600 * g.floats(8, 8)))),
    "dot product": lambda g: g.Mul(g.ReduceSum(g.Mul(g.large(), g.large()), [-1]), g.rounded(1e-3)),
    "log of a softmax": lambda g: g.Log(g.Softmax(g.stored(20 * g.floats(*SHAPE)))),
    "reciprocal": lambda g: g.Mul(g.Reciprocal(g.stored(1e-5 + 5e-6 * g.floats(2, 8))), g.rounded(1e-3)),
    "Einsum": lambda g: g.Einsum(
        *(g.stored(600 * g.floats(8, 8)) for _ in range(2)), g.rounded(1e-3 * g.floats(8, 8)), equation="ij,jk,kl->il"
    ),
    "factor that overflows the weights": lambda g: weighted(g, 0.02, 25, 8192),
    "factor that underflows the weights": lambda g: weighted(g, 1e4, 1e-3, 1e-4),
}


def build_all(dtype):
    """One model has all the layers, as it takes longer to start the command than to run them."""
    g = Typed(dtype)
    return g, [layer(g) for layer in LAYERS.values()]


@pytest.mark.parametrize("dtype", [np.float16, np.float32], ids=["half model", "--fp16"])
def test_layers_are_as_in_float_but_for_the_rounding_of_results(trefoil, backend, dtype):
    in_float, outputs = build_all(np.float32)
    g, _ = build_all(dtype)
    onnx.save(g.model(*outputs, element=g.element), MODEL)
    options = ["--backend", backend, *["--fp16"] * (dtype == np.float32)]
    trefoil("run", MODEL, *g.input_arguments(), *options, "--output-dir", "out")
    for index, (name, wanted) in enumerate(zip(LAYERS, in_float.expected(*outputs), strict=True)):
        assert np.isfinite(wanted).all(), name
        got = np.load(f"out/{index}.npy")
        np.testing.assert_allclose(got, wanted, rtol=0, atol=2e-3 * np.abs(wanted).max(), err_msg=name)


def test_the_nearest_code_is_found_among_distances_that_no_half_holds(trefoil):
    g = Typed(np.float16)
    offsets = g.Sub(g.input(g.rounded([[0, 0]])), g.rounded([[900, 0], [0, 300], [400, 0]]))
    [nearest] = trefoil.outputs(*g.save(g.ArgMin(g.ReduceSum(g.Mul(offsets, offsets), [1]))))
    assert nearest.item() == 1


def test_a_clamp_still_keeps_a_value_from_zero(trefoil):
    g = Typed(np.float32)
    x = g.stored(np.zeros((2, 8)))
    outputs = [g.Div(x, g.Clip(g.Abs(x), 1e-12)), g.Log(g.Clip(g.stored(np.zeros((2, 8))), 1e-10))]
    np.testing.assert_allclose(trefoil.outputs(*g.save(*outputs), "--fp16"), g.expected(*outputs), rtol=1e-6)


def test_a_tiny_epsilon_still_guards_a_division(trefoil):
    g = Typed(np.float32)
    x = g.stored(np.zeros((2, 8)))
    [got] = trefoil.outputs(*g.save(g.Div(x, g.Add(g.Abs(x), 1e-12))), "--fp16")
    np.testing.assert_array_equal(got, np.zeros((2, 8)))


def test_products_around_a_norm_and_a_mask_still_run_in_half(trefoil):
    g = Typed(np.float32)
    x = g.MatMul(layer_norm_in_parts(g, g.large()), g.some(8, 8))
    x = g.MatMul(g.Softmax(g.Add(x, g.input(g.floats(*SHAPE)))), g.some(8, 8))
    g.save(g.MatMul(g.LayerNormalization(x, g.some(8)), g.some(8, 8)))
    report = json.loads(trefoil("bench", MODEL, "--fp16", "--json", "--warmup", "0", "--runs", "1").stdout)
    kernels = [node["kernel"] for node in report["nodes"] if node["op"] == "FullyConnected"]
    assert len(kernels) == 4
    assert all("f16" in kernel for kernel in kernels), kernels


def test_an_ordinary_batch_norm_is_still_folded_in_a_half_model(trefoil):
    g = Typed(np.float16)
    x = g.BatchNormalization(g.MatMul(g.input(g.some(2, 8)), g.some(8, 4)), *(g.some(4) for _ in range(4)))
    onnx.save(g.model(x, element=onnx.TensorProto.FLOAT16), MODEL)
    assert operators_run(trefoil) == ["FullyConnected"]


def test_equal_elements_are_normalised_to_zeros(trefoil, backend):
    g = Graph()
    x = g.input(np.full((1, 2, 3, 768), 1234.567, np.float32))
    zeros = g.input(np.zeros((3, 4), np.float32))
    outputs = [
        g.LayerNormalization(x, g.floats(768)),
        g.InstanceNormalization(x, g.floats(2), np.zeros(2, np.float32)),
        g.GroupNormalization(x, g.floats(2), np.zeros(2, np.float32), num_groups=1),
        g.MeanVarianceNormalization(x),
        g.LpNormalization(zeros, p=1),
        g.LpNormalization(zeros, p=2),
    ]
    results = trefoil.outputs(*g.save(*outputs), "--backend", backend)
    assert [np.count_nonzero(result) for result in results] == [0] * len(outputs)
