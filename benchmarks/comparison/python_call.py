"""What a call from Python adds to a run."""

from . import models, peers
from .markdown import print_heading, print_table
from .options import Options
from .worker import interleaved_medians
from .workspace import Command

# A microsecond can be seen only beside a short run.
SHORT_RUNS = ["hello_world_f32", "ad01_int8", "kws_int8", "vww_int8"]


def report(options: Options) -> None:
    workspace = options.workspace
    workers: dict[str, Command] = {
        "C++": [workspace.program("host", "model_worker")],
        "Python": [peers.module_python(workspace), peers.WORKER, "Trefoil"],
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
