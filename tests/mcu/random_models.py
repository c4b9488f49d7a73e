"""Writes seeded random graphs as .tflite."""

import math
from dataclasses import dataclass

import numpy as np
from tiny_models import TENSOR_TYPES, Writer

# An operator's code, and the type of its options.
ADD, AVERAGE_POOL, CONCATENATION, CONVOLUTION, DEPTHWISE = (0, 11), (1, 5), (2, 10), (3, 1), (4, 2)
DENSE, LOGISTIC, MAX_POOL, MULTIPLY, RESHAPE = (9, 8), (14, 0), (17, 5), (18, 21), (22, 0)
PAD, SUBTRACT, PRELU = (34, 0), (41, 28), (54, 0)
BILINEAR, NEAREST, SOFTMAX, MEAN, SVDF, LSTM = (23, 15), (97, 74), (25, 9), (40, 27), (27, 6), (44, 71)
SAME, VALID = 0, 1
NONE, RELU, RELU6, TANH = 0, 1, 3, 4


@dataclass
class Tensor:
    index: int
    shape: tuple
    scale: float
    zero_point: int


class Graph:
    def __init__(self):
        self.writer = Writer()
        self.tensors, self.codes, self.operators = [], [], []
        self.buffers = [self.writer.table({})]

    def tensor(self, shape, scale, zero_point=0, data=None, axis=0, dtype="int8", is_variable=False):
        """With `data` it is a constant, which may have a scale for each place along `axis`."""
        writer, scales = self.writer, np.atleast_1d(scale)
        zero_points = writer.numbers([zero_point] * len(scales), np.int64)
        quantization = writer.table({2: writer.numbers(scales, np.float32), 3: zero_points}, {6: axis})
        if data is not None:
            self.buffers.append(writer.table({0: writer.CreateByteVector(data.tobytes())}))
        buffer, dtype = (0, dtype) if data is None else (len(self.buffers) - 1, data.dtype.name)
        fields = {0: writer.numbers(shape)} | ({4: quantization} if scales[0] else {})
        self.tensors.append(writer.table(fields, {2: buffer}, {1: TENSOR_TYPES[dtype], 5: is_variable}))
        return Tensor(len(self.tensors) - 1, tuple(shape), scale, zero_point)

    def integers(self, values):
        return self.tensor(np.shape(values), 0, data=np.array(values, np.int32))

    def operator(self, kind, inputs, output, numbers=None, small_numbers=None, intermediates=()):
        writer, (code, options_type) = self.writer, kind
        fields = {1: writer.numbers([each.index if each else -1 for each in inputs]), 2: writer.numbers([output.index])}
        if intermediates:
            fields[8] = writer.numbers([each.index for each in intermediates])
        if options_type:
            fields[4] = writer.table({}, numbers, small_numbers)
        self.operators.append(writer.table(fields, {0: len(self.codes)}, {3: options_type}))
        self.codes.append(writer.table({}, {3: code}, {0: code}))
        return output

    def reshape(self, x, shape):
        return self.operator(RESHAPE, [x, self.integers(shape)], self.tensor(shape, x.scale, x.zero_point))

    def save(self, path, inputs, outputs):
        writer = self.writer
        ends = [writer.numbers([each.index for each in tensors]) for tensors in (inputs, outputs)]
        graph = writer.table({0: writer.tables(self.tensors), 1: ends[0], 2: ends[1], 3: writer.tables(self.operators)})
        fields = {1: writer.tables(self.codes), 2: writer.tables([graph]), 4: writer.tables(self.buffers)}
        writer.Finish(writer.table(fields, {0: 3}), b"TFL3")
        path.write_bytes(writer.Output())


