import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from interpreter import interpret, tensors
from paths import FASHION, FLOAT_MODEL, IMAGES, INT8_MODEL, LABELS, SNEAKER
from PIL import Image
from tflite_models import Model, Node, Tensor, options
from tiny_models import identity_model

PIXELS = np.stack([np.asarray(Image.open(path)) for path in IMAGES])
PIXELS = np.concatenate([PIXELS, PIXELS[..., ::-1]])
REALS = np.float32(PIXELS[..., None] / 255)
OUT = Path("out.tflite")


def quantize(trefoil, *options, model=FLOAT_MODEL, data=FASHION / "images"):
    return trefoil.report("quantize", model, "--calibration", data, "-o", OUT, *options)


def refusal(trefoil, *options, model=FLOAT_MODEL, data=FASHION / "images"):
    done = trefoil("quantize", model, "--calibration", data, "-o", OUT, *options, status=1)
    assert done.stdout == ""
    assert not list(Path().glob("*out.tflite*"))
    return done.stderr


def input_range(trefoil, values, *options):
    np.save("x.npy", np.float32(values))
    port = Tensor(np.zeros(np.shape(values)[1:], np.float32))
    Model([Node("TANH", [port])]).save(trefoil.folder)
    port = quantize(trefoil, *options, model="model.tflite", data="x.npy")["inputs"][0]
    return (np.array([-128, 127]) - port["zero_point"]) * port["scale"]


