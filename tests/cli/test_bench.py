import json
import platform
import re
import subprocess
from itertools import combinations, pairwise
from pathlib import Path

import pytest
from conftest import LAUNCHER
from paths import FLOAT_MODEL, INT8_MODEL, ROOT
from tiny_models import identity_model

ONCE = ["--warmup", "0", "--runs", "1"]
UNHURRIED = [*ONCE, "--seconds", "3000"]
ONE_CPU_THREAD = ["--backend", "cpu", "--threads", "1"]
SMALL_NETWORK = ["--only", "mobilenet_v1", *UNHURRIED]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64" or bool(LAUNCHER), reason="reads x86's /proc/cpuinfo")


def cpuinfo(field):
    return re.search(rf"(?m)^{field}\s*: (.*)", Path("/proc/cpuinfo").read_text())[1].strip()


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


def test_a_profile_sums_each_operator_and_ranks_the_layers(trefoil):
    report = trefoil.report("bench", INT8_MODEL, "--profile")
    nodes, operators = report["nodes"], report["operators"]
    assert sorted(total["op"] for total in operators) == sorted({node["op"] for node in nodes})
    for total in operators:
        own = [node for node in nodes if node["op"] == total["op"]]
        assert (total["nodes"], total["macs"]) == (len(own), sum(node["macs"] for node in own))
        assert total["total_ms"] == pytest.approx(sum(node["median_ms"] for node in own))
    assert sum(total["share_of_time"] for total in operators) == pytest.approx(1)
    assert operators == sorted(operators, key=lambda total: -total["total_ms"])
    assert report["slowest_nodes"] == sorted(nodes, key=lambda node: -node["median_ms"])[:10]


def test_a_profile_begins_with_the_totals(trefoil):
    sections = trefoil("bench", INT8_MODEL, "--profile", *ONCE).stdout.split("\n\n")
    assert [section.splitlines()[0] for section in sections[:2]] == ["Time by operator", "Slowest layers"]
    assert "Convolution" in sections[0]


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


def test_a_backend_is_recommended_only_if_the_other_was_timed(trefoil):
    advice = trefoil.report("bench", *ONE_CPU_THREAD, *SMALL_NETWORK)["recommendations"]
    assert [("--backend" in each["options"], "OpenCL was not timed" in each["note"]) for each in advice] == 2 * [
        (False, True)
    ]
    report = trefoil.report("bench", "--backend", "reference", *SMALL_NETWORK)
    assert (len(report["networks"]), report["recommendations"]) == (3, [])


def test_a_backend_is_recommended_once_both_were_timed(trefoil, opencl):
    report = trefoil.report("bench", "--backend", "auto", "--threads", "1", *SMALL_NETWORK)
    assert {network["backend"] for network in report["networks"]} == {"cpu", "opencl"}
    assert [each["options"].startswith("--backend ") for each in report["recommendations"]] == [True, True]


def test_the_cpu_is_recommended_where_there_is_nothing_else(trefoil):
    trefoil.hide_opencl()
    advice = trefoil.report("bench", "--backend", "auto", "--threads", "1", *SMALL_NETWORK)["recommendations"]
    assert [each["options"].startswith("--backend cpu") and "note" not in each for each in advice] == [True, True]


def test_rows_are_measured_against_the_hardware(trefoil):
    arguments = ["bench", *ONE_CPU_THREAD, "--only", "conv1x1", *UNHURRIED]
    report = trefoil.report(*arguments)

    def best(kind):
        return max((peak["gmacs_per_s"] for peak in report["hardware_peaks"] if peak["type"] == kind), default=0)

    kernel_peaks = {peak["type"]: peak["gmacs_per_s"] for peak in report["peaks"][:3]}
    is_disturbed = any(peak["share_of_hardware_peak"] > 1.05 for peak in report["peaks"][:3])
    assert not is_disturbed or {peak["timing"] for peak in report["hardware_peaks"]} == {"noisy"}
    assert report["layers"]
    for row in report["layers"]:
        rate = row["gmacs_per_s"]
        share = None if is_disturbed else pytest.approx(rate / (best(row["type"]) or best("f32")))
        assert row.get("share_of_hardware_peak") == share
        assert row["share_of_peak"] == pytest.approx(rate / kernel_peaks[row["type"]])
    text = trefoil(*arguments).stdout
    assert "share_of_hardware_peak" in text
    assert "share_of_peak" not in text


@on_x86
def test_an_x86_processor_is_named_and_each_of_its_instruction_sets_is_timed(trefoil):
    report = trefoil.report("bench", *ONE_CPU_THREAD, "--seconds", "0.001")
    assert report["processor"] == cpuinfo("model name")
    timed = {peak["instructions"] for peak in report["hardware_peaks"]}
    needs = {"SSE2 mulps, addps": "sse2", "AVX2 vfmadd": "avx2", "AVX-512 vfmadd": "avx512bw"}
    for instructions, flag in (needs | {"AVX-512 VNNI vpdpbusd": "avx512_vnni"}).items():
        assert (instructions in timed) == (flag in cpuinfo("flags").split())


def test_arm_cores_are_named_with_the_fastest_first(tmp_path):
    """No machine has every kind of core, so this calls the command's function with made-up ones."""
    (tmp_path / "main.cpp").write_text("""
        #include <cstdio>
        #include "cli/bench/processor_name.h"
        bool trefoil::cpu::Core::is_in_order() const { return model() == 0x41D05; }
        int main() {
          std::puts(trefoil::cli::processor_name({{0, 0x412FD050, 300, 1800000}, {3, 0x411FD440, 1024, 2841600},
                                                  {1, 0x412FD050, 300, 1800000}, {2, 0x410FFFF0, 800, 0}}).c_str());
        }""")
    sources = ["main.cpp", ROOT / "src/cli/bench/processor_name.cpp"]
    subprocess.run(["c++", "-std=c++17", f"-I{ROOT}/src", *sources, "-o", "name"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "name"], text=True) == (
        "1 x Cortex-X1 at 2.84 GHz + 1 x core 0xfff of implementer 0x41 + 2 x Cortex-A55 at 1.8 GHz\n"
    )


def test_a_row_is_marked_by_the_spread_of_its_own_times(trefoil):
    assert trefoil.report("bench", INT8_MODEL, "--runs", "2")["timing"] == "unsure"
    # With no warm-up, the first of so few runs is often slow, and so both marks occur.
    sampling = ["--warmup", "0", "--runs", "3", "--seconds", "3000"]
    layers = trefoil.report("bench", *ONE_CPU_THREAD, "--only", "layers", *sampling)["layers"]
    assert len(layers) == 36
    for row in layers:
        assert row["timing"] == ("noisy" if row["p90_ms"] > 1.25 * row["min_ms"] else "steady")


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
