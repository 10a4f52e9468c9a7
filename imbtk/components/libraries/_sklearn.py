"""The estimators of scikit-learn and imbalanced-learn, fitted on labels that count from 0."""

from typing import Any

import numpy as np
import pandas as pd

from imbtk.components.base import describe
from imbtk.runtime.nodes import Feature, Linear, Link, Lookup, Node, Select, Sum, Trees, chain, mean


def tree_nodes(estimator: Any) -> Trees:
    tree, classes = estimator.tree_, estimator.classes_
    own, left, weight = np.arange(tree.node_count), tree.children_left, tree.weighted_n_node_samples
    # A tree that saw one class has one column of values.
    value = tree.value[:, 0].copy() if len(classes) > 2 else tree.value[:, 0] @ (classes == 1)
    splits = np.where(left < 0, -1, tree.feature), tree.threshold, tree.missing_go_to_left
    children = (np.maximum(child - own, 0) for child in (left, tree.children_right))
    return Trees(np.array([tree.node_count]), *splits, *children, value, weight[left] / weight)  # type: ignore[call-arg]


def forest_nodes(forest: Any) -> Node:
    return mean([tree_nodes(tree) for tree in forest.estimators_])


def adaboost_nodes(booster: Any) -> Node:
    def label(node: Node) -> Node:
        link = Link("label")
        if isinstance(node, Trees):
            return node.replaced(value=link(node.value), left_fraction=node.left_fractions())
        return chain(node, link)

    labels, weights = [label(describe(each)) for each in booster.estimators_], booster.estimator_weights_
    return chain(Sum([mean(labels, weights[: len(labels)])], [2.0], divisor=weights.sum()), Link("logistic"))


def easy_ensemble_nodes(bag: Any) -> Node:
    members = []
    for pipeline, columns in zip(bag.estimators_, bag.estimators_features_, strict=True):
        takes_all = np.array_equal(columns, range(bag.n_features_in_))
        members.append(chain(*[Select(columns)] * (not takes_all), describe(pipeline[-1])))
    return mean(members)


def logistic_nodes(learner: Any) -> Node | None:
    return (
        chain(Linear(learner.coef_[0], learner.intercept_[0]), Link("logistic"))
        if len(learner.coef_) == 1
        else None
    )


def pca_nodes(pca: Any) -> Node:
    projected = Linear(pca.components_.T, -(pca.mean_[None] @ pca.components_.T)[0])
    scale = np.maximum(np.sqrt(pca.explained_variance_), np.finfo(pca.explained_variance_.dtype).eps)
    return Sum([projected], [1.0], divisor=scale) if pca.whiten else projected


def one_hot_nodes(encoder: Any, inputs: list[Any]) -> list[Feature] | None:
    """Each column's categories are encoded once, then a new one and a missing one."""
    if getattr(inputs[0], "categories", None) is None or encoder.handle_unknown == "error":
        return None
    written = [np.array([*each.categories, " new ", None], object) for each in inputs]
    none = [None] * len(inputs)
    rare = getattr(encoder, "infrequent_categories_", none)
    dropped = none if encoder.drop_idx_ is None else encoder.drop_idx_
    features, first = list[Feature](), 0
    for j, (column, values) in enumerate(zip(inputs, written, strict=True)):
        width = (
            len(encoder.categories_[j])
            - (0 if rare[j] is None else len(rare[j]) - 1)
            - (dropped[j] is not None)
        )
        rows = np.tile(np.array([each[0] for each in written], object), (len(values), 1))
        rows[:, j] = values
        made = encoder.transform(pd.DataFrame(rows, columns=encoder.feature_names_in_, dtype=object))
        table = np.float32(made if isinstance(made, np.ndarray) else made.toarray())[:, first : first + width]  # type: ignore[index]
        # The missing value comes first, and the rare categories are left to the row of the new one.
        own = [-1, *np.flatnonzero((table[:-2] != table[-2]).any(axis=1))]
        features.append(Lookup(column, np.array([-np.inf, *own[1:]]), table[[*own, -2]]))
        first += width
    return features
