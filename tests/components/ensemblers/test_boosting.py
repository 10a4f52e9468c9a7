from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from imbtk.components.ensemblers._bagging import draw_bag
from imbtk.components.ensemblers._boosting import RoundRules, draw, mean_loss, reweight, round_weight
from imbtk.ensemblers import BaggingRUSBoostClassifier, HistoryRUSBoostClassifier, SingleClassifier
from imbtk.errors import InputError
from imbtk.extractors import DivergenceAutoencoder
from imbtk.learners import HistogramTreeClassifier

RANDOM_ROWS = "A row of weight 2 and two copies of it lead to different random draws."
ROWS_COUNTED = "min_leaf_weight is in rows of average weight, and copying rows changes that average."


def exemptions(estimator):
    if isinstance(estimator, SingleClassifier):
        return {}
    reason = ROWS_COUNTED if isinstance(estimator, HistogramTreeClassifier) else RANDOM_ROWS
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@pytest.mark.slow
@parametrize_with_checks(
    [
        BaggingRUSBoostClassifier(n_estimators=3, n_rounds=10),
        HistoryRUSBoostClassifier(n_rounds=10),
        HistogramTreeClassifier(),
        SingleClassifier(DecisionTreeClassifier()),
    ],
    expected_failed_checks=exemptions,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


WORKED = [
    ([0.9, 0.4, 0.2, 0.3], 0.3, 0.423649, [0.9, 0.4, 0.8, 0.7], [0.212638, 0.327573, 0.222593, 0.237197]),
    (
        [0.4, 0.4, 0.1, 0.2],
        0.393825,
        0.215631,
        [0.731348, 0.4, 0.833730, 0.733730],
        [0.223669, 0.362757, 0.197178, 0.216397],
    ),
]


def test_worked_example_step_by_step():
    rules = RoundRules(2, 0.2, 1.0, True, False, False)
    weights, record, alphas = np.full(4, 0.25), np.zeros(4), []
    for p, error, alpha, beta, after in WORKED:
        loss = np.abs(np.array([1, 1, 0, 0]) - p)
        assert mean_loss(loss, weights) == pytest.approx(error, abs=1e-6)
        alphas.append(round_weight(mean_loss(loss, weights), 1.0))
        assert alphas[-1] == pytest.approx(alpha, abs=1e-6)
        reweight(weights, record, loss, 2, np.array(alphas), rules)
        assert_allclose(record / sum(alphas), beta, atol=1e-6)
        assert_allclose(weights, after, atol=1e-6)


class Scripted(ClassifierMixin, BaseEstimator):
    """Gives the worked example's first p under equal weights, and its second p after them."""

    def fit(self, X, y, sample_weight):
        self.p_ = np.array(WORKED[0 if np.ptp(sample_weight) < 1e-9 else 1][0])
        return self

    def predict_proba(self, X):
        p = self.p_[X[:, 0].astype(int)]
        return np.column_stack([1 - p, p])


def test_worked_example_through_the_estimator():
    X = np.arange(4.0)[:, None]
    model = HistoryRUSBoostClassifier(0.2, n_rounds=2, estimator=Scripted(), learning_rate=1.0).fit(
        X, [1, 1, 0, 0]
    )
    alphas = np.array([0.423649, 0.215631])
    assert_allclose(model.alphas_, alphas, atol=1e-6)
    h = 2 * np.array([WORKED[0][0], WORKED[1][0]]) - 1
    assert_allclose(model.decision_function(X), alphas @ h / alphas.sum(), atol=1e-5)


def reference_tree(X, y, weight, depth, least):
    """A Gini tree by exhaustive search, as a function from rows to p."""
    share = weight[y == 1].sum() / weight.sum()
    best = None
    for j in range(X.shape[1] if depth and 0 < y.sum() < len(y) else 0):
        values = np.unique(X[:, j])
        for low, high in pairwise(values):
            cut = (low + high - 1) // 2 + 0.5  # the values are whole numbers; cut in the middle of a gap
            sides = X[:, j] <= cut, X[:, j] > cut
            totals = [weight[side].sum() for side in sides]
            shares = [
                weight[side & (y == 1)].sum() / total for side, total in zip(sides, totals, strict=True)
            ]
            impurity = sum(total * p * (1 - p) for total, p in zip(totals, shares, strict=True))
            if min(totals) >= least and (best is None or impurity < best[0]):
                best = impurity, j, cut, sides
    if best is None:
        return lambda rows: np.full(len(rows), share)
    _, j, cut, sides = best
    left, right = (reference_tree(X[side], y[side], weight[side], depth - 1, least) for side in sides)
    return lambda rows: np.where(rows[:, j] <= cut, left(rows), right(rows))


@pytest.mark.parametrize("history", [True, False])
def test_compiled_boosting_agrees_with_plain_numpy(history):
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(1500, 4)).astype(float)
    y = (X[:, 0] + X[:, 1] * (X[:, 2] > 5) + rng.normal(0, 5, 1500) > 15).astype(int)
    X, y = X[np.argsort(-y, kind="stable")], np.sort(y)[::-1]
    n, sign = y.sum(), 2 * y - 1
    tree = HistogramTreeClassifier(min_leaf_weight=20, random_cuts=0)
    model = HistoryRUSBoostClassifier(
        0.2, n_rounds=8, max_depth=2, random_state=0, estimator=tree, history=history
    )

    stream = np.random.default_rng(np.random.RandomState(0).randint(2**31 - 1, size=1).tolist())
    D = np.where(y == 1, 0.5 / n, 0.5 / (len(y) - n))
    alphas, hs = [], []
    for _ in range(8):
        marks = (np.arange(n) + stream.random(n)) / n * D[n:].sum()
        rows = np.concatenate([np.arange(n), n + np.searchsorted(np.cumsum(D[n:]), marks, "right")])
        stream.random(X.shape[1])  # the order of the columns, which only breaks ties
        weight = 2 * n * np.concatenate([D[:n], np.full(n, D[n:].sum() / n)])
        hs.append(2 * reference_tree(X[rows], y[rows], weight, 2, 20)(X) - 1)
        losses = (1 - sign * np.array(hs)) / 2
        error = D @ losses[-1]
        alphas.append(0.5 * 0.5 * np.log((1 - error) / error))
        beta = np.average(1 - losses, axis=0, weights=alphas) if history else 1
        D = D * np.exp(alphas[-1] * losses[-1] * (2 - beta) * np.where(y == 1, 1.2, 1))
        D /= D.sum()

    assert_allclose(model.fit(X, y).alphas_, alphas, atol=1e-6)
    assert_allclose(model.decision_function(X), np.average(hs, axis=0, weights=alphas), atol=1e-5)


