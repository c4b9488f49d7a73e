"""Weights with a scale, and perhaps a zero point, for each block of a row."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_models import Model, Node, Result, Tensor, options, record

RANDOM = np.random.default_rng(0)
ROWS, DEPTH, BLOCK = 19, 96, 32
FORMS = [(4, np.float16, False), (4, np.float32, True), (8, np.float16, True), (8, np.float32, False)]


def floats(*shape, is_constant=False):
    return Tensor(RANDOM.uniform(-2, 2, shape).astype(np.float32), is_constant=is_constant)


class BlockwiseModel(Model):
    """One node, whose second input is `weights` in blocks."""

    def __init__(self, operator, first, *others, form=FORMS[0], table=None):
        bits, scale_type, has_zero_points = form
        half = 2 ** (bits - 1)
        levels = RANDOM.integers(-half, half, (ROWS, DEPTH), np.int8)
        scales = (RANDOM.uniform(0.5, 1, (ROWS, DEPTH // BLOCK)) / half).astype(scale_type)
        zeros = RANDOM.integers(-half, half, scales.shape, np.int32) * has_zero_points
        self.weights = (levels - zeros.repeat(BLOCK, 1)).astype(np.float32) * scales.repeat(BLOCK, 1)

        data = levels if bits == 8 else levels[:, ::2] & 15 | levels[:, 1::2] << 4
        stored = Tensor(data, is_constant=True, shape=levels.shape, dtype=f"int{bits}")
        super().__init__([Node(operator, [first, stored, *others], [Result("float32")], table)])
        self.blocks = record("BlockwiseQuantization", scales=self.add_constant(scales), blockSize=BLOCK)
        self.blocks.zeroPoints = self.add_constant(zeros) if has_zero_points else -1
        kind = schema.QuantizationDetails.BlockwiseQuantization
        self.graph.tensors[1].quantization = record("QuantizationParameters", detailsType=kind, details=self.blocks)

    def add_constant(self, array):
        return self.add_input(Tensor(array, is_constant=True))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("keeps_dims", [False, True])
def test_a_dense_layer_keeps_its_weights_as_integers(trefoil, backend, form, keeps_dims):
    x, bias = floats(2, 3, DEPTH), floats(ROWS, is_constant=True)
    # Rounding to int8 does not change whole numbers if every 32 of them reach 127.
    x.data = np.float32(RANDOM.integers(-127, 128, x.data.shape))
    x.data[..., ::32] = 127
    table = options("FullyConnected", keepNumDims=keeps_dims, fusedActivationFunction=1)
    model = BlockwiseModel("FULLY_CONNECTED", x, bias, form=form, table=table)
    [got] = trefoil.outputs(*model.save(trefoil.folder), "--backend", backend)
    wanted = np.maximum(x.data @ model.weights.T.astype(float) + bias.data, 0)
    assert got.shape == ((2, 3, ROWS) if keeps_dims else (6, ROWS))
    np.testing.assert_allclose(got, wanted.reshape(got.shape), rtol=1e-5, atol=1e-3)
    report = trefoil.report("bench", "model.tflite", "--warmup", "0", "--runs", "1", "--backend", backend)
    assert "LowBitFullyConnected" in [node["op"] for node in report["nodes"]]


@pytest.mark.parametrize("form", FORMS)
def test_an_embedding_table_gives_its_real_rows(trefoil, backend, form):
    rows = Tensor(np.int32([18, 0, 3, 3]))
    model = BlockwiseModel("EMBEDDING_LOOKUP", rows, form=form)
    [got] = trefoil.outputs(*model.save(trefoil.folder), "--backend", backend)
    np.testing.assert_array_equal(got, model.weights[rows.data], strict=True)


def test_zero_points_that_are_left_out_are_not_the_first_tensor(trefoil):
    model = BlockwiseModel("EMBEDDING_LOOKUP", Tensor(np.int32([5])))
    model.blocks.zeroPoints = 0
    np.testing.assert_array_equal(trefoil.outputs(*model.save(trefoil.folder))[0], model.weights[[5]])


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("blockSize", 0, "the block size must divide the rows: got 0"),
        ("blockSize", 40, "the block size must divide the rows: got 40"),
        ("blockSize", 48, "expected the shape [19, 2]"),
        ("scales", 99, "the scales are tensor 99 of 4"),
        ("scales", -1, "the scales are tensor -1 of 4"),
        ("scales", 0, "the scales are F32"),
        ("scales", np.ones((ROWS, 3), np.int32), "the scales are S32"),
        ("scales", np.ones((3, ROWS), np.float16), "expected the shape [19, 3]"),
        ("zeroPoints", np.ones((ROWS, 3), np.float32), "the zero points are F32"),
        ("zeroPoints", np.full((ROWS, 3), 8, np.int8), "got 8; accepted: -8 to 7"),
    ],
)
def test_malformed_blocks_are_refused(trefoil, field, value, reason):
    model = BlockwiseModel("FULLY_CONNECTED", floats(ROWS, 3 if field == "scales" else DEPTH))
    setattr(model.blocks, field, model.add_constant(value) if isinstance(value, np.ndarray) else value)
    assert reason in trefoil.refusal(*model.save(trefoil.folder))


def test_blocks_are_refused_where_they_do_not_fit(trefoil):
    short = BlockwiseModel("FULLY_CONNECTED", floats(2, DEPTH - 1), table=options("FullyConnected", keepNumDims=True))
    assert "the weights do not fit the input" in trefoil.refusal(*short.save(trefoil.folder))
    other = BlockwiseModel("BATCH_MATMUL", floats(2, ROWS))
    assert "only for the weights of FULLY_CONNECTED" in trefoil.refusal(*other.save(trefoil.folder))
    other.graph.tensors[1].shape = [1, ROWS, DEPTH]
    assert "only for constant matrices" in trefoil.refusal(*other.save(trefoil.folder))
