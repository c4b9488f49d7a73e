"""Data sizes the axes that a model leaves open, and only --shape changes the others."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image
from tiny_models import identity_model

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 4, 3), np.uint8)


def onnx_model(*shapes, **properties):
    """Passes each input through a ReLU."""
    ports = [
        [helper.make_tensor_value_info(f"{role}{i}", TensorProto.FLOAT, shape) for i, shape in enumerate(shapes)]
        for role in "xy"
    ]
    nodes = [helper.make_node("Relu", [f"x{i}"], [f"y{i}"]) for i in range(len(shapes))]
    model = helper.make_model(helper.make_graph(nodes, "test", *ports), opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, properties)
    onnx.save(model, "model.onnx")
    return "model.onnx"


@pytest.fixture
def picture(trefoil):
    Image.fromarray(PIXELS).save("x.png")
    return "x.png"


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        (["N", "H", "W", 3], PIXELS[None]),
        ([1, 3, None, None], PIXELS.transpose(2, 0, 1)[None]),
        ([None, None, 3], PIXELS),
        ([3, None, None], PIXELS.transpose(2, 0, 1)),
    ],
)
def test_open_axes_take_the_size_of_the_picture(trefoil, picture, declared, expected):
    got = trefoil.outputs(onnx_model(declared), "--input", picture, "--scale", "1")[0]
    np.testing.assert_array_equal(got, np.float32(expected), strict=True)


@pytest.mark.parametrize(("options", "width"), [([], 4), (["--resize", "pad"], 8), (["--shape", "1,10,7,3"], 7)])
def test_one_open_side(trefoil, picture, options, width):
    assert trefoil.outputs(identity_model([1, 10, -1, 3]), "--input", picture, *options)[0].shape == (1, 10, width, 3)


@pytest.mark.parametrize("declared", [[None] * 4, ["C", "H", "W"], ["H", "W", "C"], ["C", 5, 5]])
def test_open_channels_are_not_guessed(trefoil, picture, declared):
    assert "--shape" in trefoil.refusal(onnx_model(declared), "--input", picture)


def test_onnx_metadata_gives_the_range_of_pixels(trefoil, picture):
    model = onnx_model([1, 5, 4, 3], **{"Image.NominalPixelRange": "Normalized_1_1"})
    np.testing.assert_allclose(
        trefoil.outputs(model, "--input", picture)[0][0], np.maximum(PIXELS / 127.5 - 1, 0), 1e-6
    )


@pytest.mark.parametrize("data", ["x.png", "one.npy", "batch.npy", "folder"])
def test_calibration_takes_the_size_of_its_samples(trefoil, picture, data):
    Path("folder").mkdir()
    np.save("one.npy", PIXELS)
    np.save("batch.npy", [PIXELS] * 3)
    Image.open(picture).save("folder/a.png")
    Image.new("RGB", (9, 9)).save("folder/b.png")
    model = onnx_model(["N", "H", "W", 3])
    assert trefoil.report("quantize", model, "--calibration", data, "-o", "q")["inputs"][0]["shape"] == [1, 5, 4, 3]
    for pair in [(model, "q"), ("q", model)]:
        assert trefoil.report("diff", *pair, "--data", data)["layers"][-1]["sqnr_db"] > 40


def test_eval_takes_the_size_of_its_samples(trefoil):
    np.save("x.npy", np.eye(3, dtype=np.float32))
    np.save("y.npy", [0, 1, 2])
    assert trefoil.report("eval", identity_model([-1, -1]), "--data", "x.npy", "--labels", "y.npy")["top_1"] == 1


@pytest.mark.parametrize("command", ["check", "bench", "diff", "compile -o out", "tune -o out"])
def test_a_command_without_data_asks_for_the_shape(trefoil, command):
    for model in [onnx_model(["N", None, 3]), identity_model([-1, -1, 3])]:
        assert "?, 3]; give --shape" in trefoil(*command.split(), model, status=1).stderr
        assert not Path("out").exists()
    if "tune" not in command:
        trefoil(*command.split(), model, "--shape", "1,2,3")
        trefoil(*command.split(), identity_model([-1, 2, 3]))


@pytest.mark.parametrize(
    "declared", [["T", "batch", 8], ["seq_len", 8], ["samples"], [None], ["T", 80], ["S", 1, 8], ["num_boxes", 4]]
)
def test_only_the_batch_defaults_to_one(trefoil, declared):
    assert "give --shape" in trefoil("check", onnx_model(declared), status=1).stderr


@pytest.mark.parametrize("name", [None, "N", "b", "unk__12", "s0", "p2o.DynamicDimension.0", "-1"])
def test_an_axis_that_may_not_be_the_batch_is_announced(trefoil, name):
    assert "is a batch of 1; --shape" in trefoil("check", onnx_model([name, 80])).stderr
    assert trefoil("check", onnx_model([name, 80]), "--shape", "1,80").stderr == ""
    assert trefoil("check", onnx_model([name, 3, 8, 8])).stderr == ""


def test_an_axis_called_batch_needs_no_word(trefoil):
    assert trefoil("check", onnx_model([2, "batch_size", 8], ["Batch", 8])).stderr == ""


@pytest.mark.parametrize(("name", "length"), [("T", 6), ("batch", 1)])
def test_calibration_splits_an_array_only_along_the_batch(trefoil, name, length):
    np.save("x.npy", np.ones((6, 8), np.float32))
    report = trefoil.report("quantize", onnx_model([name, 8]), "--calibration", "x.npy", "-o", "q")
    assert (report["inputs"][0]["shape"], report["samples"]) == ([length, 8], 6 // length)


def test_a_size_that_the_model_cannot_take_is_named(trefoil, picture):
    model = onnx.load(onnx_model([1, "H", "W", 3]))
    model.graph.initializer.append(helper.make_tensor("shape", TensorProto.INT64, [2], [-1, 7]))
    model.graph.node[0].CopyFrom(helper.make_node("Reshape", ["x0", "shape"], ["y0"]))
    onnx.save(model, "model.onnx")
    assert "x.png has the shape [1, 5, 4, 3]" in trefoil.refusal("model.onnx", "--input", picture)


def test_a_scalar_has_an_empty_shape(trefoil):
    trefoil("check", onnx_model([1, "length"], []), "--shape", "1,9", "--shape", "")


@pytest.mark.parametrize("shape", [(1, 4), (2, 3)])
def test_a_fixed_axis_changes_only_when_asked(trefoil, shape):
    np.save("x.npy", np.ones(shape, np.float32))
    for model in [onnx_model([1, 3]), identity_model([1, 3])]:
        assert "only --shape" in trefoil.refusal(model, "--input", "x.npy")
        assert "--shape gives [5, 3]" in trefoil.refusal(model, "--input", "x.npy", "--shape", "5,3")
        assert trefoil.outputs(model, "--input", "x.npy", "--shape", "{},{}".format(*shape))[0].shape == shape


def test_a_named_shape_sizes_the_axes_that_other_inputs_share(trefoil):
    model = onnx_model(["batch", "length"], ["batch", "length", 2], [3])
    shapes = [port["shape"] for port in trefoil.report("compile", model, "-o", ".", "--shape", "x0=4,9")["inputs"]]
    assert shapes == [[4, 9], [4, 9, 2], [3]]
    model = onnx_model([1, None], [1, None])
    assert "--shape x1=" in trefoil("check", model, "--shape", "x0=1,9", status=1).stderr
    assert [port["name"] for port in trefoil.report("check", model, status=1)["inputs"]] == ["x0", "x1"]


@pytest.mark.parametrize("words", ["x1=b.npy x0=a.npy", "x1=b.npy a.npy", "b.npy x0=a.npy", "a.npy x0=c.npy"])
def test_inputs_go_by_name_and_the_rest_in_order(trefoil, words):
    for name, values in {"a": [1], "b": [2, 3], "x0=c": [2, 3]}.items():
        np.save(name, np.float32(values))
    model = onnx_model([1], [None])
    assert [y.tolist() for y in trefoil.outputs(model, "--input", *words.split())] == [[1], [2, 3]]
    assert trefoil.report("diff", model, *(f"--data={word}" for word in words.split()))["identical"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--input x0=a.npy z=a.npy", "no input is named 'z'; there are\n  'x0': F32 [1]\n  'x1': F32 [n]"),
        ("--input x0=a.npy x0=a.npy", "'x0' is named twice"),
        ("--input x1=a.npy", "got 1 for 2"),
        ("--input a.npy a.npy --shape 1", "one --shape is needed for each"),
        ("--input a.npy a.npy --shape x1=2", "--shape gives [2]"),
    ],
)
def test_a_mistake_in_the_names_is_explained(trefoil, options, message):
    np.save("a.npy", np.float32([1]))
    assert message in trefoil.refusal(onnx_model([1], ["n"]), *options.split())


def test_bench_takes_its_shapes_from_real_inputs(trefoil, picture):
    model = onnx_model([1, "H", "W", 3])
    given = trefoil.report("bench", model, "--input", f"x0={picture}", "--scale", "1", "--profile")
    assert given["nodes"][0]["bytes"] == 2 * 4 * PIXELS.size
