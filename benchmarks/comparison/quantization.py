"""What `trefoil quantize` costs in accuracy."""

import gzip
import json
import tempfile
from pathlib import Path
from typing import Any

from . import models
from .markdown import print_heading, print_table
from .options import Options
from .workspace import ROOT, SHARED, output_of

DATASET = Path("/usr/share/datasets/fashion-mnist")
DEMO = ROOT / "examples/fashion_mnist"
PICTURES = SHARED / "cases/samples"
# As many as train.py gives TensorFlow's converter.
CALIBRATION_IMAGES = 500
CROPS = 100

SETTINGS = ["int8", "int8 --method percentile", "int8 --method kl", "pow2-int8", "int16", "pow2-int16"]
# The pictures that each model is shown, and how it wants them.
RECORDED = {
    "face_landmark_f32.tflite": ("grace_hopper.bmp", []),
    "resnet8_f32.tflite": ("*.bmp", ["--scale", "1"]),
    "vww_f32.tflite": ("*.bmp", []),
    "mnist_f32.onnx": ("digit_*.png", []),
}


def unpack_dataset(folder: Path) -> None:
    import numpy as np  # Only this section needs it.

    def read(name: str, header: int) -> Any:
        return np.frombuffer(gzip.decompress((DATASET / f"{name}-ubyte.gz").read_bytes())[header:], np.uint8)

    np.save(folder / "train.npy", read("train-images-idx3", 16).reshape(-1, 28, 28)[:CALIBRATION_IMAGES])
    np.save(folder / "test.npy", read("t10k-images-idx3", 16).reshape(-1, 28, 28))
    np.save(folder / "classes.npy", read("t10k-labels-idx1", 8))


def write_crops(pattern: str, folder: Path, seed: int) -> Path:
    """Each leaves out up to a fifth of a picture on every side."""
    import numpy as np
    from PIL import Image

    folder.mkdir(parents=True)
    paths, random = sorted(PICTURES.glob(pattern)), np.random.default_rng(seed)
    for i in range(CROPS):
        picture = Image.open(paths[i % len(paths)]).convert("RGB")
        left, top, right, bottom = random.uniform(0, 0.2, 4) * [*picture.size, *picture.size]
        picture.crop((left, top, picture.width - right, picture.height - bottom)).save(folder / f"{i}.bmp")
    return folder


class Measurer:
    def __init__(self, trefoil: Path, folder: Path) -> None:
        self.trefoil, self.folder = trefoil, folder

    def report(self, *arguments: str | Path) -> Any:
        return json.loads(output_of([self.trefoil, *arguments, "--json", "--threads", "1"]))

    def quantized(self, model: Path, setting: str, data: Path, options: list[str]) -> Path:
        path = self.folder / "quantized.tflite"
        self.report("quantize", model, "--calibration", data, "-o", path, "--scheme", *setting.split(), *options)
        return path

    def accuracy(self, model: Path) -> str:
        found = self.report("eval", model, "--data", self.folder / "test.npy", "--labels", self.folder / "classes.npy")
        return f"{100 * found['top_1']:.2f}%"

    def sqnr_row(self, name: str) -> list[str]:
        model, (pattern, options) = models.RECORDED / name, RECORDED[name]
        seen, unseen = (write_crops(pattern, self.folder / name / str(seed), seed) for seed in (0, 1))
        row = [name]
        for setting in SETTINGS:
            other = self.quantized(model, setting, seen, options)
            layers = self.report("diff", model, other, "--data", unseen, *options)["layers"]
            row.append(" / ".join(f"{layer['sqnr_db']:.1f}" for layer in layers if layer["is_output"]))
        return row


def report(options: Options) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, original = Path(name), DEMO / "fashion_f32.tflite"
        measurer = Measurer(options.workspace.command(), folder)
        unpack_dataset(folder)
        row = [measurer.accuracy(original), measurer.accuracy(DEMO / "fashion_int8.tflite")]
        row += [measurer.accuracy(measurer.quantized(original, each, folder / "train.npy", [])) for each in SETTINGS]
        print_heading("The demo model", "Accuracy on Fashion-MNIST's 10,000 test images.")
        print_table(["float", "TensorFlow's int8", *SETTINGS], [row])
        print_heading(
            "Recorded models", "SQNR of each output against float, in dB, on crops that calibration did not see."
        )
        print_table(["model", *SETTINGS], [measurer.sqnr_row(each) for each in RECORDED])
