"""Linking and booting for each core."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BOARD = Path(__file__).resolve().parents[1] / "board"
NEWLIB = Path("/usr/include/newlib")
GCC = "arm-none-eabi-g++"
CLANG = "clang++-19"
RISC_V_GCC = "riscv64-unknown-elf-gcc"
OPTIONS = ["-std=c++17", "-O2", "-fno-exceptions", "-fno-rtti", "-Wall", "-Wextra", "-Werror"]

Command = Sequence[str | Path]


class FirmwareError(Exception):
    pass


def call(command: Command, folder: Path | None = None) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        reason = done.stderr.strip() or f"exit status {done.returncode}"
        raise FirmwareError(f"{Path(command[0]).name}: {reason}")
    return done.stdout


def borrowed_headers(variant: str) -> list[str]:
    """Those of Arm's GCC, for a compiler that has no C++ library of its own. Firmware needs only their templates."""
    [headers] = NEWLIB.glob("c++/*")
    return ["-nostdinc++", *(f"-isystem{folder}" for folder in (headers, headers / "arm-none-eabi" / variant, NEWLIB))]


@dataclass(frozen=True)
class Core:
    flags: str
    board: str
    ticks_per_instruction: float
    constants_origin: int = 0  # straight after the code
    ram_origin: int = 0x2000_0000
    compiler: str = GCC  # or a Clang; GCC links either way

    def compiler_command(self) -> list[str]:
        flags = ["-mthumb", *self.flags.split()]
        if self.compiler == GCC:
            return [GCC, *flags, "-Wno-psabi"]
        variant = call([GCC, *flags, "-print-multi-directory"]).strip()
        return [self.compiler, *flags, "--target=arm-none-eabi", "-fshort-enums", *borrowed_headers(variant)]

    def linker_command(self) -> list[str]:
        return [GCC, "-mthumb", *self.flags.split(), "--specs=nano.specs", "-Wl,--defsym=code_origin=0"]

    def emulator(self, image: Path, program: str = "qemu-system-arm") -> list[str]:
        quiet = ["-display", "none", "-serial", "none", "-monitor", "none"]
        semihosting = ["-semihosting-config", "enable=on,target=native"]
        return [program, "-M", *self.board.split(), *quiet, *semihosting, "-kernel", image.name]

    def compile(self, source: Path, folder: Path, *flags: str) -> Path:
        output = folder / f"{source.stem}.o"
        sections = ["-ffunction-sections", "-fdata-sections"]
        call([*self.compiler_command(), *OPTIONS, *sections, *flags, "-c", source, "-o", output])
        return output

    def link(self, objects: Sequence[Path], folder: Path) -> Path:
        """Leaves firmware.map beside the image. There are no system calls to link, so a heap cannot be."""
        image = folder / "firmware.elf"
        origins = f"-Wl,--defsym=constants_origin={self.constants_origin},--defsym=ram_origin={self.ram_origin}"
        options = ["-nostartfiles", origins, "-T", str(BOARD / "board.ld")]
        options += ["-Wl,--gc-sections,--no-warn-rwx-segments,-z,noexecstack", f"-Wl,-Map={folder / 'firmware.map'}"]
        board = self.compile(BOARD / "board.cpp", folder)
        call([*self.linker_command(), *options, board, *objects, "-o", image])
        return image

    def boot(self, image: Path) -> int:
        """Returns what main() did."""
        counted = ["-icount", "shift=7,align=off,sleep=off"]
        return subprocess.run([*self.emulator(image), *counted], cwd=image.parent).returncode


class RiscVCore(Core):
    def compiler_command(self) -> list[str]:
        target = ["-mno-relax"] if self.compiler == GCC else ["--target=riscv32-unknown-elf", "-mno-relax"]
        compiler = RISC_V_GCC if self.compiler == GCC else self.compiler
        return [compiler, *target, *self.flags.split(), *borrowed_headers("")]

    def linker_command(self) -> list[str]:
        return [RISC_V_GCC, *self.flags.split(), "--specs=picolibc.specs", "-Wl,--defsym=code_origin=0x80000000"]

    def emulator(self, image: Path, program: str = "qemu-system-riscv32") -> list[str]:
        return super().emulator(image, program)


CORES = {
    "cortex-m0": Core(
        "-mcpu=cortex-m0plus -mfloat-abi=soft",
        "microbit -global nrf51-soc.sram-size=4194304 -global nrf51-soc.flash-size=4194304",
        2.048,
    ),
    "cortex-m4": Core("-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16", "mps2-an386", 3.2),
    "cortex-m55": Core("-mcpu=cortex-m55 -mfloat-abi=hard", "mps3-an547", 2.56, 0x6000_0000, 0x7000_0000),
}
# By the --target of `trefoil compile`.
TARGETS = CORES | {"generic": RiscVCore("-march=rv32imac -mabi=ilp32", "virt -bios none", 128, ram_origin=0x8400_0000)}


def symbols(image: Path) -> dict[str, int]:
    lines = call(["arm-none-eabi-nm", "--defined-only", image]).splitlines()
    return {name: int(address, 16) for address, _, name in map(str.split, lines)}
