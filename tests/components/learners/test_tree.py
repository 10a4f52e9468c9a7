import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from imbtk.components.trees import bin_columns
from imbtk.learners import HistogramTreeClassifier


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("seed", range(3))
def test_it_grows_scikit_learns_tree_when_every_value_has_a_bin(seed, missing):
    rng = np.random.default_rng(seed)
    X = rng.integers(20, size=(2000, 5)).astype(float)
    y = X[:, 0] - X[:, 1] + rng.normal(0, 8, 2000) > 6
    X[rng.random(X.shape) < missing] = np.nan
    weight = rng.uniform(0.5, 2, 2000)
    ours = HistogramTreeClassifier(max_depth=3, min_leaf_weight=0).fit(X, y, weight)
    theirs = DecisionTreeClassifier(max_depth=3).fit(X, y, weight)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("random_cuts", [0, 1])
def test_being_missing_is_a_signal_and_infinity_is_not_missing(random_cuts):
    X, y = np.array([[1.0]] * 8 + [[2.0]] * 8 + [[np.nan]] * 4), np.arange(20) >= 16
    tree = HistogramTreeClassifier(random_cuts=random_cuts, random_state=0).fit(X, y)
    assert_array_equal(tree.predict([[np.nan], [1.5], [1e300], [np.inf], [-np.inf]]), [True] + [False] * 4)


def test_a_rare_class_in_a_tail_gets_bins_of_its_own():
    X = np.arange(100_000, dtype=np.float32)[:, None]
    positive = X[:, 0] >= 99_900
    bins = bin_columns(X, positive, 63)
    assert len(np.unique(bins.codes[positive])) >= 30
    assert_array_equal(bins.codes[:, 0], np.searchsorted(bins.edges[:, 0], X[:, 0]))


def reference_shares(codes, n_bins, y, weight, depth, chance, columns, rng):
    """Each row's p in a Gini tree, by trying one split after another. The smaller child draws first."""
    here = np.full(len(y), weight[y].sum() / weight.sum())
    if not depth or y.all() or not y.any():
        return here

    def purity(sides):
        return sum(weight[side & y].sum() ** 2 / weight[side].sum() for side in sides)

    def best_of(cuts):
        top, best = purity([np.ones(len(y), bool)]) * (1 + 1e-9), None
        for missing_left in (False, True):
            for j, cut in ((k, cut) for k in columns for cut in cuts[k]):
                left = np.where(codes[:, j] == n_bins, missing_left, codes[:, j] <= cut)
                if 0 < left.sum() < len(y) and (found := purity([left, ~left])) > top:
                    top, best = found * (1 + 1e-12), left
        return best

    def drawn_cut(j):
        present, u = codes[codes[:, j] < n_bins, j], rng.random()
        return present.min() + int(u * np.ptp(present)) if len(present) else 0

    left = best_of({j: [drawn_cut(j), n_bins - 1] for j in columns}) if rng.random() < chance else None
    if left is None and (left := best_of(dict.fromkeys(columns, range(n_bins)))) is None:
        return here
    for side in sorted([left, ~left], key=np.sum):
        here[side] = reference_shares(
            codes[side], n_bins, y[side], weight[side], depth - 1, chance, columns, rng
        )
    return here


@pytest.mark.parametrize(("width", "n_used"), [(3, 3), (16, 16), (36, 36), (36, 18)])
@pytest.mark.parametrize("seed", range(2))
def test_random_cuts_give_the_tree_that_plain_numpy_grows(seed, width, n_used):
    rng = np.random.default_rng(seed)
    X, weight = rng.normal(size=(300, width)), rng.uniform(0.5, 2, 300)
    y = X[:, 0] + X[:, -1] + rng.normal(size=300) > 0.5
    X[rng.random(X.shape) < 0.1] = np.nan
    tree = HistogramTreeClassifier(5, 0, n_used / width, max_bins=8, random_cuts=0.6, random_state=seed)

    stream, columns = np.random.default_rng(np.random.RandomState(seed).randint(2**31)), list(range(width))
    for j in range(n_used):
        other = j + int(stream.random() * (width - j))
        columns[j], columns[other] = columns[other], columns[j]
    expected = reference_shares(bin_columns(X, y, 8).codes, 8, y, weight, 5, 0.6, columns[:n_used], stream)
    assert_allclose(tree.fit(X, y, weight).predict_proba(X)[:, 1], expected, atol=1e-6)


@pytest.mark.parametrize("width", [1, 15, 16, 17, 40])
def test_a_code_is_the_number_of_edges_below_the_value(width):
    X = np.random.default_rng(width).normal(size=(200, width)).astype(np.float32)
    X[7, -1] = np.nan
    codes, edges, has_missing = bin_columns(X, np.arange(200) < 20, 63)
    assert_array_equal(codes, np.where(np.isnan(X), len(edges), (X[:, None] > edges).sum(axis=1)))
    assert has_missing and not bin_columns(X[8:], np.arange(192) < 20, 63).has_missing
