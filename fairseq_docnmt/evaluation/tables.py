"""Tables as text, Markdown or LaTeX."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tabulate import tabulate

_STYLES: dict[str, tuple[str, Callable[[str], str]]] = {
    "text": ("simple", str),
    "markdown": ("pipe", partial(re.sub, r"[\\|*_`<\[]", r"\\\g<0>")),
    "latex": ("latex_booktabs", str),  # tabulate escapes it.
}
STYLES = tuple(_STYLES)


@dataclass(frozen=True)
class Table:
    """The first column holds names; the rest, figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def render(self, style: str = "text") -> str:
        layout, escape = _STYLES[style]
        header, *cells = [[escape(cell(value)) for value in row] for row in (self.header, *self.rows)]
        alignment = ["left"] + ["right"] * (len(self.header) - 1)
        return tabulate(cells, header, layout, disable_numparse=True, colalign=alignment if cells else None)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
