"""The keyword-spotting example. Its model and recordings are other people's data, and are read from ../shared."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
from paths import ROOT

BUILD = Path(shlex.split(os.environ.get("TREFOIL_COMMAND", str(ROOT / "build/host/trefoil")))[-1]).resolve().parent
MODEL = ROOT.parent / "shared/cases/models/micro_speech_int8.tflite"
RECORDINGS = {word: ROOT.parent / f"shared/cases/samples/{word}_1000ms.wav" for word in ("yes", "no")}

needs_shared = pytest.mark.skipif(not MODEL.is_file(), reason="no ../shared")


def example(program, *arguments, status=0):
    """What it printed: to stdout, or for a failure to stderr."""
    done = subprocess.run([BUILD / "examples/keyword_spotting" / program, *arguments], capture_output=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout
