"""What Mesa's compiler makes of the OpenCL kernels for Mali. Nothing runs."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import models
from .markdown import print_heading, print_table
from .options import Options
from .workspace import TOOLS, Command, MeasurementError, output_of

GPUS = ["g610", "g52"]
MODELS = ["mobilenet_v2_int8", "face_landmark", "deeplabv3"]
STATISTICS = re.compile(r"SHADER-DB: .* (\d) threads, .* (\d+):\d+ spills")
BLOCK = re.compile(r"^block(\d+) \{\n(.*?)^\}(?: -> ((?:block\d+ )+))?", re.MULTILINE | re.DOTALL)
# Instructions that a Valhall core finishes in a cycle, as Mesa counts them.
PIPES = {"FMA>": ("FMA|FADD", 64), "Multiply>": ("IMUL", 16), "Load>": ("LOAD", 1), "Texture>": (r"TEX\w*", 4)}


def compiler_output(gpu: str, debug: str, command: Command) -> str:
    # With no cache folder, every program is compiled.
    environment = os.environ | {"MALI_DEBUG": debug, "TREFOIL_CACHE_DIR": "", "XDG_CACHE_HOME": "", "HOME": ""}
    done = subprocess.run(
        [TOOLS / "onmali", gpu, *command], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode != 0 or not STATISTICS.search(done.stdout):
        raise MeasurementError(f"compiling for {gpu} ended with {done.returncode}\n{done.stdout[-2000:]}")
    return done.stdout


def report_spills(options: Options) -> None:
    trefoil = options.workspace.command("aarch64")
    output_of([TOOLS / "sysroot", "arm64", "mesa-opencl-icd", "mesa-drm-shim"])

    def spills(job: tuple[Path, str]) -> int:
        listing = compiler_output(job[1], "shaderdb", [trefoil, "check", job[0], "--backend", "opencl"])
        return max(int(count) for _, count in STATISTICS.findall(listing))

    jobs = [(path, gpu) for path in models.select_files(options, MODELS) for gpu in GPUS]
    with ThreadPoolExecutor(options.jobs) as pool:
        counts = list(pool.map(spills, jobs))
    print_heading("Spills on Mali", "The most in any kernel that the model needs.")
    print_table(["Model", "GPU", "Spills>"], [[p.stem, gpu, str(n)] for (p, gpu), n in zip(jobs, counts, strict=True)])
    if any(counts):
        raise MeasurementError("a kernel spills registers")


def count(mnemonics: str, code: str) -> int:
    return len(re.findall(rf"\b(?:{mnemonics})\.", code))


def inner_loop(listing: str) -> str:
    """Among the loops of the last listing that hold no other, the one with the most products."""
    blocks = BLOCK.findall(listing[listing.rindex("\nblock0 {") :])
    place = {f"block{number}": i for i, (number, _, _) in enumerate(blocks)}
    loops = {(place[to], i) for i, (_, _, targets) in enumerate(blocks) for to in targets.split() if place[to] <= i}
    inner = [(a, b) for a, b in loops if not any(a < c and d <= b for c, d in loops)]
    bodies = ["".join(code for _, code, _ in blocks[first : last + 1]) for first, last in inner]
    return max(bodies, key=lambda body: count("FMA|IMUL", body))


def report_loops(options: Options) -> None:
    output = compiler_output("g610", "shaders:shaderdb", [options.workspace.program("aarch64", "compile_layers")])
    rows = []
    for listing, name, kernel in re.findall(r"(.*?)\ncompiled (\S+) (\S+)\n", output, re.DOTALL):
        kernel = [part for part in listing.split("\nshader: ") if re.search("__wrapped_(gemm|depthwise)", part)][-1]
        loop = inner_loop(kernel)
        threads, spills = STATISTICS.findall(kernel)[-1]
        cycles = [f"{count(mnemonics, loop) / rate:g}" for mnemonics, rate in PIPES.values()]
        rows.append([name, kernel, *cycles, "full" if threads == "2" else "half", spills])
    print_heading("Inner loops on Mali-G610", "Modelled cycles in each pipe for one pass of one work-item.")
    print_table(
        ["Layer", "Kernel", *PIPES, "Occupancy", "Spills>"], [row for row in rows if options.only.search(row[0])]
    )
