"""Tables as text."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate


@dataclass(frozen=True)
class Table:
    """The first column holds names; the rest, figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def render(self) -> str:
        cells = [[cell(value) for value in row] for row in self.rows]
        alignment = ["left"] + ["right"] * (len(self.header) - 1)
        return tabulate(cells, self.header, disable_numparse=True, colalign=alignment if cells else None)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
