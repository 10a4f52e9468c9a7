"""What the same model does at the thresholds of other objectives."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imbtk.metrics import RATES, Confusion, Objective, Ranking
from imbtk.report._findings import Findings

_ALTERNATIVES = {
    "recall>=0.95": "Miss almost none",
    "recall>=0.8": "Find most",
    "g_mean": "Treat both classes alike",
    "f1": "Balance recall and precision",
    "precision>=0.5": "Be right half the time",
    "precision>=0.9": "Be nearly sure",
    "top=1%": "Review few rows",
}
_IN_SUMMARY = ("f1", "top=1%", "recall>=0.95", "g_mean")
_MOST_RUNS = 50_000


@dataclass(frozen=True)
class Point:
    goal: str
    objective: str
    threshold: float
    probability: float
    rates: dict[str, float]
    #: False when no threshold meets the objective's minimum out of fold.
    reached: bool = True


def operating_points(findings: Findings) -> list[Point]:
    """The model's own point, then the others. Thresholds are chosen on out-of-fold scores alone."""
    model, scored = findings.model, findings.on_model_scale

    def point(
        goal: str, objective: str, threshold: float, reached: bool = True, flagged: Any = None
    ) -> Point:
        flagged = scored.score > threshold if flagged is None else flagged
        confusion = Confusion.of(scored.y, flagged, scored.weight)
        with np.errstate(invalid="ignore"):  # rows that all weigh nothing
            rates = {name: float(rate(confusion)) for name, rate in RATES.items()}
        probability = float(model.calibration.probability(np.array([threshold]))[0])
        return Point(goal, objective, threshold, probability, rates, reached)

    ranking = _coarse(model.out_of_fold)
    points = [point("This model", findings.objective.text, model.threshold)]
    if findings.objective.column:
        by_cost = point("This model", findings.objective.text, np.nan, flagged=scored.flagged)
        points = [by_cost, replace(points[0], goal="The best single threshold")]
    if findings.objective.period:
        ranked = replace(points[0], threshold=np.nan, probability=np.nan, rates=findings.evaluation.metrics)
        points = [ranked, replace(points[0], goal="The stored threshold")]
    for text, goal in _ALTERNATIVES.items():
        if text != findings.objective.text:
            best = Objective.parse(text).sweep(ranking)
            points.append(point(goal, text, best.threshold, best.reachable is None))
    return points


def trade_off(findings: Findings) -> list[dict[str, Any]]:
    """The model's own point and three others, for a summary. Many classes have none."""
    if "threshold" in findings.model.task.unsupported:
        return []
    own, *others = operating_points(findings)
    known = {point.objective: point for point in others}
    points = [own, *[known[text] for text in _IN_SUMMARY if text in known][:3]]
    shown = ("recall", "precision", "flagged_rate")
    return [{"objective": p.objective, **{name: p.rates[name] for name in shown}} for p in points]


def _coarse(ranking: Ranking) -> Ranking:
    """Merge runs of negatives, to make the sweeps quick. The best cuts lie just below a positive, and stay exact."""
    starts = ranking.positives > 0
    starts[1:] |= starts[:-1].copy()
    starts[:: 1 + len(starts) // _MOST_RUNS] = True
    at = np.flatnonzero(starts)
    return Ranking(ranking.scores[at], ranking.positives[at], np.add.reduceat(ranking.negatives, at))
