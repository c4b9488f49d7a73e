"""A whole Whisper transcription from Python, against ONNX Runtime."""

from . import models, peers
from .markdown import print_heading, print_table
from .options import Options
from .worker import ask_fresh_worker, interleaved_medians
from .workspace import ROOT, Command, MeasurementError

WORKER = ROOT / "benchmarks/whisper_worker.py"
TOKEN_COUNTS = [10, 30, 100]


def report(options: Options) -> None:
    workspace = options.workspace
    encoder = models.with_recorded_inputs(workspace, models.find("whisper_tiny_encoder"))
    pythons = {"Trefoil": peers.module_python(workspace), "ONNX Runtime": peers.host_python(workspace)}
    rows = []
    for count in TOKEN_COUNTS:
        job: Command = [encoder.model.parent, *encoder.inputs, str(count)]
        commands: dict[str, Command] = {name: [python, WORKER, name, *job] for name, python in pythons.items()}
        if len({tuple(ask_fresh_worker(command, "tokens")) for command in commands.values()}) > 1:
            raise MeasurementError(f"the two transcriptions of {count} tokens differ")
        ours, theirs = interleaved_medians(commands, options.rounds).values()
        rows.append([str(count), f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}"])
    print_heading(
        "A Whisper utterance",
        f"Milliseconds on one thread for the encoder and all the tokens, as medians of {options.rounds} rounds.",
    )
    print_table(["Tokens>", "Trefoil>", "ONNX Runtime>", "Ratio>"], rows)
