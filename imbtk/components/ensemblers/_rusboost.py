"""History-weighted RUSBoost as a scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from imbtk.components.base import Ensembler, check_choice, check_number, describe, member_seeds
from imbtk.components.learners import HistogramTreeClassifier, weighted_trees
from imbtk.runtime.nodes import Link, Node, Opaque, Sum, Trees, chain, mean

# What imports Numba is imported for fitting only, so that scoring does not wait for it.
if TYPE_CHECKING:
    from imbtk.components.ensemblers._boosting import RoundRules
    from imbtk.components.trees import Bins

_RANDOM_CUTS = 0.75


class VotingBooster(Ensembler):
    """What one booster and a bag of them share: the rules of a round, and the use of a vote in [−1, 1].

    The vote is for the minority class, which is `classes_[minority_]`.
    """

    sensitivity: float
    threshold: float
    n_rounds: int
    max_depth: int
    learning_rate: float
    history: bool
    draw: str
    error_on: str
    minority_: int
    nodes_give_vote = True

    def decision_function(self, X: Any) -> np.ndarray:
        """The vote less the threshold δ, signed so that values above 0 mean `classes_[1]`."""
        margin = self._vote(self._check_query(X)) - self.threshold
        return margin if self.minority_ == 1 else -margin

    def predict_proba(self, X: Any) -> np.ndarray:
        """The vote on a scale of 0 to 1, with δ at ½. It ranks rows, but it is not calibrated."""
        margin = self.decision_function(X)
        delta = self.threshold if self.minority_ == 1 else -self.threshold
        second = np.clip(0.5 + margin / np.where(margin > 0, 1 - delta, 1 + delta) / 2, 0, 1)
        return np.column_stack([1 - second, second])

    def predict(self, X: Any) -> np.ndarray:
        """The minority label where the vote exceeds δ, and the other one elsewhere."""
        flagged = self._vote(self._check_query(X)) > self.threshold
        return self.classes_[np.where(flagged, self.minority_, 1 - self.minority_)]

    def to_nodes(self) -> Node:
        sign = 1.0 if self.minority_ == 1 else -1.0
        return Sum([self._voter(describe)], [sign], -sign * self.threshold)

    def _vote(self, X: Any) -> np.ndarray:
        return self._voter(Opaque)(X)

    def _voter(self, node_of: Callable[..., Node]) -> Node:
        """The vote, given what makes a node of a learner or an extractor."""
        raise NotImplementedError

    def _rules(self) -> RoundRules:
        from imbtk.components.ensemblers._boosting import RoundRules

        check_number("n_rounds", self.n_rounds, 1, whole=True)
        check_number("sensitivity", self.sensitivity, 0)
        check_number("threshold", self.threshold, -0.999999, 0.999999)
        check_number("learning_rate", self.learning_rate, 1e-6)
        check_choice("history", self.history, True, False)
        check_choice("draw", self.draw, "weighted", "uniform")
        check_choice("error_on", self.error_on, "all", "drawn")
        numbers = int(self.n_rounds), float(self.sensitivity), float(self.learning_rate)
        return RoundRules(*numbers, bool(self.history), self.draw == "uniform", self.error_on == "drawn")

    def _find_minority(self, second: np.ndarray) -> np.ndarray:
        self.minority_ = int(2 * second.sum() <= len(second))
        return second if self.minority_ == 1 else ~second

    def _tree(self) -> HistogramTreeClassifier | None:
        """The weak learner, if it is the tree that runs compiled."""
        learner = HistogramTreeClassifier() if self.estimator is None else self.estimator
        return learner if type(learner) is HistogramTreeClassifier else None

    def _bins(
        self, X: Any, minority: np.ndarray, cache: dict | None, n_jobs: int | None = None
    ) -> Bins | None:
        from imbtk.components.trees import bin_columns, growth_of

        if (tree := self._tree()) is None:
            return None
        growth_of(tree, X.shape[1], self.max_depth, _RANDOM_CUTS)
        cache = {} if cache is None else cache
        if (key := ("bins", tree.max_bins)) not in cache:
            cache[key] = bin_columns(X, minority, tree.max_bins, n_jobs)
        return cache[key]


@dataclass(eq=False, repr=False)
class HistoryRUSBoostClassifier(VotingBooster):
    """RUSBoost in which a row's weight depends on how often it was missed in all earlier rounds.

    It is one member of `BaggingRUSBoostClassifier`, where its parameters are described.

    Attributes
    ----------
    alphas_ : ndarray
        The weight α of each round that was kept. A round that stays no better than chance is skipped.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from imbtk.ensemblers import HistoryRUSBoostClassifier
    >>> X, y = make_classification(1000, weights=[0.95], random_state=0)
    >>> len(HistoryRUSBoostClassifier(n_rounds=20, random_state=0).fit(X, y).alphas_)
    20
    """

    sensitivity: float = 0.1
    threshold: float = 0.0
    n_rounds: int = 50
    max_depth: int = 8
    random_state: Any = None
    _: KW_ONLY
    estimator: Any = None
    learning_rate: float = 0.5
    history: bool = True
    draw: str = "weighted"
    error_on: str = "all"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, cache: dict | None = None) -> Self:
        """Run the rounds. `cache` is a dict that the caller keeps for this X and y, to bin them once."""
        X, second, weight = self._check_training(X, y, sample_weight)
        minority = self._find_minority(second)
        rows = np.argsort(~minority, kind="stable")
        weights = None if weight is None else weight[rows]
        return self._boost(X, self._bins(X, minority, cache), rows, int(minority.sum()), weights)

    def _boost(self, X: Any, bins: Bins | None, rows: np.ndarray, n: int, weights: np.ndarray | None) -> Self:
        """Fit on `rows` of X or of its bins. The first n of them are the minority."""
        from imbtk.components.ensemblers._boosting import LearnerRounds, TreeRounds, boost
        from imbtk.components.trees import empty_nodes, export_trees, growth_of, scratch_for, tiles_of

        rules, tree = self._rules(), self._tree()
        start = np.ones(len(rows)) if weights is None else weights.copy()
        start[:n] /= 2 * start[:n].sum()
        start[n:] /= 2 * start[n:].sum()
        rng = np.random.default_rng(member_seeds(self.random_state, 1))
        if bins is None or tree is None:
            learners = LearnerRounds(self.estimator, X[rows], {})
            self.alphas_ = boost(learners, start, n, rules, rng)
            self.estimators_ = [learners.fitted[slot] for slot in range(len(self.alphas_))]
        else:
            growth = growth_of(tree, bins.codes.shape[1], self.max_depth, _RANDOM_CUTS)
            nodes = empty_nodes(rules.n_rounds, growth, 2 * n)
            tiles, scratch = tiles_of(bins, rows, nodes), scratch_for(bins, growth, 2 * n)
            trees = TreeRounds(bins, rows, np.empty(2 * n, np.intp), tiles, growth, scratch, nodes)
            self.alphas_ = boost(trees, start, n, rules, rng)
            self.trees_ = export_trees(nodes, len(self.alphas_), bins.edges)
        return self

    def _voter(self, node_of: Callable[..., Node]) -> Node:
        """H(x) = Σ α·h(x) / Σ α, with h = 2p − 1."""
        if len(self.alphas_) == 0:
            return Trees.constant(0.0)
        weights = self.alphas_ / self.alphas_.sum()
        if self._tree() is not None:
            probability: Node = weighted_trees(self.trees_, weights)
        else:
            probability = mean([node_of(learner) for learner in self.estimators_], weights)
        return chain(Sum([probability], [2.0], -1.0), Link("within_one"))
