"""The one-sided paired permutation test of two models on the same rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from imbtk.metrics._metrics import Confusion, Ranking
from imbtk.metrics._objectives import Objective
from imbtk.metrics._scored import Scored

_ROUNDING = 1e-12
_NO_DECISIONS = Confusion(0, 0, 0, 0)
#: Swaps are drawn in blocks of about this many numbers, which bounds the memory.
_BLOCK = 2**21


class Form(NamedTuple):
    """Two models' answers in a form that does not depend on their scales, so that a row's answers can be swapped."""

    #: (rows, cells) for each model: the fraction of each row that counts in each cell.
    candidate: sparse.csr_array
    champion: sparse.csr_array
    #: The objective for each line of an array of weighted cell counts.
    value: Callable[[np.ndarray], np.ndarray]


class Swaps(NamedTuple):
    """What the test must know of a task's scored rows."""

    form: Callable[[Objective, Any, Any], Form]
    largest_step: Callable[[Objective, Any, sparse.csr_array], float]


def permutation_p_value(
    objective: Objective,
    candidate: Scored,
    champion: Scored,
    margin: float = 0.0,
    n_swaps: int = 1999,
    swaps: Swaps | None = None,
) -> float:
    """The p-value of "the candidate is no better than the champion less `margin`".

    Both are scored on the same rows, whose labels, weights and groups are read from `champion`. In each
    swap, every row (or whole group) exchanges the two models' answers with probability one half.
    """
    rng, swaps = np.random.default_rng(0), swaps or SWAPS
    # (units, rows): each row's weight, on the line of the group or row that swaps as one.
    by_unit = sparse.csr_array((champion.weights(), (champion.units(), np.arange(len(champion.y)))))
    form = swaps.form(objective, candidate, champion)
    ours, theirs = by_unit @ form.candidate, by_unit @ form.champion
    our_counts, their_counts = ours.sum(axis=0)[None], theirs.sum(axis=0)[None]

    def difference(moved: np.ndarray) -> np.ndarray:
        # Rounding can leave an empty cell a hair below zero.
        return form.value(np.maximum(our_counts - moved, 0)) - form.value(np.maximum(their_counts + moved, 0))

    lead = float(difference(np.zeros_like(our_counts))[0]) + margin
    if np.isnan(lead):
        return 1.0
    by_chance = np.concatenate([difference(moved) for moved in _swaps(ours - theirs, n_swaps, rng)])
    # Swaps see only the disagreements in this sample. A candidate that is worse by the margin makes margin / step
    # more mistakes on average, and a small sample may hold none of them, so their variance is added. Without it,
    # a near copy of the champion passes far too often. So too for mistakes on rows that were seldom sampled.
    step = swaps.largest_step(objective, champion, by_unit) if margin else 0.0
    unseen = min(lead, margin) * step + lead * _unsampled_step(objective, champion)
    if lead > 0 and unseen > 0:
        by_chance += rng.normal(0, np.sqrt(unseen), n_swaps)
    return float((1 + (by_chance >= lead - _ROUNDING).sum()) / (1 + n_swaps))


def _unsampled_step(objective: Objective, champion: Scored) -> float:
    """What one more mistake costs, as far as the rows that the champion gets right weigh more than the others.

    In an audit, each false alarm that a candidate saves is seen, but of those that it adds only a few are.
    """
    weight, wrong, step = champion.weights(), champion.flagged != champion.y, 0.0
    for label in () if champion.weight is None else np.unique(champion.y):
        right, missed = (weight * (champion.y == label) * side for side in (~wrong, wrong))
        if right.any() and missed.any():
            excess = max(right @ right / right.sum() - missed @ missed / missed.sum(), 0.0)
            counts = 1 + (missed > 0) * excess / missed.sum()
            step = max(step, champion.value(objective) - champion.value(objective, counts))
    return step


