"""Builds small ONNX models, and compares what Trefoil makes of them with ONNX's reference evaluator."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

MODEL = Path("model.onnx")


class Graph:
    """Tensors are their names. `graph.Relu(x)` adds a node, and any argument that is not a name becomes a constant."""

    def __init__(self, seed=0, opset=21):
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.constants, self.ports, self.feeds = [], [], [], {}

    def floats(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def input(self, array, declared=None):
        name = f"input{len(self.ports)}"
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.ports.append(helper.make_tensor_value_info(name, element, declared or array.shape))
        self.feeds[name] = array
        return name

    def name_of(self, operand):
        if isinstance(operand, str):
            return operand
        array = np.float32(operand) if isinstance(operand, float) else np.asarray(operand)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*operands, **attributes):
            output = f"{operator}{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, list(map(self.name_of, operands)), [output], **attributes))
            return output

        return add

    def results(self, count):
        """Gives the last node this many outputs, and returns their names."""
        names = self.nodes[-1].output
        names.extend([f"{names[0]}_{i}" for i in range(1, count)])
        return list(names)

    def model(self, *outputs, element=TensorProto.UNDEFINED):
        ports = [helper.make_tensor_value_info(name, element, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.ports, ports, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])

    def expected(self, *outputs):
        return ReferenceEvaluator(self.model(*outputs)).run(None, self.feeds)

    def input_arguments(self):
        for name, array in self.feeds.items():
            np.save(f"{name}.npy", array)
        return [word for name in self.feeds for word in ["--input", f"{name}.npy"]]

    def save(self, *outputs, **options):
        """Gives the arguments of `trefoil run`."""
        onnx.save(self.model(*outputs), MODEL, **options)
        return [MODEL, *self.input_arguments()]

    def check(self, trefoil, *outputs, backend="cpu", atol=1e-5):
        results = trefoil.outputs(*self.save(*outputs), "--backend", backend)
        for got, wanted in zip(results, self.expected(*outputs), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=atol, strict=True)
        return results


def operators_run(trefoil):
    """What is left of the saved model after fusion, but for reshapes, which move nothing."""
    report = json.loads(trefoil("bench", MODEL, "--json", "--warmup", "0", "--runs", "1").stdout)
    return [node["op"] for node in report["nodes"] if not node["op"].startswith("Reshape")]


def layers_imported_for_each_shape(trefoil, graph):
    """The nodes of the saved model that could not be imported once for all extents of its open axes."""
    report = trefoil.report("bench", MODEL, *graph.input_arguments(), "--warmup", "0", "--runs", "1")
    return [node["op"] for node in report["nodes"] if node["kernel"] == "subgraph"]
