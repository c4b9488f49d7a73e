import json
import re

import numpy as np
import pytest
from paths import FLOAT_MODEL, IMAGES, INT8_MODEL, LABELS, SNEAKER


def test_devices_lists_every_backend(trefoil):
    assert [line.split()[0] for line in trefoil("devices").stdout.splitlines()] == ["reference", "cpu", "opencl"]


@pytest.mark.parametrize("model", [FLOAT_MODEL, INT8_MODEL], ids=["f32", "int8"])
def test_the_samples_are_recognised(trefoil, backend, model):
    assert len(IMAGES) == 5
    for image in IMAGES:
        best = trefoil("run", model, "--input", image, "--labels", LABELS, "--backend", backend).stdout.splitlines()[0]
        assert best.lower().endswith(image.stem.replace("_", " "))


def test_int8_results_are_the_reference_bytes(trefoil, backend):
    np.save("batch.npy", np.random.default_rng(0).integers(-128, 128, (3, 28, 28, 1), np.int8))
    arguments = [INT8_MODEL, "--input", "batch.npy", "--tap", "functional/concatenate/concat"]
    expected = trefoil.outputs(*arguments, "--backend", "reference")
    got = trefoil.outputs(*arguments, "--backend", backend, "--threads", "3")
    assert [array.shape for array in got] == [(3, 10), (3, 7, 7, 48)]
    np.testing.assert_equal(got, expected)


def test_half_precision_is_close_to_float_and_not_the_same(trefoil, backend):
    arguments = [FLOAT_MODEL, "--input", SNEAKER, "--backend", backend]
    [single], [half] = trefoil.outputs(*arguments), trefoil.outputs(*arguments, "--fp16")
    assert half.dtype == np.float32
    np.testing.assert_allclose(half, single, atol=5e-3)
    np.testing.assert_array_equal(half, half.astype(np.float16))
    assert not np.array_equal(half, single)


@pytest.mark.usefixtures("opencl")
def test_auto_says_what_it_chose(trefoil):
    done = trefoil("bench", INT8_MODEL, "--backend", "auto", "--json")
    chosen = json.loads(done.stdout)["backend"]
    assert f"auto chose {chosen} (" in done.stderr
    assert re.match(r"[\d.]+ ms on opencl, [\d.]+ on cpu", json.loads(done.stdout)["nodes"][-1]["reason"])


@pytest.mark.usefixtures("opencl")
def test_auto_runs_on_the_given_input_and_not_on_its_trial_input(trefoil):
    arguments = [INT8_MODEL, "--input", SNEAKER]
    np.testing.assert_equal(trefoil.outputs(*arguments, "--backend", "auto"), trefoil.outputs(*arguments))


def test_without_a_driver_only_opencl_fails(trefoil):
    trefoil.hide_opencl()
    assert re.search(r"opencl +unavailable: \S", trefoil("devices").stdout)
    assert "OpenCL" in trefoil("devices", "--check", status=1).stderr
    assert "OpenCL" in trefoil.refusal(INT8_MODEL, "--input", SNEAKER, "--backend", "opencl")
    assert "auto chose cpu" in trefoil("run", INT8_MODEL, "--input", SNEAKER, "--backend", "auto").stderr
