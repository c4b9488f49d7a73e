"""The demo model and the examples, on each core in QEMU."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from emulation.by_hand import FLAGS, build_by_hand, compile_library
from emulation.cores import CLANG, CORES, GCC, call
from emulation.cycles import modelled_cycles
from emulation.models import compile_model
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
    layers = compile_model(INT8_MODEL, tmp_path / "again", ["--target", core])["layers"]
    assert 0.5 < sum(layer["estimated_instructions"] for layer in layers) / figures["instructions"] < 2
    listing = call(["arm-none-eabi-objdump", "--disassemble", "--demangle", tmp_path / "firmware.elf"])
    assert "convolution<" in listing
    assert not re.findall(r"malloc|_sbrk|__aeabi_[fd]\w+|\tv\w+\.f(?:32|64)|lstm|svdf|resize|matmul", listing)


def test_mistakes_are_explained(tmp_path):
    np.save(tmp_path / "floats.npy", np.zeros((1, 28, 28, 1), np.float32))
    wrong_type = trefoil_mcu("--input", tmp_path / "floats.npy", "--backend", "cortex-m4")
    assert (wrong_type.returncode, "floats.npy" in wrong_type.stderr) == (1, True)
    too_small = trefoil_mcu("--input", SNEAKER, "--backend", "cortex-m4", "--max-ram", "100")
    assert (too_small.returncode, "least RAM" in too_small.stderr) == (1, True)
    unknown = trefoil_mcu("--input", SNEAKER, "--backend", "cortex-m7")
    assert (unknown.returncode, "cortex-m55" in unknown.stderr) == (2, True)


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


@each_core
@each_compiler
def test_models_built_by_hand_are_right(core, compiler, tmp_path):
    own = replace(CORES[core], compiler=compiler)
    library = compile_library(own, tmp_path)
    for source in [
        "examples/firmware/by_hand.cpp",
        "tests/mcu/random_layers_by_hand.cpp",
        "benchmarks/mcu/by_hand_kws.cpp",
    ]:
        assert own.boot(build_by_hand(own, ROOT / source, tmp_path, library)) == 0, source
    # Assembly may need more registers than a debug build has.
    own.compile(ROOT / "src/micro/unpacked_layers.cpp", tmp_path, *FLAGS, "-O0")


@each_compiler
def test_generic_code_runs_on_32_bit_risc_v(compiler, tmp_path):
    options = ["--input", SNEAKER, "--labels", LABELS, "--self-test", "--compiler", compiler]
    done = trefoil_mcu(*options, "--backend", "generic")
    assert done.stderr == "Sneaker\n"
    # There is no instruction that both multiplies and adds.
    multiply_adds = sum(layer["multiply_adds"] for layer in compile_model(INT8_MODEL, tmp_path, [])["layers"])
    assert 2 * multiply_adds < json.loads(done.stdout)["instructions"] < 20 * multiply_adds


@pytest.mark.parametrize(
    ("core", "cycles"), [("cortex-m0", 3 + 2 + 100 * 9 - 2 + 6), ("cortex-m4", 3 + 2 + 100 * 8 - 2 + 5)]
)
def test_cycles_follow_the_published_timings(core, cycles, tmp_path):
    """Two registers are pushed, two set, a loop runs 100 times and branches 99, and the pop returns."""
    loop = "1: ldr r2, [r1]; ldr r3, [r1, #4]; subs r0, #1; nop; bne 1b"
    body = f".syntax unified; push {{r4, lr}}; movs r0, #100; mov r1, sp; {loop}; pop {{r4, pc}}"
    (tmp_path / "loop.cpp").write_text(f"""
        extern "C" [[gnu::naked, gnu::noinline]] void model_run() {{ asm("{body}"); }}
        [[gnu::noinline]] int timed() {{ model_run(); return 0; }}
        int main() {{ return timed(); }}""")
    image = CORES[core].link([CORES[core].compile(tmp_path / "loop.cpp", tmp_path)], tmp_path)
    assert modelled_cycles(core, CORES[core], image) == cycles


def test_the_folder_is_a_cmake_library(tmp_path):
    compile_model(INT8_MODEL, tmp_path / "my-model", ["--target", "cortex-m4", "--name", "fashion"])
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(app C)
        add_subdirectory(my-model)
        add_library(app STATIC {ROOT}/examples/firmware/classify.c)
        target_link_libraries(app PRIVATE trefoil::my_model)""")
    core = CORES["cortex-m4"]
    settings = {
        "SYSTEM_NAME": "Generic",
        "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "C_COMPILER": "arm-none-eabi-gcc",
    }
    settings |= {"CXX_COMPILER": GCC, "C_FLAGS": f"-mthumb {core.flags}", "CXX_FLAGS": f"-mthumb {core.flags}"}
    call(["cmake", "-GNinja", "-Bbuild", *(f"-DCMAKE_{name}={value}" for name, value in settings.items())], tmp_path)
    call(["cmake", "--build", "build"], tmp_path)
    libraries = [tmp_path / "build/libapp.a", *tmp_path.glob("build/my-model/*.a")]
    assert core.boot(core.link(libraries, tmp_path)) == 0


@pytest.mark.parametrize(("option", "reason"), [("-std=gnu++11", "needs C++17"), ("-nostdinc++", "standard library")])
def test_a_compiler_that_cannot_build_the_folder_gives_one_error(option, reason, tmp_path):
    compile_model(INT8_MODEL, tmp_path, [])
    command = [GCC, "-std=gnu++17", option, "-fsyntax-only", *tmp_path.glob("*.cpp")]
    [error] = re.findall("error: .*", subprocess.run(command, capture_output=True, text=True).stderr)
    assert reason in error