class RandomGraph(Graph):
    """Each layer takes an image and gives one. Scales are such that values neither fade nor all saturate."""

    def __init__(self, seed):
        super().__init__()
        self.random = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def bytes(self, shape):
        return self.random.integers(-128, 128, shape, np.int8)

    def computed(self, shape, activation=NONE):
        zero_point = -128 if activation != NONE and self.pick(0, 1, 1) else int(self.random.integers(-60, 40))
        return self.tensor(shape, self.pick(0.05, self.random.uniform(0.03, 0.08)), zero_point)

    def channels(self, x):
        """Few pixels get more, so that many layers are near the peak, and have to be squeezed."""
        return round(self.pick(11, 13, 16, 16, 19, 24) * min(3, max(1, 300 / math.prod(x.shape[1:3]))))

    def window(self, x, dilations=(1, 1, 1, 2, 3)):
        """The padding, then pairs of sizes, strides, dilations and output extents."""
        padding, square = self.pick(SAME, SAME, VALID), self.pick(None, 1, 3)
        axes = []
        for extent in x.shape[1:3]:
            size, dilation = square or self.pick(1, 2, 3, 4, 5), self.pick(*dilations)
            stride = self.pick(1, 1, 1, 2, 2, 3) if extent > 24 or extent in (10, 11) else 1
            if padding == VALID and extent - (size - 1) * dilation < 4:
                size = 1
            places = extent - (size - 1) * dilation if padding == VALID else extent
            axes.append((size, stride, dilation, -(-places // stride)))
        return padding, *zip(*axes, strict=True)

    def weights_and_bias(self, x, y, shape, axis):
        channels = shape[axis]
        depth = math.prod(shape) // channels
        rows = self.bytes((channels, depth))
        rows[self.random.random(rows.shape) < 0.05] = -128
        factors = self.random.uniform(1, 2, channels) / np.maximum(np.linalg.norm(rows, axis=1), 1)
        # Stored inputs are taken to average their zero point, or a little more after a ReLU.
        bias = self.random.normal(0, 15, channels) / factors - rows.sum(1) * (30 if x.zero_point == -128 else 0)
        for channel in self.random.integers(channels, size=self.pick(0, 2)):
            # One small weight, so that a large factor does not only saturate.
            rows[channel], bias[channel] = np.arange(depth) == depth // 2, 3
            factors[channel] = self.pick(0.3, 0.5, 0.75, 1, 1.5)
        if channels > 3 and self.pick(0, 1):
            factors[self.random.integers(channels)] = 1e-12  # is stored as zero
        scales = factors * y.scale / x.scale
        return [
            self.tensor(shape, scales, data=rows.T if axis else rows, axis=axis),
            self.tensor([channels], scales * x.scale, data=bias.astype(np.int32)),
        ]

    def convolution(self, x, groups=1):
        padding, size, stride, dilation, extents = self.window(x)
        outputs, activation = -(-self.channels(x) // groups) * groups, self.pick(NONE, RELU, RELU6)
        y = self.computed((x.shape[0], *extents, outputs), activation)
        constants = self.weights_and_bias(x, y, (outputs, *size, x.shape[3] // groups), 0)
        numbers = {1: stride[1], 2: stride[0], 4: dilation[1], 5: dilation[0]}
        return self.operator(CONVOLUTION, [x, *constants], y, numbers, {0: padding, 3: activation})

    def plain_convolution(self, x, size, channels):
        y = self.computed((*x.shape[:3], channels))
        constants = self.weights_and_bias(x, y, (channels, *size, x.shape[3]), 0)
        return self.operator(CONVOLUTION, [x, *constants], y, {1: 1, 2: 1})

    def plain_depthwise(self, x):
        y = self.computed(x.shape, RELU)
        constants = self.weights_and_bias(x, y, (1, 3, 3, x.shape[3]), 3)
        return self.operator(DEPTHWISE, [x, *constants], y, {1: 1, 2: 1, 3: 1}, {4: RELU})

    def pad(self, x, down, across):
        amounts = np.array([(0, 0), down, across, (0, 0)])
        y = self.tensor(x.shape + amounts.sum(1), x.scale, x.zero_point)
        return self.operator(PAD, [x, self.integers(amounts)], y)

    def grouped(self, x):
        return self.convolution(x, self.pick(*(n for n in range(1, 12) if x.shape[3] % n == 0)))

    def padded(self, x):
        """The convolution takes the padding over, and some of its windows may then miss the image."""
        return self.pick(self.convolution, self.depthwise)(self.pad(x, *self.random.integers(0, 4, (2, 2))))

    def depthwise(self, x):
        padding, size, stride, dilation, extents = self.window(x)
        multiplier, activation = self.pick(1, 1, 2) if x.shape[3] < 14 else 1, self.pick(NONE, RELU, RELU6)
        y = self.computed((x.shape[0], *extents, x.shape[3] * multiplier), activation)
        constants = self.weights_and_bias(x, y, (1, *size, y.shape[3]), 3)
        numbers = {1: stride[1], 2: stride[0], 3: multiplier, 5: dilation[1], 6: dilation[0]}
        return self.operator(DEPTHWISE, [x, *constants], y, numbers, {0: padding, 4: activation})

    def dense(self, x):
        units, activation = self.pick(1, 3, 4, 5), self.pick(NONE, RELU, RELU6)
        y = self.computed((math.prod(x.shape[:3]), units), activation)
        self.operator(DENSE, [x, *self.weights_and_bias(x, y, (units, x.shape[3]), 0)], y, {}, {0: activation})
        return self.reshape(y, (*x.shape[:3], units))

    def pool(self, x):
        padding, size, stride, _, extents = self.window(x, [1])
        y = self.tensor((x.shape[0], *extents, x.shape[3]), x.scale, x.zero_point)
        numbers = {1: stride[1], 2: stride[0], 3: size[1], 4: size[0]}
        return self.operator(
            self.pick(MAX_POOL, AVERAGE_POOL), [x], y, numbers, {0: padding, 5: self.pick(NONE, NONE, RELU6)}
        )

    def branch(self, x):
        """Up to two layers that keep the shape."""
        for _ in range(self.pick(0, 1, 1, 2, 2)):
            x = self.plain_convolution(x, (self.pick(1, 3), self.pick(1, 3)), x.shape[3])
        return x

    def shortcut(self, x):
        inputs, activation = [x, self.branch(x)][:: self.pick(1, -1)], self.pick(NONE, RELU, RELU6)
        kind = ADD if inputs[0] is inputs[1] else self.pick(ADD, ADD, SUBTRACT)
        return self.operator(kind, inputs, self.computed(x.shape, activation), {}, {0: activation})

    def scale(self, x):
        shape = self.pick((), x.shape[3:], (x.shape[2], 1))
        factors = self.tensor(shape, 1 / 128, -128, self.random.integers(-40, 60, shape, np.int8))
        return self.operator(MULTIPLY, [x, factors], self.computed(x.shape))

    def concatenation(self, x):
        narrow = self.plain_convolution(x, (1, 1), self.pick(1, 3, 4))
        # The parts must be quantised alike.
        other = self.operator(ADD, [narrow, narrow], self.tensor(narrow.shape, x.scale, x.zero_point))
        y = self.tensor((*x.shape[:3], x.shape[3] + other.shape[3]), x.scale, x.zero_point)
        return self.operator(CONCATENATION, [x, other], y, {0: 3})

    def rearranged(self, x):
        batch, height, width, channels = x.shape
        turned = self.prelu(self.reshape(x, (batch, width, height, channels)))
        return self.reshape(turned, x.shape)

    def same_shape(self, x):
        return self.reshape(x, x.shape)

    def prelu(self, x):
        slopes = self.tensor(x.shape[3:], 1 / 128, 0, self.bytes(x.shape[3:]))
        return self.operator(PRELU, [x, slopes], self.computed(x.shape))

    def logistic(self, x):
        gate = self.operator(LOGISTIC, [x], self.tensor(x.shape, 1 / 256, -128))
        return self.operator(MULTIPLY, [x, gate], self.computed(x.shape))

    def resize(self, x, kind):
        size = [int(self.random.integers(3, 2 * extent + 3)) for extent in x.shape[1:3]]
        y = self.tensor((x.shape[0], *size, x.shape[3]), x.scale, x.zero_point)
        return self.operator(kind, [x, self.integers(size)], y)

    def mean(self, x, axes):
        shape = [extent for axis, extent in enumerate(x.shape) if axis not in axes]
        return self.operator(MEAN, [x, self.integers(axes)], self.tensor(shape, x.scale / 3, x.zero_point // 2))

    def softmax(self, x):
        return self.operator(SOFTMAX, [x], self.tensor(x.shape, 1 / 256, -128), {0: float_bits(1)})

    def matrix(self, rows, depth, gain):
        return self.tensor((rows, depth), gain / math.sqrt(depth) / 128, data=self.bytes((rows, depth)))

    def biases(self, count):
        return self.tensor([count], 1e-5, data=self.random.integers(-9000, 9000, count, np.int32))

    def lstm(self, x, units, has_input_gate, cell_bits):
        batch, steps, depth = x.shape
        y = self.tensor((batch, steps, units), 1 / 128, self.pick(-3, 0, 5))
        gates = [has_input_gate, True, True, True]
        inputs = [x, *(self.matrix(units, depth, self.pick(0.5, 2)) if gate else None for gate in gates)]
        inputs += [self.matrix(units, units, self.pick(2, 9)) if gate else None for gate in gates]
        inputs += [None] * 3 + [self.biases(units) if gate else None for gate in gates] + [None] * 2
        inputs.append(self.tensor((batch, units), y.scale, y.zero_point, is_variable=True))
        inputs.append(self.tensor((batch, units), 2.0**-cell_bits, dtype="int16", is_variable=True))
        hidden = [self.tensor([0], y.scale, y.zero_point) for _ in range(5)]
        return self.operator(LSTM, inputs + [None] * 4, y, {1: float_bits(self.pick(0, 1.5))}, {0: TANH}, hidden)

    def svdf(self, x, units, rank, memory):
        batch, depth = x.shape
        filters = units * rank
        time = self.tensor((filters, memory), 2e-5, data=self.random.integers(-9999, 9999, (filters, memory), np.int16))
        state = self.tensor((batch, filters * memory), 1e-3, dtype="int16", is_variable=True)
        inputs = [x, self.matrix(filters, depth, 2), time, self.biases(units), state]
        return self.operator(SVDF, inputs, self.computed((batch, units)), {0: rank})


class TypedGraph(RandomGraph):
    """The same layers in another type. They are described as int8, and each tensor is converted as it is written."""

    def __init__(self, seed, kind):
        super().__init__(seed)
        self.kind, self.dtype = kind, "int8" if kind == "int4" else kind

    def convert(self, values, scale, zero_point):
        """Returns the scale, the zero point and the values."""
        values = np.asarray(values, np.int32)
        if self.dtype == "float32":
            return 0, 0, np.float32((values - zero_point) * scale)
        if self.dtype == "int16":
            return scale / 128, 0, np.int16((values - zero_point) * 128)
        offset = 128 if self.dtype == "uint8" else 0
        return scale, zero_point + offset, (values + offset).astype(self.dtype)

    def tensor(self, shape, scale, zero_point=0, data=None):
        if data is not None and data.dtype != np.int8:
            return super().tensor(shape, scale, data=data)
        *quantization, values = self.convert(0 if data is None else data, scale, zero_point)
        written = super().tensor(shape, *quantization, None if data is None else values, dtype=self.dtype)
        return Tensor(written.index, written.shape, scale, zero_point)

    def weights_and_bias(self, x, y, shape, axis):
        channels, reach = shape[axis], 8 if self.kind == "int4" else 128
        weights = self.random.integers(-reach, reach, shape, np.int8)
        scales = self.random.uniform(1, 2, channels) / reach / math.sqrt(weights.size / channels)
        bias = self.random.normal(0, 15 * y.scale, channels)
        write = super().tensor
        if self.dtype == "float32":
            return [write(shape, 0, data=np.float32(weights * scales[0])), write([channels], 0, data=np.float32(bias))]
        zero_point = 0
        if self.dtype == "uint8":
            scales, zero_point, weights = scales[0], self.pick(109, 128, 141), weights.view(np.uint8)
        steps = scales * self.convert(0, x.scale, 0)[0]
        bias_type = self.pick(np.int64, np.int64, np.int32) if self.dtype == "int16" else np.int32
        return [write(shape, scales, zero_point, weights, axis), write([channels], steps, data=bias_type(bias / steps))]


def float_bits(value):
    return int(np.float32(value).view(np.int32))


def write_typed_model(path, seed, kind):
    """Every layer that has a tuned kernel, at odd shapes, and each gives an output. Returns an input for it."""
    graph = TypedGraph(seed, kind)
    x = graph.computed((1 + seed % 2, graph.pick(9, 11, 13), graph.pick(5, 7), graph.pick(1, 3, 5)))
    # Only whole vectors of channels are read in place, or make runs of pixels.
    even = graph.plain_convolution(x, (3, 2), graph.pick(16, 48))
    odd = graph.plain_convolution(even, (1, 1), graph.pick(35, 37, 43))
    outputs = [even, odd, graph.convolution(odd), graph.convolution(even, 2), graph.padded(odd)]
    outputs += [graph.depthwise(even), graph.depthwise(odd), graph.plain_depthwise(even), graph.plain_depthwise(odd)]
    row = graph.tensor(odd.shape[3:], 0.04, 7, graph.bytes(odd.shape[3:]))
    for operator, other in [(ADD, graph.prelu(odd)), (ADD, row), (MULTIPLY, graph.scale(odd)), (MULTIPLY, row)]:
        outputs += [graph.operator(operator, [odd, other], graph.computed(odd.shape))]
    outputs += [graph.prelu(x), graph.dense(odd), graph.pool(odd), graph.pool(even)]
    outputs += [graph.mean(odd, [1, 2]), graph.mean(odd, [3]), graph.resize(odd, BILINEAR), graph.resize(x, NEAREST)]
    # So deep a layer's int16 sums could outgrow 32 bits.
    outputs += [graph.plain_convolution(odd, (7, 5), 19) if kind == "int16" else graph.softmax(odd)]
    graph.save(path, [x], outputs)
    return graph.convert(graph.bytes(x.shape), x.scale, x.zero_point)[2]


def write_recurrent_model(path, seed):
    """Returns an input for it. Units come in blocks of 16 and filters in blocks of 64, so there are more than that."""
    graph = RandomGraph(seed)
    x = graph.computed((2, 5, graph.pick(7, 19, 33)))
    first = graph.lstm(x, graph.pick(17, 22, 37), has_input_gate=True, cell_bits=graph.pick(9, 11, 12))
    second = graph.lstm(first, graph.pick(3, 9), has_input_gate=False, cell_bits=graph.pick(13, 15))
    rows = graph.reshape(x, (10, x.shape[2]))
    graph.save(path, [x], [first, second, graph.svdf(rows, 23, 3, graph.pick(3, 11)), graph.svdf(rows, 5, 1, 1)])
    return graph.bytes(x.shape)


def write_random_model(path, seed, blocks=4):
    """Returns an input for it. Blocks are wide inside and narrow between, which is where streaming pays."""
    graph = RandomGraph(seed)
    shape = (
        2 if seed % 5 == 4 else 1,
        graph.random.integers(25, 70),
        graph.random.integers(5, 14),
        graph.pick(1, 3, 4),
    )
    common = [graph.convolution, graph.depthwise, graph.depthwise, graph.shortcut, graph.pool, graph.grouped]
    rare = [graph.padded, graph.scale, graph.same_shape, graph.prelu, graph.logistic]
    narrow = [graph.computed(shape)]
    for _ in range(blocks):
        x = graph.convolution(narrow[-1])
        for _ in range(graph.pick(2, 3, 4, 5)):
            x = graph.pick(*common * 2, *rare)(x)
        x = graph.plain_convolution(x, (graph.pick(1, 3), 1), graph.pick(3, 4, 5))
        narrow.append(graph.pick(graph.dense, graph.concatenation, graph.rearranged, graph.shortcut)(x))
    # A wrong byte could fade over many layers, so each block gives an output. One more is the input, or a repeat.
    graph.save(path, narrow[:1], [*narrow[1:], graph.pick(*narrow)])
    return graph.bytes(shape)
