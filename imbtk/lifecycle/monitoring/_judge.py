"""Holds a tally to the profile: the figures, and the changes that deserve an alert.

A change must be large, and beyond chance. Neither is enough alone: a million rows make any change
significant, and a hundred make a large one by chance.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.cells import listing, percent
from imbtk.lifecycle.monitoring._drift import (
    FALSE_ALARM_RATE,
    LARGE_PSI,
    Sample,
    category_names,
    odds_differ,
    p_value,
    psi,
)
from imbtk.lifecycle.monitoring._stream import Stream
from imbtk.lifecycle.monitoring._tally import Tally
from imbtk.metrics import FEW_POSITIVES, RATES, Confusion, Evaluation, Scored
from imbtk.runtime.model import MISSING, N_VALUES, NEW, largest_move, watched
from imbtk.training.validation import group_size

#: A share has changed when its odds have by this factor. Gaps and new categories must also move by these points.
LARGE_ODDS, _LARGE_POINTS = 1.5, 0.05
#: A column has gone blank when this much of its filled share is left.
_BLANK = 0.1
#: Recall or precision has fallen when it has lost this much of its value.
_LARGE_FALL = 0.15


@dataclass(frozen=True)
class Change:
    #: "gaps", "new_categories", "drift", "flagged_rate", "class_shares", "scores", "recall" or "precision".
    kind: str
    column: str | None
    message: str


class Judge:
    """For two classes."""

    assumption = (
        "The estimates take the calibrated probabilities as right: the inputs may have shifted, but not the chance of "
        "a positive given the inputs. Only labels can show a change in that."
    )

    def __init__(self, stream: Stream, ignored: set[str]) -> None:
        self._stream, self._model, self._profile = stream, stream.model, stream.profile
        self._ignored = ignored
        self.columns = watched(self._model.schema, self._profile.places)
        n_tests = (3 * (len(self.columns) + len(self._model.schema.labels.classes)) + 4) * (
            len(stream.periods) + 1
        )
        self._level = FALSE_ALARM_RATE / n_tests

    @cached_property
    def usual_levels(self) -> np.ndarray:
        probability = self._stream.usual_probability
        cuts = self._stream.cuts
        return np.bincount(np.searchsorted(cuts, probability), minlength=len(cuts) + 1) / len(probability)

    @cached_property
    def promised(self) -> dict[str, Sample]:
        """Recall and precision as training measured them: on unseen rows, or else out of fold."""
        model, evaluation = self._model, self._model.evaluation
        if evaluation:
            c, rates = Confusion(**evaluation["confusion"]), evaluation["metrics"]
        elif model.schema.cost:  # the stored scores do not say which rows were flagged
            return {}
        else:
            c = model.out_of_fold.confusion_at(model.threshold)
            rates = {name: float(rate(c)) for name, rate in RATES.items()}
            # Weights, or repeated folds, may add up to more than the rows.
            c = Confusion(
                *np.multiply(c, min(1, max(len(model.training_rows.rows), self._profile.n_scores) / sum(c)))
            )
        sizes = {"recall": c.tp + c.fn, "precision": c.tp + c.fp}
        return {name: Sample.rate(rates[name], n) for name, n in sizes.items() if n}

    @property
    def usual_flagged_rate(self) -> float:
        if self._model.schema.cost:  # then the flags do not follow from the scores alone
            return self._profile.flagged_rate
        return float((self._profile.scores > self._model.threshold).mean())

    def estimated(self, tally: Tally) -> dict[str, float]:
        """What the probabilities imply, under the `assumption`."""
        (tn, fp), (fn, tp) = tally.expected
        c = Confusion(tp, fp, fn, tn)
        return {
            # With nothing flagged there is no precision to estimate.
            "precision": float(RATES["precision"](c)) if tally.n_flagged else np.nan,
            "recall": float(RATES["recall"](c)),
            "positive_rate": float((c.tp + c.fn) / (sum(c) or np.nan)),
            "flagged_rate": tally.n_flagged / tally.n_rows,
        }

    def metrics(self, scored: Scored) -> dict[str, float]:
        return scored.metrics()

    def evaluation(self, scored: Scored) -> Any:
        return Evaluation.of("test_data", scored)

    def classes(self, tally: Tally) -> list[dict[str, Any]] | None:
        return None

    def few_label_warnings(self, evaluation: Any) -> list[Note]:
        if evaluation.n_positive == evaluation.n_rows:
            text = (
                "Every label is positive, so precision means nothing. Give the negative rows their label too."
            )
            return [Note("only-positive-labels", text)]
        text = f"Only {evaluation.n_positive} of the labelled rows are positive: read the intervals, not the single figures."
        return [Note("few-positives", text)] * (evaluation.n_positive < FEW_POSITIVES)

    def drift(self, tally: Tally, i: int) -> float:
        """The stability index of a column's values. A date's always move on, so it has none."""
        return np.nan if self._moves_on(i) else psi(*self._values(tally, i))

    def score_drift(self, tally: Tally) -> float:
        return psi(*self._scores(tally))

    def changes(self, tally: Tally) -> Iterator[Change]:
        for i, (name, _) in enumerate(self.columns):
            if name not in self._ignored:
                yield from self._column_changes(tally, i)
        yield from self._score_changes(tally)
        if (scored := tally.scored()) is not None:
            yield from self._falls(scored)

    def _moves_on(self, i: int) -> bool:
        name, kind = self.columns[i]
        return kind == "date" or name.casefold() == (self._stream.time or "").casefold()

    def _worth(self, tally: Tally, likeness: float) -> float:
        """How many independent rows one row is worth: one over the design effect."""
        return 1 / (1 + (tally.group_size(self._profile.group_size) - 1) * likeness)

    def _values(self, tally: Tally, i: int) -> tuple[Sample, Sample]:
        profile = self._profile
        return (
            Sample.of(tally.counts[i, :N_VALUES], self._worth(tally, profile.likeness[i])),
            Sample.of(profile.shares[i, :N_VALUES], profile.n_rows[i]),
        )

    def _scores(self, tally: Tally) -> tuple[Sample, Sample]:
        worth = self._worth(tally, self._profile.score_likeness)
        return Sample.of(tally.levels, worth), Sample(self.usual_levels, self._profile.n_scores)

    def _beyond_chance(self, now: Sample, then: Sample) -> bool:
        return p_value(now, then) < self._level

    def _column_changes(self, tally: Tally, i: int) -> Iterator[Change]:
        profile, (name, kind) = self._profile, self.columns[i]
        n = tally.n_rows * self._worth(tally, profile.likeness[i])
        for which in (MISSING, NEW):
            now, then = tally.counts[i, which] / tally.n_rows, profile.shares[i, which]
            gain = abs(now - then) if which == MISSING else now - then
            large = gain >= _LARGE_POINTS and odds_differ(now, then, LARGE_ODDS)
            large = large or (which == MISSING and 1 - now < _BLANK * (1 - then))
            if not (large and self._beyond_chance(Sample.rate(now, n), Sample.rate(then, profile.n_rows[i]))):
                continue
            shares = f"in {percent(now)} of the rows, against {percent(then)} before"
            if which == MISSING:
                yield Change("gaps", name, f"Column {name!r} is missing {shares}.")
            else:
                new = listing(self._stream.seen.new_values(profile.places[i], 3))
                yield Change(
                    "new_categories", name, f"Column {name!r} has a new category, such as {new}, {shares}."
                )
        if self.drift(tally, i) >= LARGE_PSI and self._beyond_chance(*(pair := self._values(tally, i))):
            yield Change("drift", name, f"Column {name!r} has drifted: {self._move(i, kind, *pair)}.")

    def _move(self, i: int, kind: str, now: Sample, then: Sample) -> str:
        cuts = self._profile.cuts[i]
        if kind != "category":
            return largest_move(cuts, now.shares, then.shares, "lengths" if kind == "text" else "values")
        names = category_names(self._model.schema, self.columns[i][0], cuts)
        most = int(np.argmax(np.abs(now.shares - then.shares)))
        what = repr(names[most]) if most < len(names) else "among a few of its rare categories"
        return f"{percent(now.shares[most])} of its values are {what}, against {percent(then.shares[most])} before"

    def _score_changes(self, tally: Tally) -> Iterator[Change]:
        now, then = self._scores(tally)
        rate, usual = tally.n_flagged / tally.n_rows, self.usual_flagged_rate
        if odds_differ(rate, usual, LARGE_ODDS) and self._beyond_chance(
            Sample.rate(rate, now.n), Sample.rate(usual, then.n)
        ):
            yield Change(
                "flagged_rate",
                None,
                f"The model flags {percent(rate)} of the rows, against {percent(usual)} before.",
            )
        if psi(now, then) >= LARGE_PSI and self._beyond_chance(now, then):
            most = int(np.argmax(np.abs(np.cumsum(now.shares - then.shares)[:-1])))
            above, before = (percent(side.shares[most + 1 :].sum()) for side in (now, then))
            cut = percent(self._stream.cuts[most])
            yield Change(
                "scores",
                None,
                f"The scores have drifted: {above} of the rows have a probability above {cut}, against {before} before.",
            )

    def _falls(self, scored: Scored) -> Iterator[Change]:
        for name, promised in self.promised.items():
            if (now := self._fallen_to(scored, name, promised)) is not None:
                then = percent(promised.shares[0])
                yield Change(
                    name,
                    None,
                    f"{name.capitalize()} on the labelled rows is {percent(now)}, against {then} in training.",
                )

    def _fallen_to(self, scored: Scored, name: str, promised: Sample) -> float | None:
        """Recall or precision, if it has fallen by much and beyond chance."""
        own = scored.take(scored.y == 1 if name == "recall" else scored.flagged)
        now = float(RATES[name](Confusion.of(scored.y, scored.flagged, scored.weight)))
        if not len(own.y) or not now <= (1 - _LARGE_FALL) * promised.shares[0]:
            return None
        # The rows of a group succeed or fail together, and uneven weights count for fewer rows.
        worth = 1 / (self._profile.group_size if own.groups is None else group_size(own.groups))
        if own.weight is not None:
            worth *= own.weight.mean() ** 2 / ((own.weight**2).mean() or 1)
        then = Sample(promised.shares, promised.n * worth)
        return now if self._beyond_chance(Sample.rate(now, len(own.y) * worth), then) else None
