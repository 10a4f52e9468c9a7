"""Describes scikit-learn's HistGradientBoostingClassifier as nodes, from outside its class."""

from typing import Any

import numpy as np

from imbtk import nodes


def boosting_nodes(fitted: Any) -> Any:
    """The probability of the positive class. With None, imbtk stores the classifier itself and calls it."""
    has_categories = fitted.is_categorical_ is not None  # such a split tests a set, and no threshold
    if has_categories or len(fitted.classes_) != 2 or (found := _internals(fitted)) is None:
        return None
    baseline, trees = found
    return nodes.chain(nodes.add([nodes.tree(**tree) for tree in trees], offset=baseline), nodes.logistic())


def _internals(fitted: Any) -> tuple[float, list[dict[str, np.ndarray]]] | None:
    """The initial log-odds and the arrays of each tree, or None if they are not where they used to be.

    scikit-learn has no public way to these trees, so any release may move them. If their meaning changed instead,
    training would find that the nodes disagree with the classifier, and drop them.
    """
    try:
        return float(fitted._baseline_prediction.item()), [
            {
                "column": tree["feature_idx"],
                "threshold": tree["num_threshold"],
                "left": np.where(tree["is_leaf"], -1, tree["left"].astype(int)),
                "right": np.where(tree["is_leaf"], -1, tree["right"].astype(int)),
                "value": tree["value"],
                "n_rows": tree["count"],
                "missing_left": tree["missing_go_to_left"],
            }
            for tree in (predictor.nodes for (predictor,) in fitted._predictors)
        ]
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
