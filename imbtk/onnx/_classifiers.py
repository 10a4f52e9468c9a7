"""The graph's form of each fitted ensembler and learner. A subclass may score otherwise, so classes must match exactly."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from imbtk.onnx._graph import NotExportable, Tensor, expit, total
from imbtk.onnx._stages import transformed
from imbtk.onnx._trees import (
    leaf_sum,
    lightgbm_probability,
    own_trees,
    sklearn_tree,
    xgboost_probability,
)

Form = Callable[[Any, Tensor], Tensor]


def probability(classifier: Any, X: Tensor) -> Tensor:
    """As `components.positive_probability`."""
    return _form(_PROBABILITIES, classifier)(classifier, X)


def margin(booster: Any, X: Tensor) -> Tensor:
    """A voting ensembler's `decision_function`."""
    vote = _form(_VOTES, booster)(booster, X)
    return vote - booster.threshold if booster.minority_ == 1 else booster.threshold - vote


def _form(forms: dict[str, Form], classifier: Any) -> Form:
    kind = type(classifier)
    if (name := f"{kind.__module__.partition('.')[0]}:{kind.__name__}") in forms:
        return forms[name]
    known = " (weighted_knn)" if name == "imbtk:ClassWeightedKNeighborsClassifier" else ""
    raise NotExportable(
        f"The classifier {kind.__name__}{known}",
        "The built-in ensemblers can, over trees, logistic or kernel_svm.",
    )


def _mean(parts: Iterable[Tensor]) -> Tensor:
    parts = list(parts)
    return total(parts) / len(parts)


def _boosted_vote(booster: Any, X: Tensor) -> Tensor:
    if not len(booster.alphas_):
        return X.columns(0).is_nan().cast(np.float64) * 0
    weights = booster.alphas_ / booster.alphas_.sum()
    if hasattr(booster, "trees_"):
        share = leaf_sum(own_trees(booster.trees_, weights), X)
    else:
        share = total(
            [probability(each, X) * w for each, w in zip(booster.estimators_, weights, strict=True)]
        )
    return (2 * share - 1).clip(-1, 1)


def _bagged_vote(bag: Any, X: Tensor) -> Tensor:
    votes = []
    for member, extractor, weight in zip(bag.estimators_, bag.extractors_, bag.weights_, strict=True):
        vote = _boosted_vote(member, X if extractor is None else transformed([extractor], X))
        votes.append((vote.apply("Sign") if bag.voting == "hard" else vote) * weight)
    return total(votes).clip(-1, 1)


def _members(ensembler: Any, X: Tensor) -> Tensor:
    return _mean(probability(member, X) for member in ensembler.estimators_)


def _forest(forest: Any, X: Tensor) -> Tensor:
    return leaf_sum([*map(sklearn_tree, forest.estimators_)], X) / len(forest.estimators_)


def _logistic(learner: Any, X: Tensor) -> Tensor:
    log_odds = X.cast(np.float64) @ learner.coef_.T + learner.intercept_
    if learner.coef_.dtype != np.float32:
        return expit(log_odds)
    X.graph.float32_sums = True
    # Near 1, the steps between float32 probabilities are wide enough for the calibration to show them.
    odds_against = log_odds.apply("Neg").clip(-200, 88).apply("Exp").cast(np.float32)
    return (1 / (1 + odds_against)).cast(np.float64)


def _kernel_svm(learner: Any, X: Tensor) -> Tensor:
    X = X.cast(np.float64)
    angles = X / (1 + X * X / 9).apply("Sqrt") @ learner.frequencies_ + learner.phases_
    return expit(angles.apply("Sin") @ learner.amplitudes_[:, None] + learner.intercept_)


def _adaboost(booster: Any, X: Tensor) -> Tensor:
    weights = booster.estimator_weights_
    votes = [
        ((probability(learner, X) > 0.5).cast(np.float64) * 2 - 1) * weight
        for learner, weight in zip(booster.estimators_, weights, strict=False)
    ]
    return expit(total(votes) / weights.sum() * 2)


def _easy_ensemble(bag: Any, X: Tensor) -> Tensor:
    members = zip(bag.estimators_, bag.estimators_features_, strict=True)
    return _mean(probability(pipeline[-1], X.columns(columns)) for pipeline, columns in members)


_VOTES: dict[str, Form] = {
    "imbtk:BaggingRUSBoostClassifier": _bagged_vote,
    "imbtk:HistoryRUSBoostClassifier": _boosted_vote,
}
_PROBABILITIES: dict[str, Form] = {
    "imbtk:SingleClassifier": lambda single, X: probability(single.estimator_, X),
    "imbtk:UnderBaggingClassifier": _members,
    "imbtk:SelfPacedClassifier": _members,
    "imbtk:HistogramTreeClassifier": lambda tree, X: leaf_sum(own_trees(tree.trees_, np.ones(1)), X),
    "imbtk:KernelSVMClassifier": _kernel_svm,
    "imbtk:StoredLightGBM": lambda learner, X: lightgbm_probability(learner.booster_, X),
    "lightgbm:LGBMClassifier": lambda learner, X: lightgbm_probability(learner.booster_, X),
    "xgboost:XGBClassifier": xgboost_probability,
    "sklearn:LogisticRegression": _logistic,
    "sklearn:DecisionTreeClassifier": lambda tree, X: leaf_sum([sklearn_tree(tree)], X),
    "sklearn:RandomForestClassifier": _forest,
    "sklearn:ExtraTreesClassifier": _forest,
    "sklearn:AdaBoostClassifier": _adaboost,
    "imblearn:BalancedRandomForestClassifier": _forest,
    "imblearn:RUSBoostClassifier": _adaboost,
    "imblearn:EasyEnsembleClassifier": _easy_ensemble,
}
