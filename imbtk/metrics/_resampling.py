"""Bootstrap resamples of scored rows, as how often each row counts (see docs/methods.md)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from imbtk.metrics._objectives import Objective
from imbtk.metrics._scored import Scored

CONFIDENCE = 0.95
#: The added rows are drawn from this many for each class and decision.
_CANDIDATES = 25


def resamples(scored: Scored, objective: Objective) -> Iterator[np.ndarray]:
    """Draw whole units with replacement, to compare models on.

    Where the objective does not depend on the prevalence, the classes are drawn apart, so that none is lost.
    """
    if scored.reweighted:
        yield from _reweightings(scored, 1000)
        return
    rng, unit = np.random.default_rng(0), scored.units()
    stratum = np.ones(unit.max(initial=-1) + 1, np.intp)
    if objective.kind in ("g_mean", "balanced_accuracy", "roc_auc"):
        stratum[unit[scored.y == 1]] = 0
    strata = [np.flatnonzero(stratum == number) for number in np.unique(stratum)]
    for _ in _rounds(unit, 1000):
        counts = np.empty(len(stratum))
        for units in strata:
            counts[units] = np.bincount(rng.integers(len(units), size=len(units)), minlength=len(units))
        yield counts[unit]


def _rounds(unit: np.ndarray, most: int) -> range:
    return range(int(np.clip(5_000_000 // len(unit), 200, most)))


def _reweightings(scored: Scored, most: int) -> Iterator[np.ndarray]:
    """Rubin's Bayesian bootstrap, which weighs whole units at random. The size of each class varies."""
    rng, unit = np.random.default_rng(0), scored.units()
    sizes = np.bincount(unit, scored.sizes())
    n, effective = len(sizes), max(sizes.sum() ** 2 / (sizes @ sizes), 3)
    # Resamples of few groups vary too little. This shape gives them the spread of Student's t.
    narrow = ndtri((1 + CONFIDENCE) / 2) / stdtrit(effective - 1, (1 + CONFIDENCE) / 2)
    shape = 1.0 if n == len(unit) else max(narrow**2 * (1 - 1 / effective) - 1 / effective, 0.05)
    return (rng.gamma(shape, 1 / shape, n)[unit] for _ in _rounds(unit, most))


def with_added_rows(scored: Scored, class_variance: float, most: int) -> tuple[Scored, Iterator[np.ndarray]]:
    """The rows with some made-up ones, and resamples that each have one more row of two classes.

    The added rows are predicted rightly in the even resamples, and wrongly in the odd ones. So an error that happens
    not to occur still gets its chance, in every metric at once. `class_variance` is as in `Evaluation`.
    """
    rng, n = np.random.default_rng(1), len(scored.y)
    chances = np.clip(scored.class_probabilities().astype(float), 1e-12, 1 - 1e-12)
    sizes = np.bincount(scored.y, scored.sizes(), len(chances))
    classes = np.flatnonzero(sizes) if len(sizes) > 2 else np.arange(2)
    rows = scored.extended(Scored.joined([_made_up(scored, c, chances[c]) for c in classes.tolist()]))
    # A mean over many classes would be biased by a row for each, so they take turns, the rarest most often.
    turn = 1 / (sizes[classes] + 1)
    turns = np.argsort(rng.exponential(size=(most, len(turn))) / turn)[:, :2]
    kinds = 2 * turns + np.arange(most)[:, None] % 2
    added = n + _CANDIDATES * kinds + rng.integers(_CANDIDATES, size=turns.shape)
    y, mass = rows.y.astype(np.intp), rows.sizes() if class_variance else rows.weights()
    totals = np.bincount(y[:n], mass[:n], len(sizes))

    def draws() -> Iterator[np.ndarray]:
        for own, extra in zip(_reweightings(scored, most), added, strict=False):
            counts = np.append(own, np.zeros(len(y) - n))
            counts[extra] = rng.exponential(size=len(extra))
            if class_variance < 1 and totals[classes].all():
                drawn = np.bincount(y, counts * mass, len(sizes))
                counts *= ((totals / np.where(drawn > 0, drawn, 1)) ** (1 - np.sqrt(class_variance)))[y]
            yield counts

    return rows, draws()


def _made_up(scored: Scored, code: int, chance: np.ndarray) -> Scored:
    """Rows that are given the class `code`: first some that are predicted as it, then as many that are not."""
    # Errors are spread more widely than the model expects, since it may be too sure of itself.
    hit, weight = scored.flagged == code, scored.weights() + 1e-12
    odds = (weight * chance, hit), (weight * np.sqrt(chance) * (1 - chance), ~hit)
    sides = [own * side if side.any() else own for own, side in odds]
    spread = (np.arange(_CANDIDATES) + 0.5) / _CANDIDATES
    order = np.argsort(chance, kind="stable")
    picked = [order[np.searchsorted(np.cumsum(side[order]), spread * side.sum())] for side in sides]
    like, n_classes = scored.take(np.concatenate(picked)), len(scored.class_probabilities())
    wrong = np.where(like.flagged == code, (code + 1) % n_classes, like.flagged)
    flagged = np.where(np.arange(len(wrong)) < _CANDIDATES, code, wrong)
    count = np.full(len(wrong), _design_effect(scored, code))
    return replace(
        like,
        y=np.full(len(wrong), code, scored.y.dtype),
        flagged=flagged.astype(scored.flagged.dtype),
        count=count,
        weight=count * _cell_weights(scored, n_classes)[code, flagged],
        amount=None if scored.amount is None else np.full(len(wrong), _large_miss(scored, scored.amount)),
    )


def _large_miss(scored: Scored, amount: np.ndarray) -> float:
    """Amounts are skewed, so each miss counts by its size. Without a miss, each positive does."""
    missed = (scored.y == 1) & ~scored.flagged
    amount = np.nan_to_num(amount[missed if missed.any() else scored.y == 1])
    return float(amount @ amount / (amount.sum() or 1))


def _cell_weights(scored: Scored, n: int) -> np.ndarray:
    """A typical row's weight, by true and predicted class.

    Weights follow the label in a case-control sample, and the flag in an audit. So an empty cell gets the
    product of a factor for each. Where the other cells allow either, the label explains them.
    """
    cell = n * scored.y.astype(np.intp) + scored.flagged
    total, squares = (np.bincount(cell, own, n * n) for own in (scored.weights(), scored.squared_weights()))
    terms, seen = np.hstack([np.repeat(np.eye(n), n, 0), np.tile(np.eye(n), (n, 1)) / 100]), total > 0
    logs = np.log(squares[seen] / total[seen])
    weights = np.exp(terms @ np.linalg.lstsq(terms[seen], logs - logs.mean(), rcond=None)[0] + logs.mean())
    weights[seen] = np.exp(logs)
    return weights.reshape(n, n)


def _design_effect(scored: Scored, code: int) -> float:
    """The design effect: how many rows of a class count as one, because they are in the same group."""
    unit, own = scored.units(), scored.sizes() * (scored.y == code)
    sizes, hits = np.bincount(unit, own), np.bincount(unit, own * (scored.flagged == code))
    if 0 < (rate := hits.sum() / (sizes.sum() or 1)) < 1:
        return max(1.0, ((hits - rate * sizes) ** 2).sum() / (sizes.sum() * rate * (1 - rate)))
    # The rows do not show how alike a group is. Assume that its positives all go together, and as many other rows.
    rare = np.bincount(unit, scored.sizes() * (scored.strata() == 0))
    return max(1.0, min(float(each @ each / (each.sum() or 1)) for each in (sizes, rare)))
