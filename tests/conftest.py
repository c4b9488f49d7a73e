"""Runs the command that TREFOIL_COMMAND names, as a user would, in a folder of the test's own."""

import json
import os
import resource
import shlex
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from paths import ROOT

*LAUNCHER, PROGRAM = shlex.split(os.environ.get("TREFOIL_COMMAND", str(ROOT / "build/host/trefoil")))
COMMAND = [*LAUNCHER, Path(PROGRAM).resolve()]
# Sanitizers exit with 1 unless told otherwise, and would pass for a refusal.
SANITIZERS = dict.fromkeys(["ASAN_OPTIONS", "UBSAN_OPTIONS"], "exitcode=99")


class Trefoil:
    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | SANITIZERS

    def __call__(self, *arguments, status=0, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
        """Decoding is strict, so every test also checks that all output is UTF-8. A status of None is any."""
        done = subprocess.run(
            [*COMMAND, *arguments],
            cwd=self.folder,
            env=self.environment,
            stdout=stdout,
            stderr=stderr,
            encoding="utf-8",
        )
        assert status is None or done.returncode == status, done.stderr
        return done

    def start(self, *arguments, most_file_bytes=None):
        """The process, still running. It heeds Ctrl-C even if the tests run as a background job."""

        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if most_file_bytes:
                resource.setrlimit(resource.RLIMIT_FSIZE, (most_file_bytes, most_file_bytes))

        return subprocess.Popen(
            [*COMMAND, *arguments], cwd=self.folder, env=self.environment, stdout=subprocess.DEVNULL, preexec_fn=prepare
        )

    def report(self, *arguments, status=0):
        """What a command prints with --json."""
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def outputs(self, *arguments):
        """The arrays that `trefoil run` writes."""
        self("run", *arguments, "--output-dir", "out")
        paths = sorted((self.folder / "out").iterdir(), key=lambda path: (len(path.name), path.name))
        return [np.load(path) for path in paths]

    def refusal(self, *arguments):
        """The message of a `trefoil run` that fails and leaves nothing behind."""
        done = self("run", *arguments, "--output-dir", "never", status=1)
        assert done.stdout == ""
        assert not (self.folder / "never").exists()
        return done.stderr

    def hide_opencl(self):
        self.environment["OCL_ICD_VENDORS"] = str(self.folder / "no-drivers")


@pytest.fixture
def trefoil(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Trefoil(tmp_path)


@pytest.fixture(scope="module")
def shared_trefoil(tmp_path_factory):
    """For a fixture that several tests share."""
    return Trefoil(tmp_path_factory.mktemp("shared"))


@pytest.fixture(params=["reference", "cpu", "opencl"])
def backend(request):
    if request.param == "opencl":
        request.getfixturevalue("opencl")
    return request.param


@pytest.fixture(scope="session")
def opencl():
    devices = Trefoil(ROOT)("devices").stdout
    if "unavailable" in devices:
        assert "TREFOIL_REQUIRE_OPENCL" not in os.environ, devices
        pytest.skip("no OpenCL device")
