"""Runs a .tflite file on LiteRT."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def stored(reals, port):
    scale, zero_point = port["quantization"]
    if not scale:
        return reals.astype(port["dtype"])
    limits = np.iinfo(port["dtype"])
    return np.clip(np.round(reals / scale) + zero_point, limits.min, limits.max).astype(port["dtype"])


def real(values, port):
    scale, zero_point = port["quantization"]
    return (values.astype(np.float64) - zero_point) * scale if scale else values


def interpret(path, reals, kernels=OpResolverType.BUILTIN_REF):
    """Gives the inputs and outputs as they are stored, and the outputs' real values."""
    interpreter = Interpreter(str(path), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    inputs = []
    for port, array in zip(interpreter.get_input_details(), reals, strict=True):
        inputs.append(stored(array, port))
        interpreter.set_tensor(port["index"], inputs[-1])
    interpreter.invoke()
    ports = interpreter.get_output_details()
    outputs = [interpreter.get_tensor(port["index"]) for port in ports]
    return inputs, outputs, list(map(real, outputs, ports))


def tensors(path):
    return Interpreter(str(path)).get_tensor_details()
