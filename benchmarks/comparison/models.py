"""Which models a section measures."""

from pathlib import Path

from .options import Options
from .workspace import SHARED, MeasurementError

FOLDER = SHARED / "cases/models"
ALL = ["mobilenet_v2_int8", "vww_int8", "face_landmark", "palm_detection", "hand_landmark", "deeplabv3"]
# One quantised and one float, for the slow sections. Neither has its image size built into its graph.
REPRESENTATIVE = ["mobilenet_v2_int8", "face_landmark"]


def find(name: str) -> Path:
    if Path(name).is_file():
        return Path(name).resolve()
    found = [path for path in FOLDER.glob("*.tflite") if path.name.startswith(name)]
    if len(found) != 1:
        raise MeasurementError(f"{name} is not a file, and begins the names of {len(found)} models in {FOLDER}")
    return found[0]


def select(options: Options, default: list[str]) -> list[Path]:
    paths = [path for path in map(find, options.models or default) if options.only.search(path.stem)]
    if not paths:
        raise MeasurementError("the filters leave no model")
    return paths
