"""One model with each of the general primitives, as firmware, against LiteRT."""

import numpy as np
from emulation.cores import CORES
from emulation.models import compile_model, run_compiled
from test_tflite_operators import CASES
from tflite_models import Model

OPERATORS = ["CAST", "FLOOR_DIV", "GATHER", "LESS", "REDUCE_MAX", "SCATTER_ND", "SELECT_V2", "TILE", "TOPK_V2"]


def test_firmware_agrees_with_litert(tmp_path):
    model = Model([node for operator in OPERATORS for node in CASES[operator][:2]])
    path, *options = model.save(tmp_path)
    inputs = [np.load(tmp_path / name) for name in options[1::2]]
    folder = tmp_path / "firmware"
    report = compile_model(tmp_path / path, folder, ["--target", "cortex-m4"])
    [outputs] = run_compiled(CORES["cortex-m4"], folder, report, [inputs], self_test=False).frames
    for got, expected in zip(outputs, model.expected(), strict=True):
        np.testing.assert_array_equal(got, expected)
