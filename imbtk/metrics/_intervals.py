"""Bootstrap intervals for figures on unseen rows."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from imbtk.core.errors import Note
from imbtk.metrics._metrics import Confusion
from imbtk.metrics._objectives import Objective
from imbtk.metrics._scored import Scored

#: With fewer positives than this, recall has a 95% interval wider than about ±0.15.
FEW_POSITIVES = 30
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Evaluation:
    """How a model did on rows that it had not seen."""

    #: "holdout", "test_data" or "nested_cv".
    kind: str
    n_rows: int
    n_positive: int
    metrics: dict[str, float]
    intervals: dict[str, list[float]]
    #: Rows, not weights: tp, fp, fn, tn.
    confusion: dict[str, int]
    #: Whether the model was then fitted again with these rows, so that the figures describe its procedure.
    refitted: bool = False
    #: The objective's `text`, and its `measure` in words, with the `value` and `interval` of that.
    objective: dict[str, Any] | None = None
    #: Under a cost objective: the total, those of flagging nobody and everybody, and the savings against them.
    costs: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, kind: str, scored: Scored, objective: Objective | None = None) -> "Evaluation":
        """All metrics, each with its 95% percentile interval."""
        metrics = scored.metrics()
        samples = [scored.metrics(counts) for counts in resamples(scored.resampled())]
        intervals = {name: interval([sample[name] for sample in samples]) for name in metrics}
        rows = Confusion.of(scored.y, scored.flagged, scored.sizes())
        confusion = {name: int(n) for name, n in rows._asdict().items()}
        tp, fp, fn, tn = confusion.values()
        totals = {"recall": tp + fn, "specificity": tn + fp, "precision": tp + fp, "npv": tn + fn}
        for name, n in totals.items():
            if n and metrics[name] in (0, 1):
                # Every resample repeats a rate of 0 or 1, so the exact binomial bound stands in.
                bound = ((1 - CONFIDENCE) / 2) ** (1 / n)
                intervals[name] = [bound, 1.0] if metrics[name] else [0.0, 1 - bound]
        evaluation = cls(kind, tp + fp + fn + tn, tp + fn, metrics, intervals, confusion)
        if objective is None:
            return evaluation
        own = {
            "text": objective.text,
            "measure": objective.measure,
            "value": scored.value(objective),
            "interval": intervals.get(objective.measure) or interval(bootstrap_values(objective, [scored])),
        }
        return replace(evaluation, objective=own, costs=scored.costs(objective))

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "metrics"}

    def is_like(self, stored: dict[str, Any]) -> bool:
        """Whether its metrics can be set beside a stored evaluation's."""
        return 0 < self.n_positive < self.n_rows

    def warnings(self, advice: str = "Training with `outer_folds=5` scores every row instead.") -> list[Note]:
        if self.n_positive >= FEW_POSITIVES:
            return []
        advice = "" if self.kind == "nested_cv" else f" {advice}"
        text = (
            f"The scored rows have only {self.n_positive} positive{'s' * (self.n_positive != 1)}, too few to "
            f"say much: read the intervals, not the single figures.{advice}"
        )
        return [Note("few-positives", text)]


def bootstrap_values(objective: Objective, models: Sequence[Scored]) -> np.ndarray:
    """(resamples, models): the objective of several models on the same resamples of the same rows."""
    return np.array(
        [[model.value(objective, counts) for model in models] for counts in resamples(models[0].resampled())]
    )


def interval(samples: Any) -> list[float]:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all NaN where a class is absent
        return np.nanquantile(samples, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()


def resamples(scored: Scored) -> Iterator[np.ndarray]:
    """How often each row occurs in each resample: 1,000 of them, falling to 200 for a large table.

    Whole groups are drawn where there are groups. Units with and without positives are drawn apart, so
    that no resample lacks a class.
    """
    rng = np.random.default_rng(0)
    unit = scored.units()
    stratum = np.full(unit.max(initial=-1) + 1, np.iinfo(np.intp).max)
    np.minimum.at(stratum, unit, scored.strata())
    strata = [np.flatnonzero(stratum == number) for number in np.unique(stratum)]
    for _ in range(int(np.clip(5_000_000 // len(unit), 200, 1000))):
        counts = np.empty(len(stratum))
        for units in strata:
            counts[units] = np.bincount(rng.integers(len(units), size=len(units)), minlength=len(units))
        yield counts if scored.groups is None else counts[unit]
