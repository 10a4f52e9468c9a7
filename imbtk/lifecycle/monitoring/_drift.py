"""How large a change is, whether chance could have made it, and the names of a column's bins."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from imbtk.data.schema import Schema
from imbtk.runtime.model import MISSING, N_CUTS, N_VALUES, NEW, span

#: The usual bound between a moderate and a major shift.
LARGE_PSI = 0.2
#: The factor by which the odds of a single bin must change.
_MANYFOLD = 2.5
#: An empty bin counts as this share, or the index would be infinite.
_LEAST_FRACTION = 0.001
#: The chance that a whole run on unchanged data alerts, at most.
FALSE_ALARM_RATE = 0.01


@dataclass(frozen=True)
class Sample:
    """Shares that sum to 1, unless there are no rows, and how many independent rows they are worth."""

    shares: np.ndarray
    n: float

    @classmethod
    def of(cls, amounts: np.ndarray, worth: float) -> "Sample":
        """From counts or shares, each unit of which is worth that many rows."""
        total = float(np.sum(amounts))
        return cls(np.asarray(amounts) / (total or 1), total * worth)

    @classmethod
    def rate(cls, fraction: float, n: float) -> "Sample":
        return cls(np.array([fraction, 1 - fraction]), n)

    def only(self, i: int) -> "Sample":
        """One bin against the rest."""
        return self.rate(self.shares[i], self.n)


def psi(now: Sample, then: Sample) -> float:
    """The population stability index, Σ (p − q) ln(p / q); NaN if a side has no rows."""
    if not (now.n and then.n):
        return np.nan
    p, q = (np.maximum(side.shares, _LEAST_FRACTION) for side in (now, then))
    return float(((p - q) * np.log(p / q)).sum())


def p_value(now: Sample, then: Sample) -> float:
    """Of the two-sample G-test."""
    table = np.clip([now.shares * now.n, then.shares * then.n], 0, None)
    table = table[:, table.sum(axis=0) > 0]
    if not (now.n and then.n) or table.shape[1] < 2:
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(chdtrc(table.shape[1] - 1, max(0.0, 2 * xlogy(table, table / expected).sum())))


def odds_differ(now: float, then: float, factor: float) -> bool:
    """Whether the odds of one share are at least `factor` times those of the other."""
    one, other = now * (1 - then), then * (1 - now)
    return now != then and max(one, other) >= factor * min(one, other)


def rare_moves(now: Sample, then: Sample, least: float) -> list[int]:
    """The bins whose odds changed manyfold and that hold, or held, the share `least`. The index overlooks small ones."""
    pairs = enumerate(zip(now.shares, then.shares, strict=True))
    return [i for i, pair in pairs if max(pair) >= least and odds_differ(*pair, _MANYFOLD)]


def category_names(schema: Schema, name: str, cuts: np.ndarray) -> list[str]:
    """Those that have a bin of their own."""
    column = next(column for column in schema.columns if column.name == name)
    return [column.categories[int(code)] for code in cuts[np.isfinite(cuts)]]


def bin_names(cuts: np.ndarray, shares: np.ndarray) -> list[str]:
    """Those of a number's bins. The outermost bins with rows are shown as open."""
    bounds, filled = cuts[np.isfinite(cuts)], np.flatnonzero(shares[:N_VALUES]).tolist()
    return [
        span(bounds, i * (i not in filled[:1]), len(bounds) + 1 if i in filled[-1:] else i + 1)
        for i in range(len(bounds) + 1)
    ]


def histogram(
    schema: Schema, name: str, kind: str, cuts: np.ndarray, now: np.ndarray, then: np.ndarray
) -> list[tuple[str, float, float]]:
    """The name of each bin that has rows, with its share now and before."""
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
