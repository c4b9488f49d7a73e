"""Writes seeded models of one layer each: cliff_layers.py TREFOIL_COMMAND FOLDER SEED DRAWS_OF_EACH_OPERATOR

Every layer is an ONNX model in float, and where `trefoil quantize` takes it also a .tflite model in int8. Inputs lie
beside a model in a .npz file. layers.json gives the bytes that each must move and its multiply-adds.
"""

import json
import random
import subprocess
import sys
from collections.abc import Callable, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
CHANNELS = [1, 2, 3, 5, 8, 12, 16, 24, 37, 64, 96, 160, 256, 480]
WIDTHS = [10, 21, 64, 100, 197, 384, 1000, 4096]


class Layer:
    """A model under construction, and the choices that go into it."""

    def __init__(self, operator: str, seed: str) -> None:
        self.operator = operator
        self.pick = random.Random(seed).choice
        self.generator = np.random.default_rng(list(seed.encode()))
        self.inputs: dict[str, Array] = {}
        self.constants: dict[str, Array] = {}
        self.nodes: list[onnx.NodeProto] = []
        self.notes: list[str] = []
        self.macs_per_output = 0
        self.macs = 0

    def image(self, channels: int = 0) -> list[int]:
        channels = channels or self.pick(CHANNELS)
        side = max(7, round((self.pick([50_000, 200_000, 600_000]) / channels) ** 0.5))
        return [1, channels, side, side + self.pick([0, 0, 1, 5])]

    def rows(self) -> list[int]:
        width = self.pick(WIDTHS)
        return [1, self.pick([40_000, 250_000]) // width, width]

    def any_shape(self) -> list[int]:
        return self.image() if self.pick([True, False]) else self.rows()

    def input(self, shape: Sequence[int], least: float = -2, dtype: Any = np.float32) -> str:
        name = f"in{len(self.inputs)}"
        values = self.generator.uniform(least, 2, shape)
        self.inputs[name] = (values > 1 if dtype == np.bool_ else values).astype(dtype)
        self.notes.append("x".join(map(str, shape)))
        return name

    def constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        array = np.asarray(value)
        self.constants[name] = array.astype(np.float32) if array.dtype == np.float64 else array
        return name

    def weights(self, *shape: int) -> str:
        return self.constant(self.generator.normal(0, 0.05, shape))

    def add(self, *inputs: str, outputs: int = 1, note: object = "", **attributes: Any) -> None:
        names = [f"out{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(self.operator.split("-")[0], inputs, names, **attributes))
        self.notes += ["".join(letter for letter in str(note).replace(", ", ".") if letter not in "[]() ")]

    def model(self) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self.inputs.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.nodes[-1].output]
        constants = [numpy_helper.from_array(array, name) for name, array in self.constants.items()]
        graph = helper.make_graph(self.nodes, "layer", inputs, outputs, constants)
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
        return onnx.shape_inference.infer_shapes(model)


def convolution(layer: Layer) -> None:
    shape = layer.image()
    channels, size, stride = shape[1], layer.pick([1, 3, 3, 5, 7]), layer.pick([1, 1, 2])
    outputs, groups = layer.pick(CHANNELS[:-2]), 1
    if layer.operator == "Conv-depthwise":
        outputs, groups, size = channels * layer.pick([1, 1, 1, 2]), channels, max(size, 3)
    elif layer.operator == "Conv-grouped":
        groups = layer.pick([2, 4, 8, 32])
        shape = layer.image(groups * layer.pick([2, 4, 8, 12]))
        channels = outputs = shape[1]
    dilation = layer.pick([1, 1, 1, 2]) if stride == 1 else 1
    layer.macs_per_output = size * size * channels // groups
    layer.add(
        layer.input(shape),
        layer.weights(outputs, channels // groups, size, size),
        layer.weights(outputs),
        note=f"o{outputs}k{size}s{stride}d{dilation}g{groups}",
        strides=[stride] * 2,
        dilations=[dilation] * 2,
        pads=[size // 2 * dilation] * 4,
        group=groups,
    )


def convolution_1d(layer: Layer) -> None:
    channels, outputs, size = layer.pick([1, 32, 80, 192]), layer.pick([1, 32, 96, 256]), layer.pick([3, 7, 11])
    layer.macs_per_output = size * channels
    x = layer.input([1, channels, layer.pick([50, 400, 3000])])
    layer.add(x, layer.weights(outputs, channels, size), note=f"o{outputs}k{size}", pads=[size // 2] * 2)


def transposed_convolution(layer: Layer) -> None:
    shape, outputs, size = layer.image(), layer.pick([1, 3, 16, 40]), layer.pick([2, 3, 4])
    layer.macs = prod(shape) * outputs * size * size
    weights = layer.weights(shape[1], outputs, size, size)
    layer.add(layer.input(shape), weights, note=f"o{outputs}k{size}", strides=[2, 2])


def product(layer: Layer) -> None:
    rows, depth, outputs = layer.pick([1, 3, 20, 197]), layer.pick(WIDTHS[2:]), layer.pick(WIDTHS[:-1])
    layer.macs_per_output = depth
    if layer.operator == "MatMul":
        return layer.add(layer.input([rows, depth]), layer.weights(depth, outputs), note=outputs)
    batch = layer.pick([1, 4, 12])
    return layer.add(layer.input([batch, rows, depth]), layer.input([batch, depth, min(outputs, 197)]))


def recurrent(layer: Layer) -> None:
    steps, batch = layer.pick([1, 20, 100]), layer.pick([1, 1, 4])
    depth, units = layer.pick([40, 128, 257]), layer.pick([32, 100, 256])
    rows = {"LSTM": 4, "GRU": 3, "RNN": 1}[layer.operator] * units
    layer.macs = steps * batch * rows * (depth + units)
    weights = [layer.weights(1, rows, depth), layer.weights(1, rows, units), layer.weights(1, 2 * rows)]
    variant: dict[str, Any] = {"linear_before_reset": 1} if layer.operator == "GRU" else {}
    layer.add(layer.input([steps, batch, depth]), *weights, note=units, hidden_size=units, **variant)


def pooling(layer: Layer) -> None:
    size, stride = layer.pick([(2, 2), (3, 1), (3, 2), (5, 1), (7, 4)])
    window: dict[str, Any] = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [(size - 1) // 2] * 4}
    layer.add(layer.input(layer.image()), note=f"k{size}s{stride}", **window)


def unary(layer: Layer) -> None:
    layer.add(layer.input(layer.any_shape(), least=0.01 if layer.operator in ("Sqrt", "Log") else -2))


def binary(layer: Layer) -> None:
    shape = layer.any_shape()
    kept = layer.pick([range(len(shape)), [], [1], [len(shape) - 1]])
    other = [extent if axis in kept else 1 for axis, extent in enumerate(shape)]
    x = layer.input(shape, least=0.01)
    if layer.operator == "Pow":
        exponent = layer.pick([2.0, 3.0, 0.5, 1.7])
        return layer.add(x, layer.constant(exponent), note=exponent)
    if layer.operator == "Where":
        return layer.add(layer.input(shape, least=0, dtype=np.bool_), x, layer.input(other))
    if layer.operator == "PRelu":
        return layer.add(x, layer.weights(*other), note=other)
    return layer.add(x, layer.input(other, least=0.01))


def cast(layer: Layer) -> None:
    types = [np.float32, layer.pick([np.uint8, np.int32, np.int64, np.bool_])][:: layer.pick([1, -1])]
    to = helper.np_dtype_to_tensor_dtype(np.dtype(types[1]))
    layer.add(layer.input(layer.any_shape(), 0, types[0]), note="-".join(np.dtype(t).name for t in types), to=to)


def reduction(layer: Layer) -> None:
    shape = layer.any_shape()
    axes = layer.pick([[1], [-1], [-2, -1]])
    layer.add(layer.input(shape), layer.constant(axes), note=axes)


def along_an_axis(layer: Layer) -> None:
    axis = layer.pick([1, -1])
    x = layer.input(layer.any_shape())
    if layer.operator == "CumSum":
        return layer.add(x, layer.constant(axis), note=axis)
    return layer.add(x, note=axis, axis=axis)


def top_k(layer: Layer) -> None:
    count = layer.pick([1, 5, 10])
    layer.add(layer.input(layer.rows()), layer.constant([count]), outputs=2, note=count)


def normalization(layer: Layer) -> None:
    is_by_row = layer.operator == "LayerNormalization"
    shape = layer.rows() if is_by_row else layer.image()
    count = 4 if layer.operator == "BatchNormalization" else 2
    parameters = [layer.constant(layer.generator.uniform(0.5, 1, shape[-1 if is_by_row else 1])) for _ in range(count)]
    layer.add(layer.input(shape), *parameters)


def movement(layer: Layer) -> None:
    shape = layer.image(layer.pick([4, 12, 64]) if layer.operator == "DepthToSpace" else 0)
    x = layer.input(shape)
    match layer.operator:
        case "Transpose":
            order = layer.pick([[0, 2, 3, 1], [0, 3, 1, 2], [0, 2, 1, 3], [0, 1, 3, 2]])
            layer.add(x, note=order, perm=order)
        case "Concat":
            axis = layer.pick([1, 1, 3])
            layer.add(x, layer.input(shape), note=axis, axis=axis)
        case "Pad":
            mode = layer.pick(["constant", "reflect", "edge"])
            layer.add(x, layer.constant([0, 0, 2, 2] * 2), note=mode, mode=mode)
        case "Slice":
            step = layer.pick([1, 2])
            layer.add(x, *map(layer.constant, ([1, 1], shape[2:], [2, 3], [step] * 2)), note=step)
        case "Resize":
            mode, scale = layer.pick(["nearest", "linear"]), layer.pick([2.0, 2.0, 0.5, 1.5])
            layer.add(x, "", layer.constant([1, 1, scale, scale]), note=f"{mode}{scale}", mode=mode)
        case "Gather":
            axis = layer.pick([1, 2, 3])
            layer.add(x, layer.constant(layer.generator.permutation(shape[axis])), note=axis, axis=axis)
        case "Tile":
            layer.add(x, layer.constant([1, 1, 2, 2]))
        case _:
            layer.add(x, blocksize=2)


def short_axes(layer: Layer) -> None:
    """Many small blocks, such as the channels of a group or the coordinates of a joint."""
    short = [2, 3, 4, 7, 12]
    rows, columns = layer.pick(short), layer.pick(short)
    shape = [2, layer.pick([50_000, 300_000]) // (2 * rows * columns), rows, columns]
    x = layer.input(shape)
    match layer.operator:
        case "Sub-short":
            layer.add(x, layer.input(layer.pick([[2, 1, rows, 1], [2, 1, 1, columns], [*shape[:3], 1]])))
        case "MatMul-short":
            layer.macs_per_output = columns
            layer.add(x, layer.input([2, layer.pick([1, shape[1]]), columns, layer.pick(short)]))
        case "Transpose-short":
            order = layer.pick([[0, 1, 3, 2], [0, 3, 1, 2], [1, 3, 2, 0]])
            layer.add(x, perm=order, note=order)
        case "GatherElements":
            axis = layer.pick([1, 3])
            layer.add(x, layer.constant(layer.generator.integers(0, shape[axis], shape)), axis=axis, note=axis)
        case _:
            axes = layer.pick([[1, 3], [2], [3]])
            layer.add(x, layer.constant(axes), note=axes)


OPERATORS: dict[Callable[[Layer], None], str] = {
    convolution: "Conv Conv-depthwise Conv-grouped",
    convolution_1d: "Conv-1d",
    transposed_convolution: "ConvTranspose",
    product: "MatMul MatMul-variable",
    recurrent: "LSTM GRU RNN",
    pooling: "MaxPool AveragePool",
    unary: "Relu Sigmoid Tanh HardSwish Gelu Erf Exp Log Sqrt Sin Floor Round Elu Softplus Reciprocal",
    binary: "Add Mul Div Max Pow Less Equal Where PRelu",
    cast: "Cast",
    reduction: "ReduceMean ReduceSum ReduceMax ReduceMin ReduceL2",
    along_an_axis: "Softmax LogSoftmax ArgMax CumSum",
    top_k: "TopK",
    normalization: "LayerNormalization InstanceNormalization BatchNormalization",
    movement: "Transpose Concat Pad Slice Resize Gather Tile DepthToSpace",
    short_axes: "Sub-short MatMul-short Transpose-short GatherElements ReduceMean-short ReduceMax-short",
}


def write_quantized(command: str, model: Path, layer: Layer) -> Path | None:
    quantized = model.with_suffix(".tflite")
    arguments: list[str | Path] = [command, "quantize", model, "--min-cosine", "0", "-o", quantized]
    for name, array in layer.inputs.items():
        np.save(model.with_name(f"{name}.npy"), array[None])
        arguments += ["--calibration", model.with_name(f"{name}.npy")]
    if subprocess.run(arguments, capture_output=True, check=False).returncode != 0:
        return None
    ports = Interpreter(str(quantized)).get_input_details()
    if any(port["dtype"] != np.int8 for port in ports):
        return None
    inputs = {f"in{i}": layer.generator.integers(-127, 128, port["shape"], np.int8) for i, port in enumerate(ports)}
    np.savez(f"{quantized}.npz", allow_pickle=False, **inputs)
    return quantized


def main() -> None:
    command, folder, seed, draws = sys.argv[1], Path(sys.argv[2]), sys.argv[3], int(sys.argv[4])
    folder.mkdir(parents=True, exist_ok=True)
    work = {}
    for build, operator in ((build, name) for build, names in OPERATORS.items() for name in names.split()):
        for draw in range(draws):
            layer = Layer(operator, f"{seed} {operator} {draw}")
            build(layer)
            model = folder / ("_".join(filter(None, [operator, *layer.notes])) + ".onnx")
            onnx.save(layer.model(), model)
            np.savez(f"{model}.npz", allow_pickle=False, **layer.inputs)
            outputs = onnxruntime.InferenceSession(model).run(None, layer.inputs)
            arrays = [*layer.inputs.values(), *layer.constants.values(), *outputs]
            macs = layer.macs + layer.macs_per_output * outputs[0].size
            work[model.name] = {"bytes": sum(array.nbytes for array in arrays), "macs": macs}
            if quantized := write_quantized(command, model, layer):
                work[quantized.name] = {"bytes": sum(array.size for array in arrays), "macs": macs}
    (folder / "layers.json").write_text(json.dumps(work))


if __name__ == "__main__":
    main()
