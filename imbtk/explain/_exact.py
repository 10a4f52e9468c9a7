"""Takes the built-in ensemblers and learners apart, into trees, linear models and functions of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from imbtk.components.trees import TreeSum
from imbtk.explain._forests import joined, own_forest, recounted, sklearn_forest
from imbtk.explain._parts import Boosted, Linear, Part, Players, Rescaled, Sum, Trees, Waves


class NoExactForm(Exception):
    """The effects must be estimated by sampling."""


@dataclass
class Dissection:
    """Of one ensembler, fitted on the labels 0 and 1."""

    players: Players
    #: Some rows of its matrix, and the usual value of each column.
    rows: Any
    means: np.ndarray
    #: The usual rows at each node of `trees`, end to end, if they were counted.
    counts: np.ndarray | None = None
    trees: list[Trees] = field(default_factory=list)
    _n_nodes: int = 0

    def part(self, model: Any) -> Part:
        """Its probability or, of a voting ensembler, its vote."""
        match class_of(model):
            case "imbtk", "BaggingRUSBoostClassifier" if all(e is None for e in model.extractors_):
                votes = [self._vote(member) for member in model.estimators_]
                votes = [Rescaled(vote, np.sign) for vote in votes] if model.voting == "hard" else votes
                return self._margin(model, votes, model.weights_)
            case "imbtk", "HistoryRUSBoostClassifier":
                return self._margin(model, [self._vote(model)], np.ones(1))
            case "imbtk", "SingleClassifier":
                return self.part(model.estimator_)
            case "imbtk", "UnderBaggingClassifier" | "SelfPacedClassifier":
                return self._mean(model.estimators_)
            case ("sklearn", "RandomForestClassifier" | "ExtraTreesClassifier") | (
                "imblearn",
                "BalancedRandomForestClassifier",
            ):
                return self._mean(model.estimators_)
            case "imblearn", "EasyEnsembleClassifier" if all(
                np.array_equal(columns, range(model.n_features_in_)) for columns in model.estimators_features_
            ):
                return self._mean([member[-1] for member in model.estimators_])
            case ("sklearn", "AdaBoostClassifier") | ("imblearn", "RUSBoostClassifier"):
                return self._ada_boost(model)
            case "sklearn", "LogisticRegression":
                weights = np.asarray(model.coef_[0], np.float64)
                return Rescaled(Linear(weights, float(model.intercept_[0]), self.means, self.players), expit)
            case "imbtk", "KernelSVMClassifier":
                return Rescaled(Waves(model, self.means, self.players), expit)
            case ("lightgbm", "LGBMClassifier") | ("imbtk", "StoredLightGBM"):
                return self._boosted(partial(model.booster_.predict, pred_contrib=True, num_threads=1))
            case "xgboost", "XGBClassifier":
                return self._boosted(partial(_xgboost_contributions, model))
        return self._trees(_tree(model))

    def _margin(self, model: Any, votes: Sequence[Part], weights: np.ndarray) -> Part:
        sign = 1 if model.minority_ == 1 else -1
        return Sum(votes, (sign * weights).tolist(), self.players.n, -sign * model.threshold)

    def _vote(self, booster: Any) -> Part:
        if not len(booster.alphas_):
            return Sum([], [], self.players.n)
        weights = booster.alphas_ / booster.alphas_.sum()
        if hasattr(booster, "trees_"):
            return Sum([self._trees(own_forest(booster.trees_, weights))], [2], self.players.n, -1)
        return Sum([self._mean(booster.estimators_, weights)], [2], self.players.n, -1)

    def _mean(self, members: Sequence[Any], weights: Any = None) -> Part:
        weights = [1 / len(members)] * len(members) if weights is None else weights
        try:
            return self._trees(joined([_tree(member) for member in members], weights))
        except NoExactForm:
            return Sum([self.part(member) for member in members], weights, self.players.n)

    def _ada_boost(self, model: Any) -> Part:
        trees = [_tree(member) for member in model.estimators_]
        votes = [tree._replace(value=np.where(tree.value > 0.5, 2.0, -2.0)) for tree in trees]
        weights = model.estimator_weights_[: len(trees)] / model.estimator_weights_.sum()
        return Rescaled(self._trees(joined(votes, weights)), expit)

    def _boosted(self, contributions: Any) -> Part:
        try:
            base = float(contributions(self.rows[:1])[0, -1])
        except Exception as error:  # as for linear trees; each library has an error of its own
            raise NoExactForm from error
        return Rescaled(Boosted(contributions, base, self.players), expit)

    def _trees(self, forest: TreeSum) -> Part:
        first, self._n_nodes = self._n_nodes, self._n_nodes + len(forest.column)
        if self.counts is not None:
            forest = recounted(forest, self.counts[first : self._n_nodes])
        splits = forest.column >= 0
        used = np.unique(forest.column[splits])
        forest = forest._replace(column=np.where(splits, np.searchsorted(used, forest.column), -1))
        self.trees.append(Trees(forest, used, self.players))
        return self.trees[-1]


def class_of(model: Any) -> tuple[str, str]:
    """By name, since a subclass may score otherwise, and a library that the model lacks need not be installed."""
    return type(model).__module__.partition(".")[0], type(model).__name__


def _tree(model: Any) -> TreeSum:
    match class_of(model):
        case "imbtk", "HistogramTreeClassifier":
            return own_forest(model.trees_, np.ones(1))
        case "sklearn", "DecisionTreeClassifier" | "ExtraTreeClassifier":
            return sklearn_forest(model.tree_)
    raise NoExactForm


def _xgboost_contributions(model: Any, X: Any) -> np.ndarray:
    from xgboost import DMatrix

    rounds = getattr(model, "best_iteration", -1) + 1
    matrix = DMatrix(X, missing=model.missing, nthread=1)
    return model.get_booster().predict(matrix, pred_contribs=True, iteration_range=(0, rounds))
