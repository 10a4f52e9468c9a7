"""Raw contributions against Shapley's formula over all subsets, and against LightGBM's TreeSHAP."""

from itertools import combinations
from math import factorial

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.tree import DecisionTreeClassifier

from imbtk.components.learners import weighted_trees
from imbtk.components.libraries import lightgbm_nodes, tree_nodes
from imbtk.data.schema import Block, Column, Columns
from imbtk.ensemblers import HistoryRUSBoostClassifier
from imbtk.explain import FeatureGroups, TreesPart
from imbtk.explain._sampling import Sampled
from imbtk.learners import HistogramTreeClassifier
from imbtk.runtime.nodes import Trees


def table(seed, n=300):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=n) > 1.2
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


def shapley(worth, n):
    subsets = [frozenset(s) for size in range(n + 1) for s in combinations(range(n), size)]
    values = {s: worth(s) for s in subsets}
    weight = [factorial(size) * factorial(n - size - 1) / factorial(n) for size in range(n)]
    return [
        sum(weight[len(s)] * (values[s | {i}] - values[s]) for s in subsets if i not in s) for i in range(n)
    ]


def output(trees, first, node, x, known, rows):
    """A stored tree's mean output when only some columns are known, going by the `rows` that reach each node."""
    at = first + node
    if (column := trees["column"][at]) < 0:
        return trees["share"][at]

    def goes_left(values):
        return np.where(np.isnan(values), trees["missing_left"][at], values <= trees["threshold"][at])

    left = goes_left(rows[:, column])
    share = float(goes_left(x[column])) if column in known else left.mean()
    sides = (share, 0, left), (1 - share, 1, ~left)
    return sum(
        w * output(trees, first, trees["left"][at] + i, x, known, rows[own]) for w, i, own in sides if w
    )


@pytest.mark.parametrize("players", [[0, 1, 2, 3, 4], [0, 1, 0, 2, 1]])
@pytest.mark.parametrize(("seed", "depth"), [(0, 1), (1, 4), (2, 9)])
def test_a_trees_contributions_are_shapley_values(seed, depth, players):
    X, y = table(seed)
    trees, n = HistogramTreeClassifier(depth, random_state=seed).fit(X, y).trees_, max(players) + 1
    found = TreesPart(weighted_trees(trees, np.ones(1)), FeatureGroups(np.array(players), n)).effects(X[:4])
    for x, row in zip(X, found, strict=False):

        def worth(known, x=x):
            return output(trees, 0, 0, x, {j for j in range(5) if players[j] in known}, X)

        assert row == pytest.approx(shapley(worth, n), abs=1e-6)


def test_a_boosters_contributions_go_by_the_rows_that_were_counted():
    X, y = table(3)
    booster = HistoryRUSBoostClassifier(n_rounds=4, max_depth=4, random_state=0).fit(X, y)
    trees, weights = booster.trees_, booster.alphas_ / booster.alphas_.sum()
    uncounted = TreesPart(weighted_trees(trees, weights), FeatureGroups(np.arange(5), 5))
    part = TreesPart(uncounted.node, uncounted.groups, uncounted.count(X) * 10**9)
    assert 2 * part.base - 1 == pytest.approx(booster.decision_function(X).mean())
    for x, row in zip(X, part.effects(X[:3]), strict=False):

        def worth(known, x=x):
            return sum(
                w * output(trees, at, 0, x, known, X) for w, at in zip(weights, trees["start"], strict=False)
            )

        assert row == pytest.approx(shapley(worth, 5), abs=1e-8)


def test_the_kernel_agrees_with_lightgbm_on_its_trees():
    X, y = table(4, 1000)
    learner = LGBMClassifier(n_estimators=5, num_leaves=60, min_child_samples=2, verbose=-1).fit(X, y)
    (trees,) = (node for node in lightgbm_nodes(learner).walk() if isinstance(node, Trees))
    part, expected = TreesPart(trees, FeatureGroups(np.arange(5), 5)), learner.predict(X, pred_contrib=True)
    assert part.effects(X) == pytest.approx(expected[:, :-1], abs=1e-9)
    assert part.base == pytest.approx(expected[0, -1])


def test_deep_trees_of_many_columns_lose_no_digits():
    rng = np.random.default_rng(0)
    X, y = 1.0 * (rng.random((600, 200)) < 0.02), rng.random(600) < 0.2
    trees = [DecisionTreeClassifier(random_state=seed).fit(X, y) for seed in range(2)]
    part = TreesPart(Trees.joined([*map(tree_nodes, trees)], [0.5, 0.5]), FeatureGroups(np.arange(200), 200))
    total = part.base + part.effects(X).sum(axis=1)
    assert trees[0].get_depth() > 50
    assert total == pytest.approx(np.mean([tree.predict_proba(X)[:, 1] for tree in trees], axis=0), abs=1e-10)


def test_sampling_is_exact_for_interactions_of_two_columns():
    def typed(values):
        return Columns((Block("number", values, [Column(name, "number") for name in "abcd"], range(4)),))

    def f(X):
        return X[:, 0] * X[:, 1] + np.sin(X[:, 2]) * X[:, 0]

    usual, rows = np.random.default_rng(0).normal(size=(2, 6, 4))
    found = Sampled(lambda X: f(X.matrix(float)), typed(usual), 4, 4).effects(typed(rows))
    for x, row in zip(rows, found, strict=True):
        expected = shapley(lambda known, x=x: f(np.where(np.isin(range(4), [*known]), x, usual)).mean(), 4)
        assert row == pytest.approx(expected) and row[3] == 0
