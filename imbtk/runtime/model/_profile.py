"""What a model remembers of its training data, as bins and fractions, and how new rows fall into those bins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from imbtk.data.schema import Columns, Schema
from imbtk.metrics import Calibration, effective_count

#: Every column has the same row of bins: those for its values, then new categories, then missing values.
N_CUTS, N_VALUES = 16, 24
NEW, MISSING, N_BINS = N_VALUES, N_VALUES + 1, N_VALUES + 2
#: New rows are compared with the longest windows that span at most this many times as much time.
_LONGER = 1.2


@dataclass(frozen=True, eq=False)
class Profile:
    """Each array but `scores` has a row for each watched column, the one that the model relies on most first."""

    #: Where the columns stand in `Schema.inputs`.
    places: np.ndarray
    #: The bounds between a number's bins, or a text's lengths, or the codes of the common categories; then infinities.
    cuts: np.ndarray
    shares: np.ndarray
    #: How far shuffling the column moves the probabilities, as a fraction of the total. NaN if it was not tried.
    reliance: np.ndarray
    #: The effective number of independent rows behind the fractions.
    n_rows: np.ndarray
    #: How far the rows of one group fall into the same bin, from 0 to 1.
    likeness: np.ndarray
    #: The size of an average row's group.
    group_size: float
    #: For rows that the model had not seen: a sorted sample of their scores, the fraction that was flagged,
    #: their effective number, and how alike the scores within a group are.
    scores: np.ndarray
    flagged_rate: float
    n_scores: float
    score_likeness: float
    #: The fraction of those rows that was predicted as each class. Format 2 has it only for many classes.
    class_shares: np.ndarray | None = None
    #: Whether rows counted for their weights, as they did not in format 2.
    weighted: bool = False
    #: Each class's fraction of the labels, its effective number of rows, and its `likeness`. None in format 2.
    rates: np.ndarray | None = None
    #: How far fractions varied within the training period, by the kind of alert and the column's place or the class. Each is
    #: (lengths of window, lowest and highest, bins), with NaN for a bin that did not vary.
    ranges: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)
    #: The standard deviation of the times in a window of each length, the longest first. None without times.
    spreads: np.ndarray | None = None
    #: The column of those times, unless it is the model's time column.
    clock: str | None = None

    def __setstate__(self, state: dict[str, object]) -> None:
        """A pickle of imbtk 0.2 has no `ranges`."""
        vars(self).update({"ranges": {}} | state)

    @property
    def judged(self) -> np.ndarray:
        """The places of the columns that have bins. History columns have none, and come last."""
        return self.places[self.shares.any(axis=1)]

    def nearest(
        self, key: tuple[str, int], now: np.ndarray, usual: np.ndarray, spread: float = 0
    ) -> np.ndarray:
        """The fractions nearest to `now` that a training period could have had, if its times had this `spread`."""
        if key not in self.ranges or self.spreads is None:
            return usual
        ends = self.ranges[key]
        low, high = ends[min(int(np.sum(self.spreads > _LONGER * spread)), len(ends) - 1)]
        low, high = np.fmin(low, usual), np.fmax(high, usual)
        shares = np.clip(now, low, high)
        # The bins that have room take up what clipping added or removed.
        room = (high if shares.sum() < 1 else low) - shares
        return shares + room * np.clip((1 - shares.sum()) / (room.sum() or 1), 0, 1)

    def at_threshold(self, threshold: float) -> "Profile":
        """The profile of a model of two classes under a new threshold."""
        rate = float((self.scores > threshold).mean())
        ranges = {key: ends for key, ends in self.ranges.items() if key[0] not in ("recall", "precision")}
        before, after = logit(np.clip([self.flagged_rate, rate], 1e-6, 1 - 1e-6))
        return replace(self, flagged_rate=rate, ranges=_shifted(ranges, ("flagged_rate", 0), after - before))

    def with_negatives_weighted(self, factor: float, calibration: Calibration) -> "Profile":
        """The profile of a population with `factor` times as many negatives for each positive."""
        chance, n = calibration.probability(self.scores), len(self.scores)
        weight = chance + factor * (1 - chance)
        scores = np.quantile(self.scores, (np.arange(n) + 0.5) / n, weights=weight, method="inverted_cdf")
        rates = None if self.rates is None else self.rates.copy()
        if rates is not None:
            rates[:, 0] *= [factor, 1] / (rates[:, 0] @ [factor, 1])
        n_scores = self.n_scores * effective_count(weight, np.arange(n)) / n
        ranges = _shifted(self.ranges, ("positive_rate", 1), -np.log(factor))
        return replace(self, scores=scores, n_scores=n_scores, rates=rates, ranges=ranges)

    def count(
        self,
        X: Columns,
        new: Mapping[int, np.ndarray] | None = None,
        part: np.ndarray | None = None,
        weight: np.ndarray | None = None,
    ) -> np.ndarray:
        """The rows in each bin: (parts, columns, bins). `new` marks new categories by place, and `part` numbers the rows."""
        part = np.zeros(len(X), np.intp) if part is None else part
        counts = np.zeros((part.max(initial=0) + 1, len(self.places), N_BINS))
        for i, kind, values in column_values(X, self.judged):
            found = bins(kind, values, self.cuts[i])
            if new and self.places[i] in new:
                found[new[self.places[i]]] = NEW
            counts[:, i] = np.bincount(part * N_BINS + found, weight, counts[:, i].size).reshape(-1, N_BINS)
        return counts


def _shifted(ranges: dict[Any, np.ndarray], key: tuple[str, int], shift: float) -> dict[Any, np.ndarray]:
    """Move the seasonal range of a rate by `shift` in log-odds."""
    return ranges | ({key: expit(logit(ranges[key]) + np.array([shift, -shift]))} if key in ranges else {})


def weighted_shares(found: np.ndarray, weight: np.ndarray, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's fraction p of the weight, and the number n of unweighted rows for which p (1 − p) / n is its variance."""
    shares, squares = (np.bincount(found, (weight / weight.sum()) ** power, n_bins) for power in (1, 2))
    variance = squares * (1 - shares) ** 2 + (squares.sum() - squares) * shares**2
    n = np.full(n_bins, 1 / squares.sum())
    return shares, np.divide(shares * (1 - shares), variance, out=n, where=variance > 1e-24)


