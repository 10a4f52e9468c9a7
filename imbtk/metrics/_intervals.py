"""Bootstrap intervals for metrics on unseen rows."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import betaincinv

from imbtk.core.errors import Note
from imbtk.metrics._metrics import RATES, Confusion
from imbtk.metrics._objectives import Objective
from imbtk.metrics._resampling import CONFIDENCE, resamples, with_added_rows
from imbtk.metrics._scored import Scored

#: With fewer positives than this, recall has a 95% interval wider than about ±0.15.
FEW_POSITIVES = 30
_TAILS = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
_RANGES = {"mcc": (-1, 1), "log_loss": (0, np.inf), "minus the cost per row": (-np.inf, 0)}
_RANGES |= {"observed_over_expected": (0, np.inf), "calibration_slope": (-np.inf, np.inf)}


@dataclass(frozen=True)
class Evaluation:
    """How a model did on rows that it had not seen."""

    #: "holdout", "test_data" or "nested_cv".
    kind: str
    n_rows: int
    n_positive: int
    metrics: dict[str, float]
    intervals: dict[str, list[float]]
    #: tp, fp, fn and tn, unweighted. Under a budget with entities, each entity counts once in each period.
    confusion: dict[str, int]
    #: Whether the model was then fitted again with these rows, so that the metrics describe its procedure.
    refitted: bool = False
    #: The objective's `text`, and its `measure` in words, with the `value` and `interval` of that.
    objective: dict[str, Any] | None = None
    #: Under a cost objective: the total, those of flagging nobody and everybody, and the savings against them.
    costs: dict[str, float] = field(default_factory=dict)
    #: The variance of the classes' fractions that the intervals allow for, as a fraction of that in a random sample.
    #: It is less for a stratified holdout, and 0 where the weights give a known prevalence.
    class_variance: float = 1.0
    #: From `outcome_metrics`, where outcomes made the label.
    outcomes: dict[str, Any] | None = None

    @classmethod
    def of(
        cls, kind: str, scored: Scored, objective: Objective | None = None, class_variance: float = 1.0
    ) -> "Evaluation":
        """All metrics, each with its 95% interval."""
        if objective and objective.period:
            return cls._under_budget(kind, scored, objective, class_variance)

        def figures(rows: Scored, counts: np.ndarray | None) -> dict[str, float]:
            found = rows.metrics(counts)
            if objective and objective.measure not in found:
                found[objective.measure] = rows.value(objective, counts)
            return found

        metrics, intervals = scored.metrics(), intervals_of(scored, figures, class_variance)
        counts = int(scored.sizes().sum()), int(scored.sizes() @ (scored.y == 1))
        spans = {name: intervals[name] for name in metrics}
        evaluation = cls(kind, *counts, metrics, spans, _in_rows(scored), class_variance=class_variance)
        if objective is None:
            return evaluation
        own = {
            "text": objective.text,
            "measure": objective.measure,
            "value": scored.value(objective),
            "interval": intervals[objective.measure],
        }
        return replace(evaluation, objective=own, costs=scored.costs(objective))

    @classmethod
    def _under_budget(
        cls, kind: str, scored: Scored, budget: Objective, class_variance: float
    ) -> "Evaluation":
        """The rates are for the highest scores of each period. The other metrics are for the rows as they are."""
        alerts, _, settled = scored.under_budget(budget)

        def rates(drawn: Scored, counts: np.ndarray | None) -> dict[str, float]:
            own = drawn.confusion(counts)
            held = settled(own)
            return {key: float(rate(own if key == "flagged_rate" else held)) for key, rate in RATES.items()}

        rows = cls.of(kind, scored, None, class_variance)
        metrics = rows.metrics | rates(alerts, None)
        intervals = rows.intervals | intervals_of(alerts, rates, class_variance)
        own = {"text": budget.text, "measure": budget.measure, "value": metrics["precision"]}
        own |= {"interval": intervals["precision"], "counts": "rows" if alerts.entity is None else "entities"}
        return replace(rows, metrics=metrics, intervals=intervals, confusion=_in_rows(alerts), objective=own)

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "metrics"}

    def is_like(self, stored: dict[str, Any]) -> bool:
        """Whether its metrics can be compared with those of a stored evaluation."""
        return 0 < self.n_positive < self.n_rows

    def warnings(self, advice: str = "") -> list[Note]:
        if self.n_positive >= FEW_POSITIVES:
            return []
        text = (
            f"The scored rows have only {self.n_positive} positive{'s' * (self.n_positive != 1)}, so the metrics are "
            f"imprecise. Rely on their intervals.{advice}"
        )
        return [Note("few-positives", text)]


def _in_rows(scored: Scored) -> dict[str, int]:
    counts = Confusion.of(scored.y, scored.flagged, scored.sizes())
    return {name: int(n) for name, n in counts._asdict().items()}


def intervals_of(
    scored: Scored,
    figures: Callable[[Any, np.ndarray | None], dict[str, float]],
    class_variance: float,
    most: int = 1000,
) -> dict[str, list[float]]:
    """The 95% interval of each of the `figures`, all from the same resamples. One group gives none."""
    exact, coarse = figures(scored, None), scored.resampled()
    if not coarse.units().any() or not coarse.weights().any():
        return {name: [np.nan, np.nan] for name in exact}
    rows, draws = with_added_rows(coarse, class_variance, most)
    samples = np.array([list(figures(rows, counts).values()) for counts in draws])
    centres, found = np.array(list(figures(coarse, None).values())), {}
    # Pooled rows give approximate metrics, so their resamples are shifted to center on the exact values.
    shifts = (list(exact.values()) - centres) * (scored.count is not None)
    for (name, value), centre, own in zip(exact.items(), centres + shifts, (samples + shifts).T, strict=True):
        # Even and odd resamples have different added rows. For a recall, their outer ends are Clopper and Pearson's.
        ends = np.array([value, *interval(own[::2]), *interval(own[1::2])])
        # Each positive raises its own precision, so with few positives this metric is biased upward.
        if name.endswith("average_precision"):
            ends[ends.argmin()] -= max(0, own.mean() - centre)
        found[name] = np.clip([ends.min(), ends.max()], *_RANGES.get(name, (0, 1))).tolist()
    if scored.weight is None and scored.groups is None and "recall" in found and (n := np.sum(scored.y == 1)):
        hits = np.sum(scored.flagged[scored.y == 1])  # here that interval is known without the draws' noise
        ends = betaincinv([hits, hits + 1], [n - hits + 1, n - hits], _TAILS)
        found["recall"] = np.where([hits == 0, hits == n], [0, 1], ends).tolist()
    return found


def bootstrap_values(objective: Objective, models: Sequence[Scored]) -> np.ndarray:
    """Each model's objective on the same resamples of the same rows, as an array of (resamples, models)."""
    return np.array(
        [[model.value(objective, counts) for model in models] for counts in resamples(models[0], objective)]
    )


def interval(samples: Any) -> list[float]:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all NaN where a class is absent
        return np.nanquantile(samples, _TAILS).tolist()
