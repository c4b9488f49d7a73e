"""What a call from Python adds to a run."""

from . import models, peers
from .markdown import print_heading, print_table
from .options import Options
from .worker import interleaved_medians
from .workspace import ROOT, Command, output_of, progress

# A microsecond can be seen only beside a short run.
SHORT_RUNS = ["hello_world_f32", "ad01_int8", "kws_int8", "vww_int8"]


def report(options: Options) -> None:
    workspace = options.workspace
    python = peers.python_with(workspace.peers / "module", "NumPy", ["numpy"])
    progress("installing the module")
    output_of([python, "-m", "pip", "install", "--quiet", ROOT])
    workers: dict[str, Command] = {
        "C++": [workspace.program("host", "model_worker")],
        "Python": [python, peers.WORKER, "Trefoil"],
    }
    rows = []
    for case in models.select(options, SHORT_RUNS):
        commands = {side: [*worker, *case.arguments(1)] for side, worker in workers.items()}
        times = interleaved_medians(commands, options.rounds)
        cells = times["C++"], times["Python"], times["Python"] - times["C++"]
        rows.append([case.model.name, *(f"{1000 * milliseconds:.1f}" for milliseconds in cells)])
    print_heading(
        "A call from Python",
        f"Microseconds on one thread, as medians of {options.rounds} interleaved rounds. C++ times the run alone. "
        "Python also passes the inputs, and gets new arrays for the outputs.",
    )
    print_table(["Model", "C++>", "Python>", "Added>"], rows)
