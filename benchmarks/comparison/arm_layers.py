"""Modelled cycles of the standard layers on Cortex-A, against the best recorded peer in each cell."""

import csv
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from . import armcost
from .markdown import SUMMARY_COLUMNS, print_heading, print_table, summary_cells
from .options import CORES, Options
from .workspace import SHARED, MeasurementError

BASELINES = SHARED / "baselines/cortex-a.tsv"


class Cell(NamedTuple):
    core: str
    type: str
    layer: str

    @property
    def name(self) -> str:
        return f"{self.layer}/{self.type}"

    @property
    def is_comparable(self) -> bool:
        """The peers' int8 addition is inexact, so it is another computation."""
        return not (self.type == "int8" and self.layer.startswith("add_"))


class Figure(NamedTuple):
    cycles: int
    source: str  # a peer, or one of Trefoil's kernels


def best_peers() -> dict[Cell, Figure]:
    figures: dict[Cell, list[Figure]] = defaultdict(list)
    with BASELINES.open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            cell = Cell(row["core"], row["dtype"].replace("fp", "f"), row["layer"])
            figures[cell].append(Figure(int(row["modelled_cycles"]), row["peer"]))
    return {cell: min(candidates) for cell, candidates in figures.items()}


def measure(program: Path, cells: list[Cell]) -> dict[Cell, Figure]:
    """`cells` share a core."""
    by_name = {cell.name: cell for cell in cells}
    figures = {}
    for region in armcost.measure(cells[0].core, [program, f"^({'|'.join(by_name)})$"]):
        name, _, kernel = region.label.partition(" ")
        figures[by_name.pop(name)] = Figure(region.cycles, kernel)
    if by_name:
        raise MeasurementError(f"not among the standard layers: {', '.join(by_name)}")
    return figures


def print_group(ours: dict[Cell, Figure], peers: dict[Cell, Figure]) -> None:
    rows = []
    for cell, figure in ours.items():
        peer = peers[cell]
        ratio = f"{figure.cycles / peer.cycles:.2f}"
        shown = ratio if cell.is_comparable else f"({ratio})"
        rows.append([cell.layer, f"{figure.cycles:,}", f"{peer.cycles:,}", shown, f"`{figure.source}`", peer.source])
    first = next(iter(ours))
    print_table([f"{first.core}, {first.type}", "Trefoil>", "Best peer>", "Ratio>", "Kernel", "Peer"], rows)


def report(options: Options) -> None:
    peers = best_peers()
    wanted = [cell for cell in peers if options.only.search(cell.name)]
    groups = {
        (core, type_): cells
        for core in options.cores or CORES
        for type_ in options.types
        if (cells := [cell for cell in wanted if (cell.core, cell.type) == (core, type_)])
    }
    if not groups:
        raise MeasurementError("the filters leave no layer")
    program = options.workspace.program("aarch64", "layer_regions")

    print_heading(
        "Standard layers on Cortex-A, in modelled cycles",
        "One warmed-up run on one thread, modelled by armcost. A ratio under 1 favours Trefoil. "
        "One in brackets is left out of the summary, because the peers' int8 addition is inexact.",
    )
    summary = []
    with ThreadPoolExecutor(options.jobs) as pool:
        for group, ours in zip(groups, pool.map(lambda cells: measure(program, cells), groups.values()), strict=True):
            print_group(ours, peers)
            if ratios := {cell.layer: ours[cell].cycles / peers[cell].cycles for cell in ours if cell.is_comparable}:
                summary.append([*group, str(len(ratios)), *summary_cells(ratios)])
    print_table(["Core", "Type", "Layers>", *SUMMARY_COLUMNS], summary)
