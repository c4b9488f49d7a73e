"""Transcribes with Whisper as docs/text-and-speech.md does: whisper_worker.py LIBRARY FOLDER FEATURES.npy TOKENS

It answers the request `time MS` of comparison/worker.py with the milliseconds of one transcription, and `tokens` with
the result.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Network = Callable[[Arrays], Arrays]
PROMPT = [50258, 50259, 50359, 50363]  # transcribe English, without timestamps


def with_trefoil(path: str) -> Network:
    run: Network = import_module("trefoil").Network(path, threads=1).run
    return run


def with_onnx_runtime(path: str) -> Network:
    onnxruntime = import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def transcribe(networks: list[Network], features: NDArray[Any], count: int) -> list[int]:
    encoder, first, later = networks
    audio = encoder({"input_features": features})["last_hidden_state"]
    outputs = first({"input_ids": np.array([PROMPT]), "encoder_hidden_states": audio})
    tokens = [int(outputs.pop("logits")[0, -1].argmax())]
    cache: Arrays = {}
    while len(tokens) < count:
        cache |= {name.replace("present", "past_key_values"): value for name, value in outputs.items()}
        outputs = later({"input_ids": np.array([tokens[-1:]]), **cache})
        tokens.append(int(outputs.pop("logits")[0, -1].argmax()))
    return tokens


def main() -> None:
    library, folder, features_file, count = sys.argv[1:]
    load = {"Trefoil": with_trefoil, "ONNX Runtime": with_onnx_runtime}[library]
    networks = [load(f"{folder}/whisper_tiny_{name}.onnx") for name in ("encoder", "decoder", "decoder_with_past")]
    features = np.load(features_file)
    for line in sys.stdin:
        begin = perf_counter()
        tokens = transcribe(networks, features, int(count))
        print(*(tokens if line.strip() == "tokens" else [(perf_counter() - begin) * 1000]), flush=True)


if __name__ == "__main__":
    main()
