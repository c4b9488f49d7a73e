"""Writes .tflite models of unconnected nodes through LiteRT's schema, and runs them on its reference kernels."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

# These are compared with the kernels that apps get. The first six have no reference kernel. That of the next leaves
# out a window's last neighbour, unlike TensorFlow, and the last one's int8 sums wrap where the scale changes.
WITHOUT_REFERENCE_KERNEL = {
    getattr(schema.BuiltinOperator, name)
    for name in ["CEIL", "CUMSUM", "ELU", "RFFT2D", "ROUND", "SEGMENT_SUM", "LOCAL_RESPONSE_NORMALIZATION", "SUM"]
}


@dataclass
class Tensor:
    """An input of the model, unless it is a constant. A sparse or packed one names its shape."""

    data: np.ndarray
    quantization: tuple | None = None
    is_constant: bool = False
    sparsity: object = None
    shape: tuple | None = None
    dtype: str | None = None


@dataclass
class Result:
    dtype: str
    quantization: tuple | None = None
    shape: tuple = ()


@dataclass
class Node:
    """Inputs are Tensors, Nodes, or else constants in int32. With no results, it has one like its first input."""

    operator: str
    inputs: list
    results: list = field(default_factory=list)
    options: object = None


def options(kind, **fields):
    table = getattr(schema, f"{kind}OptionsT")()
    assert set(fields) <= set(vars(table))
    vars(table).update(fields)
    return table


def record(kind, **fields):
    table = getattr(schema, f"{kind}T")()
    vars(table).update(fields)
    return table


class Model:
    def __init__(self, nodes, inputs=()):
        self.graph = record("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        self.file = record("Model", version=3, subgraphs=[self.graph], operatorCodes=[], buffers=[record("Buffer")])
        self.inputs = []
        self.add_nodes(nodes, inputs)

    def add_nodes(self, nodes, inputs):
        self.shared = {}
        for tensor in inputs:
            self.shared[id(tensor)] = self.add_input(tensor)
        for node in nodes:
            self.graph.outputs += self.add_node(node) if isinstance(node, Node) else [self.add_input(node)]

    def add_tensor(self, dtype, shape, quantization, **fields):
        if quantization:
            scales, zero_point = np.array(quantization[0], np.float32, ndmin=1), quantization[1]
            fields["quantization"] = record(
                "QuantizationParameters", scale=scales, zeroPoint=[zero_point] * len(scales)
            )
        index = len(self.graph.tensors)
        code = getattr(schema.TensorType, str(dtype).upper())
        self.graph.tensors.append(record("Tensor", name=f"t{index}", type=code, shape=list(shape), **fields))
        return index

    def add_input(self, given):
        if id(given) in self.shared:
            return self.shared[id(given)]
        if isinstance(given, Node):
            return self.add_node(given)[0]
        tensor = given if isinstance(given, Tensor) else Tensor(np.array(given, np.int32), is_constant=True)
        description = tensor.dtype or tensor.data.dtype, tensor.shape or tensor.data.shape, tensor.quantization
        if tensor.is_constant:
            self.file.buffers.append(record("Buffer", data=np.frombuffer(tensor.data.tobytes(), np.uint8)))
            return self.add_tensor(*description, buffer=len(self.file.buffers) - 1, sparsity=tensor.sparsity)
        self.inputs.append(tensor.data)
        self.graph.inputs.append(self.add_tensor(*description))
        return self.graph.inputs[-1]

    def add_node(self, node):
        inputs = [self.add_input(each) for each in node.inputs]
        results = node.results or [Result(node.inputs[0].data.dtype, node.inputs[0].quantization)]
        outputs = [self.add_tensor(each.dtype, each.shape, each.quantization) for each in results]
        operator = record("Operator", opcodeIndex=len(self.file.operatorCodes), inputs=inputs, outputs=outputs)
        if isinstance(node.options, bytes):
            operator.customOptions = np.frombuffer(node.options, np.uint8)
        elif hasattr(schema.BuiltinOptions2, kind := type(node.options).__name__[:-1]):
            operator.builtinOptions2 = node.options
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
        elif node.options:
            operator.builtinOptions = node.options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
        self.graph.operators.append(operator)

        number = getattr(schema.BuiltinOperator, node.operator, schema.BuiltinOperator.CUSTOM)
        code = record("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))
        code.customCode = node.operator if number == schema.BuiltinOperator.CUSTOM else None
        code.version = 2 if node.operator == "BROADCAST_TO" else 1  # LiteRT has no first version of it
        self.file.operatorCodes.append(code)
        return outputs

    def add_subgraph(self, nodes, inputs=()):
        """Gives its number. It takes `inputs`, which its nodes may share, or else the inputs of those nodes."""
        outer = self.graph, self.inputs, self.shared
        self.graph, self.inputs = record("SubGraph", tensors=[], operators=[], inputs=[], outputs=[]), []
        self.add_nodes(nodes, inputs)
        self.file.subgraphs.append(self.graph)
        self.graph, self.inputs, self.shared = outer
        return len(self.file.subgraphs) - 1

    def __bytes__(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.file.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, folder):
        """Gives the arguments with which `trefoil run` runs it."""
        (folder / "model.tflite").write_bytes(bytes(self))
        arguments = ["model.tflite"]
        for i, data in enumerate(self.inputs):
            np.save(folder / f"in{i}.npy", data)
            arguments += ["--input", f"in{i}.npy"]
        return arguments

    def expected(self):
        has_reference = self.file.operatorCodes[0].builtinCode not in WITHOUT_REFERENCE_KERNEL
        kernels = OpResolverType.BUILTIN_REF if has_reference else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = Interpreter(model_content=bytes(self), experimental_op_resolver_type=kernels)
        interpreter.allocate_tensors()
        for index, data in zip(self.graph.inputs, self.inputs, strict=True):
            interpreter.set_tensor(index, data)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in self.graph.outputs]
