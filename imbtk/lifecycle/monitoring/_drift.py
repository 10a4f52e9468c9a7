"""Measures and tests the change between two distributions, and names a column's bins."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from imbtk.data.schema import Schema
from imbtk.runtime.model import MISSING, N_CUTS, N_VALUES, NEW, span

#: The conventional boundary between a moderate and a major shift.
LARGE_PSI = 0.2
#: The factor by which the odds of a single bin must change.
_MANYFOLD = 2.5
#: An empty bin counts as this fraction, because the index would otherwise be infinite.
_LEAST_FRACTION = 0.001
#: The highest probability that a whole run on unchanged data raises an alert.
FALSE_ALARM_RATE = 0.01


@dataclass(frozen=True)
class Sample:
    """The fraction of the rows in each bin, and the effective sample size."""

    shares: np.ndarray
    n: float

    @classmethod
    def of(cls, amounts: np.ndarray, worth: float) -> "Sample":
        """Make one from counts or fractions. `worth` is the effective number of rows for each unit of them."""
        total = float(np.sum(amounts))
        return cls(np.asarray(amounts) / (total or 1), total * worth)

    @classmethod
    def rate(cls, fraction: float, n: float) -> "Sample":
        return cls(np.array([fraction, 1 - fraction]), n)

    def only(self, i: int) -> "Sample":
        """Merge all the bins but one."""
        return self.rate(self.shares[i], self.n)


def psi(now: Sample, then: Sample) -> float:
    """The population stability index, Σ (p − q) ln(p / q); NaN if a side has no rows."""
    if not (now.n and then.n):
        return np.nan
    p, q = (np.maximum(side.shares, _LEAST_FRACTION) for side in (now, then))
    return float(((p - q) * np.log(p / q)).sum())


def p_value(now: Sample, then: Sample) -> float:
    """The p-value of the two-sample G-test."""
    table = np.clip([now.shares * now.n, then.shares * then.n], 0, None)
    table = table[:, table.sum(axis=0) > 0]
    if not (now.n and then.n) or table.shape[1] < 2:
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(chdtrc(table.shape[1] - 1, max(0.0, 2 * xlogy(table, table / expected).sum())))


def odds_differ(now: float, then: float, factor: float) -> bool:
    """Whether the odds of one fraction are at least `factor` times those of the other."""
    one, other = now * (1 - then), then * (1 - now)
    return now != then and max(one, other) >= factor * min(one, other)


def rare_moves(now: Sample, then: Sample, least: float) -> list[int]:
    """The bins whose odds changed greatly, among those with the fraction `least` now or before. PSI misses small bins."""
    pairs = enumerate(zip(now.shares, then.shares, strict=True))
    return [i for i, pair in pairs if max(pair) >= least and odds_differ(*pair, _MANYFOLD)]


def category_names(schema: Schema, name: str, cuts: np.ndarray) -> list[str]:
    """The categories that have a bin of their own."""
    column = next(column for column in schema.columns if column.name == name)
    return [column.categories[int(code)] for code in cuts[np.isfinite(cuts)]]


def bin_names(cuts: np.ndarray, shares: np.ndarray) -> list[str]:
    """The names of a number's bins. The outermost bins that have rows are shown as open-ended."""
    bounds, filled = cuts[np.isfinite(cuts)], np.flatnonzero(shares[:N_VALUES]).tolist()
    return [
        span(bounds, i * (i not in filled[:1]), len(bounds) + 1 if i in filled[-1:] else i + 1)
        for i in range(len(bounds) + 1)
    ]


def histogram(
    schema: Schema, name: str, kind: str, cuts: np.ndarray, now: np.ndarray, then: np.ndarray
) -> list[tuple[str, float, float]]:
    """The name of each bin that has rows, with its fraction of the rows now and before."""
    if kind == "category":
        names = category_names(schema, name, cuts)
    elif kind == "date":
        names = ["a date"]
    else:
        names = bin_names(cuts, now + then)
    parts = [(f"length {text}" if kind == "text" else text, slice(i, i + 1)) for i, text in enumerate(names)]
    if kind == "category":
        parts.append(("(rare categories)", slice(N_CUTS, N_VALUES)))
    parts += [("(new categories)", slice(NEW, NEW + 1)), ("(missing)", slice(MISSING, MISSING + 1))]
    shares = [(text, float(now[part].sum()), float(then[part].sum())) for text, part in parts]
    return [entry for entry in shares if entry[1] or entry[2]]
