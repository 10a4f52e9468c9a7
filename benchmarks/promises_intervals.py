"""Do 95% intervals hold the truth, and does `evaluate` keep quiet on unchanged data? (See docs/benchmarks.md.)

Scores are drawn from populations with about 30 positives in a sample, so no model is fitted. The truth is the figure
on a very large sample, and the true standard error is the spread of the figure over many small ones.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from promises_table import Check
from scipy.special import expit, softmax

from imbtk.api.evaluate import outside_stored
from imbtk.metrics import (
    ClassEvaluation,
    ClassScores,
    Evaluation,
    Folded,
    Objective,
    Pool,
    Scored,
    coarse_marks,
)

PREVALENCE, N_ROWS = 0.04, 750
COST, BUDGET, BALANCED = map(Objective.parse, ("cost=20:1", "top=6/1", "balanced_accuracy"))
Rng = np.random.Generator


def plain(rng: Rng, n: int, shift: float = 2, group_size: int = 1, y: np.ndarray | None = None) -> Scored:
    """Two Gaussian classes. The rows of a group share their label, and 60% of their score's variance."""
    group = np.arange(n) // group_size
    y = (rng.random(n) < PREVALENCE)[group].astype(int) if y is None else y
    score = 0.6**0.5 * rng.normal(size=n)[group] + 0.4**0.5 * rng.normal(size=n) + shift * y
    probability = expit(shift * score - shift**2 / 2 + np.log(PREVALENCE / (1 - PREVALENCE)))
    return Scored(y, score, probability, score > shift / 2 + 0.3, groups=group if group_size > 1 else None)


def holdout(rng: Rng, n: int) -> Scored:
    """A fifth of each class of a table."""
    return plain(rng, n, y=1 * (np.arange(n) < round(rng.binomial(5 * n, PREVALENCE) / 5)))


