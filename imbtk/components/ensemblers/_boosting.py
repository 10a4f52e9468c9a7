"""The loop of history-weighted RUSBoost (see docs/methods.md for the formulas).

There is one loop. Over binned trees it runs compiled, without the GIL; over any other learner the
same source runs as Python. The minority rows come first in every array.
"""

from typing import Any, NamedTuple

import numpy as np

from imbtk.components.base import fit_weighted, positive_probability, seeded_clone
from imbtk.components.compiling import wait_for_boosting
from imbtk.components.trees import Bins, Growth, Nodes, Scratch, Tiles, grow, leaf_values_of_tiles
from imbtk.core.interrupts import interrupts_deferred
from imbtk.runtime.kernels import compiled, inner

REDRAWS = 5
LEAST_ERROR = 1e-6


class RoundRules(NamedTuple):
    n_rounds: int
    sensitivity: float
    learning_rate: float
    history: bool
    uniform_draw: bool
    error_on_drawn: bool


class TreeRounds(NamedTuple):
    """Binned rows, and room for each round's tree."""

    bins: Bins
    rows: np.ndarray
    #: Those of `rows` that the round has drawn.
    drawn_rows: np.ndarray
    tiles: Tiles
    growth: Growth
    scratch: Scratch
    nodes: Nodes


class LearnerRounds(NamedTuple):
    """Any learner with its rows, and each round's fitted copy."""

    learner: Any
    X: Any
    fitted: dict[int, Any]


def boost(
    weak: TreeRounds | LearnerRounds,
    weights: np.ndarray,
    n_minority: int,
    rules: RoundRules,
    rng: np.random.Generator,
) -> np.ndarray:
    """Run the rounds from the row weights D, and give the α of each one that was kept."""
    drawn, alphas = np.empty(2 * n_minority, np.int64), np.zeros(rules.n_rounds)
    given = weights, *np.zeros((2, len(weights))), drawn, *np.empty((2, len(drawn))), alphas, rules, rng
    if isinstance(weak, TreeRounds):
        wait_for_boosting()
        with interrupts_deferred():  # see `compiled`
            return alphas[: _run_rounds(weak, None, *given)]
    return alphas[: _run_rounds.py_func(None, weak, *given)]


@compiled
def _run_rounds(
    trees: Any,
    learners: LearnerRounds | None,
    weights: np.ndarray,
    loss: np.ndarray,
    record: np.ndarray,
    drawn: np.ndarray,
    drawn_weights: np.ndarray,
    drawn_loss: np.ndarray,
    alphas: np.ndarray,
    rules: RoundRules,
    rng: np.random.Generator,
) -> int:
    n_minority = len(drawn) // 2
    kept: Any = np.int64(0)  # for a plain 0, Numba would compile what takes it twice
    for _ in range(rules.n_rounds):
        for _ in range(1 + REDRAWS):
            if learners is None:  # Numba leaves the other branch out
                draw(weights, rules.uniform_draw, rng, drawn, drawn_weights)
                bins, rows, drawn_rows, tiles, growth, scratch, nodes = trees
                for k in range(len(drawn)):
                    drawn_rows[k] = rows[drawn[k]]
                grow(bins, drawn_rows, n_minority, drawn_weights, growth, scratch, nodes, kept, rng)
                leaf_values_of_tiles(tiles, nodes, kept, loss)
            else:
                _draw_from_python(weights, rules.uniform_draw, rng, drawn, drawn_weights)
                fit_and_score(learners, kept, drawn, drawn_weights, rng, loss)
            for i in range(n_minority):
                loss[i] = 1 - loss[i]  # ℓ is p for a majority row, and 1 − p for a minority row
            judged = loss, weights
            if rules.error_on_drawn:
                for k in range(len(drawn)):
                    drawn_loss[k] = loss[drawn[k]]
                judged = drawn_loss, drawn_weights
            error = mean_loss(*judged)
            if error < 0.5:
                alphas[kept] = round_weight(error, rules.learning_rate)
                kept += 1
                reweight(weights, record, loss, n_minority, alphas[:kept], rules)
                break
    return kept


def _draw_from_python(*arguments: Any) -> None:
    with interrupts_deferred():  # see `compiled`
        draw(*arguments)