def _swaps(change: sparse.csr_array, n_swaps: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Blocks of (swaps, cells): the weight that a random half of the units takes to the other model."""
    change = change[np.flatnonzero(abs(change).sum(axis=1))]
    by_cell = change.T
    block = max(1, _BLOCK // max(change.shape))
    for start in range(0, n_swaps, block):
        swapped = rng.integers(2, size=(change.shape[0], min(block, n_swaps - start)), dtype=bool)
        yield np.ascontiguousarray((by_cell @ swapped.astype(float)).T)


def _form(objective: Objective, candidate: Scored, champion: Scored, at_minimum: bool = False) -> Form:
    positive, weight = champion.y == 1, champion.weights()
    if objective.kind in ("roc_auc", "average_precision", "top") or at_minimum:
        return _ranks_form(objective, positive, *(_ranks(m.score, weight) for m in (candidate, champion)))
    if objective.column is not None:
        ours, theirs = (
            sparse.csr_array(champion.losses(objective, m.flagged)[:, None]) for m in (candidate, champion)
        )
        return Form(ours, theirs, lambda counts: -counts[:, 0] / weight.sum())
    ours, theirs = (one_hot(2 * ~m.flagged + ~positive, 4) for m in (candidate, champion))
    return Form(ours, theirs, lambda counts: objective.threshold_score(Confusion(*counts.T)))


def _ranks_form(objective: Objective, positive: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> Form:
    # The order of the negatives between two positives changes no metric, so they share a level.
    marks = np.unique(np.concatenate([ours[positive], theirs[positive]]))
    n_levels = 2 * len(marks) + 1
    scores = -np.arange(n_levels)

    def metric(ranking: Ranking) -> float:
        return (
            objective.sweep(ranking).value if objective.minimum else objective.value(ranking, _NO_DECISIONS)
        )

    def cells(ranks: np.ndarray) -> sparse.csr_array:
        level = np.searchsorted(marks, ranks, "left") + np.searchsorted(marks, ranks, "right")
        return one_hot(level + n_levels * ~positive, 2 * n_levels)

    def value(counts: np.ndarray) -> np.ndarray:
        return np.array([metric(Ranking(scores, line[:n_levels], line[n_levels:])) for line in counts])

    return Form(cells(ours), cells(theirs), value)


def one_hot(cell: np.ndarray, n_cells: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(cell)), (np.arange(len(cell)), cell)), shape=(len(cell), n_cells))


def _ranks(score: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weighted mid-ranks, from the highest score down."""
    place = np.unique(-score, return_inverse=True)[1]
    tied = np.bincount(place, weight)
    return (np.cumsum(tied) - tied / 2)[place]


def _largest_step(objective: Objective, champion: Scored, by_unit: sparse.csr_array) -> float:
    """How much the objective can lose when one typical row or group goes wrong."""
    stakes = [(champion.y == label).astype(float) for label in (1, 0)]
    if objective.column is not None:
        stakes = [champion.losses(objective, flagged) for flagged in (np.False_, np.True_)]
    positives, negatives = (by_unit @ stake for stake in stakes)
    miss, alarm = (w @ w / w.sum() if w.any() else 0.0 for w in (positives, negatives))
    if objective.column is not None:
        return float(max(miss, alarm) / by_unit.sum())
    if objective.kind in ("roc_auc", "average_precision", "top"):
        return float(miss / positives.sum())
    tp, fp, fn, tn = Confusion.of(champion.y, champion.flagged, champion.weight)
    miss, alarm = min(miss, tp), min(alarm, tn)
    counts = [(tp, fp, fn, tn), (tp - miss, fp, fn + miss, tn), (tp, fp + alarm, fn, tn - alarm)]
    merit = objective.threshold_score(Confusion(*np.transpose(counts)))
    return float(max(merit[0] - merit.min(), 0.0))


SWAPS = Swaps(_form, _largest_step)
#: Under a minimum recall or precision: each model at the threshold that just meets it, whatever its own is.
SWAPS_AT_MINIMUM = Swaps(partial(_form, at_minimum=True), _largest_step)
