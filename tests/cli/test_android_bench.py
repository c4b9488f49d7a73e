"""scripts/android-bench, with a folder for a phone."""

import json
import os
import shutil
import subprocess

from conftest import COMMAND
from paths import INT8_MODEL, ROOT

# Like the real one, it hands `shell` arguments to a shell, and chatters on stdout.
ADB = """#!/bin/bash
set -- "${@//\\/data\\/local\\/tmp/$PHONE}"
case $1 in
  shell) exec sh -c "${*:2}" ;;
  push | pull) cp -- "$2" "$3" && echo "1 file" ;;
esac
"""


def test_a_model_goes_to_the_phone_and_its_reports_come_back(tmp_path):
    (tmp_path / "adb").write_text(ADB)
    (tmp_path / "adb").chmod(0o755)
    model = "it's $(touch pwned) a model.tflite"
    shutil.copy(INT8_MODEL, tmp_path / model)
    phone = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PHONE": f"{tmp_path}/phone", "TREFOIL_COMMAND": COMMAND[-1]}
    command = [ROOT / "scripts/android-bench", model, "--runs", "2", "--json", "--trace=my trace.json"]
    report = json.loads(subprocess.check_output(command, cwd=tmp_path, env=os.environ | phone))
    assert (report["model"], report["runs"]) == (model, 2)
    assert json.loads((tmp_path / "my trace.json").read_text())["traceEvents"]
    assert not list(tmp_path.rglob("pwned"))
