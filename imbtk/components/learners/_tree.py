"""The default weak learner."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from imbtk.components.base import BinaryClassifier
from imbtk.core.interrupts import interrupts_deferred
from imbtk.runtime.nodes import Trees


@dataclass(eq=False, repr=False)
class HistogramTreeClassifier(BinaryClassifier):
    """A decision tree for two classes, grown on binned columns. It takes missing values.

    Parameters
    ----------
    max_depth : int, optional
        At most 14. Left unset, it is the boosting ensembler's `max_depth`, or 14 anywhere else.
    min_leaf_weight : float
        The least weight in a leaf, in rows of average weight.
    max_features : float
        The fraction of the columns that the tree may use, drawn at random.
    max_bins : int
        The most bins for each column, from 2 to 255.
    random_cuts : float, optional
        The chance that a node tries one random cut in each column, not all cuts. That smooths an
        ensemble. Left unset, it is 0.75 in a boosting ensembler and 0 anywhere else.
    random_state : int, optional
        The seed of the random draws.
    monotonic_cst : list of int, optional
        For each column, 1 if the second class's probability may only rise with it, -1 if it may only fall, or 0.
        In a RUSBoost ensembler, the direction is that of the rarer class.

    Examples
    --------
    >>> from imbtk.learners import HistogramTreeClassifier
    >>> tree = HistogramTreeClassifier().fit([[0.0], [1.0], [2.0], [3.0]], ["ok", "ok", "fault", "fault"])
    >>> tree.predict([[0.5], [2.9]]).tolist()
    ['ok', 'fault']
    """

    max_depth: int | None = None
    min_leaf_weight: float = 2.0
    max_features: float = 1.0
    max_bins: int = 63
    random_cuts: float | None = None
    random_state: Any = None
    monotonic_cst: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree."""
        # Scoring does not wait for Numba.
        from imbtk.components.trees import (
            MAX_DEPTH,
            bin_columns,
            empty_nodes,
            export_trees,
            grow_tree,
            growth_of,
            scratch_for,
        )

        X, positive, weight = self._check_training(X, y, sample_weight)
        growth = growth_of(self, X.shape[1], MAX_DEPTH, 0.0)
        bins = bin_columns(X, positive, self.max_bins)
        rows = np.argsort(~positive, kind="stable")
        weights = np.ones(len(rows)) if weight is None else weight[rows]
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        nodes = empty_nodes(1, growth, len(rows))
        scratch = scratch_for(bins, growth, len(rows))
        with interrupts_deferred():  # see `compiled`
            grow_tree(bins, rows, int(positive.sum()), weights, growth, scratch, nodes, 0, rng)
        self.trees_ = export_trees(nodes, 1, bins.edges)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's fraction of the training weight in a row's leaf."""
        X = self._check_query(X)
        share = self.to_nodes()(X)
        return np.column_stack([1 - share, share])

    def to_nodes(self) -> Trees:
        return weighted_trees(self.trees_, np.ones(1))


def weighted_trees(trees: dict[str, np.ndarray], weights: np.ndarray) -> Trees:
    """Σ weight · p(x), over trees as `trees_` holds them."""
    sizes, column = np.diff(trees["start"]), trees["column"]
    left = (trees["left"] + np.repeat(trees["start"][:-1], sizes) - np.arange(len(column))) * (column >= 0)
    value = np.repeat(weights, sizes) * trees["share"]
    return Trees(sizes, column, trees["threshold"], trees["missing_left"], left, left + 1, value)
