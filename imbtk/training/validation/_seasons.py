"""Measures how far each bin's fraction of the rows varied within the training period, as it does with the seasons."""

from typing import Any

import numpy as np
from scipy.special import chdtri

from imbtk.data.schema import Rows, Schema
from imbtk.metrics import Scored
from imbtk.runtime.model import MISSING, N_VALUES, NEW, Model, column_values, weighted_shares

#: Time is cut into cells of equally many rows, and a window is a run of cells.
_MOST_CELLS, _FEWEST_ROWS = 2048, 8
#: The chance that a constant fraction is taken to vary, for each length of window.
_LEVEL = 0.01
#: Later periods may go this many times as far from the usual fraction as the furthest one in training.
_MARGIN = 1.5


def clock_of(schema: Schema, rows: Rows) -> tuple[str | None, np.ndarray | None]:
    """Return the rows' times. If they have none, return the name and the values of the date column with the least spread."""
    if rows.time is not None:
        return None, rows.time
    places = [place for block in rows.X.blocks if block.kind == "date" for place in block.places]
    dates = {schema.inputs[places[i]]: days for i, _, days in column_values(rows.X, places)}
    spreads = {name: np.nanstd(days) for name, days in dates.items() if np.isnan(days).mean() < 0.1}
    name = min(spreads, key=spreads.__getitem__, default=None)
    return name, None if name is None else dates[name]


class Windows:
    """Overlapping windows of the training period: halves, then quarters, and so on."""

    def __init__(self, time: np.ndarray, whole: bool) -> None:
        """With `whole`, the whole period comes first, so that rows which span as much time get no allowance."""
        time = np.sort(time[~np.isnan(time)])
        edges = np.unique(time[:: max(_FEWEST_ROWS, len(time) // _MOST_CELLS)][1:])
        self._edges = edges[edges > time[0]]
        self._widths = np.unique(np.ceil((len(self._edges) + 1) / 2 ** np.arange(1 - whole, 13)))[::-1]
        cell = np.searchsorted(self._edges, time, "right")
        moments = np.column_stack([np.bincount(cell, (time - time[0]) ** power) for power in range(3)])
        sums = [self._sums(moments, int(width)).T for width in self._widths]
        #: The standard deviation of the times in a window of each length.
        self.spreads = np.sqrt([np.median(abs(s2 / n - (s1 / n) ** 2)) for n, s1, s2 in sums])

    def of_columns(self, rows: Rows, binned: dict[int, np.ndarray]) -> dict[tuple[str, int], np.ndarray]:
        """The `Profile.ranges` of the columns, from each row's bin in them."""
        ranges = {}
        for place, found in binned.items():
            ranges["drift", place] = self._ranges(rows, found, N_VALUES)
            ranges["gaps", place] = self._ranges(rows, found != MISSING)
            ranges["new_categories", place] = self._ranges(rows, found != NEW)
        return ranges

    def of_outcomes(
        self, model: Model, rows: Rows, scored: Scored, cuts: np.ndarray
    ) -> dict[tuple[str, int], np.ndarray]:
        """The `Profile.ranges` of the labels of all `rows`, and of the scores of some. A rate is the first of two bins."""
        binary = model.as_binary(scored)
        ranges = {("scores", 0): self._ranges(scored, cuts.searchsorted(binary.probability), len(cuts) + 1)}
        ranges["flagged_rate", 0] = self._ranges(scored, ~binary.flagged)
        for code in range(len(model.task.names) == 2, len(model.task.names)):
            true, predicted = scored.y == code, scored.flagged == code
            ranges["positive_rate", code] = self._ranges(rows, rows.y != code)
            ranges["class_shares", code] = self._ranges(scored, ~predicted)
            ranges["recall", code] = self._ranges(scored.take(true), ~predicted[true])
            ranges["precision", code] = self._ranges(scored.take(predicted), ~true[predicted])
        return ranges

    def _ranges(self, rows: Any, found: np.ndarray, n_bins: int = 2) -> np.ndarray:
        """Each bin's lowest and highest fraction, as (lengths, 2, bins); NaN where sampling alone explains its moves."""
        kept = ~np.isnan(rows.time) & (found < n_bins) & (rows.weight > 0)
        found, weight, n_cells = found[kept], rows.weight[kept], len(self._edges) + 1
        cell = np.searchsorted(self._edges, rows.time[kept], "right")
        table = np.bincount(cell * n_bins + found, weight, n_cells * n_bins).reshape(n_cells, n_bins)
        ends = np.full((len(self._widths), 2, n_bins), np.nan)
        if len(np.unique(found)) < 2:
            return ends
        usual, n = weighted_shares(found, weight, n_bins)
        with np.errstate(divide="ignore", invalid="ignore"):
            for i, width in enumerate(self._widths):
                counts = self._sums(table, int(width))
                filled = counts.any(axis=1)
                size, dof = counts[filled].sum(axis=1, keepdims=True), filled.mean() * len(table) / width - 1
                moves = counts[filled] / size - usual
                noise = usual * (1 - usual) / n * np.maximum(weight.sum() / size - 1, 1e-9)
                dispersion = (moves**2 / noise).mean(axis=0)
                # Shrinking each move takes the sampling noise out of the range.
                variance = (dispersion - 1) / (1 / noise).mean(axis=0)
                moves *= np.sqrt(variance / (variance + noise))
                real = dispersion * dof > chdtri(dof, _LEVEL)
                ends[i] = np.where(real, [moves.min(axis=0, initial=0), moves.max(axis=0, initial=0)], np.nan)
        # The margin is added on the arcsine scale, on which a fraction near 0 varies as much as one near a half.
        centre, reach = (np.arcsin(np.sqrt(np.clip(fraction, 0, 1))) for fraction in (usual, usual + ends))
        ends = np.sin(np.clip(centre + _MARGIN * (reach - centre), 0, np.pi / 2)) ** 2
        # The unseen rows may be of one season, so a fraction that moves may also be what the whole period had.
        ends[0] = np.where(np.isnan(ends[0]) & ~np.isnan(ends).all(axis=0), usual, ends[0])
        # What a long window showed, a short one may show too.
        return np.stack([np.fmin.accumulate(ends[:, 0]), np.fmax.accumulate(ends[:, 1])], axis=1)

    @staticmethod
    def _sums(table: np.ndarray, width: int) -> np.ndarray:
        total = np.cumsum(np.vstack([0 * table[0], table]), axis=0)
        starts = np.unique(np.r_[0 : len(table) - width : max(1, width // 4), len(table) - width])
        return total[starts + width] - total[starts]