def watched(schema: Schema, places: np.ndarray) -> list[tuple[str, str]]:
    """The name and the kind of the input columns at these places."""
    kinds = {column.name: column.kind for column in schema.columns}
    names = [f"x{place}" if schema.sparse else schema.inputs[place] for place in places]
    return [(name, "number" if schema.sparse else kinds[name]) for name in names]


def column_values(X: Columns, places: Sequence[int] | np.ndarray) -> Iterator[tuple[int, str, np.ndarray]]:
    """For each place: its position in `places`, its kind, and its values as floats. Text gives its lengths."""
    for block in X.blocks:
        if not len(own := np.flatnonzero(np.isin(places, block.places))):
            continue
        within, values = np.searchsorted(block.places, np.take(places, own)), block.read()
        if X.sparse:
            values, within = values[:, within].tocsc(), np.arange(len(own))
        for i, j in zip(own.tolist(), within.tolist(), strict=True):
            column = values[:, [j]].toarray().ravel() if X.sparse else values[:, j]
            if block.kind == "text":
                column = np.array([len(text) or np.nan for text in column])
            elif block.kind == "category":
                column = np.where(column < 0, np.nan, column)
            elif block.kind == "number" and not X.sparse:
                column = column + np.float64(block.columns[j].offset)  # as the user wrote them
            yield i, block.kind, column.astype(np.float64)


def bins(kind: str, values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Each value's bin. Rare categories share the bins that follow those of the common ones."""
    gaps = np.isnan(values)
    values = np.where(gaps, 0, values)
    found = np.searchsorted(cuts, values)
    if kind == "category":
        common = cuts[np.minimum(found, N_CUTS - 1)] == values
        found = np.where(common, found, N_CUTS + values.astype(np.intp) % (N_VALUES - N_CUTS))
    return np.where(gaps, MISSING, found)