@pytest.mark.parametrize("uniform", [False, True])
def test_a_draw_keeps_each_class_total_and_follows_the_weights(uniform):
    weights = np.concatenate([[0.1, 0.2], [0.35, 0.175, 0.175, 0.0]]) + 1e-12
    rng, drawn, drawn_weights = np.random.default_rng(0), np.empty(4, np.int64), np.empty(4)
    counts = np.zeros(6)
    for _ in range(2000):
        draw(weights, uniform, rng, drawn, drawn_weights)
        assert_allclose([*drawn_weights[:2], drawn_weights[2:].sum()], [0.4, 0.8, 2.8])
        np.add.at(counts, drawn, 1 / 2000)
    assert_allclose(counts[2:], [0.5] * 4 if uniform else [1, 0.5, 0.5, 0], atol=0.04)


@pytest.mark.parametrize(("k", "size"), [(10, 190), (2, 950), (100, 50)])
def test_a_bag_has_every_minority_row_and_its_share_of_the_majority(k, size):
    minority = np.arange(1000) % 20 == 0
    bag = draw_bag(minority, k, seed=0)
    assert_array_equal(bag[:50], np.flatnonzero(minority))
    assert len(bag) == 50 + size and not minority[bag[50:]].any()


def test_a_larger_sensitivity_raises_minority_recall():
    X, y = make_classification(6000, weights=[0.95], class_sep=0.6, random_state=0)
    X, X_new, y, y_new = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
    recalls = [
        recall_score(y_new, BaggingRUSBoostClassifier(sensitivity=s, random_state=0).fit(X, y).predict(X_new))
        for s in (0, 0.5, 2)
    ]
    assert recalls[0] < recalls[1] < recalls[2]


