"""Wall time on this computer's OpenCL device: products against CLBlast, and `--backend auto` against each backend."""

import json
import os
import tempfile
from statistics import median
from typing import Any

from . import models
from .markdown import print_heading, print_table
from .options import Options
from .workspace import MeasurementError, output_of, progress

BACKENDS = ["cpu", "opencl", "auto"]


def report_gemm(options: Options) -> None:
    flags = ["format=json", "repetitions=5", "enable_random_interleaving", "report_aggregates_only", "min_time=0.2"]
    program = options.workspace.program("host", "gemm_benchmark")
    report = json.loads(output_of([program, *(f"--benchmark_{flag}" for flag in flags)]))
    sizes: dict[str, dict[str, float]] = {}
    for case in sorted(report["benchmarks"], key=lambda case: case["family_index"]):
        if case.get("aggregate_name") == "median":
            size, kernel, *_ = case["name"].split("/")
            sizes.setdefault(size, {})[kernel] = case["real_time"] / 1000
    rows = []
    for size, times in sizes.items():
        if "clblast" not in times:
            raise MeasurementError("CLBlast is not installed")
        theirs = times.pop("clblast")
        [(kernel, ours)] = times.items()
        rows.append([size, kernel, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}"])
    print_heading("Float matrix products on OpenCL, in wall time", f"On {report['context']['device']}.")
    print_table(["Rows x columns x depth", "Kernel", "Trefoil, ms>", "CLBlast, ms>", "Times as fast>"], rows)


def report_auto(options: Options) -> None:
    trefoil = options.workspace.command()
    rows = []
    for path in models.select_files(options, models.VISION):
        progress(f"timing {path.stem}")
        with tempfile.TemporaryDirectory() as cache:
            os.environ["TREFOIL_CACHE_DIR"] = cache
            runs: dict[str, list[Any]] = {backend: [] for backend in BACKENDS}
            for backend in BACKENDS * min(options.rounds, 5):
                command = [trefoil, "bench", path, "--backend", backend, "--json", "--warmup", "10", "--runs", "40"]
                runs[backend].append(json.loads(output_of([*map(str, command)])))
        ms = {backend: median(run["median_ms"] for run in reports) for backend, reports in runs.items()}
        cold, warm = runs["opencl"][0], runs["opencl"][-1]
        rows.append(
            [
                path.stem,
                *(f"{ms[backend]:.2f}" for backend in BACKENDS),
                f"{ms['auto'] / min(ms['cpu'], ms['opencl']):.2f}",
                f"{cold['kernels_compiled']}, {warm['kernels_compiled']}",
                f"{warm['load_ms']:.0f}",
            ]
        )
    print_heading("Whole models on each backend, in wall time", f"OpenCL is {warm['device']}.")
    times = [f"{backend}, ms>" for backend in BACKENDS]
    print_table(["Model", *times, "auto / better>", "Kernels compiled cold, warm>", "Warm load, ms>"], rows)
