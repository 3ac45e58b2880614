"""The report's plots."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

Curve = Sequence[tuple[float, float]]

# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv"
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 10}


def line_plot(
    curves: Mapping[str, Curve], order: Sequence[str], title: str, x_label: str, y_label: str, kind: str
) -> bytes:
    """As `svg`, `pdf` or `png`. A name's place in `order` sets its look, so that it is the same in every plot."""
    looks = dict(zip(order, zip(cycle(_COLOURS), cycle(_MARKERS)), strict=False))
    with rc_context(_STYLE):
        figure = Figure(figsize=(5.2, 3.2 + 0.1 * len(curves)), layout="constrained")
        axes = figure.subplots()
        lines = [
            axes.plot(*zip(*points, strict=True), color=looks[name][0], marker=looks[name][1], markersize=4)[0]
            for name, points in curves.items()
        ]
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.set_title(title, loc="left")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))
        axes.grid(axis="y", color="#e5e5e5")
        figure.legend(lines, list(curves), loc="outside lower center", ncols=2, frameon=False)
        image = io.BytesIO()
        figure.savefig(image, format=kind, dpi=200)
    return image.getvalue()
