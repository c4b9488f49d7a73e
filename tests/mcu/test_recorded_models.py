"""Real models, which are other people's data and are read from ../shared."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from emulation.cores import CORES
from emulation.models import compile_model, run_compiled
from paths import ROOT

MODELS = ROOT.parent / "shared/cases/models"
pytestmark = [pytest.mark.skipif(not MODELS.is_dir(), reason="no ../shared"), pytest.mark.parametrize("core", CORES)]


def run(core, model, folder, frames, *options):
    return run_compiled(
        CORES[core], folder, compile_model(model, folder, ["--target", core, *options]), frames, self_test=True
    )


@pytest.mark.parametrize(("name", "ram"), [("kws", 11_000), ("vww", 44_000), ("resnet8", 24_000)])
def test_models_fit_their_ram(core, name, ram, tmp_path):
    model = MODELS / f"{name}_int8.tflite"
    figures = run(core, model, tmp_path, [[np.load(f"{model}.npz")["in0"]]], f"--max-ram={ram}").figures
    assert figures["ram_bytes"] <= ram
    assert figures["stack_bytes"] < 2048
    assert figures["code_bytes"] < 32768
    assert figures["weight_bytes"] <= 1.1 * model.stat().st_size


def with_inner_layers_as_outputs(model, path):
    tree = schema.ModelT.InitFromPackedBuf(model.read_bytes())
    graph = tree.subgraphs[0]
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in tree.operatorCodes]
    shown = {schema.BuiltinOperator.FULLY_CONNECTED, schema.BuiltinOperator.SVDF}
    graph.outputs = [*graph.outputs, *(node.outputs[0] for node in graph.operators if codes[node.opcodeIndex] in shown)]
    builder = flatbuffers.Builder()
    builder.Finish(tree.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


@pytest.mark.parametrize("name", ["mnist_lstm", "dtln", "keyword_scrambled", "okay_nabu_stream"])
def test_state_follows_litert_over_a_sequence(core, name, tmp_path):
    model = with_inner_layers_as_outputs(MODELS / f"{name}_int8.tflite", tmp_path / "model.tflite")
    oracle = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    oracle.allocate_tensors()
    [port] = oracle.get_input_details()
    limits = np.iinfo(port["dtype"])
    frames = np.random.default_rng(0).integers(limits.min, limits.max, (30, 1, *port["shape"]), port["dtype"])

    seen = set()
    for [frame], [result, *inner] in zip(frames, run(core, model, tmp_path, frames).frames, strict=True):
        oracle.set_tensor(port["index"], frame)
        oracle.invoke()
        [expected_result, *expected_inner] = [oracle.get_tensor(out["index"]) for out in oracle.get_output_details()]
        np.testing.assert_equal(inner, expected_inner)
        # Each model ends in a softmax or a logistic, which may be one 8-bit step off.
        np.testing.assert_allclose(result.astype(int), expected_result, atol=1 if result.itemsize == 1 else 128)
        seen.add(b"".join(array.tobytes() for array in inner))
    assert len(seen) > 1
