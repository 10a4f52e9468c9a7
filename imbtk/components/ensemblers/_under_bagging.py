"""Under-bagging: one member for each fold of UnderBagging K-Parts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed

from imbtk.components.base import (
    Ensembler,
    check_choice,
    check_number,
    describe,
    fit_weighted,
    hashed_groups,
    member_seeds,
    moments,
    nearest_cuts,
    row_values,
    seeded_clone,
    separate_groups,
    undersample,
)
from imbtk.components.ensemblers._early_stopping import boosting_library, fit_stopping, with_fitting_leaves
from imbtk.components.splitters import BalancedGroupKFold, UnderBaggingKFold
from imbtk.core.registry import create
from imbtk.runtime.nodes import Node, Opaque, mean

#: On fewer rows of a class, the best round is mostly noise, and the rows are worth more in training.
LEAST_STOPPING_ROWS = 50

Parts = tuple[np.ndarray, np.ndarray]


@dataclass(eq=False, repr=False)
class UnderBaggingClassifier(Ensembler):
    """The mean of members that each see all minority rows and as many majority rows.

    LightGBM and XGBoost members stop early on the test part of their fold, if both parts have 50 rows of
    each class. Otherwise, and with any other learner, a member is fitted on both parts.

    Parameters
    ----------
    n_estimators : int
        The number of members.
    estimator : classifier, optional
        LightGBM unless given. Its own `n_estimators` is the most rounds that a member runs. LightGBM's
        `min_child_samples`, if left at its default of 20, is at most a tenth of a member's rows.
    early_stopping_rounds : int or None
        Rounds without improvement before a member stops. None turns early stopping off.
    stopping_metric : {"auc", "logloss"}
        The metric that early stopping watches.
    test_size : float
        The fraction of a member's rows that is held out for early stopping.
    n_jobs : int, optional
        The number of threads. The model is the same for any number.
    random_state : int, optional
        The seed of the random draws.

    Attributes
    ----------
    estimators_ : list
        The members, fitted on the labels 0 and 1 in the order of `classes_`.
    best_rounds_ : list
        The rounds that each member kept, or None where it was fitted without early stopping.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from imbtk.ensemblers import UnderBaggingClassifier
    >>> X, y = make_classification(1000, weights=[0.95], random_state=0)
    >>> UnderBaggingClassifier(random_state=0).fit(X, y).predict_proba(X).shape
    (1000, 2)
    """

    n_estimators: int = 5
    estimator: Any = None
    early_stopping_rounds: int | None = 10
    stopping_metric: str = "auc"
    test_size: float = 0.2
    n_jobs: int | None = None
    random_state: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        known: Any = None,
    ) -> Self:
        """Fit the members.

        With `groups`, a member stops on groups that it does not train on. With `time`, it stops on its latest
        rows, and is then fitted again on all its rows for that many rounds. With `known`, the time at which each
        label became known, the rounds are chosen without the labels that came after those latest rows began.
        """
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_number("test_size", self.test_size, 0.01, 0.5)
        check_choice("stopping_metric", self.stopping_metric, "auc", "logloss")
        if self.early_stopping_rounds is not None:
            check_number("early_stopping_rounds", self.early_stopping_rounds, 1, whole=True)
        X, second, weight = self._check_training(X, y, sample_weight)
        present = np.ones(len(second), dtype=bool) if weight is None else np.asarray(sample_weight) > 0
        groups = None if groups is None else row_values("groups", groups, len(present))[present]
        time = None if time is None else row_values("time", time, len(present))[present]
        known = None if known is None else row_values("known", known, len(present))[present]
        learner = create("learner", "lightgbm") if self.estimator is None else self.estimator
        classes = [np.flatnonzero(~second), np.flatnonzero(second)]
        learner = with_fitting_leaves(learner, 2 * min(map(len, classes)))
        y, patience = second.astype(int), self.early_stopping_rounds

        def fit_member(seed: int) -> tuple[Any, int | None]:
            member, kept, rounds = seeded_clone(learner, seed), undersample(classes, seed), None
            stops = boosting_library(learner)
            if (
                patience
                and stops
                and (fold := stopping_fold(y, kept, groups, time, float(self.test_size), seed, known))
            ):
                rounds = fit_stopping(member, X, y, weight, fold, patience, self.stopping_metric)
                if time is None:
                    return member, rounds
                # Otherwise no member would ever learn from the latest rows, which are most like new ones.
                member = seeded_clone(learner, seed).set_params(n_estimators=rounds)
            return fit_weighted(
                member, X[kept], y[kept], None if weight is None else weight[kept], seed
            ), rounds

        seeds = member_seeds(self.random_state, self.n_estimators)
        fitted = Parallel(self.n_jobs, prefer="threads")(map(delayed(fit_member), seeds))
        self.estimators_ = [member for member, _ in fitted]
        self.best_rounds_ = [rounds for _, rounds in fitted]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The mean of the members' probabilities. Undersampling inflates the minority's."""
        X = self._check_query(X)
        second = mean([Opaque(member) for member in self.estimators_], n_jobs=self.n_jobs)(X)
        return np.column_stack([1 - second, second])

    def to_nodes(self) -> Node:
        return mean([describe(member) for member in self.estimators_], n_jobs=self.n_jobs)


def stopping_fold(
    y: np.ndarray,
    kept: np.ndarray,
    groups: np.ndarray | None,
    time: np.ndarray | None,
    share: float,
    seed: int,
    known: np.ndarray | None = None,
) -> Parts | None:
    """The kept rows to train on and to stop on, or None where a part would have too few of a class."""
    y = y[kept]
    if share * len(kept) < 2 * LEAST_STOPPING_ROWS:
        return None
    if time is not None:
        moment = moments(time[kept])
        test = moment >= nearest_cuts(moment, np.array([1 - share]))[0]
        train = ~test if known is None or not test.any() else ~test & (known[kept] < time[kept[test]].min())
        if groups is not None:
            train, test = separate_groups(train, test, *hashed_groups(groups[kept]), y == 1)
    elif groups is not None:
        n_splits = round(1 / share)
        if min(len(np.unique(groups[kept[y == label]])) for label in (0, 1)) < n_splits:
            return None
        train, test = next(BalancedGroupKFold(n_splits, seed).split(y, y, groups[kept]))
    else:
        train, test = next(UnderBaggingKFold(random_states=[seed], test_size=share).split(y, y))
    fewest = min(np.bincount(y[part], minlength=2).min() for part in (train, test))
    return (kept[train], kept[test]) if fewest >= LEAST_STOPPING_ROWS else None
