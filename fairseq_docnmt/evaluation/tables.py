"""Tables as text, Markdown or LaTeX."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tabulate import tabulate

from fairseq_docnmt.text.lines import printable

_STYLES: dict[str, tuple[str, Callable[[str], str]]] = {
    "text": ("simple", str),
    "markdown": ("pipe", partial(re.sub, r"[\\|*_`<\[]", r"\\\g<0>")),
    "latex": ("latex_booktabs", str),  # tabulate escapes it, but see `render`.
}
STYLES = tuple(_STYLES)


@dataclass(frozen=True)
class Table:
    """The first column holds names; the rest, figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def render(self, style: str = "text") -> str:
        layout, _ = _STYLES[style]
        header, *cells = [[escaped(cell(value), style) for value in row] for row in (self.header, *self.rows)]
        alignment = ["left"] + ["right"] * (len(self.header) - 1)
        table = tabulate(cells, header, layout, disable_numparse=True, colalign=alignment if cells else None)
        # In LaTeX, a bracket or star that starts a row would belong to the line break before it.
        return re.sub(r"(?m)^ *(?=[\[*])", " {}", table) if style == "latex" else table


def escaped(text: str, style: str) -> str:
    """A name as one line of text that stays text."""
    return _STYLES[style][1](" ".join(printable(text).splitlines()))


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
