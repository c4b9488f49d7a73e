import os
from pathlib import Path

import numpy as np
import pytest
from paths import FLOAT_MODEL, INT8_MODEL, LABELS, SNEAKER
from tiny_models import identity_model


def test_outputs_are_previewed(trefoil):
    np.save("x.npy", np.arange(9, dtype=np.float32) / 2)
    done = trefoil("run", identity_model([9]), "--input", "x.npy")
    assert done.stdout == "output 0 'out': F32 [9]\n  0 0.5 1 1.5 2 2.5 3 3.5 ...\n"


@pytest.mark.parametrize("name", ["a,b", "a;b c", "[a,b]", "-a", "é"])
def test_a_tap_name_is_taken_whole(trefoil, name):
    np.save("x.npy", np.float32([1, 2]))
    model = identity_model([2], names=["in", name, "other", "out"])
    outputs = trefoil.outputs("--tap", name, "--tap", "other", model, "--input", "x.npy")
    np.testing.assert_equal(outputs, [np.float32([1, 2])] * 3)


def test_an_unknown_tap_is_named(trefoil):
    assert "nowhere" in trefoil.refusal(INT8_MODEL, "--input", SNEAKER, "--tap", "nowhere")


@pytest.mark.parametrize("count", [0, 2])
def test_the_number_of_inputs_must_match(trefoil, count):
    message = trefoil.refusal(INT8_MODEL, *["--input", SNEAKER] * count)
    assert f"got {count} for 1" in message
    assert "[?, 28, 28, 1]" in message


@pytest.mark.parametrize(
    ("path", "cause"),
    [("absent.npy", "No such file"), (".", "Is a directory"), (LABELS, "not a .npy, PNG, JPEG or BMP file")],
)
def test_an_unusable_input_is_named(trefoil, path, cause):
    message = trefoil.refusal(INT8_MODEL, "--input", path)
    assert str(path) in message
    assert cause in message


@pytest.mark.parametrize("shape", [(28, 28), (1, 28, 28, 3), (1, 64, 64, 1)])
def test_a_wrong_shape_is_set_beside_the_declared_one(trefoil, shape):
    np.save("x.npy", np.zeros(shape, np.float32))
    message = trefoil.refusal(FLOAT_MODEL, "--input", "x.npy")
    assert f"{list(shape)} and the model declares [?, 28, 28, 1]" in message


def test_shapes_are_not_blamed_for_other_refusals(trefoil):
    np.save("x.npy", np.zeros((2, 3), np.float32))
    assert "declares" not in trefoil.refusal(identity_model([-1, 3], custom={0: "Mystery"}), "--input", "x.npy")
    assert "declares" not in trefoil.refusal(identity_model([-1, 3]), "--input", "x.npy", "--tap", "nowhere")
    trefoil.hide_opencl()
    assert "declares" not in trefoil.refusal(identity_model([-1, 3]), "--input", "x.npy", "--backend", "opencl")


def test_the_output_folder_is_created_with_its_parents(trefoil):
    trefoil("run", INT8_MODEL, "--input", SNEAKER, "--output-dir", "a b/c")
    assert [path.name for path in Path("a b/c").iterdir()] == ["0.npy"]


def test_an_image_is_not_stretched_past_the_limits(trefoil):
    refusal = trefoil.refusal(identity_model([1, 10_000, 10_000, 3]), "--input", SNEAKER)
    assert "for input" in refusal
    assert "limit on tensor bytes" in refusal


def test_a_pipe_is_not_replaced_by_a_file(trefoil):
    os.mkfifo("0.npy")
    done = trefoil("run", INT8_MODEL, "--input", SNEAKER, "--output-dir", ".", status=1)
    assert "it is a device or a pipe" in done.stderr
    assert Path("0.npy").is_fifo()


def test_a_failed_write_leaves_no_drafts(trefoil):
    Path("out/0.npy").mkdir(parents=True)
    done = trefoil("run", INT8_MODEL, "--input", SNEAKER, "--output-dir", "out", status=1)
    assert "cannot write 'out/0.npy'" in done.stderr
    assert [path.name for path in Path("out").iterdir()] == ["0.npy"]
