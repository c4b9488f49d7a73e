"""Where things are, and how Trefoil's programs get built."""

import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "benchmarks/tools"
SHARED = ROOT.parent / "shared"

Command = list[str | Path]


class MeasurementError(Exception):
    """Ends a section, and is shown without a traceback."""


def progress(message: str) -> None:
    print(f"compare: {message}", file=sys.stderr, flush=True)


def output_of(command: Command, stdin: str = "") -> str:
    """Runs a command to its end, and passes on its diagnostics."""
    done = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise MeasurementError(f"{shlex.join(map(str, command))} ended with {done.returncode}\n{done.stdout[-4000:]}")
    return done.stdout


@dataclass(frozen=True)
class Workspace:
    folder: Path
    builds: bool

    @property
    def peers(self) -> Path:
        return (self.folder / "peers").resolve()

    def program(self, preset: str, name: str) -> Path:
        return self._built(preset, name, f"benchmarks/{name}")

    def command(self, preset: str = "host") -> Path:
        return self._built(preset, "trefoil_cli", "trefoil")

    def _built(self, preset: str, target: str, place: str) -> Path:
        tree = (self.folder / preset).resolve()
        if self.builds:
            progress(f"building {target} for {preset}")
            output_of(["cmake", "-S", ROOT, "--preset", preset, "-B", tree, "--log-level=WARNING"])
            output_of(["cmake", "--build", tree, "--target", target])
        path = tree / place
        if not path.exists():
            raise MeasurementError(f"{path} has not been built")
        return path
