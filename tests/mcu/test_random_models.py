"""Random graphs on each core, with and without a limit on RAM, against the host's reference.

TREFOIL_MCU_SEEDS is the number of graphs for each core.
"""

import os
import re
from dataclasses import replace

import numpy as np
import pytest
from emulation.cores import CLANG, CORES, GCC, TARGETS, FirmwareError, call
from emulation.models import TREFOIL, compile_model, run_compiled
from random_models import ADD, RandomGraph, TypedGraph, write_random_model, write_recurrent_model, write_typed_model

SEEDS = int(os.environ.get("TREFOIL_MCU_SEEDS", "3"))
KINDS = ["int8", "int4", "uint8", "int16", "float32"]
# Only `generic` runs the portable loops that Cortex-M0 has in assembly.
BUILDS = [*((core, compiler) for core in CORES for compiler in (GCC, CLANG)), ("generic", GCC)]
each_build = pytest.mark.parametrize(("core", "compiler"), BUILDS)


def least_ram(model, core):
    with pytest.raises(FirmwareError, match="the least RAM") as refusal:
        compile_model(model, model.parent / "never", ["--target", core, "--max-ram", "1"])
    return int(re.search(r"can reach is (\d+) bytes", str(refusal.value))[1])


def check(model, inputs, core, limit=None, compiler=GCC):
    """Returns the compiler's report, with the count of instructions."""
    folder = model.parent / f"limit-{limit}"
    report = compile_model(model, folder, ["--target", core, *(["--max-ram", str(limit)] if limit else [])])
    options = ["--backend", "reference", "--output-dir", folder]
    for i, array in enumerate(inputs):
        np.save(folder / f"input{i}.npy", array)
        options += ["--input", folder / f"input{i}.npy"]
    call([*TREFOIL, "run", model, *options])

    run = run_compiled(replace(TARGETS[core], compiler=compiler), folder, report, [inputs], self_test=False)
    for i, output in enumerate(run.frames[0]):
        expected = np.load(folder / f"{i}.npy").astype(float)
        # Floats are added in another order.
        tolerance = 1e-5 * np.abs(expected).max() if output.dtype == np.float32 else 0
        np.testing.assert_allclose(output, expected, 0, tolerance, err_msg=f"output {i}, limit {limit}")
    assert run.figures["stack_bytes"] < 2048
    assert limit is None or run.figures["ram_bytes"] <= limit
    return report | {"instructions": run.figures["instructions"]}


