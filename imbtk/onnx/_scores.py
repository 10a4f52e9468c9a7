"""Converts a scorer to ONNX, node by node."""

from typing import Any

import numpy as np

from imbtk.metrics import EDGE, LEAST_CLASS_PROBABILITY, Calibration
from imbtk.onnx._features import feature, preprocessed
from imbtk.onnx._graph import NotExportable, Tensor, side_by_side, total
from imbtk.onnx._typed import Typed
from imbtk.runtime import nodes


def tensor(node: nodes.Node, X: Any) -> Any:
    """What the node gives for X, which is `Typed` until a node has made a matrix of it."""
    match node:
        case nodes.Chain(steps):
            for step in steps:
                X = tensor(step, X)
            return X
        case nodes.Sum(parts, weights, offset, divisor):
            terms = [tensor(part, X) * weight for part, weight in zip(parts, weights, strict=True)]
            return (total(terms) + offset) / divisor
        case nodes.Stack(parts):
            return side_by_side([tensor(part, X) for part in parts])
        case nodes.Encoded(features, dropped):
            return X.added([feature(each, X.inputs) for each in features], dropped)
        case nodes.MatrixPreprocessor():
            return preprocessed(node.to_state(), X.matrix() if isinstance(X, Typed) else X.cast(np.float32))
        case nodes.Select(columns):
            return X.columns(columns)
        case nodes.Linear(weights, intercept):
            X.graph.float32_sums |= weights.dtype == np.float32
            X.graph.float32_features |= weights.ndim > 1
            return (X.cast(np.float64) @ weights.reshape(len(weights), -1) + intercept).cast(weights.dtype)
        case nodes.FourierTerms(frequencies, phases, amplitudes, intercept):
            X = X.cast(np.float64)
            return (X / (1 + X * X / 9).apply("Sqrt") @ frequencies + phases).apply("Sin") @ amplitudes[
                :, None
            ] + intercept
        case nodes.Trees(value=value):
            X.graph.float32_sums |= value.dtype == np.float32
            outputs = value.reshape(len(value), -1).T
            return side_by_side([_leaf_sum(node.replaced(value=own), X) for own in outputs]).cast(value.dtype)
        case nodes.Link(function):
            return _LINKS[function](X)
        case nodes.LogOdds(Calibration(scale, (a, b, c), intercept)):
            u = (X if scale == "probability" else (1 + X) / 2).clip(0, 1)
            return a * (u + EDGE).apply("Log") - b * (1 - u + EDGE).apply("Log") + c * u + intercept
        case nodes.LogOdds(calibration):
            return (X + LEAST_CLASS_PROBABILITY).apply("Log") * calibration.slope + calibration.intercepts
    kind = "extractor" if getattr(node, "output", "") == "features" else "classifier"
    raise NotExportable(
        f"The {kind} {type(getattr(node, 'component', node)).__name__}",
        "You can export the built-in ensemblers, the extractor pca, and every built-in learner but weighted_knn. "
        "LightGBM and XGBoost need their default objective, and ordinary trees that split on numbers.",
    )


def _logistic(x: Tensor) -> Tensor:
    """ONNX Runtime's Sigmoid loses the digits of a small probability. It is rounded as its input is."""
    odds_against = (
        x.cast(np.float64).apply("Neg").clip(-800, 88 if x.dtype == np.float32 else 700).apply("Exp")
    )
    return (1 / (1 + odds_against.cast(x.dtype))).cast(np.float64)


_LINKS = {
    "logistic": _logistic,
    "softmax": lambda x: x.apply("Softmax", axis=1),
    "sign": lambda x: x.apply("Sign"),
    "label": lambda x: (x > 0.5).cast(np.float64) * 2 - 1,
    "within_one": lambda x: x.clip(-1, 1),
}


def _leaf_sum(trees: nodes.Trees, X: Tensor) -> Tensor:
    """As a TreeEnsemble of doubles, which has no place for a tree of one leaf."""
    leaf, lone = trees.column < 0, trees.roots[trees.sizes == 1]
    constant = trees.value[lone].sum(dtype=np.float64)
    if leaf.all():
        return X.columns(0).is_nan().cast(np.float64) * 0 + constant
    # ONNX numbers the leaves and the other nodes apart.
    number = np.where(leaf, np.cumsum(leaf), np.cumsum(~leaf)) - 1
    left, right = (child[~leaf] for child in trees.children())
    # ONNX Runtime 1.22 and 1.23 take a root for a leaf if its children have one number. So a leaf with the number
    # of its sibling is replaced by a copy, whose number no other node has.
    true_ids, false_ids, clash = number[left], number[right], np.flatnonzero(number[left] == number[right])
    copied, copies = np.where(leaf[left], left, right)[clash], leaf.sum() + np.arange(len(clash))
    true_ids[clash] = np.where(leaf[left[clash]], copies, true_ids[clash])
    false_ids[clash] = np.where(leaf[right[clash]], copies, false_ids[clash])
    weights = np.append(trees.value[leaf], trees.value[copied]).astype(np.float64)
    lists = {
        "tree_roots": number[trees.roots[trees.sizes > 1]],
        "nodes_featureids": trees.column[~leaf],
        "nodes_missing_value_tracks_true": trees.missing_left[~leaf],
        "nodes_truenodeids": true_ids,
        "nodes_trueleafs": leaf[left],
        "nodes_falsenodeids": false_ids,
        "nodes_falseleafs": leaf[right],
        "leaf_targetids": np.zeros(len(weights)),
    }
    return constant + X.cast(np.float64).apply(
        "TreeEnsemble",
        n_targets=1,
        nodes_modes=np.zeros(len(left), np.uint8),
        nodes_splits=trees.threshold[~leaf].astype(np.float64),
        leaf_weights=weights,
        **{name: values.astype(int).tolist() for name, values in lists.items()},
    )
