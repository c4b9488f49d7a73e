"""A model, compiled and run as firmware."""

import json
import math
import os
import shlex
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cores import BOARD, Command, Core, FirmwareError, call, symbols

ROOT = Path(__file__).resolve().parents[3]
TREFOIL = shlex.split(os.environ.get("TREFOIL_COMMAND", shlex.quote(str(ROOT / "build/host/trefoil"))))
NUMPY_TYPES = {
    "F32": "float32",
    "F16": "float16",
    "QASYMM8": "uint8",
    "QASYMM8_SIGNED": "int8",
    "QSYMM16": "int16",
    "U8": "uint8",
    "S8": "int8",
    "S16": "int16",
    "S32": "int32",
    "S64": "int64",
    "Bool": "bool",
}
FAILURES = {
    122: "the model returned an error",
    123: "the self-test failed",
    124: "a file failed",
    125: "the core faulted",
}

Array = NDArray[Any]
Frame = Sequence[Array]


def compile_model(model: Path, folder: Path, options: Command) -> dict[str, Any]:
    report: dict[str, Any] = json.loads(call([*TREFOIL, "compile", "-o", folder, "--json", *options, "--", model]))
    return report


@dataclass
class Run:
    frames: list[list[Array]]
    figures: dict[str, int]


def split_outputs(data: bytes, ports: list[dict[str, Any]], frames: int) -> list[list[Array]]:
    results: list[list[Array]] = []
    offset = 0
    for _ in range(frames):
        results.append([])
        for port in ports:
            array = np.frombuffer(data, NUMPY_TYPES[port["type"]], math.prod(port["shape"]), offset)
            results[-1].append(array.reshape(port["shape"]))
            offset += array.nbytes
    return results


def run_compiled(core: Core, folder: Path, report: dict[str, Any], frames: Sequence[Frame], self_test: bool) -> Run:
    """`folder` holds what `compile_model` wrote. The figures are those of the last frame."""
    flags = [f"-I{folder}", *(["-DSELF_TEST"] if self_test else [])]
    for role in ("input", "output"):
        ports = " ".join(f"PORT({role}{i},{role.upper()}{i})" for i in range(len(report[f"{role}s"])))
        flags.append(f"-D{role.upper()}S={ports}")
    sources = ["model.cpp", *(["model_self_test.cpp"] if self_test else [])]
    objects = [
        core.compile(BOARD / "harness.cpp", folder, *flags),
        *(core.compile(folder / s, folder) for s in sources),
    ]
    image = core.link(objects, folder)

    (folder / "inputs.bin").write_bytes(b"".join(b"\1" + b"".join(a.tobytes() for a in frame) for frame in frames))
    if status := core.boot(image):
        raise FirmwareError(FAILURES.get(status, f"QEMU ended with {status}"))
    ticks, stack = struct.unpack("<II", (folder / "counts.bin").read_bytes())
    at = symbols(image)
    figures = {
        "instructions": round(ticks / core.ticks_per_instruction),
        "ram_bytes": report["arena_bytes"] + at["data_end"] - at["data_start"] + at["bss_end"] - at["model_bss_start"],
        "stack_bytes": stack,
        "code_bytes": at["model_code_end"] - at["model_code_start"],
        "weight_bytes": at["model_constants_end"] - at["model_constants_start"],
    }
    return Run(split_outputs((folder / "outputs.bin").read_bytes(), report["outputs"], len(frames)), figures)
