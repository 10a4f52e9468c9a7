"""Puts a change in a column into words, and finds changes so large that `predict` should warn."""

import numpy as np

from imbtk.core.errors import Note, warn
from imbtk.data.cells import percent
from imbtk.data.schema import Columns, Schema
from imbtk.runtime.model._profile import N_BINS, N_VALUES, NEW, Profile, watched

#: A warning needs this fraction of the rows to be newly missing, or that fraction of the values to be in other bins.
_GROSS_MISSING, _GROSS_MOVE = 0.5, 0.6
#: Fewer independent rows than this may be alike for any reason.
_FEWEST_ROWS = 100
_MOST_NAMED = 5
#: Of a large table only every nth row is looked at.
_CELLS_SEEN = 100_000


class Watch:
    """Counts the rows that a model scores, batch by batch, and warns of changes that look like a fault in the data."""

    def __init__(self, profile: Profile | None, schema: Schema) -> None:
        self._profile, self._schema = profile, schema
        self._n_rows = 0
        self._counts = np.zeros((0 if profile is None else len(profile.places), N_BINS))

    def see(self, X: Columns) -> Columns:
        # The last piece of a long file may be short, but a short table alone is not worth the time.
        if self._profile is not None and (self._n_rows or len(X) >= _FEWEST_ROWS) and len(X):
            size = min(len(X), max(1000, _CELLS_SEEN // len(self._counts)))
            # Every nth row could fall in step with the table's own rhythm.
            seen = X if size == len(X) else X[np.random.default_rng(0).choice(len(X), size, replace=False)]
            self._counts += self._profile.count(seen)[0] * len(X) / size
            self._n_rows += len(X)
        return X

    @property
    def seen(self) -> tuple[int, np.ndarray]:
        return self._n_rows, self._counts

    def add(self, n_rows: int, counts: np.ndarray) -> None:
        """Add the counts that another watch has `seen` to this one."""
        self._n_rows += n_rows
        self._counts += counts

    def warn(self) -> None:
        if self._profile is None or not self._n_rows:
            return
        columns = enumerate(watched(self._schema, self._profile.judged))
        found = [text for i, column in columns if (text := self._change(self._profile, i, *column))]
        if len(found) > _MOST_NAMED:
            found[_MOST_NAMED:] = [f"In all, {len(found):,} columns are unlike the training data."]
        for text in found:
            warn(
                Note(
                    "unlike-training-data", f"{text} The scores may be wrong. Run imbtk monitor for details."
                ),
                stacklevel=3,
            )

    def _change(self, profile: Profile, i: int, name: str, kind: str) -> str | None:
        worth = 1 / (1 + (profile.group_size - 1) * profile.likeness[i])
        gaps, usual = self._counts[i, NEW:].sum() / self._n_rows, profile.shares[i, NEW:].sum()
        if self._n_rows * worth >= _FEWEST_ROWS and gaps - usual >= _GROSS_MISSING:
            what = "missing or a new category" if kind == "category" else "missing"
            return f"Column {name!r} is {what} in {percent(gaps)} of the rows, against {percent(usual)} in training."
        now, then = self._counts[i, :N_VALUES], profile.shares[i, :N_VALUES]
        if kind != "number" or now.sum() * worth < _FEWEST_ROWS or not then.any():
            return None
        shown = profile.nearest(("drift", profile.places[i]), now / now.sum(), then / then.sum())
        if np.abs(now / now.sum() - shown).sum() / 2 < _GROSS_MOVE:
            return None
        return f"Column {name!r} is unlike the training data: {largest_move(profile.cuts[i], now, then)}."


def largest_move(cuts: np.ndarray, now: np.ndarray, then: np.ndarray, noun: str = "values") -> str:
    """In words, the run of a number's bins that gained the most."""
    cuts = cuts[np.isfinite(cuts)]
    now, then = (np.concatenate([[0], np.cumsum(side[: len(cuts) + 1])]) / side.sum() for side in (now, then))
    firsts, ends = np.triu_indices(len(now), 1)
    # Of runs that gain about the same, the shortest says most.
    best = np.argmax((now - then)[ends] - (now - then)[firsts] - 0.002 * (ends - firsts))
    first, end = int(firsts[best]), int(ends[best])
    # A bound beyond which no value lies says nothing.
    if not now[first] and not then[first]:
        first = 0
    if min(now[end], then[end]) > 1 - 1e-9:
        end = len(now) - 1
    return (
        f"{percent(now[end] - now[first])} of its {noun} are {span(cuts, first, end)}, "
        f"against {percent(then[end] - then[first])} before"
    )


def span(cuts: np.ndarray, first: int, end: int) -> str:
    """In words, the bins from `first` up to `end`, with enough digits to tell the cuts apart."""
    digits = next((n for n in range(3, 17) if len({f"{cut:.{n}g}" for cut in cuts}) == len(cuts)), 17)
    bounds = ["", *(f"{float(f'{cut:.{digits}g}'):,.{max(digits, 12)}g}" for cut in cuts), ""]
    low, high = bounds[first], bounds[end]
    if low and high:
        return f"from {low} to {high}"
    return f"above {low}" if low else f"below {high}" if high else "of any size"
