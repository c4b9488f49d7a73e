"""No command loses a file of the user's, or leaves one of its own behind."""

import os
import shutil
import signal
import tarfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from paths import FLOAT_MODEL, INT8_MODEL, RELEASES, SNEAKER
from tiny_models import identity_model


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refusal(trefoil, *arguments):
    """The message of a command that fails and changes nothing."""
    before = snapshot()
    message = trefoil(*arguments, status=1).stderr
    assert snapshot() == before
    return message


@pytest.fixture
def inputs(trefoil):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 2]) for name in "xy")
    weights = numpy_helper.from_array(np.eye(2, dtype=np.float32), "w")
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "test", [x], [y], [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    Path("data").mkdir()
    for name in ["x.npy", "data/a.npy", "data/b.npy"]:
        np.save(name, np.float32([[1, 2]]))
    Path("labels").write_text("a\nb\n")
    Path("tuning").write_text("trefoil tuning 1\n")


# Each command writes out/0.npy, which the test makes another name for one of its inputs.
WRITERS = {
    "run m.onnx --input x.npy --labels labels --output-dir out": "m.onnx weights x.npy labels",
    "bench m.onnx --input x=x.npy --trace out/0.npy": "m.onnx weights x.npy",
    "bench m.onnx --html out/0.npy --backend opencl --tuning tuning": "m.onnx tuning",
    "quantize m.onnx --calibration x=x.npy -o out/0.npy": "m.onnx weights x.npy",
    "quantize m.onnx --calibration data --limit 1 -o out/0.npy": "data/b.npy",
    "tune m.onnx -o out/0.npy": "m.onnx weights",
}


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(("line", "name"), [(line, name) for line, names in WRITERS.items() for name in names.split()])
def test_no_input_is_written_over(trefoil, line, name, link):
    Path("out").mkdir()
    link(Path(name).resolve(), "out/0.npy")
    assert f"would destroy '{name}'" in refusal(trefoil, *line.split())


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize("path", ["x.npy", "./data/../x.npy", "new/../x.npy"])
def test_an_input_is_known_by_any_path(trefoil, path):
    assert "would destroy" in refusal(trefoil, "quantize", "m.onnx", "--calibration", "x.npy", "-o", path)


def test_two_outputs_cannot_share_a_file(trefoil):
    assert "the same file" in refusal(trefoil, "bench", INT8_MODEL, "--trace", "a", "--html", "./a")


@pytest.mark.parametrize("mode", [None, 0o600, 0o755])
def test_a_link_is_followed_and_the_mode_is_kept(trefoil, mode):
    Path("store").mkdir()
    Path("store/latest").symlink_to("real")
    Path("link").symlink_to("store/latest")
    real = Path("store/real")
    if mode:
        real.write_text("old")
        real.chmod(mode)
    trefoil("quantize", FLOAT_MODEL, "--calibration", SNEAKER, "-o", "link")
    assert Path("link").is_symlink()
    assert sorted(path.name for path in Path("store").iterdir()) == ["latest", "real"]
    assert real.read_bytes()[4:8] == b"TFL3"
    Path("new").touch()
    assert real.stat().st_mode & 0o777 == (mode or Path("new").stat().st_mode & 0o777)


def test_a_loop_of_links_is_refused(trefoil):
    Path("loop").symlink_to("loop")
    assert "cannot write 'loop'" in trefoil("bench", INT8_MODEL, "--trace", "loop", status=1).stderr


def signal_once_there_is(pattern, process, number):
    """Stops the process to look, so that the file is sure to exist when the signal comes. False if it ended first."""
    while True:
        if any(Path().glob(pattern)):
            process.send_signal(signal.SIGSTOP)
            if process.returncode is None:
                os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            is_there = any(Path().glob(pattern))
            if is_there:
                process.send_signal(number)
            process.send_signal(signal.SIGCONT)
            if is_there:
                return process.wait() == -number
        if process.poll() is not None:
            return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_all_of_the_files_or_nothing(trefoil, number):
    np.save("x.npy", np.zeros(4096, np.float32))
    arguments = ["run", identity_model([4096]), "--input", "x.npy", "--output-dir", "a/b", *["--tap=out"] * 999]
    for _ in range(20):
        shutil.rmtree("a", ignore_errors=True)
        if signal_once_there_is("a/b/.trefoil-*", trefoil.start(*arguments), number):
            break
    else:
        pytest.fail("no run was ended by the signal")
    assert not Path("a").exists() or {path.name for path in Path("a/b").iterdir()} == {f"{i}.npy" for i in range(1000)}


def test_a_signal_removes_the_scratch_folder_of_the_device_report(trefoil):
    trefoil.environment["TMPDIR"] = "."
    assert signal_once_there_is("trefoil-bench-*", trefoil.start("bench", "--backend", "cpu"), signal.SIGTERM)
    assert snapshot() == {}


def test_a_write_that_runs_out_of_room_leaves_nothing(trefoil):
    process = trefoil.start("compile", INT8_MODEL, "-o", "a/b", most_file_bytes=10_000)
    assert process.wait() == 1
    assert snapshot() == {}


@pytest.mark.parametrize("name", ["model.h", "model.cpp", "model.weights.h", "model_self_test.cpp"])
def test_compile_keeps_the_users_own_file(trefoil, name):
    Path(name).write_text("// Mine.\n")
    assert f"{name}' was not written by trefoil compile" in refusal(trefoil, "compile", INT8_MODEL, "-o", ".")
    trefoil("compile", INT8_MODEL, "-o", ".", "--name", "other")
    assert Path(name).read_text() == "// Mine.\n"


@pytest.mark.parametrize("pattern", ["model.h", "trefoil_runtime_*/span.h"])
@pytest.mark.parametrize("place", [0, 500, None])
def test_compile_keeps_a_file_that_was_edited(trefoil, pattern, place):
    trefoil("compile", INT8_MODEL, "-o", ".")
    [path] = Path().glob(pattern)
    text = path.read_text()
    place = len(text) if place is None else place
    path.write_text(f"{text[:place]}// Mine.\n{text[place:]}")
    assert f"{path}' was edited" in refusal(trefoil, "compile", INT8_MODEL, "-o", ".")
    path.unlink()
    trefoil("compile", INT8_MODEL, "-o", ".")
    assert path.read_text() == text


def test_compile_replaces_its_own_files_whatever_their_line_ends(trefoil):
    trefoil("compile", INT8_MODEL, "-o", ".")
    for path in Path().rglob("*.h"):
        path.write_text(path.read_text(), newline="\r\n")
    trefoil("compile", FLOAT_MODEL, "-o", ".")
    assert "float*" in Path("model.h").read_text()


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_compile_replaces_what_a_release_wrote(trefoil, release):
    with tarfile.open(release / "firmware.tar.gz") as archive:
        archive.extractall(**({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    trefoil("compile", INT8_MODEL, "-o", "fresh", "--name", "stored")
    trefoil("compile", INT8_MODEL, "-o", ".", "--name", "stored")
    assert Path("stored.cpp").read_text() == Path("fresh/stored.cpp").read_text()
