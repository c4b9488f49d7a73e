"""Runs an AArch64 program under tools/armcost."""

import json
import sys
from dataclasses import dataclass

from .workspace import TOOLS, Command, output_of

SOURCES = [TOOLS / "armcost" / name for name in ("armcost", "inorder.py", "plugin.c")]


@dataclass(frozen=True)
class Region:
    label: str
    instructions: int
    cycles: int
    mix: dict[str, int]  # executions by mnemonic


def measure(core: str, command: Command, settings: Command | None = None, stdin: str = "") -> list[Region]:
    armcost: Command = [sys.executable, TOOLS / "armcost/armcost", "--core", core, "--json", "--top", "0"]
    report = json.loads(output_of([*armcost, *(settings or []), "--", *command], stdin))
    return [Region(r["label"], r["instructions"], r["modelled_cycles"], r["mix"]) for r in report["regions"]]
