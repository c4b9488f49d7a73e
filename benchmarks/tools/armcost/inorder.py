"""A small dual-issue, in-order pipeline model of the Cortex-A53 and Cortex-A55.

LLVM 19's models of these cores misprice NEON kernels by integer factors (see
README.md). This one knows only the rules that decide such kernels:

* two instructions issue per cycle, in order, once their inputs are ready;
* NEON is two 64-bit halves: one 128-bit or two 64-bit operations per cycle;
* loads move 8 bytes per cycle, and a wider one holds up everything behind it;
* a 64-bit vector load or a lane insert from a general register takes a NEON
  half on the A53, but issues beside a 128-bit operation on the A55.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

REGISTER = re.compile(r"\b(?:([xw])(\d+)|([vqdshb])(\d+)|w?sp)\b")
BRANCH = re.compile(r"(b|bl|br|blr|ret|cbn?z|tbn?z|b\.\w+)$")
COMPARE = re.compile(r"(cmp|cmn|tst|ccmp|ccmn|fc?cmpe?)$")
SETS_FLAGS = re.compile(r"(adds|subs|ands|bics|negs|adcs|sbcs)$")
READS_FLAGS = re.compile(r"(b\.\w+|f?csel|cs(et|etm|inc|inv|neg)|c(inc|inv|neg)|f?ccm\w+|adcs?|sbcs?)$")
FLOAT_ACCUMULATE = re.compile(r"fml[as]$")
INTEGER_ACCUMULATE = re.compile(r"([su]dot|ml[as]|([su]|sqd)ml[as]l2?|[su]adalp|[su]r?sra|[su]abal?2?)$")
MERGES = re.compile(r"(movk|bfi|bfxil|bsl|bit|bif|tbx|sli|sri|\w*(xtu?n|shru?n|hn|cvtn)2)$")
INTEGER_MULTIPLY = re.compile(r"([su]?(mul[lh]?|maddl?|msubl?|mnegl?))$")
SLOW_VECTOR = re.compile(r"f(?!mov)|[su]cvtf|\w*(mul|ml[as]|dot|adalp|[su]q[xrs]|(addl?|max|min)v)")
QUICK_VECTOR = re.compile(
    r"(mov|movi|mvni?|and|orr|eor|bic|add|sub|dup|ext|zip.|uzp.|trn.|[su]?shll?2?|[su]shr|[su]m(ax|in)|cm..)$"
)
SCALAR_BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
CAPACITY = {"slot": 2, "neon": 2, "load": 1, "store": 1, "multiply": 1}


@dataclass
class Operation:
    reads: list[str]
    writes: list[str]
    uses: dict[str, int]
    latency: int = 1
    issue_cycles: int = 1
    accumulate_latency: int | None = None  # from one accumulation into a register to the next
    updated_base: str | None = None
    read_delay: int = 0  # cycles after issue at which the inputs are needed


def registers(text: str) -> list[str]:
    return [f"x{m[2]}" if m[1] else f"v{m[4]}" if m[3] else "sp" for m in REGISTER.finditer(text)]


def transfer_bytes(name: str, data: str) -> int:
    if "{" not in data:
        return sum(SCALAR_BYTES.get(part.strip()[:1], 0) for part in data.split(","))
    count = len(registers(data))
    if name.endswith("r") or "}[" in data:
        return count * SCALAR_BYTES[data.split("}")[0].strip()[-1]]
    return count * (16 if re.search(r"\.(16b|8h|4s|2d)", data) else 8)


def decode_memory(name: str, operands: str, a55: bool) -> Operation:
    data, bracket, address = operands.rpartition(" [")
    if not bracket:  # a literal load
        data, address = operands.split(",")[0], ""
    moved, reads = registers(data), registers(address)
    base = reads[0] if "]!" in address or "]," in address else None
    if name.startswith("prf"):
        return Operation(reads, [], {"load": 1})
    size = transfer_bytes(name, data)
    shuffle = 1 if re.match(r"(ld|st)[234]$", name) else 0
    if name.startswith("st"):
        cycles = max(1, -(-size // (16 if a55 else 8))) + shuffle
        uses = {"store": 1} if a55 else {"store": 1, "load": 1}
        return Operation(reads + moved, [], uses, issue_cycles=cycles, updated_base=base)
    cycles = max(1, -(-size // 8)) + shuffle
    uses = {"load": 1}
    if any(r.startswith("v") for r in moved):
        uses["neon"] = 2 if size > 8 else 0 if a55 else 1
    return Operation(reads, moved, uses, latency=3, issue_cycles=cycles, updated_base=base)


@cache
def decode(text: str, a55: bool) -> Operation:
    name, _, operands = text.partition(" ")
    if name.startswith(("ld", "st", "prf")):
        return decode_memory(name, operands, a55)
    named = registers(operands)
    flags = ["flags"] if READS_FLAGS.match(name) else []
    if BRANCH.match(name):  # predicted, so it does not wait for its condition
        return Operation([], [], {})
    destination = operands.split(",")[0]
    writes = [] if COMPARE.match(name) else registers(destination)
    op = Operation(named[len(writes) :] + flags, list(writes), {})
    if COMPARE.match(name) or SETS_FLAGS.match(name):
        op.writes.append("flags")
    if MERGES.match(name):
        op.reads += writes

    if not any(r.startswith("v") for r in named):
        if INTEGER_MULTIPLY.match(name):
            op.uses, op.latency = {"multiply": 1}, 4 if destination.startswith("x") else 3
        elif name in ("sdiv", "udiv"):
            op.issue_cycles = 8
        elif re.search(r"(ls[lr]|asr|ror|xt[bhwx])\b", operands):
            op.latency = 2
        return op

    wide = bool(re.search(r"\.(16b|8h|4s|2d)", operands))
    op.uses = {"neon": 2 if wide else 1}
    op.latency = 4 if SLOW_VECTOR.match(name) else 2 if QUICK_VECTOR.match(name) else 3
    if name in ("mov", "fmov") and "[" in destination and not any(r[0] == "v" for r in op.reads):
        op.uses, op.read_delay = {"neon": 0 if a55 else 1}, 1
    elif FLOAT_ACCUMULATE.match(name):
        op.latency, op.accumulate_latency = 4 if a55 else 8, 4
    elif INTEGER_ACCUMULATE.match(name):
        op.accumulate_latency = 1
    elif name in ("fmadd", "fmsub", "fnmadd", "fnmsub"):
        op.latency = 4 if a55 else 8
    elif name in ("fdiv", "fsqrt"):
        op.issue_cycles = 19 if re.search(r"\bd\d|\.2d", operands) else 10
    elif name in ("tbl", "tbx"):
        op.issue_cycles = max(1, len(named) - 2)
    return op


class Pipeline:
    def __init__(self, a55: bool) -> None:
        self.a55 = a55
        self.cycle = 0
        self.used: dict[str, int] = {}
        self.ready: dict[str, int] = {}
        self.ready_to_accumulate: dict[str, int] = {}

    def run(self, instructions: Iterable[str], after_jump: bool) -> float:
        """Issues the instructions and returns the time so far, in cycles."""
        if after_jump:  # a target does not issue in the same cycle as its branch
            self.used["slot"] = CAPACITY["slot"]
        for text in instructions:
            self.issue(decode(text, self.a55))
        return self.cycle + self.used.get("slot", 0) / CAPACITY["slot"]

    def issue(self, op: Operation) -> None:
        uses = {"slot": 1, **op.uses}
        start = max([self.cycle] + [self.ready.get(r, 0) - op.read_delay for r in op.reads])
        if op.accumulate_latency is not None:
            start = max([start] + [self.ready_to_accumulate.get(r, 0) for r in op.writes])
        if start == self.cycle and any(self.used.get(u, 0) + n > CAPACITY[u] for u, n in uses.items()):
            start += 1
        last = start + op.issue_cycles - 1
        if last > self.cycle:
            self.cycle, self.used = last, {}
        for unit, amount in uses.items():
            self.used[unit] = self.used.get(unit, 0) + amount
        for register in op.writes:
            self.ready[register] = last + op.latency
            self.ready_to_accumulate[register] = last + (op.accumulate_latency or op.latency)
        if op.updated_base:
            self.ready[op.updated_base] = last + 1
