"""With few positives, a model keeps the order of a text score or a lift."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import imbtk
from imbtk.encoders import NgramEncoder

QUICK = {"n_trials": 0, "random_state": 0, "pinned": {"splitter.n_splits": 2}}
SHOPS = [f"shop {number}" for number in range(20)]


def shops(seed, n_rows, n_positive):
    """The risk falls from the first shop to the last."""
    rng, risk, y = np.random.default_rng(seed), 0.7 ** np.arange(20), np.arange(n_rows) < n_positive
    chosen = np.where(y, rng.choice(SHOPS, n_rows, p=risk / risk.sum()), rng.choice(SHOPS, n_rows))
    return pd.DataFrame({"shop": chosen}), y


@pytest.mark.slow
@pytest.mark.parametrize(
    "recipe", [{}, {"ensembler": "single", "learner": "extra_trees"}, {"sampler": "random_over"}], ids=str
)
def test_a_shop_with_positives_ranks_above_the_shops_without(recipe):
    for seed in range(3):
        X, y = shops(seed, 200, 8)
        model = imbtk.ImbalancedClassifier(**QUICK, **recipe).fit(X, y)
        had_positives = np.isin(SHOPS, X.shop[y])
        scores = model.model_.predict_frame(pd.DataFrame({"shop": SHOPS}))["score"]
        assert roc_auc_score(had_positives, scores) > 0.95


def test_a_code_that_shows_nothing_gives_way_to_a_band_of_numbers():
    def draw(seed, n_rows):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"size": rng.random(n_rows), "shop": rng.choice(SHOPS, n_rows)})
        return X, X["size"].between(0.47, 0.53)

    (X, y), (new, truth) = draw(0, 300), draw(1, 2000)
    assert roc_auc_score(truth, imbtk.ImbalancedClassifier(**QUICK).fit(X, y).predict_proba(new)[:, 1]) > 0.98


def test_one_row_and_exact_reasons_agree_with_the_batch():
    X, y = shops(0, 200, 8)
    X["size"] = np.where(np.arange(200) % 3, np.random.default_rng(0).random(200), np.nan)
    model = imbtk.ImbalancedClassifier(**QUICK).fit(X, y).model_
    expected = model.predict_proba(X[:6])[:, 1]
    assert [model.predict_one(row)["probability"] for row in X[:6].to_dict("records")] == pytest.approx(
        expected
    )
    assert model.explain(X[:6]).sum(axis=1).to_numpy() == pytest.approx(expected)


@pytest.mark.slow
def test_a_model_of_150_abstracts_is_not_far_below_its_linear_model(data_dir):
    train, test = (
        pd.read_csv(data_dir / "raw" / "screening" / f"{part}.csv.gz") for part in ("train", "test")
    )
    rng, y = np.random.default_rng(22), train.label_included == 1
    drawn = [*rng.choice(np.flatnonzero(y), 8, False), *rng.choice(np.flatnonzero(~y), 142, False)]
    X, y, new = train[["abstract"]].iloc[drawn], y.iloc[drawn], test[["abstract"]]
    linear = roc_auc_score(test.label_included, NgramEncoder().fit(X, y).transform(new))
    # A pinned threshold leaves the trees without the logistic regression that is otherwise blended with them.
    model = imbtk.ImbalancedClassifier(**QUICK | {"pinned": QUICK["pinned"] | {"threshold": 0.0}}).fit(X, y)
    assert roc_auc_score(test.label_included, model.predict_proba(new)[:, 1]) > linear - 0.03
