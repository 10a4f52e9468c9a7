"""Exact path-dependent TreeSHAP, in compiled code.

A leaf of value v gives the player i  v·(oᵢ − zᵢ)·∫₀¹ Π (zⱼ(1 − t) + oⱼt) dt, over the other players j on its path.
oⱼ says whether the row passes j's splits there, and zⱼ is the share of usual rows that do. The product is a
polynomial, so Gauss-Legendre points give the integral exactly, and one walk down and up the tree serves all leaves.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from imbtk.runtime.kernels import LARGEST, as_float32, compiled

_BLOCK = 128


class TreeSum(NamedTuple):
    """Trees whose outputs are added up, with their nodes end to end. A parent comes before its children."""

    roots: np.ndarray
    column: np.ndarray  # -1 in a leaf
    threshold: np.ndarray  # the largest value that goes left
    missing_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    #: The share of a node's rows that go left; strictly between 0 and 1.
    left_fraction: np.ndarray


def node_counts(forest: TreeSum, X: np.ndarray) -> np.ndarray:
    """How many of the rows pass through each node."""
    return _node_counts(_finite(X), forest)


def expected_value(forest: TreeSum) -> float:
    """The output for a row of which nothing is known."""
    return _survey(forest)[0]


def shapley_values(forest: TreeSum, X: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """(rows, players). The columns of one player, given by `groups`, are known or unknown together."""
    depths = _survey(forest)[1]
    # The polynomial's degree is below the number of players on a path, and n points serve up to 2n − 1.
    n_points = (np.minimum(depths, len(np.unique(groups))) + 1) // 2
    points, weights = _gauss_legendre(int(n_points.max(initial=1)))
    out = np.zeros((n_groups, len(X)))
    _shapley_values(_finite(X), forest, groups, depths.max(initial=0), n_points, points, weights, out)
    return out.T


def _finite(X: np.ndarray) -> np.ndarray:
    return np.minimum(as_float32(X), LARGEST)


@cache
def _gauss_legendre(most: int) -> tuple[np.ndarray, np.ndarray]:
    """Row n has the n points and weights for the interval from 0 to 1."""
    points, weights = np.zeros((2, most + 1, most))
    for n in range(1, most + 1):
        x, w = np.polynomial.legendre.leggauss(n)
        points[n, :n], weights[n, :n] = (x + 1) / 2, w / 2
    return points, weights


@compiled
def _node_counts(X: np.ndarray, forest: TreeSum) -> np.ndarray:
    counts = np.zeros(len(forest.column), np.int64)
    for root in forest.roots:
        for i in range(len(X)):
            node = root
            counts[node] += 1
            while forest.column[node] >= 0:
                x = X[i, forest.column[node]]
                is_left = forest.missing_left[node] if np.isnan(x) else x <= forest.threshold[node]
                node = forest.left[node] if is_left else forest.right[node]
                counts[node] += 1
    return counts


@compiled
def _survey(forest: TreeSum) -> tuple[float, np.ndarray]:
    """The expected output, and each tree's depth."""
    means, heights = forest.value.copy(), np.zeros(len(forest.value), np.int64)
    for node in range(len(means) - 1, -1, -1):
        if forest.column[node] >= 0:
            left, right, share = forest.left[node], forest.right[node], forest.left_fraction[node]
            means[node] = share * means[left] + (1 - share) * means[right]
            heights[node] = 1 + max(heights[left], heights[right])
    total, depths = 0.0, np.empty(len(forest.roots), np.int64)
    for tree, root in enumerate(forest.roots):
        total += means[root]
        depths[tree] = heights[root]
    return total, depths


@compiled
def _shapley_values(
    X: np.ndarray,
    forest: TreeSum,
    groups: np.ndarray,
    deepest: int,
    n_points: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    # All of these are by depth, for the path that is being walked. `earlier` is the depth of the player's previous
    # split, or 0, where o = z = 1. `above` is the product down to a node, and `below` its leaves' sum of v · product.
    path, visits = np.zeros(deepest + 1, np.int64), np.zeros(deepest + 1, np.int64)
    group, earlier = np.zeros(deepest + 1, np.int64), np.zeros(deepest + 1, np.int64)
    z, o = np.ones(deepest + 1), np.ones((deepest + 1, _BLOCK))
    above = np.ones((deepest + 1, points.shape[1], _BLOCK))
    below = np.zeros((deepest + 1, points.shape[1], _BLOCK))
    block = np.empty((X.shape[1], _BLOCK + 16), np.float32)
    for first in range(0, len(X), _BLOCK):
        n = min(_BLOCK, len(X) - first)
        for i in range(n):
            for j in range(X.shape[1]):
                block[j, i] = X[first + i, j]
        for tree, root in enumerate(forest.roots):
            d, path[0], visits[0], rule = 0, root, 0, n_points[tree]
            while True:
                node = path[d]
                column = forest.column[node]
                if column >= 0 and visits[d] < 2:
                    is_left = visits[d] == 0
                    visits[d] += 1
                    e = d
                    while e > 0 and group[e] != groups[column]:
                        e -= 1
                    d += 1
                    path[d] = forest.left[node] if is_left else forest.right[node]
                    visits[d], group[d], earlier[d] = 0, groups[column], e
                    share = forest.left_fraction[node] if is_left else 1 - forest.left_fraction[node]
                    z[d] = z[e] * share
                    threshold, missing_left = forest.threshold[node], forest.missing_left[node]
                    for i in range(n):
                        x = block[column, i]
                        goes_left = (x <= threshold) | (missing_left & (x != x))
                        o[d, i] = o[e, i] * (goes_left == is_left)
                    # Only a leaf starts with a sum of its own.
                    value = forest.value[path[d]] if forest.column[path[d]] < 0 else 0.0
                    for q in range(rule):
                        t = points[rule, q]
                        before = 1 / (z[e] * (1 - t) + t)
                        passing, leaving = (z[d] * (1 - t) + t) * before, z[d] * (1 - t) * before
                        for i in range(n):
                            factor = o[d, i] * passing + (o[e, i] - o[d, i]) * leaving + (1 - o[e, i]) * share
                            product = above[d - 1, q, i] * factor
                            above[d, q, i], below[d, q, i] = product, product * value
                elif d == 0:
                    break
                else:
                    # A later split of a player replaces the earlier one's term for the leaves under it.
                    e, sums = earlier[d], out[group[d], first : first + n]
                    for q in range(rule):
                        t, weight = points[rule, q], weights[rule, q]
                        before = (1 - z[e]) / (z[e] * (1 - t) + t)
                        passing = weight * ((1 - z[d]) / (z[d] * (1 - t) + t) - before)
                        leaving = weight * (-1 / (1 - t) - before)
                        for i in range(n):
                            sums[i] += below[d, q, i] * (o[d, i] * passing + (o[e, i] - o[d, i]) * leaving)
                        for i in range(n):
                            below[d - 1, q, i] += below[d, q, i]
                    d -= 1
