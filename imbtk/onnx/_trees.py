"""Reads each library's trees into one form, and writes them as a TreeEnsemble of doubles."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from imbtk.onnx._graph import NotExportable, Tensor, expit

#: LightGBM reads a value up to this size as 0.
_ZERO = float(np.float32(1e-35))


class Tree(NamedTuple):
    """Nodes, with the root first. A row goes left if its value is at most the threshold."""

    column: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray  # negative in a leaf
    right: np.ndarray
    value: np.ndarray


def leaf_sum(trees: Sequence[Tree], X: Tensor) -> Tensor:
    """The sum of the leaves that a row reaches."""
    trees = [tree if tree.left[0] >= 0 else _stump(tree.value[0]) for tree in trees]
    sizes = [len(tree.left) for tree in trees]
    starts = np.cumsum([0, *sizes[:-1]])
    nodes = Tree(*map(np.concatenate, zip(*trees, strict=True)))
    leaf = nodes.left < 0
    # ONNX numbers the leaves and the other nodes apart.
    number = np.where(leaf, np.cumsum(leaf), np.cumsum(~leaf)) - 1
    left, right = ((child + np.repeat(starts, sizes))[~leaf] for child in (nodes.left, nodes.right))
    lists = {
        "tree_roots": number[starts],
        "nodes_featureids": nodes.column[~leaf],
        "nodes_missing_value_tracks_true": nodes.missing_left[~leaf],
        "nodes_truenodeids": number[left],
        "nodes_trueleafs": leaf[left],
        "nodes_falsenodeids": number[right],
        "nodes_falseleafs": leaf[right],
        "leaf_targetids": np.zeros(leaf.sum()),
    }
    return X.cast(np.float64).apply(
        "TreeEnsemble",
        n_targets=1,
        nodes_modes=np.zeros(len(left), np.uint8),
        nodes_splits=nodes.threshold[~leaf].astype(np.float64),
        leaf_weights=nodes.value[leaf].astype(np.float64),
        **{name: values.astype(int).tolist() for name, values in lists.items()},
    )


def _stump(value: float) -> Tree:
    zeros = np.zeros(3, int)
    return Tree(zeros, zeros, zeros, np.array([1, -1, -1]), np.array([2, -1, -1]), np.full(3, value))


def own_trees(stored: dict[str, np.ndarray], weights: np.ndarray) -> list[Tree]:
    left = np.where(stored["column"] < 0, -1, stored["left"].astype(int))
    fields = stored["column"], stored["threshold"], stored["missing_left"], left, left + 1
    return [
        Tree._make([*(values[start:end] for values in fields), weight * stored["share"][start:end]])
        for (start, end), weight in zip(pairwise(stored["start"]), weights, strict=True)
    ]


def sklearn_tree(estimator: Any) -> Tree:
    tree = estimator.tree_
    shares = tree.value[:, 0] @ (estimator.classes_ == 1)
    fields = tree.feature, tree.threshold, tree.missing_go_to_left, tree.children_left, tree.children_right
    return Tree._make([*fields, shares])


def lightgbm_probability(booster: Any, X: Tensor) -> Tensor:
    header, *parts = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")
    objective, _, slope = _fields(header).get("objective", "custom").partition(" sigmoid:")
    if objective not in ("binary", "cross_entropy"):
        raise NotExportable(f"LightGBM's objective {objective}")
    margin = leaf_sum([_lightgbm_tree(_fields(part)) for part in parts], X)
    return expit((margin / len(parts) if "\naverage_output" in header else margin) * float(slope or 1))


def _fields(text: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)


def _lightgbm_tree(fields: dict[str, str]) -> Tree:
    def read(name: str, dtype: Any) -> np.ndarray:
        return np.array(fields[name].split(), dtype)

    decision, threshold, leaves = (
        read("decision_type", int),
        read("threshold", float),
        read("leaf_value", float),
    )
    missing = decision >> 2 & 3  # 0 if training had no gaps, 1 for zeros, 2 for NaN
    unusual = {"linear_tree": fields.get("is_linear") == "1", "zero_as_missing": (missing == 1).any()}
    for name, used in (unusual | {"categorical_feature": (decision & 1).any()}).items():
        if used:
            raise NotExportable(f"LightGBM's {name}")
    missing_left = np.where(missing == 2, decision & 2 > 0, threshold >= 0)
    beside_zero = np.where(threshold < 0, np.nextafter(-_ZERO, -1), _ZERO)
    threshold = np.where(np.abs(threshold) <= _ZERO, beside_zero, threshold)
    children = (read(name, int) for name in ("left_child", "right_child"))
    left, right = (np.where(child < 0, len(decision) + ~child, child) for child in children)
    splits = read("split_feature", int), threshold, missing_left, left, right
    padded = (np.append(values, np.full(len(leaves), -1)) for values in splits)
    return Tree._make([*padded, np.append(np.zeros(len(decision)), leaves)])


def xgboost_probability(classifier: Any, X: Tensor) -> Tensor:
    learner = json.loads(classifier.get_booster().save_raw("json"))["learner"]
    booster, objective = learner["gradient_booster"], learner["objective"]["name"]
    if booster["name"] != "gbtree" or objective != "binary:logistic" or not np.isnan(classifier.missing):
        raise NotExportable(f"XGBoost's {booster['name']} with {objective} and missing={classifier.missing}")
    ends = booster["model"]["iteration_indptr"]
    kept = ends[int(learner["attributes"].get("best_iteration", len(ends) - 2)) + 1]
    base = np.float32(learner["learner_model_param"]["base_score"].strip("[]"))
    X.graph.float32_sums = True
    return expit(leaf_sum([*map(_xgboost_tree, booster["model"]["trees"][:kept])], X) + logit(float(base)))


def _xgboost_tree(tree: dict[str, Any]) -> Tree:
    # One list holds the thresholds and the leaves' values, and a row goes left if it is below its threshold.
    numbers = np.array(tree["split_conditions"], np.float32).astype(np.float64)
    names = "split_indices", "default_left", "left_children", "right_children"
    column, missing_left, left, right = (np.array(tree[name]) for name in names)
    return Tree(column, np.nextafter(numbers, -np.inf), missing_left, left, right, numbers)