@pytest.mark.parametrize(
    ("scheme", "dtype", "least_db"),
    [("int8", "int8", 25), ("pow2-int8", "int8", 20), ("int16", "int16", 40), ("pow2-int16", "int16", 35)],
)
def test_each_scheme_is_close_to_float_and_runs_alike_in_litert(trefoil, scheme, dtype, least_db):
    logits = quantize(trefoil, "--scheme", scheme)["layers"][-2]
    assert logits["sqnr_db"] > least_db
    assert not any(tensor["dtype"] == np.float32 for tensor in tensors(OUT))
    scales = np.concatenate([tensor["quantization_parameters"]["scales"] for tensor in tensors(OUT)])
    assert np.all(np.frexp(scales)[0] == 0.5) == scheme.startswith("pow2")

    (fed,), (wanted,), _ = interpret(OUT, [REALS[:1]])
    np.save("x.npy", fed)
    (got,) = trefoil.outputs(OUT, "--input", "x.npy")
    assert got.dtype == dtype
    np.testing.assert_allclose(got, wanted, atol=np.iinfo(dtype).max // 127)


@pytest.mark.parametrize("scheme", ["int8", "pow2-int16"])
def test_every_backend_gives_the_same_bytes(trefoil, backend, scheme):
    quantize(trefoil, "--scheme", scheme, "--limit", "2")
    assert trefoil.report("diff", OUT, "--backend", backend, "--data", SNEAKER)["identical"]


def test_the_result_keeps_the_names_and_takes_the_originals_files(trefoil):
    quantize(trefoil, "--scheme", "pow2-int8")
    assert Interpreter(str(OUT)).get_signature_list() == Interpreter(str(FLOAT_MODEL)).get_signature_list()
    np.save("x.npy", REALS[IMAGES.index(SNEAKER)][None].astype(np.float64))
    np.testing.assert_array_equal(trefoil.outputs(OUT, "--input", "x.npy"), trefoil.outputs(OUT, "--input", SNEAKER))
    assert trefoil.report("run", OUT, "--input", SNEAKER, "--labels", LABELS)["top"][0][0]["label"] == "Sneaker"


def test_float_io_converts_at_the_edges(trefoil):
    report = quantize(trefoil, "--float-io")
    assert [port["type"] for port in report["inputs"] + report["outputs"]] == ["F32", "F32"]
    assert report["outputs"][0]["name"] == trefoil.report("check", FLOAT_MODEL)["outputs"][0]["name"]
    np.testing.assert_allclose(interpret(OUT, [REALS[:1]])[1], interpret(FLOAT_MODEL, [REALS[:1]])[1], atol=0.03)


def test_chosen_layers_stay_wide(trefoil):
    layers = quantize(trefoil, "--keep-int16", "*conv2d_2*", "--keep-float", "FullyConnected")["layers"]
    assert [(layer["op"], layer["type"], layer["note"]) for layer in layers if "note" in layer] == [
        ("Convolution", "QSYMM16", "as asked"),
        ("Reshape", "F32", "like its neighbours"),
        ("FullyConnected", "F32", "as asked"),
    ]
    np.testing.assert_allclose(interpret(OUT, [REALS[:1]])[2], interpret(FLOAT_MODEL, [REALS[:1]])[2], atol=0.03)


@pytest.mark.parametrize(("method", "least", "most"), [("minmax", 29.9, 30.1), ("percentile", 3, 4.5), ("kl", 3, 10)])
def test_methods_cut_off_an_outlier(trefoil, method, least, most):
    values = np.random.default_rng(0).normal(size=(20, 5000))
    values[3, 3] = 30
    assert least < input_range(trefoil, values, "--method", method)[1] < most


def test_kl_keeps_a_range_that_is_evenly_used_despite_a_common_value(trefoil):
    values = np.random.default_rng(0).uniform(0, 1, size=(20, 5000))
    values[:, :4000] = 0.05
    assert input_range(trefoil, values, "--method", "kl")[1] > 0.95


def test_bias_correction_removes_the_mean_error(trefoil):
    # Every small weight rounds down.
    weights = Tensor(np.float32([[1] + [0.4 / 127] * 199]), is_constant=True)
    bias = Tensor(np.float32([0]), is_constant=True)
    batch = np.random.default_rng(0).uniform(0, 1, (50, 200)).astype(np.float32)
    Model([Node("FULLY_CONNECTED", [Tensor(batch[:1]), weights, bias], options=options("FullyConnected"))]).save(Path())
    np.save("x.npy", batch)

    def mean_error(*options):
        quantize(trefoil, *options, "--min-cosine", "0", model="model.tflite", data="x.npy")
        return np.mean([interpret(OUT, [row[None]])[2][0] - weights.data @ row for row in batch])

    assert mean_error("--no-bias-correction") < -0.2
    assert abs(mean_error()) < 0.005


def test_the_same_samples_in_any_form_give_the_same_file(trefoil):
    np.save("batch.npy", PIXELS)
    quantize(trefoil, data="batch.npy")
    wanted = OUT.read_bytes()
    for array in [REALS, np.asfortranarray(REALS), (PIXELS / 255).astype(">f8")[:, None]]:
        np.save("batch.npy", array)
        quantize(trefoil, data="batch.npy")
        assert OUT.read_bytes() == wanted

    Path("mixed/deeper").mkdir(parents=True)
    Path("mixed/Thumbs.db").write_text("no picture")
    Path("mixed/._0.png").write_text("nor this")
    for i, pixels in enumerate(PIXELS[:8]):
        picture = Image.fromarray(pixels * np.uint16(257)) if i % 4 == 3 else Image.fromarray(pixels)
        picture.convert(["RGBA", "P", "LA", "I;16"][i % 4]).save(f"mixed/{i}.PNG")
    np.save("mixed/8.npy", np.asfortranarray(REALS[8]))
    Image.fromarray(PIXELS[9]).save("mixed/deeper/9.bmp")
    assert "Thumbs.db" in trefoil("quantize", FLOAT_MODEL, "--calibration", "mixed", "-o", OUT).stderr
    assert OUT.read_bytes() == wanted


def test_bad_data_is_named(trefoil):
    Path("folder").mkdir()
    assert "'folder' has no PNG" in refusal(trefoil, data="folder")
    Path("folder/cut.png").write_bytes(SNEAKER.read_bytes()[:100])
    assert "folder/cut.png: truncated image" in refusal(trefoil, data="folder")
    assert "missing: cannot read it" in refusal(trefoil, data="missing")
    for array, cause in [
        (np.zeros((5, 28, 27)), "holds [5, 28, 27], and each sample must be [1, 28, 28, 1]"),
        (np.zeros((0, 28, 28)), "no samples"),
        (np.full((2, 28, 28), np.nan), "NaN"),
        (np.zeros((2, 28, 28), np.int64), "give --scale"),
    ]:
        np.save("x.npy", array)
        assert cause in refusal(trefoil, data="x.npy")
    Path("x.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    assert "damaged .npy file" in refusal(trefoil, data="x.npy")


def test_bad_requests_are_named(trefoil):
    assert "already quantised" in refusal(trefoil, model=INT8_MODEL)
    assert "'conv9'" in refusal(trefoil, "--keep-float", "conv9")
    assert "percentile is out of range" in refusal(trefoil, "--percentile", "0.999")
    assert "got 2 for 1" in refusal(trefoil, "--calibration", SNEAKER)
    model = identity_model([1, 28, 28, 1])
    before = model.read_bytes()
    trefoil("quantize", model, "--calibration", SNEAKER, "-o", f"./{model}", status=1)
    assert model.read_bytes() == before


def test_a_terminal_gets_a_progress_bar(trefoil):
    ours, theirs = pty.openpty()
    trefoil("quantize", FLOAT_MODEL, "--calibration", SNEAKER, "-o", OUT, stdout=subprocess.DEVNULL, stderr=theirs)
    assert b"100%  calibrating" in os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
