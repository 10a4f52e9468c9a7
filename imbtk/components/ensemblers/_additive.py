"""The additive model: a sum of one step function for each column (see docs/additive.md)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from imbtk.components.base import BinaryClassifier, check_directions, check_number, member_seeds
from imbtk.runtime.nodes import Link, Node, Trees, chain

#: A member gets five negatives for each positive, within these limits, but no fewer negatives than positives.
_FEWEST_NEGATIVES, _MOST_NEGATIVES = 1000, 4000
_MOST_ROWS_OF_A_CLASS = 30_000
_LARGEST = np.finfo(np.float32).max


@dataclass(eq=False, repr=False)
class AdditiveClassifier(BinaryClassifier):
    """A classifier whose log-odds are a sum of one step function for each column.

    Each of several members boosts the functions on an under-sample, and leaves some rows out. Boosting stops when the
    loss on those rows no longer falls. The model is the mean of the members. It takes missing values.

    Parameters
    ----------
    n_estimators : int
        The number of members, at least 2. Each row is left out by one of them.
    max_bins : int
        The most steps that a column of numbers gets, from 2 to 255. Fewer give a shorter table.
    max_rounds : int
        The most times that boosting goes through the columns.
    learning_rate : float
        Scales each round's changes.
    l2_regularization : float
        Shrinks the changes to steps that have few rows.
    categorical_features : list of int, optional
        The positions of the columns in which each value is a category, and gets a step of its own.
    monotonic_cst : list of int, optional
        For each column, 1 if its function may only rise, -1 if it may only fall, or 0.
    random_state : int, optional
        The seed of the random draws.

    Attributes
    ----------
    edges_ : list of ndarray
        For each column, the upper end of each step but the last.
    points_, fractions_ : list of ndarray
        For each column, what each step adds to the log-odds, and the fraction of the training rows that it has. The last
        entry is for missing values.
    intercept_ : float
        The mean log-odds of the training rows.
    n_rounds_ : int
        The number of rounds that were kept.

    Examples
    --------
    >>> from imbtk.ensemblers import AdditiveClassifier
    >>> X, y = [[age] for age in range(100)], [age >= 90 for age in range(100)]
    >>> AdditiveClassifier(random_state=0).fit(X, y).predict([[20], [99]]).tolist()
    [False, True]
    """

    n_estimators: int = 5
    max_bins: int = 64
    max_rounds: int = 400
    learning_rate: float = 0.2
    l2_regularization: float = 5.0
    categorical_features: Any = None
    monotonic_cst: Any = None
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the functions. With `groups`, a member leaves out whole groups."""
        from imbtk.components.trees import StepRules, bin_columns  # scoring does not wait for Numba

        check_number("n_estimators", self.n_estimators, 2, whole=True)
        check_number("max_bins", self.max_bins, 2, 255, whole=True)
        check_number("max_rounds", self.max_rounds, 1, whole=True)
        rate = float(check_number("learning_rate", self.learning_rate, 1e-6, 1))
        penalty = float(check_number("l2_regularization", self.l2_regularization, 1e-3))
        X, y, weight = self._check_training(X, y, sample_weight)
        if groups is not None and weight is not None:
            groups = np.asarray(groups)[np.asarray(sample_weight) > 0]
        weight = np.ones(len(y)) if weight is None else weight / weight.mean()
        directions = check_directions(self.monotonic_cst, X.shape[1])
        is_category = np.zeros(X.shape[1], bool)
        is_category[[] if self.categorical_features is None else self.categorical_features] = True

        self.edges_ = [
            np.unique(values[~np.isnan(values)].astype(np.float32))[:-1]
            if category
            else edges[edges < _LARGEST]
            for values, edges, category in zip(
                X.T, bin_columns(X, y, self.max_bins).edges.T, is_category, strict=True
            )
        ]
        steps = self._steps(X)
        starts = np.cumsum([0, *(len(edges) + 2 for edges in self.edges_)])
        rules = StepRules(starts, is_category, directions, rate, penalty)
        self.points_ = np.split(self._boost(steps, y, weight, groups, rules), starts[1:-1])

        self.fractions_ = []
        self.intercept_ = float(np.log(weight[y].sum() / weight[~y].sum()))
        for own, points, direction in zip(steps, self.points_, directions, strict=True):
            if direction:  # rounding may have left a jump of 1e-17 the wrong way
                points[:-1] = direction * np.maximum.accumulate(direction * points[:-1])
            self.fractions_.append(fractions := np.bincount(own, weight, len(points)) / len(y))
            self.intercept_ += (mean := fractions @ points)
            points -= mean
            points[-1] *= fractions[-1] > 0  # where training had no missing value, one counts as average
        return self

    def _steps(self, X: np.ndarray) -> np.ndarray:
        """The step of each value, with the shape (columns, rows)."""
        steps = np.empty(X.shape[::-1], np.uint32)
        for j, edges in enumerate(self.edges_):
            with np.errstate(over="ignore"):
                values = X[:, j].astype(np.float32)
            steps[j] = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
        return steps

    def _boost(
        self, steps: np.ndarray, y: np.ndarray, weight: np.ndarray, groups: Any, rules: Any
    ) -> np.ndarray:
        """The members' mean points, after the number of rounds that suits the rows which they left out."""
        from imbtk.components.trees import StepSample, boost_steps

        rng, n_members = np.random.default_rng(member_seeds(self.random_state, 1)), self.n_estimators
        classes = [rng.permutation(np.flatnonzero(rows)) for rows in (y, ~y)]
        n_rare = min(map(len, classes))
        size = np.clip(np.clip(5 * n_rare, _FEWEST_NEGATIVES, _MOST_NEGATIVES), n_rare, _MOST_ROWS_OF_A_CLASS)
        left_out_by = np.argsort(np.concatenate(classes)) % n_members
        if groups is not None:
            left_out_by = np.unique(groups, return_inverse=True)[1] % n_members
        members = []
        for member in range(n_members):
            # Each member starts where the last one ended, so that together they see as many rows as they can.
            drawn = [np.roll(rows, -member * size)[:size] for rows in classes]
            odds, rows = weight[drawn[0]].sum() / weight[drawn[1]].sum(), np.concatenate(drawn)
            taught, held = rows[left_out_by[rows] != member], rows[left_out_by[rows] == member]
            own = np.ascontiguousarray(steps[:, np.append(taught, held)])
            start = np.full(len(rows), odds), np.zeros(rules.starts[-1])
            members.append((StepSample(own, int(y[taught].sum()), weight[taught], *start), held))

        scratch, done = np.empty((3, np.diff(rules.starts).max())), 0
        losses, stages = list[float](), list[tuple[int, np.ndarray]]()
        while done < self.max_rounds and (len(losses) < 3 or np.argmin(losses) >= len(losses) - 2):
            n_rounds, loss = min(1 + done // 3, self.max_rounds - done), 0.0
            for sample, held in members:
                boost_steps(sample, rules, rng.random((n_rounds, len(steps), 2)), scratch)
                odds = sample.odds[len(sample.weights) :]
                loss += weight[held] @ np.log1p(np.where(y[held], 1 / odds, odds))
            done += n_rounds
            losses.append(loss)
            stages.append((done, np.mean([sample.points for sample, _ in members], axis=0)))
        # The mean overfits later than one member does, so it gets a third more rounds.
        self.n_rounds_, points = stages[min(int(np.argmin(losses)) + 1, len(stages) - 1)]
        return points

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict each class's probability. The under-sampling is corrected for."""
        steps = self._steps(self._check_query(X))
        second = expit(
            self.intercept_ + sum(points[own] for points, own in zip(self.points_, steps, strict=True))
        )
        return np.column_stack([1 - second, second])

    def to_nodes(self) -> Node:
        functions = map(_step_tree, range(len(self.edges_)), self.edges_, self.points_, self.fractions_)
        start = Trees.constant(self.intercept_).replaced(keeps_fractions=True)
        return chain(Trees.joined([start, *functions]), Link("logistic"))


def _step_tree(column: int, edges: np.ndarray, points: np.ndarray, fractions: np.ndarray) -> Trees:
    """A tree whose leaves are the steps, in their order. Its root sends missing values to the last one."""
    thresholds, before = np.append(edges, _LARGEST), np.append(0, np.cumsum(fractions))

    def nodes(first: int, end: int) -> list[tuple[Any, ...]]:
        """The subtree for the steps from `first` up to `end`, with each node as the fields of `Trees`."""
        if end - first == 1:
            return [(-1, 0.0, False, 0, 0, points[first], 0.0)]
        middle = end - 1 if end == len(points) else (first + end) // 2
        left_fraction = (before[middle] - before[first]) / max(before[end] - before[first], 1e-300)
        split = column, thresholds[middle - 1], False, 1, 2 * (middle - first), 0.0, left_fraction
        return [split, *nodes(first, middle), *nodes(middle, end)]

    fields: Any = map(np.array, zip(*nodes(0, len(points)), strict=True))
    return Trees(np.array([2 * len(points) - 1]), *fields)
