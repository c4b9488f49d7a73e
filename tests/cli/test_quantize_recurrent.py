"""`trefoil quantize` on recurrent layers and on models with state."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx import helper, numpy_helper
from tflite_models import Model, Node, Tensor, options

UNITS, DEPTH, STEPS = 96, 10, 6
RANDOM = np.random.default_rng(1)


def normal(*shape, scale=1.0):
    return np.float32(RANDOM.normal(0, scale, shape))


def run_in_litert(path, frames):
    """One after another, as real numbers."""
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    [given], [wanted] = interpreter.get_input_details(), interpreter.get_output_details()
    results = []
    for frame in frames:
        interpreter.set_tensor(given["index"], frame)
        interpreter.invoke()
        results.append(interpreter.get_tensor(wanted["index"]))
    return np.stack(results)


def cosine(a, b):
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize(
    ("op", "gates", "attributes"), [("RNN", 1, {}), ("GRU", 3, {"linear_before_reset": 1}), ("LSTM", 4, {})]
)
def test_the_steps_of_a_layer_are_integer_and_share_their_weights(trefoil, op, gates, attributes):
    rows = gates * UNITS
    constants = {
        "W": normal(1, rows, DEPTH, scale=0.3),
        "R": normal(1, rows, UNITS, scale=0.08),
        "B": normal(1, 2 * rows, scale=0.2),
    }
    graph = helper.make_graph(
        [helper.make_node(op, ["x", *constants], ["y"], hidden_size=UNITS, **attributes)],
        "recurrent",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [STEPS, 2, DEPTH])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [STEPS, 1, 2, UNITS])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "float.onnx")
    samples = normal(20, STEPS, 2, DEPTH)
    np.save("samples.npy", samples)
    trefoil(
        "quantize", "float.onnx", "--calibration", "samples.npy", "-o", "q.tflite", "--float-io", "--min-cosine", "0"
    )

    np.save("x.npy", samples[0])
    trefoil("run", "float.onnx", "--input", "x.npy", "--output-dir", "float")
    assert cosine(run_in_litert("q.tflite", samples[:1]), np.load("float/0.npy")) > 0.995
    trefoil(
        "quantize",
        "float.onnx",
        "--calibration",
        "samples.npy",
        "-o",
        "kept.tflite",
        "--float-io",
        f"--keep-float={op}",
    )
    assert cosine(run_in_litert("kept.tflite", samples[:1]), np.load("float/0.npy")) > 0.999999
    report = trefoil.report("compile", "q.tflite", "-o", "firmware")
    assert rows * UNITS < report["flash_bytes"] < 2 * rows * UNITS + 8192
    tensors = Interpreter("q.tflite")
    weights = next(t for t in tensors.get_tensor_details() if t["shape"].tolist() == [rows, UNITS])
    assert Path("q.tflite").read_bytes().count(tensors.get_tensor(weights["index"]).tobytes()) == 1


@pytest.mark.parametrize("flags", [[], ["--float-io"]])
@pytest.mark.parametrize("outputs", [["last"], ["all", "last"]])
def test_the_ports_keep_their_names(trefoil, outputs, flags):
    graph = helper.make_graph(
        [helper.make_node("RNN", ["x", "W", "R"], ["all", "last"], hidden_size=4)],
        "recurrent",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [STEPS, 2, DEPTH])],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(normal(1, 4, depth, scale=0.1), name) for name, depth in [("W", DEPTH), ("R", 4)]],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "float.onnx")
    np.save("samples.npy", normal(4, STEPS, 2, DEPTH))
    report = trefoil.report("quantize", "float.onnx", "--calibration", "samples.npy", "-o", "q.tflite", *flags)
    assert [port["name"] for port in report["inputs"] + report["outputs"]] == ["x", *outputs]


@pytest.mark.parametrize("scheme", ["int8", "int16", "dynamic-int8"])
def test_state_is_carried_from_run_to_run(trefoil, scheme):
    arrays = [
        normal(UNITS, DEPTH, scale=0.2),
        normal(UNITS, UNITS, scale=0.09),
        normal(UNITS, scale=0.1),
        normal(1, UNITS),
    ]
    inputs = [Tensor(normal(1, DEPTH)), *(Tensor(array, is_constant=True) for array in arrays)]
    model = Model([Node("RNN", inputs, options=options("RNN", fusedActivationFunction=4))])
    state = model.graph.tensors[model.graph.operators[0].inputs[4]]
    state.isVariable, state.buffer = True, 0
    Path("float.tflite").write_bytes(bytes(model))
    frames = normal(30, 1, DEPTH)
    np.save("frames.npy", frames)
    trefoil(
        "quantize", "float.tflite", "--calibration", "frames.npy", "-o", "q.tflite", "--float-io", f"--scheme={scheme}"
    )

    expected = run_in_litert("float.tflite", frames)
    without_state = np.concatenate([run_in_litert("float.tflite", [frame]) for frame in frames])
    assert cosine(without_state, expected) < 0.9
    assert cosine(run_in_litert("q.tflite", frames), expected) > 0.999
    assert trefoil.report("compile", "q.tflite", "-o", "firmware")["state_bytes"] == UNITS * {
        "int8": 1,
        "int16": 2,
    }.get(scheme, 4)
