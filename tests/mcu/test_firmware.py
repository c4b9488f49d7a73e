"""The demo model and the examples, on each core in QEMU."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from emulation.cores import CLANG, CORES, GCC, call
from emulation.models import TREFOIL, compile_model
from paths import INT8_MODEL, LABELS, ROOT, SNEAKER

each_core = pytest.mark.parametrize("core", CORES)
each_compiler = pytest.mark.parametrize("compiler", [GCC, CLANG])


def trefoil_mcu(*arguments):
    command = [sys.executable, ROOT / "benchmarks/mcu/trefoil-mcu", "run", INT8_MODEL, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@each_core
@each_compiler
def test_an_image_gives_the_hosts_bytes_with_no_heap_floats_or_unused_operators(core, compiler, tmp_path):
    options = ["--input", SNEAKER, "--labels", LABELS, "--output-dir"]
    assert trefoil_mcu(*options, tmp_path / "host", "--backend", "reference").returncode == 0
    options += [tmp_path / "out", "--backend", core, "--compiler", compiler]
    done = trefoil_mcu(*options, "--self-test", "--keep", tmp_path)
    assert done.stderr == "Sneaker\n"
    np.testing.assert_array_equal(np.load(tmp_path / "out/0.npy"), np.load(tmp_path / "host/0.npy"), strict=True)

    figures = json.loads(done.stdout)
    assert list(figures) == ["instructions", "ram_bytes", "stack_bytes", "code_bytes", "weight_bytes"]
    assert 0 < figures["stack_bytes"] < 2048
    assert 0 < figures["code_bytes"] < 32768
    listing = call(["arm-none-eabi-objdump", "--disassemble", "--demangle", tmp_path / "firmware.elf"])
    assert "convolution<" in listing
    assert not re.findall(r"malloc|_sbrk|__aeabi_[fd]\w+|\tv\w+\.f(?:32|64)|lstm|svdf|resize|matmul", listing)


def test_mistakes_are_explained(tmp_path):
    np.save(tmp_path / "floats.npy", np.zeros((1, 28, 28, 1), np.float32))
    wrong_type = trefoil_mcu("--input", tmp_path / "floats.npy", "--backend", "cortex-m4")
    assert (wrong_type.returncode, "floats.npy" in wrong_type.stderr) == (1, True)
    too_small = trefoil_mcu("--input", SNEAKER, "--backend", "cortex-m4", "--max-ram", "100")
    assert (too_small.returncode, "least RAM" in too_small.stderr) == (1, True)


@each_core
@each_compiler
def test_the_compiled_example_finds_trousers(core, compiler, tmp_path):
    compile_model(INT8_MODEL, tmp_path, ["--target", core, "--name", "fashion"])
    # Unoptimised, as in a debug build.
    objects = [
        replace(CORES[core], compiler=compiler).compile(source, tmp_path, "-O0") for source in tmp_path.glob("*.cpp")
    ]
    main = ROOT / "examples/firmware/classify.c"
    call(["arm-none-eabi-gcc", "-mthumb", *CORES[core].flags.split(), f"-I{tmp_path}", "-c", main], tmp_path)
    assert CORES[core].boot(CORES[core].link([tmp_path / "classify.o", *objects], tmp_path)) == 0


@pytest.mark.parametrize(("name", "compiler"), [*((name, GCC) for name in CORES), ("cortex-m4", CLANG)])
def test_the_example_built_by_hand_is_right(name, compiler, tmp_path):
    core = replace(CORES[name], compiler=compiler)
    flags = ["-Os", "-mno-unaligned-access", "-DTREFOIL_FREESTANDING", f"-I{ROOT}/include", f"-I{ROOT}/src"]
    objects = [core.compile(ROOT / "examples/firmware/by_hand.cpp", tmp_path, *flags)]
    sources = [
        path for layer in ["core", "ops", "reference", "micro", "audio"] for path in ROOT.glob(f"src/{layer}/*.cpp")
    ]
    (tmp_path / "library.cpp").write_text("".join(f'#include "{path}"\n' for path in sorted(sources)))
    # GCC takes an included file for a header, where members of a private type would be a mistake.
    flags += ["-Wno-subobject-linkage"] if compiler == GCC else []
    objects.append(core.compile(tmp_path / "library.cpp", tmp_path, *flags))
    assert core.boot(core.link(objects, tmp_path)) == 0


def test_generic_code_runs_on_32_bit_risc_v(tmp_path):
    call([*TREFOIL, "compile", INT8_MODEL, "--name", "fashion", "-o", tmp_path])
    # Debian has no C++ headers for this compiler. Only templates are needed, so those of Arm's newlib serve.
    [headers] = Path("/usr/include/newlib/c++").iterdir()
    includes = [f"-isystem{folder}" for folder in (headers, headers / "arm-none-eabi", "/usr/include/newlib")]
    compiler = ["riscv64-unknown-elf-gcc", "-march=rv32imac", "-mabi=ilp32", "-O2", "-Wall", "-Wextra", "-Werror"]
    call([*compiler, "-std=c++17", "-fno-exceptions", *includes, "-c", *tmp_path.glob("*.cpp")], tmp_path)
    memory = "-Wl,--defsym=__flash=0x80000000,--defsym=__flash_size=1M,--defsym=__ram=0x80100000,--defsym=__ram_size=1M"
    library = ["--specs=picolibc.specs", "--oslib=semihost", "--crt0=hosted", memory]
    call([*compiler, *library, "-I.", ROOT / "examples/firmware/classify.c", *tmp_path.glob("*.o")], tmp_path)
    emulator = ["qemu-system-riscv32", "-M", "virt", "-bios", "none", "-nographic", "-semihosting", "-kernel", "a.out"]
    assert subprocess.run(emulator, cwd=tmp_path, stdin=subprocess.DEVNULL, timeout=60).returncode == 0
