import json

from paths import INT8_MODEL
from tiny_models import identity_model

ONCE = ["--warmup", "0", "--runs", "1"]


def test_json_describes_what_ran(trefoil, backend):
    report = json.loads(trefoil("bench", INT8_MODEL, "--backend", backend, "--json", "--runs", "3").stdout)
    assert {"median_ms", "load_ms", "kernels_compiled"} < report.keys()
    assert report["runs"] == 3
    assert report["kernels_compiled"] == 0 or backend == "opencl"
    assert {tuple(node) for node in report["nodes"]} == {("node", "name", "op", "backend", "kernel")}
    assert {node["backend"] for node in report["nodes"]} == {backend}


def test_profile_times_every_node(trefoil):
    nodes = json.loads(trefoil("bench", INT8_MODEL, "--json", "--profile").stdout)["nodes"]
    assert {type(node["median_ms"]) for node in nodes} == {float}


def test_text_lists_the_same_kernels(trefoil):
    nodes = json.loads(trefoil("bench", INT8_MODEL, "--json", *ONCE).stdout)["nodes"]
    lines = trefoil("bench", INT8_MODEL, *ONCE).stdout.splitlines()
    assert all(node["kernel"] in line for node, line in zip(nodes, lines[1:], strict=False))
    assert any(line.startswith("median_ms") for line in lines)


def test_json_survives_any_name(trefoil):
    model = identity_model([2], names=["in", b'"\\\n\xff\xc3\xa9'])
    assert json.loads(trefoil("bench", model, "--json", *ONCE).stdout)["nodes"][0]["name"] == '"\\\n\ufffdé'


def test_the_suite_has_twelve_layers_in_three_types(trefoil):
    layers = json.loads(trefoil("bench", "--backend", "cpu", "--json", *ONCE).stdout)["layers"]
    assert len({(layer["name"], layer["type"]) for layer in layers}) == len(layers) == 36
    assert {"conv3x3s2_224x224x3_32", "dw5x5s1_14x14x480", "softmax_1000"} < {layer["name"] for layer in layers}
    assert {layer["backend"] for layer in layers} == {"cpu"}
