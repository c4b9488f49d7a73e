"""Ubuntu 22.04 has GCC 11, which lacks some built-in functions of the GCC that the presets use."""

import json
import shlex

from paths import ROOT
from users import call


def test_gcc_11_accepts_the_library():
    entries = json.loads((ROOT / "build/host/compile_commands.json").read_text())
    commands = [shlex.split(entry["command"]) for entry in entries if "_objects.dir/" in entry["command"]]
    assert any("micro_kernels" in " ".join(command) for command in commands)
    for command in commands:
        call("g++-11", *command[1:], "-fsyntax-only", cwd=ROOT / "build/host")
