"""Linking and booting for each core."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BOARD = Path(__file__).resolve().parents[1] / "board"
NEWLIB = Path("/usr/include/newlib")
GCC = "arm-none-eabi-g++"
CLANG = "clang++-19"
OPTIONS = ["-mthumb", "-std=c++17", "-O2", "-fno-exceptions", "-fno-rtti", "-Wall", "-Wextra", "-Werror"]

Command = Sequence[str | Path]


class FirmwareError(Exception):
    pass


def call(command: Command, folder: Path | None = None) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        reason = done.stderr.strip() or f"exit status {done.returncode}"
        raise FirmwareError(f"{Path(command[0]).name}: {reason}")
    return done.stdout


def compiler_options(compiler: str, core_flags: list[str]) -> list[str]:
    """Clang has no C or C++ library for Cortex-M, so it borrows the headers of GCC's, and its size of enums."""
    if compiler == GCC:
        return ["-Wno-psabi"]
    variant = call([GCC, "-mthumb", *core_flags, "-print-multi-directory"]).strip()
    [headers] = NEWLIB.glob("c++/*")
    folders = [headers, headers / "arm-none-eabi" / variant, NEWLIB]
    return ["--target=arm-none-eabi", "-fshort-enums", "-nostdinc++", *(f"-isystem{folder}" for folder in folders)]


@dataclass(frozen=True)
class Core:
    flags: str
    board: str
    ticks_per_instruction: float
    constants_origin: int = 0  # straight after the code
    ram_origin: int = 0x2000_0000
    compiler: str = GCC  # or a Clang; GCC links either way

    def compile(self, source: Path, folder: Path, *flags: str) -> Path:
        output = folder / f"{source.stem}.o"
        sections = ["-ffunction-sections", "-fdata-sections"]
        options = [*OPTIONS, *self.flags.split(), *compiler_options(self.compiler, self.flags.split())]
        call([self.compiler, *options, *sections, *flags, "-c", source, "-o", output])
        return output

    def link(self, objects: Sequence[Path], folder: Path) -> Path:
        """Leaves firmware.map beside the image. There are no system calls to link, so a heap cannot be."""
        image = folder / "firmware.elf"
        origins = f"-Wl,--defsym=constants_origin={self.constants_origin},--defsym=ram_origin={self.ram_origin}"
        options = ["--specs=nano.specs", "-nostartfiles", origins, "-T", str(BOARD / "board.ld")]
        options += ["-Wl,--gc-sections,--no-warn-rwx-segments,-z,noexecstack", f"-Wl,-Map={folder / 'firmware.map'}"]
        board = self.compile(BOARD / "board.cpp", folder)
        call([GCC, "-mthumb", *self.flags.split(), *options, board, *objects, "-o", image])
        return image

    def boot(self, image: Path) -> int:
        """Returns what main() did."""
        quiet = ["-display", "none", "-serial", "none", "-monitor", "none"]
        counted = ["-semihosting-config", "enable=on,target=native", "-icount", "shift=7,align=off,sleep=off"]
        command = ["qemu-system-arm", "-M", *self.board.split(), *quiet, *counted, "-kernel", image.name]
        return subprocess.run(command, cwd=image.parent).returncode


CORES = {
    "cortex-m0": Core(
        "-mcpu=cortex-m0plus -mfloat-abi=soft",
        "microbit -global nrf51-soc.sram-size=4194304 -global nrf51-soc.flash-size=4194304",
        2.048,
    ),
    "cortex-m4": Core("-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16", "mps2-an386", 3.2),
    "cortex-m55": Core("-mcpu=cortex-m55 -mfloat-abi=hard", "mps3-an547", 2.56, 0x6000_0000, 0x7000_0000),
}


def symbols(image: Path) -> dict[str, int]:
    lines = call(["arm-none-eabi-nm", "--defined-only", image]).splitlines()
    return {name: int(address, 16) for address, _, name in map(str.split, lines)}