@pytest.mark.parametrize(("seed", "core"), list(enumerate([*CORES] * SEEDS)))
def test_a_random_graph_gives_the_hosts_bytes_at_any_limit(seed, core, tmp_path):
    model = tmp_path / "model.tflite"
    inputs = [write_random_model(model, seed)]
    most, least = check(model, inputs, core)["arena_bytes"], least_ram(model, core)
    for limit in {least, (least + most) // 2}:
        check(model, inputs, core, limit)
    check(model, inputs, core, least, CLANG)


def reference_operators(report):
    return {layer["op"] for layer in report["layers"] if layer["kernel"] == "reference"}


@each_build
@pytest.mark.parametrize("kind", KINDS)
def test_every_tuned_kernel_gives_the_hosts_results(kind, core, compiler, tmp_path):
    model, seed = tmp_path / "model.tflite", SEEDS * 100 + KINDS.index(kind) * 10 + BUILDS.index((core, compiler))
    report = check(model, [write_typed_model(model, seed, kind)], core, compiler=compiler)
    untuned = {"float32": {"FullyConnected", "Pooling", "ReduceMean", "Scale", "Softmax"}, "int16": {"PRelu"}}
    assert reference_operators(report) <= untuned.get(kind, set())
    assert any(layer["kernel"].endswith("_int4") for layer in report["layers"]) == (kind == "int4")
    assert any(layer["kernel"].endswith("_wide") for layer in report["layers"]) == (kind == "int16")


@each_build
def test_recurrent_layers_give_the_hosts_bytes(core, compiler, tmp_path):
    model, seed = tmp_path / "model.tflite", SEEDS * 100 + BUILDS.index((core, compiler))
    report = check(model, [write_recurrent_model(model, seed)], core, compiler=compiler)
    assert reference_operators(report) == set()


@pytest.mark.parametrize(("kind", "core"), [("uint8", "cortex-m0"), ("int16", "cortex-m4"), ("float32", "cortex-m55")])
def test_only_the_tightest_limit_costs_a_tuned_kernel_its_scratch(kind, core, tmp_path):
    graph, model = TypedGraph(0, kind), tmp_path / "model.tflite"
    x = graph.computed((1, 40, 7, 3))
    wide = graph.plain_depthwise(graph.prelu(graph.plain_convolution(x, (3, 3), 19)))
    graph.save(model, [x], [graph.plain_convolution(wide, (3, 3), 5)])
    inputs, least = [graph.convert(graph.bytes(x.shape), x.scale, x.zero_point)[2]], least_ram(model, core)
    assert "Convolution" in reference_operators(check(model, inputs, core, least))
    roomy = check(model, inputs, core, least + 1600)
    assert "Convolution" not in reference_operators(roomy)
    assert "streamed" in {layer["memory"] for layer in roomy["layers"]}


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_prelu_takes_three_instructions_an_element_on_helium(compiler, tmp_path):
    graph, model = RandomGraph(0), tmp_path / "model.tflite"
    x = graph.computed((1, 22, 22, 28))
    graph.save(model, [x], [graph.prelu(x)])
    values = graph.bytes(x.shape)
    assert check(model, [values], "cortex-m55", compiler=compiler)["instructions"] <= 3 * values.size


def test_int4_weights_take_half_the_flash(tmp_path):
    sizes = {}
    for kind in ("int8", "int4"):
        graph, model = TypedGraph(0, kind), tmp_path / f"{kind}.tflite"
        x = graph.computed((1, 2, 2, 64))
        graph.save(model, [x], [graph.plain_convolution(x, (1, 1), 32)])
        sizes[kind] = compile_model(model, tmp_path / kind, [])["flash_bytes"]
    assert sizes["int8"] - sizes["int4"] == 64 * 32 // 2


def test_thousands_of_tensors_wait_at_once(tmp_path):
    graph, model, shape = RandomGraph(0), tmp_path / "model.tflite", (1, 2, 2, 4)
    x = graph.computed(shape)
    branches = [graph.operator(ADD, [x, x], graph.computed(shape)) for _ in range(10_000)]
    graph.save(model, [x], branches)
    # The last branch overwrites the input.
    assert compile_model(model, tmp_path / "firmware", [])["arena_bytes"] == 16 * len(branches)


def test_a_stream_that_would_read_many_images_stays_within_the_stack(tmp_path):
    graph, model, shape = RandomGraph(0), tmp_path / "model.tflite", (1, 100, 2, 3)
    inputs = [graph.computed(shape) for _ in range(30)]
    wide, total = graph.plain_convolution(inputs[0], (3, 3), 65), inputs[0]
    for each in inputs[1:]:
        total = graph.operator(ADD, [total, each], graph.computed(shape))
    narrow = graph.plain_convolution(wide, (3, 3), 3)
    graph.save(model, inputs, [graph.operator(ADD, [total, narrow], graph.computed(shape))])
    check(model, [graph.bytes(shape) for _ in inputs], "cortex-m4", least_ram(model, "cortex-m4"))


def test_an_image_may_be_all_padding(tmp_path):
    graph, model = RandomGraph(0), tmp_path / "model.tflite"
    empty = graph.computed((1, 0, 9, 8))
    wide = graph.plain_convolution(graph.pad(empty, (4, 4), (0, 0)), (3, 3), 40)
    graph.save(model, [empty], [graph.plain_convolution(wide, (1, 1), 1)])
    check(model, [graph.bytes(empty.shape)], "cortex-m4", least_ram(model, "cortex-m4"))


@pytest.mark.parametrize("name", ["features", "math", "2nd", "a-b", "a*/"])
def test_a_name_that_would_break_the_source_is_refused(name, tmp_path):
    write_random_model(tmp_path / "model.tflite", 0, blocks=1)
    with pytest.raises(FirmwareError, match="the name"):
        compile_model(tmp_path / "model.tflite", tmp_path, ["--target", "generic", "--name", name])
