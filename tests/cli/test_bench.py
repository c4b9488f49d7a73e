import json
from itertools import combinations, pairwise
from pathlib import Path

import pytest
from paths import FLOAT_MODEL, INT8_MODEL
from tiny_models import identity_model

ONCE = ["--warmup", "0", "--runs", "1"]
UNHURRIED = [*ONCE, "--seconds", "3000"]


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
    layers = json.loads(trefoil("bench", "--backend", "cpu", "--json", "--only", "layers", *UNHURRIED).stdout)["layers"]
    assert len({(layer["name"], layer["type"]) for layer in layers}) == len(layers) == 36
    assert {"conv3x3s2_224x224x3_32", "dw5x5s1_14x14x480", "softmax_1000"} < {layer["name"] for layer in layers}
    assert {layer["backend"] for layer in layers} == {"cpu"}


def test_the_device_report_times_networks_and_recommends_options_that_work(trefoil):
    report = trefoil.report("bench", "--backend", "cpu", "--threads", "1", "--only", "mobilenet_v1", *UNHURRIED)
    assert report["cores"] >= 1
    assert [(peak["name"], peak["type"]) for peak in report["peaks"]] == [
        *[("compute", name) for name in ("f32", "f16", "int8")],
        ("bandwidth", "f32"),
    ]
    assert [network["type"] for network in report["networks"]] == ["int8", "f32", "f16"]
    for network in report["networks"]:
        figures = ["median_ms", "p90_ms", "cold_start_ms", "warm_start_ms", "arena_bytes", "share_of_peak"]
        assert min(network[figure] for figure in figures) > 0
    assert [advice["models"] for advice in report["recommendations"]] == ["float", "int8"]
    for advice in report["recommendations"]:
        trefoil("bench", FLOAT_MODEL, *advice["options"].split(), *ONCE)


def test_what_there_is_no_time_for_is_listed(trefoil):
    report = trefoil.report("bench", "--backend", "reference", "--only", "layers", "--seconds", "0.000001")
    assert (report["layers"], len(report["left_out"])) == ([], 4 + 36)
    assert "'nothing'" in trefoil("bench", "--only", "nothing", status=1).stderr


def test_the_memory_plan_keeps_live_tensors_apart(trefoil):
    report = trefoil.report("bench", INT8_MODEL, "--profile", *ONCE)
    assert 0 <= report["arena_bytes"] - max(block["offset"] + block["bytes"] for block in report["arena"]) < 256
    for a, b in combinations(report["arena"], 2):
        if a["first"] <= b["last"] and b["first"] <= a["last"]:
            assert a["offset"] + a["bytes"] <= b["offset"] or b["offset"] + b["bytes"] <= a["offset"]


def test_a_trace_has_every_node_of_every_timed_run_in_order(trefoil):
    nodes = trefoil.report("bench", INT8_MODEL, "--runs", "3", "--trace", "trace.json")["nodes"]
    slices = [event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event.get("cat") == "cpu"]
    assert [event["name"] for event in slices] == 3 * [node["name"] for node in nodes]
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(slices))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_two_reports_are_set_side_by_side(trefoil, encoding):
    report = trefoil.report("bench", INT8_MODEL, *ONCE)
    Path("a.json").write_text(json.dumps(report | {"median_ms": 3.0}), encoding)
    Path("b.json").write_text(json.dumps(report | {"median_ms": 1.5}), encoding)
    figures = trefoil.report("bench", "--compare", "a.json", "b.json")["figures"]
    assert figures[0] == {"of": "model", "figure": "median_ms", "a": 3.0, "b": 1.5, "b_gain": 2.0}
    assert "2.000" in trefoil("bench", "--compare", "a.json", "b.json").stdout


@pytest.mark.parametrize("text", ["", "[1]", '{"runs": 3}', '{"nodes": 1, "median_ms": "x"}'])
def test_other_files_are_not_compared(trefoil, text):
    Path("other.json").write_text(text)
    assert "'other.json' is not a report" in trefoil("bench", "--compare", "other.json", "other.json", status=1).stderr
