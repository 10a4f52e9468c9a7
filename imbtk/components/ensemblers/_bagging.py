"""Bagging-RUSBoost: a weighted bag of history-weighted RUSBoost members."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import joblib
import numpy as np
from joblib import Parallel, delayed

from imbtk.components.base import check_choice, check_number, member_seeds, seeded_clone
from imbtk.components.ensemblers._rusboost import HistoryRUSBoostClassifier, VotingBooster
from imbtk.runtime.nodes import Link, Node, Sum, chain

if TYPE_CHECKING:
    from imbtk.components.trees import Bins

#: Rows of each class on which a member's recall is taken. The weights are nearly equal, so more would not matter.
_RECALL_ROWS = 1000


@dataclass(eq=False, repr=False)
class BaggingRUSBoostClassifier(VotingBooster):
    """A weighted average of several RUSBoost models, each fitted on a sample of the majority class.

    This is imbtk's default method (see docs/methods.md). Each of the k members gets all n minority rows, and
    max(2m/k, n) of the m majority rows. It accepts missing values and row weights.

    Parameters
    ----------
    n_estimators : int
        The number of members, k.
    sensitivity : float
        λ in the formulas. A missed minority row gains weight 1 + λ times as fast as a missed majority row.
    threshold : float
        δ in the formulas, between −1 and 1. A row is given the minority label when its vote exceeds it.
    n_rounds : int
        Boosting rounds in each member.
    max_depth : int
        The depth of the default trees. Other learners keep their own.
    voting : {"soft", "hard"}
        Whether members vote with their output or with its sign.
    n_jobs : int, optional
        The number of threads. The model is the same for any number.
    random_state : int, optional
        The seed of the random draws.
    estimator : classifier, optional
        The weak learner. The default is a `HistogramTreeClassifier`.
    extractor : transformer, optional
        Each member fits its own copy of it on its own rows, and boosts on the features that it gives.
    learning_rate : float
        Scales each round's weight α.
    history : bool
        Whether rows that were often missed in earlier rounds gain weight faster. False gives the classic update.
    draw : {"weighted", "uniform"}
        How each round draws its majority rows.
    error_on : {"all", "drawn"}
        The rows on which a round's error ε is taken.
    member_weights : bool
        Whether members are weighted by their balanced accuracy. False gives all the same weight.

    Attributes
    ----------
    estimators_ : list of HistoryRUSBoostClassifier
    weights_ : ndarray
        Each member's weight η.
    extractors_ : list
        Each member's fitted extractor, or None.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from imbtk.ensemblers import BaggingRUSBoostClassifier
    >>> X, y = make_classification(1000, weights=[0.95], random_state=0)
    >>> BaggingRUSBoostClassifier(random_state=0).fit(X, y).decision_function(X).shape
    (1000,)
    """

    n_estimators: int = 10
    sensitivity: float = 0.1
    threshold: float = 0.0
    n_rounds: int = 50
    max_depth: int = 8
    voting: str = "soft"
    n_jobs: int | None = None
    random_state: Any = None
    _: KW_ONLY
    estimator: Any = None
    extractor: Any = None
    learning_rate: float = 0.5
    history: bool = True
    draw: str = "weighted"
    error_on: str = "all"
    member_weights: bool = True

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        cache: dict | None = None,
        n_members: int | None = None,
    ) -> Self:
        """Fit the members.

        `cache` is a dict that the caller keeps for this X and y. Later fits then reuse the binned columns,
        and the members' extractors while the bags stay the same.

        `n_members` fits that many members in place of `n_estimators`. Each still gets as many rows as one
        of `n_estimators` members would, so a few of them show how the whole ensemble would do.
        """
        self._rules()
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_choice("voting", self.voting, "soft", "hard")
        check_choice("member_weights", self.member_weights, True, False)
        X, second, weight = self._check_training(X, y, sample_weight)
        minority = self._find_minority(second)
        cache = {} if cache is None else cache
        k, seeds = self.n_estimators, member_seeds(self.random_state, n_members or self.n_estimators)

        if self.extractor is None:
            bins, extractors = self._bins(X, minority, cache, self.n_jobs), [None] * len(seeds)
        else:
            key = "extractors", joblib.hash((k, seeds, self.extractor))
            if key not in cache:
                cache[key] = Parallel(self.n_jobs, prefer="threads")(
                    delayed(_fit_extractor)(self.extractor, X, minority, k, seed) for seed in seeds
                )
            bins, extractors = None, cache[key]

        rules: Any = {item.name: getattr(self, item.name) for item in fields(HistoryRUSBoostClassifier)}
        members = [
            HistoryRUSBoostClassifier(**rules | {"random_state": seed, "threshold": 0.0}) for seed in seeds
        ]
        fitted = Parallel(self.n_jobs, prefer="threads")(
            delayed(_fit_member)(member, extractor, X, bins, minority, weight, k)
            for member, extractor in zip(members, extractors, strict=True)
        )
        recalls = np.array([max(recall, 1e-9) if self.member_weights else 1.0 for _, recall in fitted])
        self.estimators_ = [member for member, _ in fitted]
        self.extractors_ = list(extractors)
        self.weights_ = recalls / recalls.sum()
        return self

    def _voter(self, node_of: Callable[..., Node]) -> Node:
        """Σ η · H over the members' votes H, or over their signs."""
        votes = []
        for member, extractor in zip(self.estimators_, self.extractors_, strict=True):
            features: list[Node] = [] if extractor is None else [node_of(extractor, "features")]
            votes.append(chain(*features, member._voter(node_of), *[Link("sign")] * (self.voting == "hard")))
        return chain(Sum(votes, self.weights_.tolist(), n_jobs=self.n_jobs or 1), Link("within_one"))


