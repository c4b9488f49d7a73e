"""The installed command, and the functions that call it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from paths import FASHION, FLOAT_MODEL, INT8_MODEL, ROOT
from trefoil import Error, Network, __version__, compile, quantize

SAMPLES = np.random.default_rng(0).random((8, 28, 28, 1), np.float32)


def test_the_command_is_on_the_path():
    assert subprocess.check_output(["trefoil", "--version"], text=True) == f"trefoil {__version__}\n"
    assert subprocess.run(["trefoil", "check", "absent.onnx"], capture_output=True).returncode == 1


def test_quantize_writes_what_the_command_writes(trefoil):
    np.save("samples.npy", SAMPLES)
    trefoil("quantize", FLOAT_MODEL, "--calibration", "samples.npy", "-o", "expected.tflite", "--float-io")
    name = Network(FLOAT_MODEL).inputs[0].name
    for calibration in (SAMPLES, SAMPLES.astype(float), list(SAMPLES[:, None]), "samples.npy", {name: SAMPLES}):
        report = quantize(FLOAT_MODEL, "-int8 $x.tflite", calibration, float_io=True)
        assert report["samples"] == len(SAMPLES)
        assert Path("-int8 $x.tflite").read_bytes() == Path("expected.tflite").read_bytes()
    assert compile("-int8 $x.tflite", "-firmware")["arena_bytes"] > 0


def test_a_flag_that_is_false_is_off(tmp_path):
    quantize(FLOAT_MODEL, tmp_path / "a.tflite", SAMPLES)
    quantize(FLOAT_MODEL, tmp_path / "b.tflite", SAMPLES, float_io=False, no_bias_correction=False)
    assert (tmp_path / "a.tflite").read_bytes() == (tmp_path / "b.tflite").read_bytes()


def test_quantize_takes_a_folder_of_images_or_no_samples(tmp_path):
    with pytest.warns(UserWarning, match="pixel / 255"):
        assert quantize(FLOAT_MODEL, tmp_path / "a.tflite", FASHION / "images")["overall_error"]["cosine"] > 0.99
    assert quantize(FLOAT_MODEL, tmp_path / "b.tflite", scheme="dynamic-int8")["samples"] == 0


def test_compile_writes_what_the_command_writes(trefoil):
    expected = trefoil.report("compile", INT8_MODEL, "-o", "a", "--target=cortex-m4", "--name=shoes", "--max-ram=32K")
    assert compile(INT8_MODEL, "b", "cortex-m4", name="shoes", max_ram="32K") == expected
    assert Path("a/shoes.h").read_text() == Path("b/shoes.h").read_text()


def test_failures_are_exceptions(tmp_path):
    with pytest.raises(Error, match="--calibration"):
        quantize(FLOAT_MODEL, tmp_path / "never.tflite")
    with pytest.raises(Error, match="--no-such-flag"):
        compile(INT8_MODEL, tmp_path / "never", no_such_flag=1)
    with pytest.raises(Error, match="--bias-correction"):
        quantize(FLOAT_MODEL, tmp_path / "never.tflite", SAMPLES, bias_correction=False)
    assert list(tmp_path.iterdir()) == []


def test_the_examples_in_the_manual_run(tmp_path):
    blocks = [part.split("```")[0] for part in (ROOT / "docs/python.md").read_text().split("```python\n")[1:]]
    program = "".join(block for block in blocks if "examples/fashion_mnist" in block)
    assert "trefoil.compile" in program
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
