"""Everything that goes to stdout."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean

SUMMARY_COLUMNS = ["Geometric mean>", "Worst>", "Worst case"]


def print_heading(title: str, note: str) -> None:
    print(f"### {title}\n\n{note}\n", flush=True)


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A column whose title ends in '>' is aligned to the right. Padding keeps the table legible in a terminal."""
    titles = [column.removesuffix(">") for column in columns]
    to_right = [column.endswith(">") for column in columns]
    widths = [max(3, *map(len, cells)) for cells in zip(titles, *rows, strict=True)]
    rule = ["-" * (width - 1) + (":" if right else "-") for width, right in zip(widths, to_right, strict=True)]
    for row in (titles, rule, *rows):
        cells = zip(row, widths, to_right, strict=True)
        print("|", " | ".join(cell.rjust(width) if right else cell.ljust(width) for cell, width, right in cells), "|")
    print(flush=True)


def summary_cells(ratios: Mapping[str, float]) -> list[str]:
    """What goes under SUMMARY_COLUMNS."""
    worst = max(ratios, key=ratios.__getitem__)
    return [f"{geometric_mean(ratios.values()):.3f}", f"{ratios[worst]:.3f}", worst]
