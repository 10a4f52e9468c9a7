"""Lays out the step functions of an additive model, which `sections.html.jinja` draws as SVG."""

from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.runtime.model import Model

#: The size of the drawing, in the units of the SVG, and the number of its bars of density.
_WIDTH, _HEIGHT, _BAR_HEIGHT, _N_BARS = 240, 100, 26, 24
_MOST_LEVELS = 12


def shape_drawings(model: Model) -> list[dict[str, Any]]:
    """One drawing for each column, the most influential first. A model that is not additive has none."""
    try:
        steps = model.shapes().query("kind != 'intercept' and (fraction > 0 or kind == 'range')")
    except InputError:
        return []
    reach = float(steps["points"].abs().max()) or 1.0
    influence = (steps["fraction"] * steps["points"].abs()).groupby(steps["column"]).sum()
    drawings = []
    for column in influence.sort_values(ascending=False, kind="stable").index:
        own = steps[steps["column"] == column]
        ranges, levels = own[own["kind"] == "range"], own[own["kind"] != "range"]
        shown = levels.nlargest(_MOST_LEVELS, "fraction").sort_values("points", ascending=False)
        names = shown["value"].where(shown["kind"] == "category", "(" + shown["kind"] + ")")
        bars = list(zip(names, shown["points"], shown["fraction"], strict=True))
        drawing = {"column": column, "reach": reach, "levels": bars, "n_hidden": len(levels) - len(shown)}
        drawings.append(drawing | (_step_line(ranges, reach) if len(ranges) else {"line": ""}))
    return drawings


def _step_line(ranges: pd.DataFrame, reach: float) -> dict[str, Any]:
    """The SVG path of a number's steps, the bars of its density, and the ticks of its axis."""
    cuts, fractions = ranges["upper"].to_numpy()[:-1], ranges["fraction"].to_numpy()
    place, cumulative = cuts, np.append(0, np.cumsum(fractions))
    if len(cuts) > 2:
        low, middle, high = np.interp(np.array([0.25, 0.5, 0.75]) * cumulative[-1], cumulative[1:-1], cuts)
        # A long tail would squeeze most rows into a corner, so the axis then becomes logarithmic away from the median.
        if 0 < 4 * (high - low) < np.ptp(cuts):
            place = np.arcsinh(2 * (cuts - middle) / (high - low))
    x = (
        _WIDTH * (0.08 + 0.84 * (place - place[0]) / np.ptp(place))
        if len(cuts) > 1
        else np.full(len(cuts), _WIDTH / 2)
    )
    edges, y = np.r_[0, x, _WIDTH], _HEIGHT / 2 * (1 - ranges["points"].to_numpy() / reach)
    density = np.diff(np.interp(np.linspace(0, _WIDTH, _N_BARS + 1), edges, cumulative))
    ticks: list[tuple[float, str]] = []
    for at, cut in zip(x.round(1), cuts, strict=True):
        text = f"{cut:,.0f}" if 100 <= abs(cut) < 1e7 else f"{cut:.3g}"
        if not ticks or at - ticks[-1][0] > 12 + 3.5 * len(text + ticks[-1][1]):  # the labels must not touch
            ticks.append((at, text))
    return {
        "line": f"M0 {y[0]:.1f}"
        + "".join(f"V{height:.1f}H{end:.1f}" for height, end in zip(y, edges[1:], strict=True)),
        "density": (_BAR_HEIGHT * density / (density.max() or 1)).round(1).tolist(),
        "ticks": ticks,
    }
