"""Boosts one step function for each column, in compiled code.

All columns' steps lie end to end in `points`. Column j has those from `starts[j]` up to `starts[j + 1]`, and the last of
them is for missing values.
"""

from typing import NamedTuple

import numpy as np

from imbtk.runtime.kernels import compiled, inner


class StepRules(NamedTuple):
    starts: np.ndarray
    is_category: np.ndarray
    directions: np.ndarray
    learning_rate: float
    penalty: float


class StepSample(NamedTuple):
    """One member's rows. The positives come first, then the negatives, and then the rows that it does not learn from."""

    #: (columns, rows): the step of each value, counted from the column's first.
    steps: np.ndarray
    n_positive: int
    #: Only of the rows that it learns from.
    weights: np.ndarray
    #: Each row's odds of being positive, under the points so far.
    odds: np.ndarray
    points: np.ndarray


@compiled
def boost_steps(sample: StepSample, rules: StepRules, draws: np.ndarray, scratch: np.ndarray) -> None:
    """Go round the columns, and give each a Newton step on the log loss. `draws` has the shape (rounds, columns, 2)."""
    steps, n_positive, weights, odds, all_points = sample
    gradient, hessian, change = scratch[0], scratch[1], scratch[2]
    for turn in range(len(draws)):
        for j in range(len(steps)):
            points, own = all_points[rules.starts[j] : rules.starts[j + 1]], steps[j]
            for b in range(len(points)):
                gradient[b] = hessian[b] = 0.0
            for i in range(len(weights)):
                q = 1 / (1 + odds[i])
                gradient[own[i]] += weights[i] * (q - (i >= n_positive))
                hessian[own[i]] += weights[i] * q * (1 - q)
            for b in range(0 if rules.is_category[j] else len(points) - 1, len(points)):
                change[b] = rules.learning_rate * gradient[b] / (hessian[b] + rules.penalty)
            if not rules.is_category[j]:
                _three_ranges(scratch, points[:-1], draws[turn, j], rules.directions[j], rules)
            for b in range(len(points)):
                points[b] += change[b]
                change[b] = np.exp(change[b])
            for i in range(len(odds)):
                odds[i] *= change[own[i]]


@inner
def _three_ranges(
    scratch: np.ndarray, points: np.ndarray, draw: np.ndarray, direction: int, rules: StepRules
) -> None:
    """Cut a column's steps at two random places, and change each range as one. Many such cuts give a smooth function."""
    gradient, hessian, change, top = scratch[0], scratch[1], scratch[2], len(points) - 1
    for b in range(top):
        gradient[b + 1] += gradient[b]
        hessian[b + 1] += hessian[b]
    first, second = int(min(draw[0], draw[1]) * top), int(max(draw[0], draw[1]) * top)
    middle_weight, high_weight = hessian[second] - hessian[first], hessian[top] - hessian[second]
    low = rules.learning_rate * gradient[first] / (hessian[first] + rules.penalty)
    high = rules.learning_rate * (gradient[top] - gradient[second]) / (high_weight + rules.penalty)
    middle = rules.learning_rate * (gradient[second] - gradient[first]) / (middle_weight + rules.penalty)
    if first == second:
        middle = low
    if direction != 0 and top > 0:
        # Where a jump would come to go the wrong way, it becomes level. The mean change stays the same.
        lower = direction * min(direction * (points[first + 1] - points[first] + middle - low), 0.0)
        upper = direction * min(direction * (points[second + 1] - points[second] + high - middle), 0.0)
        shift = (lower * (middle_weight + high_weight) + upper * high_weight) / (hessian[top] + 1e-12)
        low, middle, high = low + shift, middle + shift - lower, high + shift - lower - upper
    for b in range(top + 1):
        change[b] = low if b <= first else middle if b <= second else high
