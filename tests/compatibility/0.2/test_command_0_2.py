"""The flags and JSON keys that Trefoil 0.2 added, and the files that it wrote."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from users import call

HERE = Path(__file__).parent


@pytest.fixture
def use(trefoil):
    """Runs a command line in a copy of this folder, and gives its JSON."""
    shutil.copytree(HERE, ".", dirs_exist_ok=True)
    stored = (np.arange(192) * 37 % 256 - 128).astype(np.int8)
    np.save("quantized.npy", stored.reshape(1, 3, 8, 8))
    np.save("recurrent.npy", stored[:12].reshape(3, 1, 4))
    np.save("stateful.npy", stored[:4].reshape(1, 4))
    np.save("image.npy", stored.reshape(1, 3, 8, 8) / 128)
    np.save("x.npy", np.float32([0, 1, 0, 2]))
    np.save("count.npy", np.int64(3))
    return lambda line, status=0: trefoil.report(*line.split(), status=status)


def has(report, keys):
    return set(keys.split()) <= set(report)


@pytest.mark.parametrize(
    ("model", "expected"),
    [("quantized", [18, 38, -67, -3]), ("recurrent", [-14, -20, -57, 65]), ("stateful", [81, 67, -70, 42])],
)
def test_stored_integer_models_give_the_bytes_of_litert(use, model, expected, backend):
    use(f"run {model}.tflite --input {model}.npy --backend {backend} --output-dir out")
    assert np.load("out/0.npy").ravel().tolist() == expected


@pytest.mark.parametrize(
    ("scheme", "bits", "expected"),
    [
        ("dynamic-int8", 8, [0.709845, 1.141841, -1.145459, 0.218210]),
        ("int4", 4, [0.653607, 1.179613, -1.174701, 0.180590]),
    ],
)
def test_schemes_without_calibration(use, scheme, bits, expected):
    # The CPU rounds the inputs of these layers to int8.
    for backend, tolerance in ("reference", 1e-5), ("cpu", 0.02):
        use(f"run {scheme}.tflite --input image.npy --backend {backend} --output-dir out")
        assert np.load("out/0.npy")[0] == pytest.approx(expected, abs=tolerance)
    report = use(f"quantize model.onnx --scheme {scheme} -o new.tflite")
    assert [layer["weight_bits"] for layer in report["layers"] if layer["name"] == "hidden"] == [bits]
    assert has(report["overall_error"], "output cosine sqnr_db largest_error")
    assert report["overall_error"]["cosine"] > 0.99


def test_layers_that_keep_more_precision(use):
    np.save("batch.npy", np.random.default_rng(0).uniform(-1, 1, (16, 3, 8, 8)))
    line = "quantize model.onnx --calibration image=batch.npy -o new.tflite"
    report = use(f"{line} --keep-dynamic hidden --min-cosine 0")
    (hidden,) = (layer for layer in report["layers"] if layer["name"] == "hidden")
    assert (hidden["type"], hidden["weight_bits"], report["widened_layers"]) == ("F32", 8, 0)
    report = use(f"{line} --min-cosine 0.99997")
    assert report["widened_layers"] > 0
    assert report["overall_error"]["cosine"] >= 0.99997


def test_inputs_by_name_seeds_and_loops(use, trefoil):
    inputs = ["control.onnx", "--input", "count=count.npy", "--input", "x=x.npy"]
    places, doubled, noise = trefoil.outputs(*inputs, "--seed", "7", "--max-iterations", "3")
    assert (places.tolist(), doubled.tolist()) == ([[1, 3]], [0, 8, 0, 16])
    assert np.array_equal(trefoil.outputs(*inputs, "--seed", "7")[2], noise)
    assert not np.array_equal(trefoil.outputs(*inputs)[2], noise)
    trefoil.refusal(*inputs, "--max-iterations", "2")
    assert use(f"bench {' '.join(inputs)} --runs 1")["timing"] == "unsure"


def test_check(use):
    report = use("check decoder.onnx --shape past=1,3,2 --shape ids=1,2")
    assert report["outputs"][1]["shape"] == [1, 5, 2]
    assert {node["verdict"] for node in report["nodes"]} == {"ok"}
    assert use("check control.onnx")["outputs"][0]["shape"] is None
    Path("odd.onnx").write_bytes(Path("model.onnx").read_bytes().replace(b"Flatten", b"Crumple"))
    nodes = use("check odd.onnx", status=1)["nodes"][1:4]
    assert [(node["verdict"], node["ok"]) for node in nodes] == [("ok", True), ("refused", False), ("unchecked", False)]
    assert all(node["reason"] for node in nodes[1:])


def test_the_check_of_kernels_needs_opencl(trefoil):
    trefoil.hide_opencl()
    assert "OpenCL" in trefoil("devices", "--check", status=1).stderr


def test_profiles(use):
    report = use("bench model.onnx --threads 1 --runs 3 --profile")
    assert has(report, "processor timing weight_bytes arena operators slowest_nodes")
    assert has(report["slowest_nodes"][0], "name median_ms share_of_time macs bytes")
    (dense,) = (row for row in report["operators"] if row["op"] == "FullyConnected")
    assert has(dense, "total_ms share_of_time")
    assert dense["macs"] == 128 * 32 + 32 * 4
    Path("new.json").write_text(Path("report.json").read_text().replace('"median_ms":0.002423', '"median_ms":0.004846'))
    figure = use("bench --compare report.json new.json")["figures"][0]
    assert (figure["figure"], figure["a"], figure["b_gain"]) == ("median_ms", 0.002423, 0.5)


def test_device_reports(use, trefoil):
    with Path("new.json").open("w") as file:
        trefoil("bench", "--backend=cpu", "--threads=1", "--seconds=1", "--only=softmax", "--json", stdout=file)
    report = json.loads(Path("new.json").read_text())
    assert report["processor"]
    assert has(report["hardware_peaks"][0], "instructions type threads gmacs_per_s timing")
    figures = use("bench --compare device_report.json new.json")["figures"]
    assert {0.00032, 27.705488055217938} <= {figure.get("a") for figure in figures}


def test_a_stored_tuning_of_transformer_layers_is_heeded(use, trefoil):
    stored = Path("tuning.txt").read_text()
    device = re.search(r"^opencl +(.*?),", trefoil("devices").stdout, re.MULTILINE)[1]
    Path("here.txt").write_text(re.sub(r"(?m)^device .*", f"device {device}", stored))
    report = use("bench attention.onnx --backend opencl --tuning here.txt --warmup 0 --runs 1")
    assert [node["kernel"] for node in report["nodes"]] == ["cl_low_bit_dense_1x4", "cl_attention_2x32"]


def test_stored_firmware_is_a_cmake_library(use):
    with tarfile.open("firmware.tar.gz") as archive:
        archive.extractall("models")
    assert use("compile stateful.tflite -o models --name fresh --max-ram 1K")["state_bytes"] >= 4
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(board C)\nadd_subdirectory(models)\n"
        "add_executable(board firmware.c)\ntarget_link_libraries(board PRIVATE trefoil::models)\n"
    )
    call("cmake", "-GNinja", "-B", "build")
    call("cmake", "--build", "build")
    call("build/board")
