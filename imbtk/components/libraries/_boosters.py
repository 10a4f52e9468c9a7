"""The trees of LightGBM and XGBoost, read from the text in which each library saves them."""

import json
from typing import Any

import numpy as np

from imbtk.runtime.nodes import Link, Node, Stack, Sum, Trees, chain

#: LightGBM reads a value up to this size as 0.
_ZERO = float(np.float32(1e-35))


def lightgbm_nodes(learner: Any) -> Node | None:
    """None for linear trees, splits on categories, `zero_as_missing` and other objectives."""
    header, *parts = learner.booster_.model_to_string().partition("\nend of trees")[0].split("\nTree=")
    settings, trees = _fields(header), [tree for part in parts if (tree := _lightgbm_tree(_fields(part)))]
    objective, _, slope = settings.get("objective", "custom").partition(" sigmoid:")
    if len(trees) < len(parts) or objective.split()[0] not in ("binary", "cross_entropy", "multiclass"):
        return None
    step = int(settings["num_tree_per_iteration"])
    margins = [Trees.joined(trees[first::step]) for first in range(step)]
    n_averaged = len(trees) // step if "\naverage_output" in header else 1
    margin = Sum([Stack(margins) if step > 1 else margins[0]], [float(slope or 1)], divisor=n_averaged)
    return chain(margin, Link("softmax" if step > 1 else "logistic"))


def _fields(text: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)


def _lightgbm_tree(fields: dict[str, str]) -> Trees | None:
    def read(name: str, dtype: Any = float) -> np.ndarray:
        return np.array(fields[name].split(), dtype)

    def padded(values: np.ndarray, in_leaves: float = 0) -> np.ndarray:
        return np.append(values, np.full(len(leaves), in_leaves))

    decision, threshold, leaves = read("decision_type", int), read("threshold"), read("leaf_value")
    missing = decision >> 2 & 3  # 0 if training had no missing values, 1 for zeros, 2 for NaN
    if fields.get("is_linear") == "1" or (missing == 1).any() or (decision & 1).any():
        return None
    missing_left = np.where(missing == 2, decision & 2 > 0, threshold >= 0)
    beside_zero = np.where(threshold < 0, np.nextafter(-_ZERO, -1), _ZERO)
    children = (read(name, int) for name in ("left_child", "right_child"))
    left, right = (np.where(child < 0, len(decision) + ~child, child) for child in children)
    counts, own = np.append(read("internal_count"), read("leaf_count")), np.arange(len(decision))
    return Trees(
        np.array([len(decision) + len(leaves)]),
        padded(read("split_feature"), -1),
        padded(np.where(np.abs(threshold) <= _ZERO, beside_zero, threshold)),
        padded(missing_left),
        padded(left - own),
        padded(right - own),
        np.append(np.zeros(len(decision)), leaves),
        padded(counts[left] / np.maximum(counts[own], 1)),
        keeps_fractions=True,
    )


def xgboost_nodes(classifier: Any) -> Node | None:
    learner = json.loads(classifier.get_booster().save_raw("json"))["learner"]
    booster, objective = learner["gradient_booster"], learner["objective"]["name"]
    if booster["name"] != "gbtree" or objective != "binary:logistic" or not np.isnan(classifier.missing):
        return None
    ends = booster["model"]["iteration_indptr"]
    kept = ends[int(learner["attributes"].get("best_iteration", len(ends) - 2)) + 1]
    base = np.float32(learner["learner_model_param"]["base_score"].strip("[]"))
    # XGBoost starts its float32 sum from the base.
    start = Trees.constant(-np.log(1 / base - 1)).replaced(keeps_fractions=True, absent_is_missing=True)
    return chain(
        Trees.joined([start, *map(_xgboost_tree, booster["model"]["trees"][:kept])]), Link("logistic")
    )


def _xgboost_tree(tree: dict[str, Any]) -> Trees:
    # One list holds the thresholds and the leaves' values, and a row goes left if it is below its threshold.
    numbers = np.array(tree["split_conditions"], np.float32)
    names = "split_indices", "default_left", "left_children", "right_children", "sum_hessian"
    column, missing_left, left, right, weight = (np.array(tree[name]) for name in names)
    left_step, right_step = (np.maximum(child - np.arange(len(left)), 0) for child in (left, right))
    splits = np.where(left < 0, -1, column), np.nextafter(numbers, -np.inf), missing_left
    return Trees(
        np.array([len(left)]),
        *splits,
        left_step,
        right_step,
        numbers,
        weight[left] / np.maximum(weight, 1e-300),
    )