def test_bad_rounds_never_end_the_boosting(signal, noise):
    for X, y in (signal, noise):
        assert len(HistoryRUSBoostClassifier(n_rounds=50, random_state=0).fit(X, y).alphas_) == 50


def test_no_usable_round_gives_a_vote_of_zero():
    X, y = np.zeros((40, 2)), np.arange(40) < 8
    assert_allclose(BaggingRUSBoostClassifier(random_state=0).fit(X, y).decision_function(X), 0, atol=0.02)


def test_noise_scores_near_chance():
    X, y = np.random.default_rng(0).normal(size=(3000, 5)), np.arange(3000) % 10 == 0
    scores = cross_val_predict(
        BaggingRUSBoostClassifier(3, n_rounds=20, random_state=0), X, y, method="decision_function"
    )
    assert roc_auc_score(y, scores) == pytest.approx(0.5, abs=0.06)


def test_a_learner_without_weights_gets_rows_drawn_by_weight(signal):
    X, X_new, y, y_new = train_test_split(*signal, stratify=signal[1], random_state=0)
    model = BaggingRUSBoostClassifier(3, n_rounds=5, estimator=KNeighborsClassifier(), random_state=0).fit(
        X, y
    )
    assert roc_auc_score(y_new, model.decision_function(X_new)) > 0.8


def test_the_rarer_label_is_the_minority_whatever_its_name(signal):
    X, y = signal
    usual = BaggingRUSBoostClassifier(3, threshold=0.2, random_state=0).fit(X, y)
    named = BaggingRUSBoostClassifier(3, threshold=0.2, random_state=0).fit(X, np.where(y, "a", "b"))
    assert_array_equal(named.predict(X) == "a", usual.predict(X) == 1)
    assert_allclose(named.predict_proba(X)[:, 0], usual.predict_proba(X)[:, 1])


def test_threads_and_a_cache_leave_the_model_the_same(signal):
    X, y = signal
    cache = {}
    votes = [
        BaggingRUSBoostClassifier(n_jobs=jobs, random_state=0)
        .fit(X, y, cache=kept)
        .decision_function(np.tile(X, (9, 1)))
        for jobs, kept in ((1, None), (2, cache), (2, cache))
    ]
    assert_array_equal(votes[0], votes[1])
    assert_array_equal(votes[0], votes[2])


def test_hard_votes_are_the_weighted_signs_of_the_members(signal):
    X, y = signal
    model = BaggingRUSBoostClassifier(4, voting="hard", random_state=0).fit(X, y)
    signs = np.sign([member.decision_function(X) for member in model.estimators_])
    assert model.weights_.sum() == pytest.approx(1)
    assert_allclose(model.decision_function(X), model.weights_ @ signs)


def test_row_weights_move_the_vote():
    X, y = np.repeat([[0.0], [1.0]], 100, axis=0), np.tile(np.arange(100) < 10, 2)
    weight = np.where(y & (X[:, 0] == 1), 9.0, 1.0)
    model = HistoryRUSBoostClassifier(n_rounds=1, random_state=0).fit(X, y, sample_weight=weight)
    # Of the positives' half of the weight, 0.1 is at x = 0 and 0.9 at x = 1; the negatives have 0.5 at each.
    assert_allclose(model.decision_function([[0], [1]]), [2 * 0.1 / 0.6 - 1, 2 * 0.9 / 1.4 - 1], atol=1e-6)


def test_members_keep_their_extractors_when_only_the_sensitivity_changes(signal):
    cache, extractor = {}, DivergenceAutoencoder(n_components=4)
    first, second = (
        BaggingRUSBoostClassifier(2, s, n_rounds=3, extractor=extractor, random_state=0).fit(
            *signal, cache=cache
        )
        for s in (0.1, 0.3)
    )
    assert first.extractors_[0] is second.extractors_[0] is not first.extractors_[1]


@pytest.mark.parametrize(
    "params", [{"sensitivity": -1}, {"voting": "loud"}, {"threshold": 1.5}, {"max_depth": 40}]
)
def test_a_bad_parameter_is_named(signal, params):
    with pytest.raises(InputError, match=next(iter(params))):
        BaggingRUSBoostClassifier(**params).fit(*signal)
