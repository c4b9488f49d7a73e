"""Installs the peers' current wheels for the host, and the same releases for AArch64."""

import sys
from pathlib import Path
from typing import NamedTuple

from .workspace import ROOT, TOOLS, Command, Workspace, output_of, progress

PACKAGES = {"LiteRT": "ai-edge-litert", "ONNX Runtime": "onnxruntime", "OpenVINO": "openvino", "MNN": "MNN"}
WORKER = ROOT / "benchmarks/peer_worker.py"
PIP_INSTALL = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--only-binary=:all:"]
AARCH64_PLATFORMS = [f"--platform=manylinux_2_{glibc}_aarch64" for glibc in range(17, 42)]


class ArmPeer(NamedTuple):
    worker: Command
    armcost_settings: Command


def native_to(model: Path) -> str:
    """The peer whose own format the model is in."""
    return "LiteRT" if model.suffix == ".tflite" else "ONNX Runtime"


def python_with(venv: Path, title: str, *installs: list[str]) -> Path:
    """The Python of an environment, which is first made with one call of pip for each list of arguments."""
    python = venv / "bin/python"
    if not (venv / "installed").exists():
        progress(f"installing {title}")
        output_of([sys.executable, "-m", "venv", venv])
        for arguments in installs:
            output_of([python, *PIP_INSTALL, *arguments])
        (venv / "installed").touch()
    return python


def host_python(workspace: Workspace) -> Path:
    # The second list comes without its dependencies, which would add telemetry.
    installs = ["onnx", "ai-edge-litert", "onnxruntime"], ["--no-deps", "openvino", "MNN"]
    return python_with(workspace.peers / "host", "the peers", *installs)


def module_python(workspace: Workspace) -> Path:
    """An environment with Trefoil's own module, as the checkout has it now."""
    python = python_with(workspace.peers / "module", "NumPy", ["numpy"])
    progress("installing the module")
    output_of([python, "-m", "pip", "install", "--quiet", ROOT])
    return python


def opencv_python(workspace: Workspace) -> Path:
    """An environment of its own, as only one section needs OpenCV and that section needs no other peer."""
    return python_with(workspace.peers / "opencv", "OpenCV", ["opencv-python-headless"])


def opencv_version(workspace: Workspace) -> str:
    return output_of([opencv_python(workspace), "-c", "import cv2; print(cv2.__version__)"]).strip()


def version_of(workspace: Workspace, peer: str) -> str:
    script = f"import importlib.metadata as metadata; print(metadata.version('{PACKAGES[peer]}'))"
    return output_of([host_python(workspace), "-c", script]).strip()


def on_host(workspace: Workspace, peer: str) -> Command:
    return [host_python(workspace), WORKER, peer]


def on_aarch64(workspace: Workspace, peer: str) -> ArmPeer:
    unpack: Command = ["env", f"SYSROOT_CACHE={workspace.peers / 'sysroot'}", TOOLS / "sysroot"]
    sysroot = Path(output_of([*unpack, "arm64", "python3", "libstdc++6"]).strip())
    python = (sysroot / "usr/bin/python3").resolve()
    release = f"{PACKAGES[peer]}=={version_of(workspace, peer)}"
    packages = workspace.peers / f"{release.replace('==', '-')}-aarch64-{python.name}"
    if not packages.exists():
        progress(f"installing {release} for AArch64")
        target: Command = ["--python-version", python.name.removeprefix("python"), *AARCH64_PLATFORMS, "--no-compile"]
        target += ["--no-warn-conflicts"]
        output_of([host_python(workspace), *PIP_INSTALL, *target, "--target", packages, release])
    environment = [
        f"PYTHONHOME={sysroot / 'usr'}",
        f"PYTHONPATH={packages}",
        "OPENBLAS_NUM_THREADS=1",
        "ORT_DISABLE_TELEMETRY=1",
    ]
    return ArmPeer([python, WORKER, peer], ["--sysroot", sysroot, *(f"--env={setting}" for setting in environment)])
