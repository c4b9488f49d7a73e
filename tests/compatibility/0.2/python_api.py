"""The Python module of Trefoil 0.2. Run it in this folder, and name another that it may write to."""

import sys
from pathlib import Path

import numpy as np
import trefoil

STORED = (np.arange(192) * 37 % 256 - 128).astype(np.int8).reshape(1, 3, 8, 8)
IMAGE = STORED / 128
SCORES = [[0.711877, 1.139242, -1.142310, 0.218897]]


def raises(kind, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except trefoil.Error as error:
        return isinstance(error, kind)
    return False


def run_models():
    for model in ("model.onnx", Path("model.onnx").read_bytes(), trefoil.Model("model.onnx")):
        network = trefoil.Network(model, backend="reference", threads=1, taps=["hidden"])
        outputs = network.run({"image": IMAGE})
        assert {name: array.shape for name, array in outputs.items()} == {"scores": (1, 4), "hidden": (1, 32)}
        assert np.allclose(outputs["scores"], SCORES, atol=1e-5)
    assert "Convolution" in [layer.op for layer in network.profile([IMAGE]) if layer.milliseconds >= 0 and layer.name]
    assert np.allclose(trefoil.Network("model.onnx", half_precision=True).run([IMAGE])["scores"], SCORES, atol=0.01)

    network = trefoil.Network("quantized.tflite", backend="opencl")
    assert network.run([STORED])["scores"].tolist() == [[18, 38, -67, -3]]
    (stored,) = network.run([network.inputs[0].quantize(IMAGE)]).values()
    assert np.allclose(network.outputs[0].dequantize(stored), SCORES, atol=0.05)
    assert raises(trefoil.InvalidArgumentError, network.run, [IMAGE])


def keep_state():
    decoder = trefoil.Network("decoder.onnx", states={"past": "present"}, shapes={"past": (1, 0, 2)})
    assert (decoder.inputs[0].name, decoder.inputs[0].dtype, decoder.inputs[0].shape) == ("ids", np.int64, (1, None))
    assert decoder.run({"ids": [[1, 2]]})["total"].tolist() == [[3, 30]]
    decoder.cancel()  # It has no effect on a later run.
    assert decoder.run({"ids": [[4]]})["total"].tolist() == [[7, 70]]
    assert decoder.state("past").tolist() == [[[1, 10], [2, 20], [4, 40]]]
    assert decoder.run({"ids": [[1]], "past": np.ones((1, 1, 2))})["total"].tolist() == [[2, 11]]
    decoder.reset()
    assert decoder.run({"ids": [[5]]})["total"].tolist() == [[5, 50]]


def get_errors():
    assert raises(trefoil.BadFileError, trefoil.Model, "missing.onnx")
    assert raises(trefoil.OutOfMemoryError, lambda: trefoil.Network(trefoil.Model("model.onnx", max_total_bytes=100)))
    for kind in (trefoil.UnsupportedError, trefoil.DeviceError, trefoil.CancelledError):
        assert issubclass(kind, trefoil.Error)


def quantize_and_compile(folder):
    samples = np.random.default_rng(0).uniform(-1, 1, (32, 3, 8, 8)).astype(np.float32)
    path = folder / "int8.tflite"
    report = trefoil.quantize("model.onnx", path, calibration=samples, keep_float=["Convolution"], float_io=True)
    assert report["overall_error"]["cosine"] > 0.99
    assert np.allclose(trefoil.Network(path).run([IMAGE])["scores"], SCORES, atol=0.1)
    report = trefoil.compile("quantized.tflite", folder / "firmware", target="cortex-m4", max_ram="2K")
    assert 0 < report["arena_bytes"] <= 2048 < report["flash_bytes"]
    assert "model_run" in (folder / "firmware/model.h").read_text()


run_models()
keep_state()
get_errors()
quantize_and_compile(Path(sys.argv[1]))
