"""ONNX Runtime's side of a comparison of whole models. Of the requests in comparison/worker.py it takes only `time`."""

import sys
from time import perf_counter

import numpy as np
import onnxruntime

FEWEST_TIMED_RUNS = 3


def main() -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(sys.argv[2])
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
    # Bound once, so that a run neither converts nor allocates them.
    binding = session.io_binding()
    generator = np.random.default_rng(0)
    inputs = {port.name: generator.uniform(-1, 1, port.shape).astype(np.float32) for port in session.get_inputs()}
    outputs = session.run(None, inputs)
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for port, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(port.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))

    for line in sys.stdin:
        request, turn_ms = line.split()
        if request != "time":
            sys.exit(f"onnxruntime_worker: unknown request: {line}")
        session.run_with_iobinding(binding)
        times: list[float] = []
        end = perf_counter() + float(turn_ms) / 1000
        while len(times) < FEWEST_TIMED_RUNS or perf_counter() < end:
            begin = perf_counter()
            session.run_with_iobinding(binding)
            times.append((perf_counter() - begin) * 1000)
        print(*times, flush=True)


if __name__ == "__main__":
    main()
