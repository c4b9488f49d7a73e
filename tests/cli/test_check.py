import re
from pathlib import Path

import pytest
from paths import INT8_MODEL
from tiny_models import identity_model


def node_support(text):
    return re.findall(r"^\d+ +(ok|refused) +(\S+)", text, re.MULTILINE)


def test_a_good_model_is_configured(trefoil, backend):
    done = trefoil("check", INT8_MODEL, "--backend", backend)
    assert {("ok", "PRELU"), ("ok", "ADD"), ("ok", "CONCATENATION")} < set(node_support(done.stdout))
    assert f"ready on {backend}" in done.stdout
    assert done.stderr == ""


def test_every_bad_node_is_named(trefoil):
    model = identity_model([2], names=["a", "b", "c", "d"], custom={0: "Frobnicate", 2: "Twiddle"})
    done = trefoil("check", model, status=1)
    assert [support for support, _ in node_support(done.stdout)] == ["refused", "ok", "refused"]
    assert re.search(r"2 of 3 nodes.*\n.*Frobnicate.*\n.*Twiddle", done.stderr)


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
