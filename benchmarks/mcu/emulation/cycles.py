"""Modelled cycles of a run on Cortex-M0 or M4: QEMU's trace of the executed blocks, priced by the instruction timings
in Arm's technical reference manuals. Memory has no wait states, and the M0 has the one-cycle multiplier."""

import itertools
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .cores import Core, FirmwareError, call

CONDITION = "(?:eq|ne|cs|cc|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
BRANCH = re.compile(rf"(?:b|bl|bx|blx){CONDITION}|cbn?z|tb[bh]")
SINGLE_ACCESS = re.compile(rf"(?:ldr|str)(?:s?[bh])?{CONDITION}")


@dataclass(frozen=True)
class Instruction:
    mnemonic: str  # without a suffix such as .w or .f32
    operands: str
    size: int

    def jumps(self) -> bool:
        return bool(BRANCH.fullmatch(self.mnemonic)) or self.operands.startswith("pc,") or "pc}" in self.operands

    def listed_words(self) -> int:
        """Those of a list of registers such as {r4, r5} or {d8-d11}."""
        words = 0
        for item in self.operands.partition("{")[2].rstrip("}").replace(" ", "").split(","):
            first, _, last = item.partition("-")
            words += (int(last[1:]) - int(first[1:]) + 1 if last else 1) * (2 if item.startswith("d") else 1)
        return words


def m0_cycles(instruction: Instruction, _before: Instruction | None) -> int:
    if "{" in instruction.operands:
        return 1 + instruction.listed_words() + instruction.jumps()
    return 2 if SINGLE_ACCESS.fullmatch(instruction.mnemonic) or instruction.mnemonic == "bl" else 1


def m4_cycles(instruction: Instruction, before: Instruction | None) -> int:
    mnemonic = instruction.mnemonic
    if "{" in instruction.operands:
        return 1 + instruction.listed_words()
    if SINGLE_ACCESS.fullmatch(mnemonic):
        address = re.findall(r"[a-z]\w+", instruction.operands.partition("[")[2])
        # A store at a fixed offset ends in the write buffer.
        if mnemonic.startswith("str") and len(address) == 1:
            return 1
        # An access overlaps the load before it, unless that gives its address.
        follows_load = before and before.mnemonic.startswith("ldr") and SINGLE_ACCESS.fullmatch(before.mnemonic)
        return 1 if before and follows_load and before.operands.partition(",")[0] not in address else 2
    # A division takes 2 to 12 cycles, by its operands.
    slow = {"ldrd|strd|v(?:n?ml|fn?m)[as]": 3, "vldr|vstr|tb[bh]": 2, "[su]div": 7, "vdiv|vsqrt": 14}
    return next((cycles for pattern, cycles in slow.items() if re.match(pattern, mnemonic)), 1)


TIMINGS: dict[str, Callable[[Instruction, Instruction | None], int]] = {"cortex-m0": m0_cycles, "cortex-m4": m4_cycles}
# After a jump. The M4 takes 1 to 3, by the width and alignment of the target.
PIPELINE_REFILL = 2


def disassemble(image: Path) -> tuple[dict[int, Instruction], dict[int, str]]:
    """The instruction at each address, and the function that it is in."""
    instructions, functions, function = {}, {}, ""
    for line in call(["arm-none-eabi-objdump", "--disassemble", image]).splitlines():
        if label := re.fullmatch(r"\w+ <(.*)>:", line):
            function = label[1]
        elif found := re.match(r" *(\w+):\t([\w ]+)\t(\w+)\S*\t?([^\t]*)", line):
            address = int(found[1], 16)
            instructions[address] = Instruction(found[3], found[4], len(found[2].replace(" ", "")) // 2)
            functions[address] = function
    return instructions, functions


def executed_blocks(log: Iterable[bytes], lengths: dict[int, int]) -> Iterator[int]:
    """The address of each. QEMU lists a block when it first meets it, which fills in its length in bytes."""
    start = None
    for line in log:
        if line.startswith(b"Trace"):
            start = None
            yield int(line.split(b"/", 2)[1], 16)
        elif line.startswith(b"0x"):
            address = int(line[:10], 16)
            start = address if start is None else start
            lengths[start] = address + 1 - start


def modelled_cycles(backend: str, core: Core, image: Path) -> int:
    """Of the last call of model_run."""
    instructions, functions = disassemble(image)
    entry = min(address for address, name in functions.items() if name == "model_run")
    harness = {address for address, name in functions.items() if "timed" in name}
    lengths: dict[int, int] = {}
    transitions: Counter[tuple[int, int]] = Counter()
    command = [*core.emulator(image), "-d", "in_asm,exec,nochain", "-D", "/dev/stdout"]
    with subprocess.Popen(command, cwd=image.parent, stdout=subprocess.PIPE) as qemu:
        blocks = executed_blocks(qemu.stdout or [], lengths)
        for block in blocks:
            if block == entry:
                inside = itertools.takewhile(lambda address: address not in harness, blocks)
                transitions = Counter(itertools.pairwise(itertools.chain([entry], inside, [0])))
    if qemu.returncode != 0 or not transitions:
        raise FirmwareError(f"tracing the run ended with {qemu.returncode}")

    total = 0
    for (start, following), times in transitions.items():
        address, before = start, None
        while address < start + lengths[start]:
            total += times * TIMINGS[backend](instructions[address], before)
            before = instructions[address]
            address += before.size
        if before and before.jumps() and following != address:
            total += times * PIPELINE_REFILL
    return total
