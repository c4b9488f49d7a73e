"""What `trefoil compile` writes, built and run on the host. tests/mcu runs it on microcontrollers."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from paths import FLOAT_MODEL, INT8_MODEL
from tflite_models import Model, Node, Result, Tensor, options
from tiny_models import identity_model

STRICT = ["-O1", "-Wall", "-Wextra", "-Werror"]


def run_program(body, *names, declarations=""):
    """Builds a C main() with every source of the models in the folders of these names, and no include path."""
    includes = "".join(f'#include "{name}/{name}.h"\n' for name in names)
    Path("main.c").write_text(f"{includes}{declarations}\nint main(void) {{ {body} }}\n")
    subprocess.run(["gcc", "-std=c99", "-pedantic", *STRICT, "-c", "main.c"], check=True)
    sources = [source for name in names for source in Path(name).rglob("*.cpp")]
    subprocess.run(["g++", "-std=c++17", *STRICT, "main.o", *sources, "-o", "program"], check=True)
    return subprocess.run(["./program"]).returncode


def compile_as(trefoil, model, name, *options):
    return json.loads(trefoil("compile", model, "-o", name, "--name", name, "--json", *options).stdout)


def test_models_share_an_arena_and_pass_their_self_tests(trefoil):
    compile_as(trefoil, INT8_MODEL, "small")
    wide, narrow = compile_as(trefoil, FLOAT_MODEL, "wide"), compile_as(trefoil, FLOAT_MODEL, "narrow", "--bf16")
    # The float kernels fill each layer's channels up to a multiple of eight, and the last layer has ten.
    assert narrow["flash_bytes"] * 2 <= wide["flash_bytes"] < narrow["flash_bytes"] * 2 * 16 / 10
    tests = " || ".join(f"{name}_self_test(arena, sizeof arena)" for name in ["small", "wide", "narrow", "small"])
    assert run_program(f"static WIDE_ARENA(arena); return {tests};", "small", "wide", "narrow") == 0


def test_the_self_test_notices_a_wrong_weight(trefoil):
    compile_as(trefoil, INT8_MODEL, "m")
    weights = Path("m/m.weights.h")
    weights.write_text(re.sub(r"(kPacked0\[\] = \{\s+)-?\d+", r"\g<1>100000", weights.read_text()))
    assert run_program("static M_ARENA(a); return m_self_test(a, sizeof a) != TREFOIL_SELF_TEST_FAILED;", "m") == 0


def test_the_arena_must_be_large_enough_and_aligned(trefoil):
    compile_as(trefoil, INT8_MODEL, "m")
    body = """static uint64_t words[M_ARENA_BYTES / 8 + 1];
        return m_run(words, M_ARENA_BYTES) != TREFOIL_OK || m_run(words, M_ARENA_BYTES - 1) != TREFOIL_ARENA_TOO_SMALL
            || m_run((char*)words + 1, M_ARENA_BYTES) != TREFOIL_ARENA_MISALIGNED;"""
    assert run_program(body, "m") == 0


def test_a_refusal_states_the_least_ram(trefoil):
    refusal = trefoil("compile", INT8_MODEL, "-o", "never", "--max-ram", "100", status=1).stderr
    least = int(re.search(r"least RAM that it can reach is (\d+) bytes", refusal)[1])
    trefoil("compile", INT8_MODEL, "-o", "never", "--max-ram", str(least - 1), status=1)
    assert not Path("never").exists()

    assert compile_as(trefoil, INT8_MODEL, "m")["arena_bytes"] > least
    report = compile_as(trefoil, INT8_MODEL, "m", "--max-ram", str(least))
    assert report["arena_bytes"] == max(layer["ram_bytes"] for layer in report["layers"]) == least
    assert "streamed" in {layer["memory"] for layer in report["layers"]}
    assert run_program("static M_ARENA(a); return m_self_test(a, sizeof a);", "m") == 0


def test_the_table_gives_ram_and_flash_for_each_layer(trefoil):
    layers = compile_as(trefoil, INT8_MODEL, "m")["layers"]
    rows = [line.split() for line in trefoil("compile", INT8_MODEL, "-o", "m").stdout.splitlines()[1:-1]]
    assert [row[3:5] for row in rows] == [[str(layer["ram_bytes"]), str(layer["flash_bytes"])] for layer in layers]


def test_weights_and_arena_go_in_named_sections(trefoil):
    report = compile_as(trefoil, INT8_MODEL, "m", "--weights-section", ".qspi", "--arena-section", ".dtcm")
    assert run_program("return m_self_test(a, sizeof a);", "m", declarations="static M_ARENA(a);") == 0
    sizes = dict(re.findall(r"^(\S+) +(\d+)", subprocess.check_output(["size", "-A", "program"], text=True), re.M))
    assert int(sizes[".dtcm"]) == report["arena_bytes"]
    assert report["flash_bytes"] <= int(sizes[".qspi"]) < 1.05 * report["flash_bytes"]


def test_hooks_run_custom_operators_and_names_stay_text(trefoil):
    hostile = [b'*/ "\n#error injected\n', b"ends in a backslash \\", b"??/\xff\r#error"]
    compile_as(trefoil, identity_model([3], names=hostile, custom={1: "Twice(); /*"}), "m")
    hook = """int m_hook_Twice______(const trefoil_hook_tensor* in, size_t ins, const trefoil_hook_tensor* out,
                                     size_t outs, const uint8_t* options, size_t option_bytes) {
          if (ins != 2 || outs != 1 || options || option_bytes || out->rank != 1 || out->bytes != 12) return 7;
          for (int i = 0; i < in->shape[0]; ++i) ((float*)out->data)[i] = 2 * ((const float*)in->data)[i];
          return *(const float*)in->data < 0 ? 42 : 0;
        }"""
    body = """static M_ARENA(a);
        m_input0(a)[2] = 4;
        if (m_run(a, sizeof a) != TREFOIL_OK || m_output0(a)[2] != 8) return 1;
        m_input0(a)[0] = -1;
        return m_run(a, sizeof a);"""
    assert run_program(body, "m", declarations=hook) == 42


@pytest.mark.parametrize(("depth", "bias"), [(70_000, 0), (900, 2**31 - 9)])
def test_sums_that_outgrow_32_bits_do_not_wrap(trefoil, depth, bias):
    x = Tensor(np.zeros((1, depth), np.int8), (1, -128))
    weights = Tensor(np.full((1, depth), 127, np.int8), (1, 0), is_constant=True)
    result = Result("int8", ((depth * 255 * 127 + bias) / 100, 0))
    Model([Node("FULLY_CONNECTED", [x, weights, [bias]], [result], options("FullyConnected"))]).save(trefoil.folder)
    compile_as(trefoil, "model.tflite", "m")
    body = f"""static M_ARENA(a);
        for (int i = 0; i < {depth}; ++i) m_input0(a)[i] = 127;
        return m_run(a, sizeof a) == TREFOIL_OK ? m_output0(a)[0] : 1;"""
    assert run_program(body, "m") == 100


def test_shapes_and_taps_change_the_ports(trefoil):
    report = compile_as(trefoil, INT8_MODEL, "m", "--shape", "2,28,28,1", "--tap", "functional/concatenate/concat")
    assert [port["shape"] for port in report["outputs"]] == [[2, 10], [2, 7, 7, 48]]
    assert run_program("static M_ARENA(a); return m_self_test(a, sizeof a);", "m") == 0


@pytest.mark.parametrize(
    ("option", "value", "status", "reason"),
    [
        ("--name", "../up", 1, "C identifier"),
        ("--name", "9lives", 1, "C identifier"),
        ("--weights-section", 'a"))) int', 1, "section's name"),
        ("--target", "z80", 2, "cortex-m4"),
        ("--max-ram", "-1", 2, "max-ram"),
        ("--shape", "1,28", 1, "wrong rank"),
    ],
)
def test_bad_options_are_refused(trefoil, option, value, status, reason):
    assert reason in trefoil("compile", INT8_MODEL, "-o", "never", f"{option}={value}", status=status).stderr
    assert not Path("never").exists()


def test_the_limit_on_ram_may_have_a_unit(trefoil):
    assert "the limit is 1024" in trefoil("compile", INT8_MODEL, "-o", "never", "--max-ram", "1K", status=1).stderr
    for wrong in ["12Q", "-1"]:
        assert "--max-ram" in trefoil("compile", INT8_MODEL, "-o", "never", f"--max-ram={wrong}", status=2).stderr


def test_project_files_are_written_only_where_there_are_none(trefoil):
    Path("CMakeLists.txt").write_text("# Mine.\n")
    trefoil("compile", INT8_MODEL, "-o", ".", "--name", "fashion")
    assert Path("CMakeLists.txt").read_text() == "# Mine.\n"
    assert json.loads(Path("library.json").read_text())["name"] == "fashion"
