"""Writes tiny models. The .tflite ones pass their input through, so that a test sees what the command fed in."""

from pathlib import Path

import flatbuffers
import numpy as np
import onnx

TENSOR_TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int16": 7, "int8": 9}
TENSOR_TYPES["uint32"] = 15  # which Trefoil lacks
TRANSPOSE, CUSTOM = 39, 32


class Writer(flatbuffers.Builder):
    def table(self, offsets, numbers=None, small_numbers=None):
        """Each argument maps field numbers to values: offsets, int32 and int8."""
        self.StartObject(9)
        for field, value in offsets.items():
            self.PrependUOffsetTRelativeSlot(field, value, 0)
        for field, value in (numbers or {}).items():
            self.PrependInt32Slot(field, value, 0)
        for field, value in (small_numbers or {}).items():
            self.PrependInt8Slot(field, value, 0)
        return self.EndObject()

    def tables(self, offsets):
        self.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.PrependUOffsetTRelative(offset)
        return self.EndVector()

    def numbers(self, values, dtype=np.int32):
        return self.CreateNumpyVector(np.array(values, dtype))

    def tensor(self, name, shape, dtype, quantization=None, buffer=0):
        """An extent of -1 is left open."""
        fields = {0: self.numbers([abs(extent) for extent in shape]), 3: self.CreateString(name)}
        if -1 in shape:
            fields[7] = self.numbers(shape)
        if quantization:
            scale, zero_point = quantization
            fields[4] = self.table({2: self.numbers([scale], np.float32), 3: self.numbers([zero_point], np.int64)})
        return self.table(fields, {2: buffer}, {1: TENSOR_TYPES[dtype]})

    def operator_code(self, custom_name):
        code = CUSTOM if custom_name else TRANSPOSE
        return self.table({1: self.CreateString(custom_name)} if custom_name else {}, {3: code}, {0: code})


def metadata(mean, deviation):
    """TFLite's metadata for one input, with only its NormalizationOptions."""
    writer = Writer()
    options = writer.table({0: writer.numbers(mean, np.float32), 1: writer.numbers(deviation, np.float32)})
    tensor = writer.table({4: writer.tables([writer.table({1: options}, small_numbers={0: 1})])})
    writer.Finish(writer.table({3: writer.tables([writer.table({2: writer.tables([tensor])})])}), b"M001")
    return bytes(writer.Output())


def identity_model(shape, dtype="float32", quantization=None, names=("in", "out"), custom=None, about=None):
    """A chain of tensors with these names, joined by transpositions that move nothing.

    `custom` maps a node's position to the name of an operator that nobody implements, to take its place.
    `about` is the model's metadata.
    """
    writer = Writer()
    nodes = range(len(names) - 1)
    tensors = [writer.tensor(name, shape, dtype, quantization) for name in names]
    tensors.append(writer.tensor("order", [len(shape)], "int32", buffer=1))
    operators = [writer.table({1: writer.numbers([i, len(names)]), 2: writer.numbers([i + 1])}, {0: i}) for i in nodes]
    graph = writer.table(
        {
            0: writer.tables(tensors),
            1: writer.numbers([0]),
            2: writer.numbers([len(nodes)]),
            3: writer.tables(operators),
        }
    )
    order = writer.CreateByteVector(np.arange(len(shape), dtype=np.int32).tobytes())
    buffers = [writer.table({}), writer.table({0: order})]
    fields = {}
    if about:
        buffers.append(writer.table({0: writer.CreateByteVector(about)}))
        fields[6] = writer.tables([writer.table({0: writer.CreateString("TFLITE_METADATA")}, {1: 2})])
    codes = writer.tables([writer.operator_code((custom or {}).get(i)) for i in nodes])
    writer.Finish(
        writer.table(fields | {1: codes, 2: writer.tables([graph]), 4: writer.tables(buffers)}, {0: 3}), b"TFL3"
    )

    path = Path("model.tflite")
    path.write_bytes(writer.Output())
    return path


def onnx_from_text(graph):
    """An ONNX model of one graph, which is given in ONNX's textual syntax."""
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), "model.onnx")
    return "model.onnx"
