"""Each way of sending rows down trees gives the digits of a plain walk."""

import numpy as np
import pytest

from imbtk.runtime import kernels
from imbtk.runtime.nodes import Link, Sum, Trees, chain
from imbtk.runtime.nodes._forest import Forest

LARGEST = np.finfo(np.float32).max
VALUES = np.array([-np.inf, -2, -0.0, 0, 0.5, 1, 1.5, 3, LARGEST, np.inf, np.nan], np.float32)


def random_tree(rng, n_splits, outputs, dtype):
    size = 2 * n_splits + 1
    column, left, right, leaves = np.full(size, -1), np.zeros(size), np.zeros(size), [0]
    for child in range(1, size, 2):
        node = leaves.pop(rng.integers(len(leaves)))
        column[node] = rng.integers(5)
        left[node], right[node] = rng.permutation([child, child + 1]) - node
        leaves += [child, child + 1]
    value = rng.normal(size=(size, *outputs)).astype(dtype)
    return Trees([size], column, rng.choice(VALUES[1:-1], size), rng.random(size) < 0.5, left, right, value)


def plain_walk(trees, X):
    X, total = np.minimum(X, LARGEST), 0
    for root in trees.roots:
        at = np.full(len(X), root)
        while (split := trees.column[at] >= 0).any():
            x = X[np.arange(len(X)), trees.column[at]]
            left = np.where(np.isnan(x), trees.missing_left[at], x <= trees.threshold[at])
            at += split * np.where(left, trees.left[at], trees.right[at])
        total = total + trees.value[at]
    return total


@pytest.mark.parametrize(("outputs", "dtype"), [((), np.float64), ((3,), np.float64), ((), np.float32)])
@pytest.mark.parametrize("n_rows", [1, 40, 512, 1100])
def test_blocks_rows_and_numpy_agree_with_a_plain_walk(outputs, dtype, n_rows):
    rng = np.random.default_rng(n_rows)
    shapes = [[0], [1, 0, 2, 7, 8], [300, 31, 255, 256]]
    parts = [Trees.joined([random_tree(rng, n, outputs, dtype) for n in own]) for own in shapes]
    X, forest = rng.choice(VALUES, (n_rows, 5)), Forest(parts)
    expected = np.array([np.atleast_2d(plain_walk(part, X).T) for part in parts])

    by_blocks = np.zeros_like(expected)
    kernels.add_leaves_by_blocks(X, forest._block_tables, by_blocks)
    np.testing.assert_array_equal(by_blocks, expected)
    np.testing.assert_array_equal(forest._numpy_sums(X), expected)
    np.testing.assert_array_equal(forest._compiled_sums(X[:30]), expected[..., :30])


def test_nodes_that_no_row_can_reach_change_nothing():
    """XGBoost leaves pruned nodes in its arrays."""
    column, left = np.array([0, -1, -1, 0, -1, -1]), np.array([1, 0, 0, 1, 0, 0])
    trees = Trees([6], column, np.array([1.0, 0, 0, -5, 0, 0]), column < 0, left, left + 1, np.arange(6.0))
    X, total = np.array([[0], [2]], np.float32), np.zeros((1, 1, 2))
    kernels.add_leaves_by_blocks(X, Forest([trees])._block_tables, total)
    assert total.ravel().tolist() == [1, 2]


def test_a_bag_gives_the_sum_of_its_members_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    members = [Trees.joined([random_tree(rng, 20, (), np.float64) for _ in range(4)]) for _ in range(3)]
    X = rng.choice(VALUES, (20_000, 5))
    expected = sum(weight * np.sign(plain_walk(each, X)) for weight, each in enumerate(members))
    for n_jobs in (None, 1, 2):
        bag = Sum([chain(each, Link("sign")) for each in members], [0, 1, 2], n_jobs=n_jobs)
        np.testing.assert_array_equal(bag(X), expected)
