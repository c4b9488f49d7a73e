"""Writes the ONNX models that are timed, with every axis fixed: onnx_models.py RECORDED_MODELS OUTPUT_FOLDER"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

INPUT_SHAPES = {
    "fastestdet_f32": [1, 3, 352, 352],
    "ppocr_cls_f32": [1, 3, 48, 192],
    "yunet_n_dynamic_f32": [1, 3, 320, 320],
}


class ResNet50:
    """As an exporter leaves it, with the batch normalisations apart. The weights are seeded noise."""

    def __init__(self) -> None:
        self.generator = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array.astype(np.float32), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape: int) -> str:
        return self.constant(self.generator.normal(0, np.prod(shape[1:]) ** -0.5, shape))

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"{operator}{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def convolution(self, x: str, inputs: int, outputs: int, size: int, stride: int = 1) -> str:
        x = self.node("Conv", x, self.weights(outputs, inputs, size, size), strides=[stride] * 2, pads=[size // 2] * 4)
        statistics = [self.constant(self.generator.uniform(mean - 0.1, mean + 0.1, outputs)) for mean in (1, 0, 0, 1)]
        return self.node("BatchNormalization", x, *statistics)

    def bottleneck(self, x: str, channels: int, width: int, stride: int) -> str:
        y = self.node("Relu", self.convolution(x, channels, width, 1))
        y = self.node("Relu", self.convolution(y, width, width, 3, stride))
        y = self.convolution(y, width, 4 * width, 1)
        shortcut = x if channels == 4 * width else self.convolution(x, channels, 4 * width, 1, stride)
        return self.node("Relu", self.node("Add", y, shortcut))

    def model(self) -> onnx.ModelProto:
        channels = 64
        x = self.node("Relu", self.convolution("image", 3, channels, 7, 2))
        x = self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for width, blocks, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
            for block in range(blocks):
                x = self.bottleneck(x, channels, width, stride if block == 0 else 1)
                channels = 4 * width
        x = self.node("Flatten", self.node("GlobalAveragePool", x))
        x = self.node("Gemm", x, self.weights(1000, channels), self.constant(np.zeros(1000)), transB=1)
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])
        scores = helper.make_tensor_value_info(x, TensorProto.FLOAT, [1, 1000])
        graph = helper.make_graph(self.nodes, "resnet50", [image], [scores], self.constants)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def main() -> None:
    recorded, folder = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    for name, shape in INPUT_SHAPES.items():
        model = onnx.load(recorded / f"{name}.onnx")
        for axis, extent in zip(model.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
            axis.dim_value = extent
        onnx.save(model, folder / f"{name}.onnx")
    onnx.save(ResNet50().model(), folder / "resnet50_f32.onnx")


if __name__ == "__main__":
    main()