def known_prevalence(rng: Rng, n: int) -> Scored:
    """Half as many negatives as the population would give, which are weighted up."""
    y = 1 * (np.arange(n // 2) < round(PREVALENCE * n))
    return replace(
        plain(rng, n // 2, y=y), weight=(np.array([1 - PREVALENCE, PREVALENCE]) / np.bincount(y))[y]
    )


def audited(rng: Rng, n: int) -> Scored:
    """Every flagged row, and a fifth of the others."""
    rows = plain(rng, n)
    rows = rows.take(rows.flagged | (rng.random(n) < 0.2))
    return replace(rows, weight=np.where(rows.flagged, 1.0, 5.0))


def with_amounts(rng: Rng, n: int) -> Scored:
    return replace(plain(rng, n), amount=rng.lognormal(3, 1, n))


def pooled(rng: Rng, n: int) -> Scored:
    rows = plain(rng, n)
    marks = np.unique(rows.score[rows.y == 1])
    return Pool.of(rows, rng.random(n), marks, coarse_marks(marks)).scored()


def in_folds(rng: Rng, n: int) -> Scored:
    """As nested cross-validation gives them, with equally many positives in each of five folds."""
    rows = plain(rng, n)
    parts = [rows.take(np.argsort(rows.y)[k::5]) for k in range(5)]
    return Folded.of(Scored.joined(parts), parts)


def in_periods(rng: Rng, n: int) -> Scored:
    return replace(plain(rng, n), time=np.arange(n) // 75 * 1.0)


def three_classes(rng: Rng, n: int) -> Scored:
    prior = np.array([0.8, 0.16, PREVALENCE])
    y = rng.choice(3, n, p=prior)
    evidence = 2 * (rng.normal(size=(n, 3)) + 2 * np.eye(3)[y])
    probability = softmax(evidence + np.log(prior), axis=1)
    return ClassScores(y, probability, probability, evidence.argmax(axis=1))


@dataclass(frozen=True)
class Mode:
    draw: Callable[[Rng, int], Scored]
    n_rows: int = N_ROWS
    class_variance: float = 1.0
    objective: Objective = COST
    #: The fraction of the runs that it takes.
    share: float = 0.25

    def evaluation(self, rng: Rng) -> Any:
        rows = self.draw(rng, self.n_rows)
        if isinstance(rows, ClassScores):
            return ClassEvaluation.of("test_data", rows, range(3), self.objective, self.class_variance)
        return Evaluation.of("test_data", rows, self.objective, self.class_variance)

    def values(self, rng: Rng, n_rows: int) -> dict[str, float]:
        rows = self.draw(rng, n_rows)
        if isinstance(rows, ClassScores):
            return rows.metrics() | {f"{name} of a class": own[2] for name, own in rows.by_class().items()}
        return rows.alerts(self.objective).metrics() | {"objective": rows.value(self.objective)}


MODES = {
    "plain": Mode(plain),
    "a weak model": Mode(partial(plain, shift=1)),
    "a strong model": Mode(partial(plain, shift=3)),
    "300 positives": Mode(plain, 10 * N_ROWS, share=0.2),
    "stratified holdout": Mode(holdout, class_variance=0.2),
    "outer folds": Mode(in_folds, share=0.2),
    "groups": Mode(partial(plain, group_size=3), 2 * N_ROWS),
    "known prevalence": Mode(known_prevalence, class_variance=0.0),
    "audit weights": Mode(audited, 3 * N_ROWS),
    "costs from a column": Mode(with_amounts, objective=Objective.parse("cost=amount:1"), share=0.2),
    "out of core": Mode(pooled, share=0.2),
    "top of each period": Mode(in_periods, objective=BUDGET, share=0.2),
    "many classes": Mode(three_classes, objective=BALANCED, share=0.2),
}


def intervals(evaluation: Any) -> dict[str, list[float]]:
    if isinstance(evaluation, ClassEvaluation):
        rarest = evaluation.classes[2]["intervals"]
        return evaluation.intervals | {f"{name} of a class": own for name, own in rarest.items()}
    return evaluation.intervals | {"objective": evaluation.objective["interval"]}


def mode_checks(name: str, runs: int, every_metric: bool = False) -> Iterator[Check]:
    """Of the metrics, the one with the lowest coverage and the one with the widest interval."""
    mode, rng = MODES[name], np.random.default_rng(0)
    truth = mode.values(rng, 600_000)
    errors = np.std([list(mode.values(rng, mode.n_rows).values()) for _ in range(4 * runs)], axis=0, ddof=1)
    evaluations = [mode.evaluation(rng) for _ in range(max(4, round(runs * mode.share)))]
    coverages, widths = [], []
    for (metric, value), error in zip(truth.items(), errors, strict=True):
        low, high = np.array([intervals(each)[metric] for each in evaluations]).T
        covered = (low <= value) & (value <= high)
        coverages.append(Check(f"Coverage of the 95% interval ({metric})", name, covered, least=0.92))
        if error > 1e-9:  # a budget fixes the flagged rate
            widths.append(
                Check(f"Its width in standard errors ({metric})", name, (high - low) / error, most=5)
            )
    yield from coverages if every_metric else [min(coverages, key=lambda check: check.mean)]
    yield from widths if every_metric else [max(widths, key=lambda check: check.mean)]
    warned = [
        any(note.code == "outside-stored-interval" for note in outside_stored(vars(then), now).values())
        for then, now in zip(evaluations, [*evaluations[1:], evaluations[0]], strict=True)
    ]
    yield Check("evaluate warns of a change on unchanged data", name, warned, most=0.05)


def checks(runs: int) -> list[Check]:
    return [check for name in MODES for check in mode_checks(name, runs)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="The coverage and the width of every metric's interval.")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--mode", action="append", choices=MODES)
    given = parser.parse_args()
    for mode_name in given.mode or MODES:
        for check in mode_checks(mode_name, given.runs, every_metric=True):
            print(f"{check.mode:20}{check.promise:70}{check.mean:7.3f} ± {check.error:.3f}", flush=True)