def fit_and_score(
    weak: LearnerRounds,
    slot: int,
    drawn: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
    out: np.ndarray,
) -> None:
    """Fit the weak learner on the drawn rows, keep it in `slot`, and write p for all rows to `out`."""
    seed = int(rng.integers(2**31 - 1))
    y = (np.arange(len(drawn)) < len(drawn) // 2).astype(int)
    weak.fitted[slot] = fit_weighted(seeded_clone(weak.learner, seed), weak.X[drawn], y, weights, seed)
    out[:] = positive_probability(weak.fitted[slot], weak.X)


@compiled
def draw(
    weights: np.ndarray, uniform: bool, rng: np.random.Generator, drawn: np.ndarray, drawn_weights: np.ndarray
) -> None:
    """Take all n minority rows and draw n majority rows, one from each nth of the majority's weight.

    The drawn weights have a mean of 1, and each class keeps its total.
    """
    n = len(drawn) // 2
    majority = weights[n:]
    total = _sum(majority)
    row, passed = 0, majority[0]
    for k in range(n):
        drawn[k], drawn_weights[k] = k, weights[k]
        position = (k + rng.random()) / n
        if uniform:
            row = int(position * len(majority))
        else:
            while passed <= position * total and row + 1 < len(majority):
                row += 1
                passed += majority[row]
        drawn[n + k], drawn_weights[n + k] = n + row, majority[row] if uniform else 1.0
    share, scale = total / _sum(drawn_weights[n:]), 2 * n / (total + _sum(weights[:n]))
    for k in range(n):
        drawn_weights[k] *= scale
        drawn_weights[n + k] *= share * scale


@compiled
def mean_loss(loss: np.ndarray, weights: np.ndarray) -> float:
    """ε = Σ D·ℓ / Σ D."""
    total, first = 0.0, 0
    while first < len(loss):
        end = first + 1024 if first + 1024 < len(loss) else len(loss)
        a = b = c = d = 0.0
        while first + 4 <= end:
            a, b = a + loss[first] * weights[first], b + loss[first + 1] * weights[first + 1]
            c, d = c + loss[first + 2] * weights[first + 2], d + loss[first + 3] * weights[first + 3]
            first += 4
        while first < end:
            a += loss[first] * weights[first]
            first += 1
        total += (a + b) + (c + d)
    return total / _sum(weights)


@compiled
def round_weight(error: float, learning_rate: float) -> float:
    """α = learning rate · ½ ln((1 − ε) / ε)."""
    error = error if error > LEAST_ERROR else LEAST_ERROR
    return learning_rate * 0.5 * np.log((1 - error) / error)


@compiled
def reweight(
    weights: np.ndarray,
    record: np.ndarray,
    loss: np.ndarray,
    n_minority: int,
    alphas: np.ndarray,
    rules: RoundRules,
) -> None:
    """D ← D · exp(α · ℓ · (2 − β) · c), normalised. `record` holds Σ α(1 − ℓ), which is β · Σ α."""
    alpha, to_beta = alphas[-1], 1 / _sum(alphas)
    for i in range(len(weights)):
        record[i] += alpha * (1 - loss[i])
        history = 2 - record[i] * to_beta if rules.history else 1.0
        cost = 1 + rules.sensitivity if i < n_minority else 1.0
        weights[i] *= _exp(alpha * loss[i] * history * cost)
    scale = 1 / _sum(weights)
    for i in range(len(weights)):
        weight = weights[i] * scale
        weights[i] = weight if weight > 1e-200 else 1e-200  # no class's total may vanish


@inner
def _exp(x: float) -> float:
    """exp(x) for x ≥ 0, to 8 digits below 10. Unlike the C library's, it vectorises and cannot overflow."""
    x = (x if x < 200 else 200.0) / 64
    y = 1 + x * (
        1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040))))))
    )
    for _ in range(6):
        y *= y
    return y


@inner
def _sum(values: np.ndarray) -> float:
    """A sum in four lanes: quicker than in one, and in a fixed order on every machine."""
    a = b = c = d = 0.0
    for k in range(len(values) // 4):
        a, b, c, d = a + values[4 * k], b + values[4 * k + 1], c + values[4 * k + 2], d + values[4 * k + 3]
    for i in range(len(values) // 4 * 4, len(values)):
        a += values[i]
    return (a + b) + (c + d)
