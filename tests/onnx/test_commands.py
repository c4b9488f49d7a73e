"""The commands on models whose shapes, steps or results depend on values."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from graphs import Graph

NONZERO = """g (float[1, n] x) => (float[2, k] y) {
    positive = Relu(x)
    places = NonZero(positive)
    y = Cast <to = 1> (places)
}"""
# It doubles x as many times as its elements add up to.
LOOP = """g (float[1, n] x) => (float[1, n] y) {
    sizes = Abs(x)
    sum = ReduceSum <keepdims = 0> (sizes)
    count = Cast <to = 7> (sum)
    y = Loop(count, , x) <body = body (int64 i, bool more, float[1, n] a) => (bool again, float[1, n] b) {
        again = Identity(more)
        b = Add(a, a)
    }>
}"""
POSITIVE_ELEMENTS = """g (float[1, n] x) => (float[k] y) {
    zero = Constant <value = float {0}> ()
    is_positive = Greater(x, zero)
    flat = Constant <value = int64[1] {-1}> ()
    mask = Reshape(is_positive, flat)
    y = Compress(x, mask)
}"""
RANDOM = "g (float[1, n] x) => (float[1, n] y) { y = RandomUniformLike(x) }"


def save(text):
    onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + text), "model.onnx")
    np.save("x.npy", np.float32([[1, -2, 3, 0]]))
    return "model.onnx"


def test_max_iterations_stops_a_loop(trefoil):
    arguments = [save(LOOP), "--input", "x.npy", "--max-iterations"]
    assert trefoil.outputs(*arguments, "6")[0].tolist() == [[64, -128, 192, 0]]
    assert "iterations" in trefoil.refusal(*arguments, "5")


def test_the_seed_chooses_the_random_numbers(trefoil):
    def draw(*options):
        return trefoil.outputs(save(RANDOM), "--input", "x.npy", *options)[0].tolist()

    assert draw() == draw("--seed", "0") != draw("--seed", "7") == draw("--seed", "7")
    trefoil("run", "model.onnx", "--input", "x.npy", "--seed", "-1", status=2)


@pytest.mark.parametrize("text", [NONZERO, LOOP], ids=["nonzero", "loop"])
@pytest.mark.parametrize("data", [["--input", "x.npy"], ["--shape", "x=1,4"]], ids=["input", "shape"])
def test_bench_profiles_every_node(trefoil, text, data):
    report = trefoil.report("bench", save(text), *data, "--warmup", "0", "--runs", "2", "--trace", "trace.json")
    assert sum(node["share_of_time"] for node in report["nodes"]) == pytest.approx(1)
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert sum(event.get("cat") == "cpu" for event in events) == 2 * len(report["nodes"])


def test_eval_finds_scores_that_have_no_shape_before_a_run(trefoil):
    arguments = ["eval", save(POSITIVE_ELEMENTS), "--data", "data.npy", "--labels", "labels.npy"]
    np.save("labels.npy", [1, 0])
    np.save("data.npy", np.float32([[1, 2, -1], [-1, 5, 3]]))
    assert trefoil.report(*arguments)["top_1"] == 1
    np.save("data.npy", np.float32([[1, 2, -1], [-1, 5, -3]]))
    assert "sample 1 gives [1], and the first gave 2" in trefoil(*arguments, status=1).stderr


@pytest.mark.parametrize("text", [NONZERO, LOOP], ids=["nonzero", "loop"])
@pytest.mark.parametrize(
    "command", [["diff"], ["compile", "-o", "made"], ["quantize", "--calibration", "x.npy", "-o", "made"]]
)
def test_commands_that_need_every_shape_refuse(trefoil, text, command):
    assert "depend on values" in trefoil(command[0], save(text), *command[1:], "--shape", "x=1,4", status=1).stderr
    assert not Path("made").exists()


def test_check_lists_the_shapes_that_it_checked(trefoil):
    def shapes(text):
        report = trefoil.report("check", save(text), "--shape", "x=1,4")
        return [port["shape"] for port in report["inputs"] + report["outputs"]]

    assert shapes(RANDOM) == [[1, 4], [1, 4]]
    assert shapes(POSITIVE_ELEMENTS) == [[1, 4], None]


def test_a_profile_counts_the_work_of_shapes_that_depend_on_values(trefoil):
    g = Graph()
    kept = g.Compress(g.input(g.floats(40, 6)), g.input(np.arange(40) < 37), axis=0)
    arguments = g.save(g.MatMul(kept, g.floats(6, 5)))
    report = trefoil.report("bench", *arguments, "--profile", "--warmup", "0", "--runs", "1")
    assert sum(node["macs"] for node in report["nodes"]) == 37 * 6 * 5
