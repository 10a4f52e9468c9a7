"""Compares a tally with the model's profile, and finds the changes that deserve an alert.

A change must be large, beyond chance, and beyond what the training period showed. None is enough alone: a million
rows make any change significant, a hundred make a large one by chance, and the seasons make both.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.cells import caseless, listing, percent
from imbtk.lifecycle.monitoring._drift import (
    FALSE_ALARM_RATE,
    LARGE_PSI,
    Sample,
    bin_names,
    category_names,
    odds_differ,
    p_value,
    psi,
    rare_moves,
)
from imbtk.lifecycle.monitoring._stream import Stream
from imbtk.lifecycle.monitoring._tally import Tally
from imbtk.metrics import (
    FEW_POSITIVES,
    RATES,
    Confusion,
    Evaluation,
    Ranking,
    Scored,
    effective_count,
    precisions,
    recalls,
)
from imbtk.runtime.model import MISSING, N_VALUES, NEW, label_bias, largest_move, watched

#: A fraction has changed when its odds change by this factor. Missing values and new categories must also move this far.
_LARGE_ODDS, _LARGE_POINTS = 1.5, 0.05
#: A column has become blank when only this fraction of its usual values is left.
_BLANK = 0.1
#: Recall or precision has fallen when it has lost this much of its value.
_LARGE_FALL = 0.15
#: A rare value matters once it has this fraction of the rows, or this fraction of the prevalence if that is less.
_LEAST_SHARE, _LEAST_OF_RATE = 0.005, 0.1
RATES_BY_CLASS = {"recall": recalls, "precision": precisions}


@dataclass(frozen=True)
class Change:
    #: "gaps", "new_categories", "drift", "flagged_rate", "class_shares", "new_classes", "scores", "positive_rate",
    #: "recall" or "precision".
    kind: str
    column: str | None
    message: str


class Judge:
    """Finds the changes for a model of two classes."""

    assumption = (
        "The estimates assume that the probabilities are still calibrated. The inputs may shift, but the chance of "
        "a positive for given inputs must stay the same. Only labels can confirm that."
    )

    def __init__(self, stream: Stream, ignored: set[str]) -> None:
        self._stream, self._model, self._profile = stream, stream.model, stream.profile
        self._ignored = ignored
        self.before = "in training" if stream.profile is stream.model.profile else "in the reference"
        self.columns = watched(self._model.schema, self._profile.judged)
        n_tests = (6 * (len(self.columns) + len(self._model.task.names)) + 4) * (len(stream.periods) + 1)
        self._least = min(_LEAST_SHARE, _LEAST_OF_RATE * stream.usual_probability.mean())
        self._level = FALSE_ALARM_RATE / n_tests
        #: The keys of `Profile.ranges` for changes that raised no alert, because training had similar ones.
        self.excused: set[tuple[str, int]] = set()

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
        """Estimate the metrics from the probabilities, under the `assumption`."""
        (tn, fp), (fn, tp) = tally.expected
        c = Confusion(tp, fp, fn, tn)
        return {
            # With nothing flagged there is no precision to estimate.
            "precision": float(RATES["precision"](c)) if tally.flagged else np.nan,
            "recall": float(RATES["recall"](c)),
            "positive_rate": float((c.tp + c.fn) / (sum(c) or np.nan)),
            "flagged_rate": tally.flagged / tally.size,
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
        text = f"Only {evaluation.n_positive} of the labelled rows are positive: read the intervals, not the single values."
        return [Note("few-positives", text)] * (evaluation.n_positive < FEW_POSITIVES)

    def drift(self, tally: Tally, i: int) -> float:
        """The population stability index of a column. A date has none, since dates always move on."""
        return np.nan if self._moves_on(i) else psi(*self._values(tally, i))

    def score_drift(self, tally: Tally) -> float:
        return psi(*self._scores(tally))

    def changes(self, tally: Tally) -> Iterator[Change]:
        for i, (name, _) in enumerate(self.columns):
            if name not in self._ignored:
                yield from self._column_changes(tally, i)
        yield from self._score_changes(tally)
        if (scored := tally.scored()) is not None:
            yield from self._rate_changes(tally, scored)
            yield from self._falls(tally, scored)

    def label_bias(self, tally: Tally, scored: Scored) -> Note | None:
        profile = replace(self._profile, flagged_rate=self.usual_flagged_rate)
        return label_bias(replace(self._model, profile=profile), scored, tally.unlabelled)

    def _moves_on(self, i: int) -> bool:
        name, kind = self.columns[i]
        return kind == "date" or caseless(name) == caseless(self._stream.time or "")

    def _worth(self, tally: Tally, likeness: float) -> float:
        """The effective number of rows for each unit of weight, given the design effect of the groups."""
        effect = 1 + (tally.group_size(self._profile.group_size) - 1) * likeness
        return tally.size / (tally.squares or 1) / effect

    def _values(self, tally: Tally, i: int) -> tuple[Sample, Sample]:
        profile = self._profile
        return (
            Sample.of(tally.counts[i, :N_VALUES], self._worth(tally, profile.likeness[i])),
            Sample.of(profile.shares[i, :N_VALUES], profile.n_rows[i]),
        )

    def _scores(self, tally: Tally) -> tuple[Sample, Sample]:
        worth = self._worth(tally, self._profile.score_likeness)
        return Sample.of(tally.levels, worth), Sample(self.usual_levels, self._profile.n_scores)

    def _changed(self, key: tuple[str, int], tally: Tally, now: Sample, then: Sample) -> bool:
        """Whether `now` differs from the training rows, and from any stretch of them that spans as much time."""
        nearest = Sample(self._profile.nearest(key, now.shares, then.shares, tally.spread), then.n)
        overall, beyond = (self._differs(key[0], now, other) for other in (then, nearest))
        if overall and not beyond:
            self.excused.add(key)
        return overall and beyond

    def _differs(self, kind: str, now: Sample, then: Sample) -> bool:
        if kind == "drift" and self._rare_change(now, then) is not None:
            return True
        return self._large(kind, now, then) and p_value(now, then) < self._level

    def _rare_change(self, now: Sample, then: Sample) -> int | None:
        """The smallest bin whose odds changed greatly and beyond chance, if there is one."""
        moved = sorted(rare_moves(now, then, self._least), key=(now.shares + then.shares).__getitem__)
        return next((i for i in moved if p_value(now.only(i), then.only(i)) < self._level / N_VALUES), None)

    def _large(self, kind: str, now: Sample, then: Sample) -> bool:
        if kind in ("drift", "scores"):
            return psi(now, then) >= LARGE_PSI
        share, usual = now.shares[0], then.shares[0]
        if kind in RATES_BY_CLASS:
            return share <= (1 - _LARGE_FALL) * usual
        if kind not in ("gaps", "new_categories"):
            return odds_differ(share, usual, _LARGE_ODDS)
        by_points = abs(share - usual) >= _LARGE_POINTS and odds_differ(share, usual, _LARGE_ODDS)
        return by_points or 1 - share < _BLANK * (1 - usual) or 0 in rare_moves(now, then, self._least)

    def _column_changes(self, tally: Tally, i: int) -> Iterator[Change]:
        profile, (name, kind) = self._profile, self.columns[i]
        n, place = tally.size * self._worth(tally, profile.likeness[i]), int(profile.places[i])
        for which, key in (MISSING, "gaps"), (NEW, "new_categories"):
            now, then = tally.counts[i, which] / tally.size, profile.shares[i, which]
            pair = Sample.rate(now, n), Sample.rate(then, profile.n_rows[i])
            if (which == NEW and now < then) or not self._changed((key, place), tally, *pair):
                continue
            shares = f"in {percent(now)} of the rows, against {percent(then)} {self.before}"
            if which == MISSING:
                yield Change(key, name, f"Column {name!r} is missing {shares}.")
            else:
                new = listing(self._stream.seen.new_values(profile.places[i], 3))
                yield Change(key, name, f"Column {name!r} has a new category, such as {new}, {shares}.")
        if not self._moves_on(i) and self._changed(
            ("drift", place), tally, *(pair := self._values(tally, i))
        ):
            yield Change("drift", name, f"Column {name!r} has drifted: {self._move(i, kind, *pair)}.")

    def _move(self, i: int, kind: str, now: Sample, then: Sample) -> str:
        cuts, noun = self._profile.cuts[i], "lengths" if kind == "text" else "values"
        most = None if psi(now, then) >= LARGE_PSI else self._rare_change(now, then)
        if kind != "category" and most is None:
            return largest_move(cuts, now.shares, then.shares, noun)
        most = int(np.argmax(np.abs(now.shares - then.shares))) if most is None else most
        if kind == "category":
            names = category_names(self._model.schema, self.columns[i][0], cuts)
            what = repr(names[most]) if most < len(names) else "among a few of its rare categories"
        else:
            what = bin_names(cuts, now.shares + then.shares)[most]
        return f"{percent(now.shares[most])} of its {noun} are {what}, against {percent(then.shares[most])} {self.before}"

    def _score_changes(self, tally: Tally) -> Iterator[Change]:
        now, then = self._scores(tally)
        rate, usual = tally.flagged / tally.size, self.usual_flagged_rate
        if self._changed(("flagged_rate", 0), tally, Sample.rate(rate, now.n), Sample.rate(usual, then.n)):
            text = f"The model flags {percent(rate)} of the rows, against {percent(usual)} {self.before}."
            yield Change("flagged_rate", None, text)
        if self._changed(("scores", 0), tally, now, then):
            most = int(np.argmax(np.abs(np.cumsum(now.shares - then.shares)[:-1])))
            above, usual_above = (percent(side.shares[most + 1 :].sum()) for side in (now, then))
            cut = percent(self._stream.cuts[most])
            text = f"{above} of the rows have a probability above {cut}, against {usual_above} {self.before}"
            yield Change("scores", None, f"The scores have drifted: {text}.")

    @cached_property
    def _usual_rates(self) -> list[tuple[Sample, float]]:
        """Each class's usual rate and correlation within groups. For an older profile they come from out-of-fold counts."""
        if (rates := self._profile.rates) is not None:
            return [(Sample.rate(share, n), likeness) for share, n, likeness in rates]
        seen = self._model.out_of_fold
        sizes = np.sum([seen.negatives, seen.positives] if isinstance(seen, Ranking) else seen, axis=1)
        n = min(sizes.sum(), max(len(self._model.training_rows.rows), self._profile.n_scores))
        return [(Sample.rate(size / sizes.sum(), n / self._profile.group_size), 1.0) for size in sizes]

    def _rate_changes(self, tally: Tally, scored: Scored) -> Iterator[Change]:
        due, usual_class, moved = self._stream.due(scored), self._model.usual_class, []
        # The rate of an unfair sample says nothing about the other rows, and gets a warning instead.
        unfair = getattr(self.label_bias(tally, due), "code", None) == "labels-not-a-fair-sample"
        names, size = self._model.task.names, tally.group_size(self._profile.group_size)
        for code in range(len(names) == 2, len(names)):
            (then, likeness), views = self._usual_rates[code], []
            if not unfair and (due.y == usual_class).any():
                views.append((due, due.weights().sum(), "labelled rows"))
            # Labels that are still to come cannot undo a rise that the known ones make among all rows.
            if code != usual_class and scored.weights() @ (scored.y == code) > then.shares[0] * tally.size:
                views.append((scored, max(tally.size, scored.weights().sum()), "rows"))
            for rows, total, noun in views:
                weight = rows.weights()
                n = total * weight.sum() / (weight @ weight or 1) / (1 + (size - 1) * likeness)
                now = Sample.rate(weight @ (rows.y == code) / (total or 1), n)
                if self._changed(("positive_rate", code), tally, now, then):
                    share, usual = percent(now.shares[0]), percent(then.shares[0])
                    moved.append(f"{names[code]!r} in {share} of the {noun}, against {usual} in training")
                    break
        if moved:
            yield Change("positive_rate", None, f"The label is {'; '.join(moved)}.")

    def _falls(self, tally: Tally, scored: Scored) -> Iterator[Change]:
        for name, promised in self.promised.items():
            if (now := self._fallen_to(tally, scored, name, 1, promised)) is not None:
                text = f"on the labelled rows is {percent(now)}, against {percent(promised.shares[0])} in training"
                yield Change(name, None, f"{name.capitalize()} {text}.")

    def _fallen_to(
        self, tally: Tally, scored: Scored, name: str, code: int, promised: Sample
    ) -> float | None:
        """Recall or precision of a class, if it has fallen. In `scored`, that class is the positive one."""
        # A positive whose label is not due yet may look like a false alarm.
        scored = self._stream.due(scored) if name == "precision" else scored
        own = scored.take(scored.y == 1 if name == "recall" else scored.flagged)
        if not len(own.y):
            return None
        now = float(RATES[name](Confusion.of(scored.y, scored.flagged, scored.weight)))
        # The rows of a group succeed or fail together, and uneven weights count for fewer rows.
        n = effective_count(own.weight, own.units()) / (self._profile.group_size if own.groups is None else 1)
        usual = promised.shares[0]
        # Where the scores move with the seasons, so does what the model can be expected to find.
        if ("scores", 0) in self._profile.ranges:
            usual = np.fmin(usual, RATES_BY_CLASS[name](tally.expected)[code])
        pair = Sample.rate(now, n), Sample.rate(usual, promised.n * n / len(own.y))
        return now if self._changed((name, code), tally, *pair) else None
