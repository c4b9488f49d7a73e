"""What Mesa's compiler makes of the OpenCL kernels for Mali. Nothing runs."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from . import models
from .markdown import print_heading, print_table
from .options import Options
from .workspace import TOOLS, Command, MeasurementError, output_of

GPUS = ["g610", "g52"]
STATISTICS = re.compile(r"SHADER-DB: .* (\d) threads, .* (\d+):\d+ spills")
BLOCK = re.compile(r"^block(\d+) \{\n(.*?)^\}(?: -> ((?:block\d+ )+))?", re.MULTILINE | re.DOTALL)
ENTRY = re.compile(r"__wrapped_(\w+)")
# Accesses to a thread's own memory. Mesa counts as spills only those of its register allocator, and not those to an
# array that it never put in registers.
STACK_ACCESS = re.compile(r"\b(?:LOAD|STORE)\S*\.tl\b")
PIPES = {"FMA>": "FMA|FADD", "Multiply>": "IMUL", "Load>": "LOAD", "Texture>": r"TEX\w*"}
# The instructions that a core finishes in a cycle in each of those pipes, as Mesa counts them.
RATES = {"g610": (64, 16, 1, 4), "g52": (24, 24, 1, 2)}
# The 4x4 kernels with unaligned loads. On these layers, a default may take at most half their load cycles.
YARDSTICKS = {
    "g610": {"f32": "cl_gemm_4x4_image", "f16": "cl_gemm_4x4_fp16", "int8": "cl_gemm_4x4_dot_image"},
    "g52": {"f32": "cl_gemm_4x4", "f16": "cl_gemm_4x4_fp16", "int8": "cl_gemm_4x4_dot"},
}
MEASURED_LAYERS = ["conv1x1_56x56x24_144", "conv1x1_14x14x512_512", "conv3x3s1_56x56x64_64"]


class Shader(NamedTuple):
    entry: str
    code: str
    is_full_occupancy: bool
    spills: int


class Loop(NamedTuple):
    layer: str
    kernel: str
    cycles: list[float]  # in each pipe, for 64 multiply-adds
    shader: Shader


def compiler_output(gpu: str, command: Command) -> str:
    output_of([TOOLS / "sysroot", "arm64", "mesa-opencl-icd", "mesa-drm-shim"])
    # With no cache folder, every program is compiled.
    environment = os.environ | {
        "MALI_DEBUG": "shaders:shaderdb",
        "TREFOIL_CACHE_DIR": "",
        "XDG_CACHE_HOME": "",
        "HOME": "",
    }
    done = subprocess.run(
        [TOOLS / "onmali", gpu, *command], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode != 0 or not STATISTICS.search(done.stdout):
        raise MeasurementError(f"compiling for {gpu} ended with {done.returncode}\n{done.stdout[-2000:]}")
    return done.stdout


def shaders_in(listing: str) -> list[Shader]:
    """Mesa compiles each kernel twice, once for launches with an offset."""
    shaders = []
    for part in listing.split("\nshader: "):
        entry, statistics = ENTRY.search(part), STATISTICS.search(part)
        if entry and statistics:
            code = part[part.rindex("\nblock0 {") :]
            shaders.append(Shader(entry[1], code, statistics[1] == "2", int(statistics[2])))
    return shaders


def report_spills(options: Options) -> None:
    cases = models.select(options, [path.name for path in models.every_model() if path.parent == models.RECORDED])
    files = [path for case in cases for path in (case.model, *case.inputs)]
    command: Command = [options.workspace.program("aarch64", "compile_models"), *files]
    with ThreadPoolExecutor(options.jobs) as pool:
        outputs = list(pool.map(lambda gpu: compiler_output(gpu, command), GPUS))
    totals, faults = [], []
    for gpu, output in zip(GPUS, outputs, strict=True):
        listings = re.split(r"\ncompiled .+\n", output)[:-1]
        shaders = [(case, each) for case, listing in zip(cases, listings, strict=True) for each in shaders_in(listing)]
        found = {
            (gpu, case.model.name, each.entry, str(each.spills), str(len(STACK_ACCESS.findall(each.code))))
            for case, each in shaders
            if each.spills or STACK_ACCESS.search(each.code)
        }
        faults += [list(fault) for fault in sorted(found)]
        totals.append([gpu, str(len(cases)), str(len(shaders) // 2), str(sum(each.spills for _, each in shaders))])
    print_heading("Spills on Mali", "In all the kernels that the models need, as they are and in half precision.")
    print_table(["GPU", "Models>", "Kernels>", "Spills>"], totals)
    if faults:
        print_heading("Kernels that use the stack", "Each is listed under the first model that needs it.")
        print_table(["GPU", "Model", "Kernel", "Spills>", "Stack accesses>"], faults)
        raise MeasurementError("a kernel does not fit the registers")


def count(mnemonics: str, code: str) -> int:
    return len(re.findall(rf"\b(?:{mnemonics})\.", code))


def inner_loop(code: str) -> str:
    """Among the loops that hold no other, the one with the most products."""
    blocks = BLOCK.findall(code)
    place = {f"block{number}": i for i, (number, _, _) in enumerate(blocks)}
    loops = {(place[to], i) for i, (_, _, targets) in enumerate(blocks) for to in targets.split() if place[to] <= i}
    inner = [(a, b) for a, b in loops if not any(a < c and d <= b for c, d in loops)]
    bodies = ["".join(body for _, body, _ in blocks[first : last + 1]) for first, last in inner]
    return max(bodies, key=lambda body: count("FMA|IMUL", body))


def loops_of(gpu: str, command: Command) -> list[Loop]:
    loops = []
    for listing, layer, kernel in re.findall(
        r"(.*?)\ncompiled (\S+) (\S+)\n", compiler_output(gpu, command), re.DOTALL
    ):
        shader = [each for each in shaders_in(listing) if each.entry in ("gemm", "depthwise")][-1]
        loop = inner_loop(shader.code)
        # Mesa has one instruction for each product. A few more multiplications make addresses.
        products = count("FMA", loop) or count("IMUL", loop) // 16 * 16
        rates = zip(PIPES.values(), RATES[gpu], strict=True)
        cycles = [count(mnemonics, loop) / rate * 64 / products for mnemonics, rate in rates]
        loops.append(Loop(layer, kernel, cycles, shader))
    return loops


def yardsticks_of(gpu: str) -> list[str]:
    """The arguments of `compile_layers` for them."""
    arguments = []
    for layer in MEASURED_LAYERS:
        for data_type, kernel in YARDSTICKS[gpu].items():
            is_winograd = data_type == "f32" and layer.startswith("conv3x3")
            arguments += [f"{layer}/{data_type}", kernel.replace("gemm", "winograd") if is_winograd else kernel]
    return arguments


def report_loops(options: Options) -> None:
    program = options.workspace.program("aarch64", "compile_layers")
    load = list(PIPES).index("Load>")
    too_slow = []
    for gpu in GPUS:
        yardsticks = {loop.layer: loop for loop in loops_of(gpu, [program, *yardsticks_of(gpu)])}
        rows = []
        for default in loops_of(gpu, [program]):
            yardstick = yardsticks.get(default.layer)
            if yardstick and 2 * default.cycles[load] > yardstick.cycles[load]:
                too_slow.append(f"{default.layer} on {gpu}")
            for layer, kernel, cycles, shader in [default, yardstick] if yardstick else [default]:
                occupancy = "full" if shader.is_full_occupancy else "half"
                rows.append([layer, kernel, *(f"{each:.3g}" for each in cycles), occupancy, str(shader.spills)])
        print_heading(
            f"Inner loops on Mali-{gpu.upper()}",
            "Modelled cycles in each pipe for 64 multiply-adds. A layer's first kernel is its default.",
        )
        print_table(
            ["Layer", "Kernel", *PIPES, "Occupancy", "Spills>"], [row for row in rows if options.only.search(row[0])]
        )
    if too_slow:
        raise MeasurementError(f"the default takes over half the load cycles of 4x4 tiles for {', '.join(too_slow)}")
