"""Wall time of ONNX models on this computer, against the current ONNX Runtime."""

import sys

from . import host, models
from .litert import PIP_INSTALL
from .options import Options
from .workspace import ROOT, MeasurementError, output_of, progress


def report(options: Options) -> None:
    venv = options.workspace.peers / "onnxruntime-host"
    python, version_file = venv / "bin/python", venv / "onnxruntime-version.txt"
    if not version_file.exists():
        progress("installing onnxruntime")
        output_of([sys.executable, "-m", "venv", venv])
        output_of([python, *PIP_INSTALL, "onnx", "onnxruntime"])
        version_file.write_text(output_of([python, "-c", "import onnxruntime; print(onnxruntime.__version__)"]))

    folder = options.workspace.peers / "onnx-models"
    output_of([python, ROOT / "benchmarks/onnx_models.py", models.FOLDER, folder])
    paths = [path for path in sorted(folder.glob("*.onnx")) if options.only.search(path.stem)]
    if not paths:
        raise MeasurementError("the filters leave no model")
    version = version_file.read_text().strip()
    peer = host.Peer("ONNX Runtime", version, [python, ROOT / "benchmarks/onnxruntime_worker.py"])
    host.compare(options, "ONNX models on the host, in wall time", paths, peer)
