"""Seeded graphs of the layers that exporters write, in orders and shapes that no exporter would choose.

The importer and the passes match patterns, move transposes and share memory. Here each meets the others' leftovers,
and patterns that are nearly but not quite its own.
"""

import math
import random

import numpy as np
import onnx
from graphs import Graph


class RandomGraph:
    """Each step takes a float tensor and gives another, or None if it does not suit that tensor's shape."""

    def __init__(self, seed, most_elements, is_open=False):
        self.g = Graph(seed)
        self.draw = random.Random(seed)
        self.most_elements = most_elements
        shape = self.first_shape()
        declared = [f"axis{i}" if is_open and i != 1 and self.maybe() else extent for i, extent in enumerate(shape)]
        self.tensors = [self.g.input(self.g.floats(*shape), declared)]
        self.shapes = {self.tensors[0]: shape}
        for _ in range(self.draw.randint(3, 12)):
            self.extend()
        read = {name for node in self.g.nodes for name in node.input}
        self.outputs = [name for name in self.tensors[1:] if name not in read or self.maybe(0.1)]

    def first_shape(self):
        while True:
            sides = [self.pick(1, 2, 3, 5, 7, 8, 12, 16, 19, 32, 45) for _ in range(self.pick(1, 2, 2, 2, 2, 3))]
            shape = [self.pick(1, 1, 1, 2, 3), self.channels(), *sides]
            if self.most_elements // 32 <= math.prod(shape) <= self.most_elements:
                return shape

    def extend(self):
        steps = [self.convolution] * 5 + [self.activation, self.arithmetic, self.branches] * 3 + [self.transpose] * 2
        steps += [self.transposed_convolution, self.pool, self.resize, self.pad, self.slice, self.split, self.reshape]
        steps += [self.shuffle, self.norm, self.spelled_norm, self.spelled_gate, self.softmax, self.reduction]
        steps += [self.dense, self.attention, self.gather, self.repeat, self.select]
        while True:
            nodes, constants = len(self.g.nodes), len(self.g.constants)
            x = self.tensors[-1] if self.maybe(0.8) else self.pick(*self.tensors)
            y = self.pick(*steps)(x, self.shape(x))
            if y and min(self.shape(y), default=0) > 0 and math.prod(self.shape(y)) <= 2 * self.most_elements:
                return self.tensors.append(y)
            del self.g.nodes[nodes:], self.g.constants[constants:]
            self.shapes = {name: self.shapes[name] for name in self.tensors}

    def shape(self, name):
        if name not in self.shapes:
            model = self.g.model(name, element=onnx.TensorProto.FLOAT)
            port = model.graph.input[0]
            port.CopyFrom(onnx.helper.make_tensor_value_info(port.name, onnx.TensorProto.FLOAT, self.shapes[port.name]))
            output = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph.output[0]
            self.shapes[name] = [dim.dim_value for dim in output.type.tensor_type.shape.dim]
        return self.shapes[name]

    def pick(self, *choices):
        return self.draw.choice(choices)

    def maybe(self, probability=0.5):
        return self.draw.random() < probability

    def channels(self):
        return self.pick(1, 2, 3, 4, 6, 8, 12, 16, 17, 24, 32, 40, 64)

    def divisor(self, number):
        return self.pick(*(each for each in range(1, number + 1) if number % each == 0))

    def axis(self, shape):
        return self.draw.randrange(-len(shape), len(shape))

    def axes(self, shape):
        return sorted(self.draw.sample(range(len(shape)), self.draw.randint(1, min(len(shape), 3))))

    def weights(self, *shape, terms):
        return self.g.floats(*shape) * np.float32(math.sqrt(3 / terms))

    def broadcast_constant(self, shape):
        kept = self.pick([], [1], [len(shape) - 1], self.axes(shape))
        extents = [extent if axis in kept else 1 for axis, extent in enumerate(shape)]
        return self.g.floats(*extents[self.draw.randint(0, min(kept, default=len(shape))) :])

    def window(self, sides, may_dilate=True):
        """Attributes that give each side at least one result, and no window that is all padding."""
        size, stride = self.pick(1, 1, 2, 3, 3, 3, 5, 7), self.pick(1, 1, 1, 2, 2, 3)
        sizes = [size if self.maybe(0.8) else self.pick(1, 3, 4) for _ in sides]
        dilations = [self.pick(1, 1, 1, 1, 2, 3) if may_dilate and side > 3 else 1 for side in sides]
        is_same = self.maybe(0.7)
        pads = [each // 2 if is_same else self.draw.randrange(each) for each in sizes * 2]
        spans = zip(sides, sizes, dilations, pads, pads[len(sides) :], strict=False)
        if not 1 <= len(sides) <= 3 or any(n + a + b <= (k - 1) * d for n, k, d, a, b in spans):
            return None
        strides = [stride if self.maybe(0.9) else 1 for _ in sides]
        return {"kernel_shape": sizes, "strides": strides, "dilations": dilations, "pads": pads}

    def groups_and_outputs(self, inputs):
        groups = self.pick(1, 1, 1, inputs, inputs, self.divisor(inputs))
        return groups, self.channels() if groups == 1 else groups * self.pick(1, 1, 2, inputs // groups)

    def convolution(self, x, shape):
        if not (window := self.window(shape[2:])) or shape[1] > 256:
            return None
        groups, outputs = self.groups_and_outputs(shape[1])
        each = [shape[1] // groups, *window["kernel_shape"]]
        bias = [self.g.floats(outputs)] * self.maybe()
        return self.g.Conv(x, self.weights(outputs, *each, terms=math.prod(each)), *bias, group=groups, **window)

    def transposed_convolution(self, x, shape):
        if len(shape) > 4 or not (window := self.window(shape[2:], may_dilate=False)) or shape[1] > 256:
            return None
        outputs = self.channels()
        weights = self.weights(shape[1], outputs, *window["kernel_shape"], terms=2 * shape[1])
        extra = [self.draw.randrange(stride) for stride in window["strides"]]
        return self.g.ConvTranspose(
            x, weights, *[self.g.floats(outputs)] * self.maybe(), output_padding=extra, **window
        )

    def pool(self, x, shape):
        if not (window := self.window(shape[2:], may_dilate=False)):
            return None
        if self.maybe(0.2):
            return self.g.GlobalAveragePool(x)
        if self.maybe():
            return self.g.MaxPool(x, **window)
        return self.g.AveragePool(x, count_include_pad=self.pick(0, 1), **window)

    def resize(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        scales = np.float32([1, 1, *[self.pick(2, 2, 4, 1)] * (len(shape) - 2)])
        if self.maybe():
            return self.g.Resize(x, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
        corners = self.pick("half_pixel", "align_corners", "asymmetric") if min(shape[2:]) > 1 else "half_pixel"
        return self.g.Resize(x, "", scales, mode="linear", coordinate_transformation_mode=corners)

    def pad(self, x, shape):
        axes = range(2, len(shape)) if self.maybe() else self.axes(shape)
        mode = self.pick("constant", "constant", "reflect", "edge")
        pads = [self.draw.randrange(min(extent, 4)) * (axis in axes) for axis, extent in enumerate(shape)]
        pads += [self.draw.randrange(min(extent, 4)) * (axis in axes) for axis, extent in enumerate(shape)]
        return self.g.Pad(x, pads, self.pick(0.0, 0.0, 0.5), mode=mode)

    def slice(self, x, shape):
        axes = self.axes(shape)[:2]
        steps = [self.pick(1, 1, 1, 2, -1) for _ in axes]
        starts = [
            self.draw.randrange(shape[axis] // 2 + 1) * step - (step < 0)
            for axis, step in zip(axes, steps, strict=True)
        ]
        return self.g.Slice(x, starts, [self.pick(1000, -1) if step > 0 else -1000 for step in steps], axes, steps)

    def split(self, x, shape):
        axis = self.pick(1, self.axis(shape)) % len(shape)
        if shape[axis] < 2:
            return None
        first = self.pick(shape[axis] // 2, self.draw.randrange(1, shape[axis]))
        self.g.Split(x, [first, shape[axis] - first], axis=axis)
        kept, changed = self.g.results(2)
        changed = self.activation(changed, self.shape(changed))
        if self.shape(kept) == self.shape(changed) and self.maybe():
            return self.g.Mul(kept, changed)
        return self.g.Concat(*self.draw.sample([kept, changed], 2), axis=axis)

    def branches(self, x, shape):
        """Joins the tensor to new and earlier ones that fit it."""
        axis = self.pick(1, 1, self.axis(shape)) % len(shape)
        others = [self.pick(self.convolution, self.convolution, self.pool, self.activation)(x, shape) for _ in range(2)]
        rest = shape[:axis] + shape[axis + 1 :]
        fitting = [
            name
            for name in [*filter(None, others), *self.tensors]
            if len(other := self.shape(name)) == len(shape) and other[:axis] + other[axis + 1 :] == rest
        ]
        return self.g.Concat(*self.draw.choices(fitting, k=self.pick(2, 2, 3, 4)), axis=axis)

    def transpose(self, x, shape):
        order = list(range(len(shape)))
        last = [*order[:1], *order[2:], *order[1:2]]
        return self.g.Transpose(x, perm=self.pick(last, np.argsort(last).tolist(), self.draw.sample(order, len(order))))

    def reshape(self, x, shape):
        axis = self.draw.randrange(len(shape))
        if len(shape) > 2 and axis > 0 and self.maybe():
            return self.g.Reshape(x, [0] * (axis - 1) + [-1] + shape[axis + 1 :])
        if len(shape) == 5:
            return None
        return self.g.Reshape(x, [0] * axis + [self.divisor(shape[axis]), -1] + shape[axis + 1 :])

    def shuffle(self, x, shape):
        if len(shape) != 4:
            return None
        if shape[1] % 4 == 0 and self.maybe():
            return self.g.DepthToSpace(x, blocksize=2, mode=self.pick("DCR", "CRD"))
        if shape[2] % 2 == shape[3] % 2 == 0 and self.maybe():
            return self.g.SpaceToDepth(x, blocksize=2)
        grouped = self.g.Reshape(x, [0, self.divisor(shape[1]), -1, *shape[2:]])
        return self.g.Reshape(self.g.Transpose(grouped, perm=[0, 2, 1, 3, 4]), [0, -1, *shape[2:]])

    def activation(self, x, shape):
        name = self.pick(*["Relu"] * 4, "Clip", "Clip", "PRelu", "Sigmoid", "Tanh", "LeakyRelu", "HardSwish", "Gelu")
        name = self.pick(name, name, self.pick("HardSigmoid", "Neg", "Abs", "Elu", "Softplus", "Identity", "Sin"))
        if name == "Clip":
            return self.g.Clip(x, self.pick(0.0, -1.0, 0.25, ""), self.pick(6.0, 0.5, ""))
        return self.g.PRelu(x, self.broadcast_constant(shape)) if name == "PRelu" else getattr(self.g, name)(x)

    def arithmetic(self, x, shape):
        alike = [name for name in self.tensors if self.shape(name) == shape]
        kind = self.draw.random()
        if kind < 0.1:
            return self.g.Div(x, np.abs(self.broadcast_constant(shape)) + np.float32(0.5))
        if kind < 0.25:
            other = self.g.Sigmoid(self.g.ReduceMean(x, self.axes(shape)))
        else:
            other = self.pick(*alike) if kind < 0.65 else self.broadcast_constant(shape)
        name = self.pick("Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Min")
        return getattr(self.g, name)(*((x, other) if self.maybe() else (other, x)))

    def norm(self, x, shape):
        kind = self.draw.randrange(4) if len(shape) > 2 else 0
        if kind == 0:
            axis = self.pick(-1, -1, self.axis(shape))
            scale, bias = self.g.floats(2, *shape[axis:])
            return self.g.LayerNormalization(x, scale, bias, axis=axis, epsilon=0.01)
        scale, bias, mean, variance = self.g.floats(4, shape[1])
        if kind == 1:
            return self.g.InstanceNormalization(x, scale, bias, epsilon=0.01)
        return self.g.BatchNormalization(x, scale, bias, mean, variance + np.float32(1.5))

    def spelled_norm(self, x, shape):
        axes = self.pick([-1], [-1], [1], self.axes(shape))
        centred = self.g.Sub(x, self.g.ReduceMean(x, axes)) if self.maybe() else x
        source = self.pick(centred, centred, centred, x)
        squares = self.g.Pow(source, 2.0) if self.maybe() else self.g.Mul(source, source)
        root = self.g.Sqrt(self.g.Add(self.g.ReduceMean(squares, self.pick(axes, axes, axes, [-1])), 0.01))
        y = self.g.Div(centred, root) if self.maybe() else self.g.Mul(self.g.Reciprocal(root), centred)
        return self.g.Add(self.g.Mul(y, self.broadcast_constant(shape)), self.broadcast_constant(shape))

    def spelled_gate(self, x, shape):
        other = self.pick(x, x, x, *[name for name in self.tensors if self.shape(name) == shape][:1])
        if self.maybe(0.3):
            return self.g.Mul(x, self.g.Sigmoid(self.pick(other, self.g.Mul(other, 1.702))))
        if self.maybe():
            gate = self.g.Clip(self.g.Add(other, self.pick(3.0, 3.0, 2.0)), 0.0, self.pick(6.0, 6.0, 3.0))
            return self.g.Div(self.g.Mul(x, gate), self.pick(6.0, 6.0, 5.0))
        gate = self.g.Add(self.g.Erf(self.g.Div(other, self.pick(math.sqrt(2), math.sqrt(2), 1.5))), 1.0)
        return self.g.Mul(self.g.Mul(x, gate), self.pick(0.5, 0.5, 0.6))

    def softmax(self, x, shape):
        return self.pick(self.g.Softmax, self.g.LogSoftmax)(x, axis=self.axis(shape))

    def reduction(self, x, shape):
        axes = self.axes(shape)
        reduce = self.pick(self.g.ReduceMean, self.g.ReduceMean, self.g.ReduceMax, self.g.ReduceMin, self.g.ReduceL2)
        return reduce(x, axes, keepdims=int(len(shape) - len(axes) < 2 or self.maybe()))

    def dense(self, x, shape):
        outputs = self.channels()
        if self.maybe(0.2):
            return self.g.MatMul(self.weights(outputs, shape[-2], terms=shape[-2]), x)
        if self.maybe(0.2):
            depth = math.prod(shape[1:])
            weights = self.weights(outputs, depth, terms=depth)
            return self.g.Gemm(self.g.Flatten(x), weights, self.g.floats(outputs), transB=1)
        return self.g.MatMul(x, self.weights(shape[-1], outputs, terms=shape[-1]))

    def attention(self, x, shape):
        if shape[-2] > 128:
            return None
        query, key, value = (
            self.pick(x, self.g.MatMul(x, self.weights(*shape[-1:] * 2, terms=shape[-1]))) for _ in "qkv"
        )
        order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        scores = self.g.Mul(self.g.MatMul(query, self.g.Transpose(key, perm=order)), 1 / shape[-1])
        if self.maybe():
            scores = self.g.Add(scores, self.broadcast_constant([*shape[:-1], shape[-2]]))
        return self.g.MatMul(self.g.Softmax(scores, axis=self.pick(-1, -1, -1, -2)), value)

    def gather(self, x, shape):
        axis = self.axis(shape)
        count = self.pick([] if len(shape) > 2 else [1], [shape[axis]], [3])
        return self.g.Gather(x, self.g.random.integers(-shape[axis], shape[axis], count), axis=axis)

    def repeat(self, x, shape):
        if self.maybe():
            return self.g.Expand(x, [self.pick(1, 3) if extent == 1 else 1 for extent in shape])
        return self.g.Tile(x, [self.pick(1, 1, 2) for _ in shape])

    def select(self, x, shape):
        others = [name for name in self.tensors if self.shape(name) == shape]
        return self.g.Where(self.broadcast_constant(shape) > 0, x, self.pick(0.0, *others))
