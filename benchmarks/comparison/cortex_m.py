"""Instructions and memory of whole models on Cortex-M, against CMSIS-NN's recorded counts."""

import csv
import json
import tempfile
import zipfile
from pathlib import Path

from .markdown import print_heading, print_table
from .options import Options
from .peers import host_python
from .workspace import ROOT, SHARED, Command, output_of

# Each model's name among the baselines, and a --max-ram of about half of TFLite Micro's arena.
MODELS = {"kws": ("kws", 11_000), "vww": ("vww", 44_000), "resnet8": ("resnet", 24_000), "ad01": ("ad", None)}
CORES = {"cortex-m0": "cortex-m0plus", "cortex-m4": "cortex-m4", "cortex-m55": "cortex-m55"}
# The best times in MLPerf Tiny's closed division, v1.1 to v1.4, on a Cortex-M4 at 120 MHz.
BEST_MILLISECONDS = {"kws": 43.2, "vww": 88.9, "resnet8": 165.1, "ad01": 4.05}
CYCLES_IN_MILLISECOND = 120_000
OTHER_TYPES = ["ds_cnn_s_int16x8", "mobilenet_v2_uint8", "dtln_int8", "mnist_lstm_int8", "resnet8_f32"]


def peer_instructions() -> dict[tuple[str, str], int]:
    with (SHARED / "baselines/cortex-m.tsv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["peer"] == "cmsis-nn"]
    return {(row["model"], row["core"]): int(row["instructions"]) for row in rows}


def measure(runner: Command, model: Path, core: str, *options: str) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(f"{model}.npz") as case:
        arguments: Command = ["run", model, "--input", case.extract("in0.npy", folder), "--backend", core, *options]
        figures: dict[str, int] = json.loads(output_of([*runner, *arguments]))
    return figures


def multiply_adds(options: Options, model: Path) -> tuple[int, int]:
    """Those that firmware does, and those that it is spared by dropping dead channels."""
    with tempfile.TemporaryDirectory() as folder:
        compiled = json.loads(output_of([options.workspace.command(), "compile", model, "--json", "-o", folder]))
    return sum(layer["multiply_adds"] for layer in compiled["layers"]), compiled["dead_multiply_adds"]


def report_cycles(options: Options, runner: Command) -> None:
    rows = []
    for name in filter(options.only.search, MODELS):
        model = SHARED / f"cases/models/{name}_int8.tflite"
        cycles = measure(runner, model, "cortex-m4", "--cycles")["modelled_cycles"]
        best = round(BEST_MILLISECONDS[name] * CYCLES_IN_MILLISECOND)
        done, dead = multiply_adds(options, model)
        rows.append([name, f"{cycles:,}", f"{best:,}", f"{cycles / best:.2f}", f"{dead / (done + dead):.0%}"])
    print_heading(
        "Modelled cycles on Cortex-M4", "With no wait states, beside the best that MLPerf Tiny has measured on a board."
    )
    print_table(["Model", "Modelled cycles>", "MLPerf Tiny's best>", "Ratio>", "Dead multiply-adds>"], rows)


def report_other_types(options: Options, runner: Command) -> None:
    rows = []
    for name in filter(options.only.search, OTHER_TYPES):
        model = SHARED / f"cases/models/{name}.tflite"
        done, _ = multiply_adds(options, model)
        costs = [measure(runner, model, core)["instructions"] / done for core in ("cortex-m4", "cortex-m55")]
        rows.append([name, f"{done:,}", *(f"{cost:.2f}" for cost in costs)])
    print_heading("Other types and recurrent models", "All the instructions of one run, for each multiply-add.")
    print_table(["Model", "Multiply-adds>", "M4>", "M55>"], rows)


def report_mlperf_tiny(options: Options, runner: Command) -> None:
    peers = peer_instructions()
    rows = []
    for name, (peer_name, ram) in MODELS.items():
        model = SHARED / f"cases/models/{name}_int8.tflite"
        for core, peer_core in CORES.items() if options.only.search(name) else []:
            whole = measure(runner, model, core)
            tight = measure(runner, model, core, f"--max-ram={ram}") if ram else whole
            ratio = whole["instructions"] / peers[peer_name, peer_core]
            extra = tight["instructions"] / whole["instructions"] - 1
            sizes = [max(whole[key], tight[key]) for key in ("code_bytes", "stack_bytes", "weight_bytes")]
            rows.append(
                [name, core, f"{whole['instructions']:,}", f"{ratio:.2f}", f"{whole['ram_bytes']:,}"]
                + ([f"{tight['ram_bytes']:,}", f"{extra:+.1%}"] if ram else ["", ""])
                + [f"{size:,}" for size in sizes]
            )
    print_heading(
        "Whole models on Cortex-M, in instructions and bytes",
        "One run in QEMU. The ratio is to CMSIS-NN. Code, stack and constants are the larger of the two builds'.",
    )
    columns = ["Instructions>", "Ratio>", "RAM>", "With --max-ram>", "Instructions>", "Code>", "Stack>", "Constants>"]
    print_table(["Model", "Core", *columns], rows)


def report(options: Options) -> None:
    # The peers' Python is one that has numpy.
    python = host_python(options.workspace)
    runner: Command = [
        "env",
        f"TREFOIL_COMMAND={options.workspace.command()}",
        python,
        ROOT / "benchmarks/mcu/trefoil-mcu",
    ]
    report_mlperf_tiny(options, runner)
    report_cycles(options, runner)
    report_other_types(options, runner)
