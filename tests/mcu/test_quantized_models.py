"""What `trefoil quantize` writes, as firmware."""

import numpy as np
import pytest
from emulation.cores import CORES, call
from emulation.models import TREFOIL, compile_model, run_compiled
from paths import FASHION, FLOAT_MODEL, ROOT
from random_models import ADD, RandomGraph

MODELS = ROOT.parent / "shared/cases/models"


def check(model, core, inputs, folder):
    """Returns the generated source."""
    report = compile_model(model, folder, ["--target", core])
    options = ["--backend", "reference", "--output-dir", folder]
    for i, array in enumerate(inputs):
        np.save(folder / f"input{i}.npy", array)
        options += ["--input", folder / f"input{i}.npy"]
    call([*TREFOIL, "run", model, *options])
    run = run_compiled(CORES[core], folder, report, [inputs], self_test=True)
    np.testing.assert_array_equal(run.frames[0][0], np.load(folder / "0.npy"))
    return (folder / "model.cpp").read_text()


def check_quantized(original, scheme, shape, core, folder):
    model, dtype = folder / "integer.tflite", np.dtype(scheme.removeprefix("pow2-"))
    call([*TREFOIL, "quantize", original, "--calibration", FASHION / "images", "--scheme", scheme, "-o", model])
    noise = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    return check(model, core, [noise], folder)


@pytest.mark.parametrize("core", CORES)
def test_powers_of_two_take_only_shifts(core, tmp_path):
    source = check_quantized(FLOAT_MODEL, "pow2-int8", (1, 28, 28, 1), core, tmp_path)
    assert source.count("Ending::") == source.count("Ending::Shifted") == 6


@pytest.mark.parametrize("core", CORES)
def test_shifts_add_every_pair_of_bytes_exactly(core, tmp_path):
    graph, shape = RandomGraph(0), (1, 64, 256, 1)
    inputs = [graph.tensor(shape, 1 / 4, 3), graph.tensor(shape, 1 / 32, -7)]
    graph.save(tmp_path / "add.tflite", inputs, [graph.operator(ADD, inputs, graph.tensor(shape, 1 / 2, 5))])
    pairs = np.meshgrid(np.arange(-128, 128), np.arange(-128, 128, 4))
    source = check(tmp_path / "add.tflite", core, [np.int8(each).reshape(shape) for each in pairs], tmp_path)
    assert "Ending::Shifted" in source


@pytest.mark.skipif(not MODELS.is_dir(), reason="../shared is missing")
@pytest.mark.parametrize(
    ("name", "scheme", "shape", "core"),
    [
        ("resnet8_f32.tflite", "int8", (1, 32, 32, 3), "cortex-m4"),
        ("vww_f32.tflite", "pow2-int8", (1, 96, 96, 3), "cortex-m4"),
        ("vww_f32.tflite", "pow2-int8", (1, 96, 96, 3), "cortex-m55"),
        ("mnist_f32.onnx", "pow2-int16", (1, 1, 28, 28), "cortex-m4"),
    ],
)
def test_a_recorded_model_gives_the_hosts_bytes(name, scheme, shape, core, tmp_path):
    source = check_quantized(MODELS / name, scheme, shape, core, tmp_path)
    assert ("Ending::ShiftedAndClamped" in source) == (scheme == "pow2-int8")
