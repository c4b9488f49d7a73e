"""Installs the current LiteRT wheel for the host, and the same release for AArch64."""

import sys
from pathlib import Path
from typing import NamedTuple

from .workspace import ROOT, TOOLS, Command, Workspace, output_of, progress

PACKAGE = "ai-edge-litert"
WORKER = ROOT / "benchmarks/litert_worker.py"
PIP_INSTALL = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--only-binary=:all:"]
AARCH64_PLATFORMS = [f"--platform=manylinux_2_{glibc}_aarch64" for glibc in range(17, 42)]


class HostLiteRT(NamedTuple):
    version: str
    worker: Command


class ArmLiteRT(NamedTuple):
    worker: Command
    armcost_settings: Command


def on_host(workspace: Workspace) -> HostLiteRT:
    venv = workspace.peers / "litert-host"
    python, version_file = venv / "bin/python", venv / "litert-version.txt"
    if not version_file.exists():
        progress(f"installing {PACKAGE}")
        output_of([sys.executable, "-m", "venv", venv])
        output_of([python, *PIP_INSTALL, PACKAGE])
        script = f"import importlib.metadata as metadata; print(metadata.version('{PACKAGE}'))"
        version_file.write_text(output_of([python, "-c", script]))
    return HostLiteRT(version_file.read_text().strip(), [python, WORKER])


def on_aarch64(workspace: Workspace) -> ArmLiteRT:
    host = on_host(workspace)
    unpack: Command = ["env", f"SYSROOT_CACHE={workspace.peers / 'sysroot'}", TOOLS / "sysroot"]
    sysroot = Path(output_of([*unpack, "arm64", "python3", "libstdc++6"]).strip())
    python = (sysroot / "usr/bin/python3").resolve()
    packages = workspace.peers / f"litert-{host.version}-aarch64-{python.name}"
    if not packages.exists():
        progress(f"installing {PACKAGE} for AArch64")
        target: Command = ["--python-version", python.name.removeprefix("python"), *AARCH64_PLATFORMS, "--no-compile"]
        output_of([host.worker[0], *PIP_INSTALL, *target, "--target", packages, f"{PACKAGE}=={host.version}"])
    environment = [f"PYTHONHOME={sysroot / 'usr'}", f"PYTHONPATH={packages}", "OPENBLAS_NUM_THREADS=1"]
    return ArmLiteRT([python, WORKER], ["--sysroot", sysroot, *(f"--env={setting}" for setting in environment)])