def draw_bag(minority: np.ndarray, n_members: int, seed: int) -> np.ndarray:
    """All minority rows, then max(2m/k, n) majority rows drawn with replacement."""
    rare, common = np.flatnonzero(minority), np.flatnonzero(~minority)
    size = max(round(2 * len(common) / n_members), len(rare))
    return np.concatenate(
        [rare, common[np.sort(np.random.default_rng(seed).integers(len(common), size=size))]]
    )


def _features(extractor: Any, X: Any) -> Any:
    return X if extractor is None else np.asarray(extractor.transform(X))


def _fit_extractor(extractor: Any, X: Any, minority: np.ndarray, n_members: int, seed: int) -> Any:
    bag = draw_bag(minority, n_members, seed)
    return seeded_clone(extractor, seed).fit(X[bag], minority[bag].astype(int))


def _fit_member(
    member: HistoryRUSBoostClassifier,
    extractor: Any,
    X: Any,
    bins: "Bins | None",
    minority: np.ndarray,
    weight: np.ndarray | None,
    n_members: int,
) -> tuple[HistoryRUSBoostClassifier, float]:
    """The fitted member, and its recall (TPR + TNR) / 2."""
    bag, n = draw_bag(minority, n_members, member.random_state), int(minority.sum())
    weights = None if weight is None else weight[bag]
    features, rows = X, bag
    if extractor is not None:
        features, rows = _features(extractor, X[bag]), np.arange(len(bag))
        bins = member._bins(features, rows < n, None)
    member.classes_, member.minority_, member.n_features_in_ = np.arange(2), 1, features.shape[1]
    member._boost(features, bins, rows, n, weights)

    unseen = ~minority
    unseen[bag] = False
    # Every bag holds the whole minority, so only the majority can be judged out of the bag.
    classes = bag[:n], np.flatnonzero(unseen) if unseen.any() else bag[n:]
    judged = np.concatenate([rows[:: 1 + len(rows) // _RECALL_ROWS] for rows in classes])
    y, own = minority[judged], np.ones(len(judged)) if weight is None else weight[judged]
    is_right = (member._vote(_features(extractor, X[judged])) > 0) == y
    return member, float(np.mean(np.bincount(y, own * is_right) / np.bincount(y, own)))
