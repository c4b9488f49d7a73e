"""The peers' side of a comparison of whole models: peer_worker.py PEER, and then as comparison/worker.py defines.

Each peer is imported only when it is asked for, since each is slow to load and not all are installed for AArch64.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Run = Callable[[], object]


class Job(NamedTuple):
    model: str
    threads: int
    inputs: list[NDArray[Any]]


def start_litert(litert: Any, job: Job) -> Run:
    interpreter = litert.Interpreter(job.model, num_threads=job.threads)
    ports = list(zip(interpreter.get_input_details(), job.inputs, strict=True))
    for port, array in ports:
        if tuple(port["shape"]) != array.shape:
            interpreter.resize_tensor_input(port["index"], array.shape)
    interpreter.allocate_tensors()
    for port, array in ports:
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    return partial(interpreter.invoke)


def start_onnx_runtime(onnxruntime: Any, job: Job) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(job.model, options, providers=["CPUExecutionProvider"])
    # Bound once, so that a run neither converts nor copies them.
    binding = session.io_binding()
    for port, array in zip(session.get_inputs(), job.inputs, strict=True):
        binding.bind_cpu_input(port.name, array)
    for port in session.get_outputs():
        binding.bind_output(port.name)
    session.run_with_iobinding(binding)
    return partial(session.run_with_iobinding, binding)


def start_openvino(openvino: Any, job: Job) -> Run:
    core = openvino.Core()
    model = core.read_model(job.model)
    model.reshape({index: list(array.shape) for index, array in enumerate(job.inputs)})
    settings = {"INFERENCE_NUM_THREADS": job.threads, "NUM_STREAMS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    request.infer(job.inputs, share_outputs=True)
    return partial(request.infer, share_outputs=True)


def start_mnn(mnn: Any, job: Job) -> Run:
    """For models of one input. MNN reads only its own format, so its time to the first result has a conversion."""
    (array,) = job.inputs
    with tempfile.NamedTemporaryFile(suffix=".mnn") as converted:
        kind = Path(job.model).suffix[1:].upper()
        import_module("_tools").mnnconvert(
            ["", "-f", kind, "--modelFile", job.model, "--MNNModel", converted.name, "--bizCode", "peer"]
        )
        interpreter = mnn.Interpreter(converted.name)
    session = interpreter.createSession({"numThread": job.threads, "precision": "high"})
    port = interpreter.getSessionInput(session)
    interpreter.resizeTensor(port, array.shape)
    interpreter.resizeSession(session)

    def run() -> None:
        if interpreter.runSession(session) != 0:
            sys.exit("peer_worker: MNN cannot run the model")

    run()
    return run


def start_trefoil(trefoil: Any, job: Job) -> Run:
    """Trefoil's own Python module, to be set beside its C++ API."""
    network = trefoil.Network(job.model, threads=job.threads)
    network.run(job.inputs)
    return partial(network.run, job.inputs)


PEERS = {
    "LiteRT": ("ai_edge_litert.interpreter", start_litert),
    "ONNX Runtime": ("onnxruntime", start_onnx_runtime),
    "OpenVINO": ("openvino", start_openvino),
    "MNN": ("MNN", start_mnn),
    "Trefoil": ("trefoil", start_trefoil),
}


def process_kib(field: str) -> int:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(field) + 1])


def time_turn(run: Run, turn_ms: float) -> list[float]:
    run()
    times: list[float] = []
    end = perf_counter() + turn_ms / 1000
    while not times or perf_counter() < end:
        begin = perf_counter()
        run()
        times.append((perf_counter() - begin) * 1000)
    return times


def main() -> None:
    peer, model, threads, *input_files = sys.argv[1:]
    # Some peers print as they work, which must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module_name, start = PEERS[peer]
    module = import_module(module_name)
    job = Job(model, int(threads), [np.load(path) for path in input_files])

    resident_kib = process_kib("VmRSS:")
    begin = perf_counter()
    run = start(module, job)
    startup = [(perf_counter() - begin) * 1000, process_kib("VmHWM:") - resident_kib]
    for line in sys.stdin:
        match line.split():
            case ["startup"]:
                print(*startup, file=answers, flush=True)
            case ["time", turn_ms]:
                print(*time_turn(run, float(turn_ms)), file=answers, flush=True)
            case ["region"]:
                os.access("armcost:begin", os.F_OK)
                run()
                os.access("armcost:end", os.F_OK)
            case _:
                sys.exit(f"peer_worker: unknown request: {line}")


if __name__ == "__main__":
    main()
