"""The monitoring report's plots, of figures over the periods."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from imbtk.report._drawing import BLUE, GREY, ORANGE, house_style, new_axes, png

_TITLES = {"flagged_rate": "Rows flagged", "precision": "Precision", "recall": "Recall"}
_MOST_MARKED = 60


def draw_trends(periods: Sequence[Mapping[str, Any]], expected: Mapping[str, float]) -> dict[str, bytes]:
    with house_style():
        return {name: png(_trend(periods, name, expected.get(name))) for name in _TITLES}


def _trend(periods: Sequence[Mapping[str, Any]], name: str, expected: float | None) -> Axes:
    axes = new_axes("Period", _TITLES[name], "y")
    line: dict[str, Any] = {"marker": "o" if len(periods) <= _MOST_MARKED else "", "markersize": 4}
    label = "Now" if name == "flagged_rate" else "Estimated"
    axes.plot([period["estimated"][name] for period in periods], color=BLUE, label=label, **line)
    if name != "flagged_rate" and any(period["metrics"] for period in periods):
        real = [(period["metrics"] or {}).get(name, np.nan) for period in periods]
        axes.plot(real, color=ORANGE, label="Labelled", **line)
    if expected is not None:
        axes.axhline(expected, color=GREY, linestyle="--", linewidth=1, label="In training")
    axes.set_ylim(0, min(1.02, 1.15 * axes.get_ylim()[1]))
    names = dict(enumerate(period["period"] for period in periods))
    axes.xaxis.set_major_locator(MaxNLocator(max(2, 36 // (len(names[0]) + 2)), integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda at, _: names.get(at, "")))
    return axes
