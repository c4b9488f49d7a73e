import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from dynamic_tflite_models import FLOATS, floats, integers
from paths import INT8_MODEL
from tflite_models import Model, Node, Tensor
from tiny_models import identity_model, onnx_from_text


def node_support(text):
    return re.findall(r"^\d+ +(ok|refused|unchecked) +(\S+)", text, re.MULTILINE)


def test_a_good_model_is_configured(trefoil, backend):
    done = trefoil("check", INT8_MODEL, "--backend", backend)
    assert {("ok", "PRELU"), ("ok", "ADD"), ("ok", "CONCATENATION")} < set(node_support(done.stdout))
    assert f"ready on {backend}" in done.stdout
    assert done.stderr == ""


def test_every_bad_node_is_named(trefoil):
    model = identity_model([2], names=["a", "b", "c", "d"], custom={0: "Frobnicate", 2: "Twiddle"})
    done = trefoil("check", model, status=1)
    assert [support for support, _ in node_support(done.stdout)] == ["refused", "unchecked", "refused"]
    assert re.search(r"2 of 3 nodes.*\n.*Frobnicate.*\n.*Twiddle", done.stderr)


def test_a_node_after_a_refused_one_is_never_ok(trefoil):
    model = onnx_from_text("""g (float[2] x) => (float[2] d, float[2] e) {
        a = Relu(x)  b = Fold(a)  c = Relu(b)  d = Add(c, a)  e = Neg(a) }""")
    expected = ["ok", "refused", "unchecked", "unchecked", "ok"]
    done = trefoil("check", model, status=1)
    assert [verdict for verdict, _ in node_support(done.stdout)] == expected
    assert "2 later nodes could not be checked" in done.stderr
    nodes = trefoil.report("check", model, status=1)["nodes"]
    assert [(node["verdict"], node["ok"], "reason" in node) for node in nodes] == [
        (verdict, verdict == "ok", verdict != "ok") for verdict in expected
    ]


def test_a_branch_that_reads_a_refused_node_is_unchecked(trefoil):
    model = onnx_from_text("""g (float[2] x, bool c) => (float[2] y) {
        a = Fold(x)
        y = If(c) <then_branch = t () => (float[2] p) { p = Relu(a) },
                   else_branch = e () => (float[2] q) { q = Neg(x) }> }""")
    assert node_support(trefoil("check", model, status=1).stdout) == [("refused", "Fold"), ("unchecked", "If")]


def test_what_only_a_run_can_show_is_unchecked_and_no_failure(trefoil):
    model = onnx_from_text("""g (float[6] x, int64[2] s, float[2,3] z) => (float[2,3] y) {
        r = Reshape(x, s)  a = Add(r, z)  y = Relu(a) }""")
    done = trefoil("check", model)
    assert node_support(done.stdout)[-1] == ("unchecked", "Relu")
    assert "`trefoil run` checks them" in done.stderr


def test_a_tflite_node_that_awaits_a_run_is_unchecked(trefoil):
    model = Model([Node("ADD", [Node("RESHAPE", [floats(6), integers([2, 3])]), floats(2, 3)], FLOATS)])
    assert node_support(trefoil("check", model.save(trefoil.folder)[0]).stdout)[-1] == ("unchecked", "ADD")


@pytest.mark.parametrize("command", [["check"], ["bench"], ["run", "--input", "x.npy"]])
def test_one_cause_is_given_once(trefoil, command):
    np.save("x.npy", np.float32([1, 2]))
    custom = dict.fromkeys(range(211), "Frobnicate") | {5: "Twiddle"}
    model = identity_model([2], names=[f"t{i}" for i in range(212)], custom=custom)
    lines = trefoil(command[0], model, *command[1:], status=1).stderr.splitlines()
    assert lines[0] == "trefoil: 211 of 211 nodes cannot run, for 2 reasons:"
    assert lines[1].startswith("  node 0 Frobnicate 't1': unknown custom operator")
    assert lines[2] == "    the same goes for 209 more Frobnicate nodes: 1, 2, 3, 4, 6, 7, 8, 9, ..."
    assert lines[3].startswith("  node 5 Twiddle 't6'")
    assert len(lines) == 4


def test_tensors_with_one_problem_are_one_cause(trefoil):
    weights = Tensor(np.ones(2, np.complex128), is_constant=True)
    model = Model([Node("ADD", [floats(2), replace(weights)], FLOATS) for _ in range(5)])
    message = trefoil("check", model.save(trefoil.folder)[0], status=1).stderr
    assert "5 of 5 nodes cannot run, for 1 reason:" in message
    assert "tensor '" in message


def test_a_cause_shows_a_few_nodes_whose_details_differ(trefoil):
    inputs = "".join(f", float[{size}] x{size}" for size in range(3, 9))
    nodes = " ".join(f"y{size} = Add(x, x{size})" for size in range(3, 9))
    message = trefoil(
        "check", onnx_from_text(f"g (float[2] x{inputs}) => (float[2] y3) {{ {nodes} }}"), status=1
    ).stderr
    assert "for 1 reason:" in message
    assert re.findall(r"node (\d) Add", message) == ["0", "1", "2"]
    assert "3 more Add nodes: 3, 4, 5" in message


@pytest.mark.parametrize("length", [0, 7, 100, 20_000, -1])
def test_a_truncated_model_is_refused(trefoil, length):
    Path("cut.tflite").write_bytes(INT8_MODEL.read_bytes()[:length][:-16])
    assert "cut.tflite" in trefoil("check", "cut.tflite", status=1).stderr


@pytest.mark.parametrize("command", ["check", "run", "bench"])
def test_a_missing_model_is_named(trefoil, command):
    assert "absent.tflite" in trefoil(command, "absent.tflite", status=1).stderr


def test_names_cannot_drive_the_terminal(trefoil):
    name = b"caf\xc3\xa9\x1b[2J\xff\xc2\x9b\n"
    done = trefoil("check", identity_model([2], names=["in", name], custom={0: name}), status=1)
    for text in (done.stdout, done.stderr):
        assert "café\ufffd[2J\ufffd\ufffd\ufffd" in text
        assert all(line.isprintable() for line in text.split("\n"))
