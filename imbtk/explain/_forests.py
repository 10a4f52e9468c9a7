"""imbtk's trees and scikit-learn's in one form."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imbtk.components.trees import TreeSum

_TYPES = (np.int64, np.int64, np.float64, np.bool_, np.int64, np.int64, np.float64, np.float64)
_LEAST_SHARE = 1e-6


def own_forest(trees: dict[str, np.ndarray], weights: np.ndarray) -> TreeSum:
    """Σ weight · p(x)."""
    sizes, share = np.diff(trees["start"]), trees["share"]
    left = np.repeat(trees["start"][:-1], sizes) + trees["left"]
    right = left + (trees["column"] >= 0)
    # No weights are stored, but a node's share of positives is the weighted mean of its children's.
    gap = share[left] - share[right]
    left_share = np.divide(share - share[right], gap, out=np.full(len(gap), 0.5), where=gap != 0)
    splits = (trees[name] for name in ("column", "threshold", "missing_left"))
    return _forest(trees["start"][:-1], *splits, left, right, np.repeat(weights, sizes) * share, left_share)


def sklearn_forest(tree: Any) -> TreeSum:
    """The probability of the second class, from a decision tree's `tree_`."""
    left, weight, values = tree.children_left, tree.weighted_n_node_samples, tree.value[:, 0]
    splits = np.where(left < 0, -1, tree.feature), tree.threshold, tree.missing_go_to_left
    # A tree that saw one class has one column of values.
    value = values[:, 1:].sum(axis=1) / values.sum(axis=1)
    return _forest([0], *splits, left, tree.children_right, value, weight[left] / weight)


def joined(forests: Sequence[TreeSum], weights: Sequence[float]) -> TreeSum:
    """Their weighted sum."""
    firsts = np.cumsum([0, *(len(forest.column) for forest in forests[:-1])])
    moved = [
        f._replace(roots=f.roots + first, left=f.left + first, right=f.right + first, value=weight * f.value)
        for f, first, weight in zip(forests, firsts, weights, strict=True)
    ]
    return TreeSum._make(map(np.concatenate, zip(*moved, strict=True)))


def recounted(forest: TreeSum, counts: np.ndarray) -> TreeSum:
    """With the shares of rows that were counted at each node. The tree's own shares count as one more row.

    A tree grown on a balanced draw would otherwise take every second usual row for a positive.
    """
    return forest._replace(left_share=(counts[forest.left] + forest.left_share) / (counts + 1.0))


def _forest(*fields: Any) -> TreeSum:
    forest = TreeSum._make(np.array(field, dtype) for field, dtype in zip(fields, _TYPES, strict=True))
    return forest._replace(left_share=np.clip(forest.left_share, _LEAST_SHARE, 1 - _LEAST_SHARE))
