"""Writes .tflite models that pass their input through, so that a test sees exactly what the command fed in."""

from pathlib import Path

import flatbuffers
import numpy as np

TENSOR_TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int16": 7, "int8": 9}
TRANSPOSE, CUSTOM = 39, 32


class Writer(flatbuffers.Builder):
    def table(self, offsets, numbers=None, small_numbers=None):
        """Each argument maps field numbers to values: offsets, int32 and int8."""
        self.StartObject(8)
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
        fields = {0: self.numbers(shape), 3: self.CreateString(name)}
        if quantization:
            scale, zero_point = quantization
            fields[4] = self.table({2: self.numbers([scale], np.float32), 3: self.numbers([zero_point], np.int64)})
        return self.table(fields, {2: buffer}, {1: TENSOR_TYPES[dtype]})

    def operator_code(self, custom_name):
        code = CUSTOM if custom_name else TRANSPOSE
        return self.table({1: self.CreateString(custom_name)} if custom_name else {}, {3: code}, {0: code})


def identity_model(shape, dtype="float32", quantization=None, names=("in", "out"), custom=None):
    """A chain of tensors with these names, joined by transpositions that move nothing.

    `custom` maps a node's position to the name of an operator that nobody implements, to take its place.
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
    buffers = writer.tables([writer.table({}), writer.table({0: order})])
    codes = writer.tables([writer.operator_code((custom or {}).get(i)) for i in nodes])
    writer.Finish(writer.table({1: codes, 2: writer.tables([graph]), 4: buffers}, {0: 3}), b"TFL3")

    path = Path("model.tflite")
    path.write_bytes(writer.Output())
    return path
