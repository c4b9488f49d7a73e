"""Which models a section measures, and on what inputs."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from .options import Options
from .workspace import ROOT, SHARED, Command, MeasurementError, Workspace

RECORDED = SHARED / "cases/models"
EXPORTED = Path(os.environ.get("MODERN_MODELS", ROOT / "build/modern"))  # by `scripts/test modern`
VISION = ["mobilenet_v2_int8", "vww_int8", "face_landmark", "palm_detection", "hand_landmark", "deeplabv3"]
# One quantised and one float, for the slow sections. Neither has its image size built into its graph.
REPRESENTATIVE = ["mobilenet_v2_int8", "face_landmark_f32"]


class Case(NamedTuple):
    model: Path
    inputs: list[Path]  # a .npy file for each

    def arguments(self, threads: int) -> Command:
        return [self.model, str(threads), *self.inputs]


def with_recorded_inputs(workspace: Workspace, model: Path) -> Case:
    with ZipFile(f"{model}.npz") as archive:
        count = sum(bool(re.fullmatch(r"in\d+\.npy", name)) for name in archive.namelist())
        folder = workspace.peers / "inputs" / model.name
        return Case(model, [Path(archive.extract(f"in{index}.npy", folder)) for index in range(count)])


def every_model() -> list[Path]:
    return [path.with_suffix("") for folder in (RECORDED, EXPORTED) for path in sorted(folder.glob("*.npz"))]


def find(name: str) -> Path:
    if Path(name).is_file():
        return Path(name).resolve()
    found = [path for path in every_model() if path.name.startswith(name)]
    if len(found) != 1:
        raise MeasurementError(f"{name} is not a file, and begins the names of {len(found)} recorded models")
    return found[0]


def select_files(options: Options, default: list[str] | None = None) -> list[Path]:
    names = options.models or default
    paths = [path for path in (map(find, names) if names else every_model()) if options.only.search(path.name)]
    if not paths:
        raise MeasurementError("the filters leave no model")
    return paths


def select(options: Options, default: list[str] | None = None) -> list[Case]:
    return [with_recorded_inputs(options.workspace, path) for path in select_files(options, default)]
