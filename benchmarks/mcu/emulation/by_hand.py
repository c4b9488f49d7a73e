"""Firmware that uses the by-hand library."""

from pathlib import Path

from .cores import BOARD, GCC, Core

ROOT = Path(__file__).resolve().parents[3]
FLAGS = ["-mno-unaligned-access", "-DTREFOIL_FREESTANDING", f"-I{ROOT}/include", f"-I{ROOT}/src"]


def compile_library(core: Core, folder: Path) -> list[Path]:
    """As cmake/trefoil_micro.cmake does in a build for size: only the tuned kernels are optimised for speed."""
    tuned = ROOT / "src/micro/unpacked_layers.cpp"
    layers = ["core", "ops", "reference", "micro", "audio"]
    sources = sorted({path for layer in layers for path in ROOT.glob(f"src/{layer}/*.cpp")} - {tuned})
    (folder / "library.cpp").write_text("".join(f'#include "{path}"\n' for path in sources))
    # GCC takes an included file for a header, where members of a private type would be a mistake.
    quiet = ["-Wno-subobject-linkage"] if core.compiler == GCC else []
    return [core.compile(folder / "library.cpp", folder, "-Os", *FLAGS, *quiet), core.compile(tuned, folder, *FLAGS)]


def build_by_hand(core: Core, source: Path, folder: Path, library: list[Path] | None = None) -> Path:
    objects = [core.compile(source, folder, "-Os", *FLAGS, f"-I{BOARD}"), *(library or compile_library(core, folder))]
    return core.link(objects, folder)
