"""Real models, which are other people's data and are read from ../shared."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from emulation.cores import CORES
from emulation.models import compile_model, run_compiled
from paths import ROOT

MODELS = ROOT.parent / "shared/cases/models"
pytestmark = [pytest.mark.skipif(not MODELS.is_dir(), reason="no ../shared"), pytest.mark.parametrize("core", CORES)]


def run(core, model, folder, frames, *options):
    return run_compiled(
        core, folder, compile_model(model, folder, ["--target", core, *options]), frames, self_test=True
    )


@pytest.mark.parametrize(("name", "ram"), [("kws", 11_000), ("vww", 44_000), ("resnet8", 24_000)])
def test_models_fit_their_ram(core, name, ram, tmp_path):
    model = MODELS / f"{name}_int8.tflite"
    figures = run(core, model, tmp_path, [[np.load(f"{model}.npz")["in0"]]], f"--max-ram={ram}").figures
    assert figures["ram_bytes"] <= ram
    assert figures["stack_bytes"] < 2048
    assert figures["code_bytes"] < 32768
    assert figures["weight_bytes"] <= 1.1 * model.stat().st_size


# Each ends in a softmax or a logistic, which may be a step off, so the layer before is compared too, and exactly.
@pytest.mark.parametrize("name", ["mnist_lstm", "dtln", "keyword_scrambled", "okay_nabu_stream"])
def test_state_follows_litert_over_a_sequence(core, name, tmp_path):
    model = MODELS / f"{name}_int8.tflite"
    oracle = Interpreter(
        str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF, experimental_preserve_all_tensors=True
    )
    oracle.allocate_tensors()
    [port] = oracle.get_input_details()
    dense = [node for node in oracle._get_ops_details() if node["op_name"] == "FULLY_CONNECTED"][-1]["outputs"][0]
    [tap] = [tensor["name"] for tensor in oracle.get_tensor_details() if tensor["index"] == dense]
    limits = np.iinfo(port["dtype"])
    frames = np.random.default_rng(0).integers(limits.min, limits.max, (30, 1, *port["shape"]), port["dtype"])

    expected = []
    for [frame] in frames:
        oracle.set_tensor(port["index"], frame)
        oracle.invoke()
        expected.append(oracle.get_tensor(dense))
    assert len({array.tobytes() for array in expected}) > 1
    np.testing.assert_equal(
        [tapped for *_, tapped in run(core, model, tmp_path, frames, f"--tap={tap}").frames], expected
    )
