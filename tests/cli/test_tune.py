import json
from pathlib import Path

import numpy as np
import pytest
from paths import INT8_MODEL, SNEAKER

pytestmark = pytest.mark.usefixtures("opencl")


def bench(trefoil, *options):
    return json.loads(trefoil("bench", INT8_MODEL, "--backend", "opencl", "--runs", "1", "--json", *options).stdout)


def test_a_warm_start_compiles_nothing_and_gives_the_same_bytes(trefoil):
    trefoil.environment["TREFOIL_CACHE_DIR"] = "cache"
    assert 0 < bench(trefoil)["kernels_compiled"] <= 20
    assert bench(trefoil)["kernels_compiled"] == 0
    arguments = [INT8_MODEL, "--input", SNEAKER]
    np.testing.assert_equal(trefoil.outputs(*arguments, "--backend", "opencl"), trefoil.outputs(*arguments))


def test_the_file_grows_and_is_obeyed(trefoil):
    Path("t.txt").write_text("trefoil tuning 1\ndevice Another\nlayer x cl_gemm_4x4 1 1\n")
    done = trefoil("tune", "--shape", "2,28,28,1", INT8_MODEL, "--seconds", "0.001", "-o", "t.txt")
    assert ("saved in t.txt" in done.stdout, "time ran out" in done.stderr) == (True, True)
    assert "layer x cl_gemm_4x4 1 1" in Path("t.txt").read_text()

    device = bench(trefoil)["device"].rsplit(" with ", 1)[0].rsplit(", ", 1)[0]
    with Path("t.txt").open("a") as file:
        file.write(f"device {device}\n")
        file.write("layer QASYMM8_SIGNED,n1,i28x28x1,o14x14x16,k5x5,s2x2,d1x1,g1,chained cl_gemm_1x4 2 2\n")
    assert bench(trefoil, "--tuning", "t.txt")["nodes"][0]["kernel"] == "cl_gemm_1x4"
    assert bench(trefoil, "--tuning", "")["nodes"][0]["kernel"] != "cl_gemm_1x4"


@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_comments_and_line_ends_are_kept_and_read(trefoil, mark, end):
    device = bench(trefoil)["device"].rsplit(" with ", 1)[0].rsplit(", ", 1)[0]
    layer = "layer QASYMM8_SIGNED,n1,i28x28x1,o14x14x16,k5x5,s2x2,d1x1,g1,chained cl_gemm_1x4 2 2  # by hand"
    lines = [f"{mark}# Ours", "trefoil tuning 1", "device Z", "# why", "", f"device {device} # mine", layer, "#", ""]
    Path("t.txt").write_bytes(end.join(lines).encode())
    assert bench(trefoil, "--tuning", "t.txt")["nodes"][0]["kernel"] == "cl_gemm_1x4"
    trefoil("tune", INT8_MODEL, "--seconds", "0.001", "-o", "t.txt")
    assert Path("t.txt").read_bytes() == end.join(lines).encode()


def test_another_kind_of_file_is_left_alone(trefoil):
    Path("notes.txt").write_text("my notes")
    assert "notes.txt: not a tuning file" in trefoil("tune", INT8_MODEL, "-o", "notes.txt", status=1).stderr
    assert Path("notes.txt").read_text() == "my notes"
    assert "notes.txt" in trefoil("tune", INT8_MODEL, "-o", "notes.txt/t.txt", status=1).stderr
    for backend in ["opencl", "auto"]:
        assert "gone.txt" in trefoil.refusal(INT8_MODEL, "--input", SNEAKER, "--backend", backend, "--tuning=gone.txt")


def test_nodes_are_sent_to_the_cpu_by_number_range_or_operator(trefoil):
    nodes = bench(trefoil, "--on-cpu", "0,2-3,Softmax")["nodes"]
    assert [node["node"] for node in nodes if node["backend"] == "cpu"] == [0, 2, 3, len(nodes) - 1]
    assert nodes[0]["reason"] == "as asked"
    arguments = [INT8_MODEL, "--input", SNEAKER]
    np.testing.assert_equal(trefoil.outputs(*arguments, "--backend=opencl", "--on-cpu=4-"), trefoil.outputs(*arguments))
    nodes = bench(trefoil, "--on-cpu", "Convolution")["nodes"]
    assert not [node for node in nodes if node["backend"] == "opencl" and "Conv" in node["op"]]
    assert "'99'" in trefoil.refusal(*arguments, "--backend=opencl", "--on-cpu=99")
    assert "--backend opencl" in trefoil.refusal(*arguments, "--on-cpu=1")
