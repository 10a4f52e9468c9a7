"""Raw columns through the whole procedure."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import OrdinalEncoder

import imbtk
from imbtk.data.schema import from_arrays
from imbtk.encoders import NgramEncoder, TargetRateEncoder
from imbtk.errors import InputError
from imbtk.runtime.storage import write_model

SMALL = {"ensembler.n_rounds": 10, "ensembler.n_estimators": 3, "splitter.n_splits": 2}
N = 3000


def fit(X, y, pinned=None, **params):
    params = {"n_trials": 0, "random_state": 0, "pinned": SMALL | (pinned or {})} | params
    return imbtk.ImbalancedClassifier(**params).fit(X, y)


def planted(kind):
    """Two informative columns and one of noise. The label is the top 5% of something that no column shows."""
    rng = np.random.default_rng(0)
    a, b, code = rng.normal(size=N), rng.normal(size=N), rng.integers(400, size=N)
    effect = rng.normal(size=400)
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=N), "D")
    shop, item = rng.integers(16, size=(2, N))
    columns, risk = {
        "ratio": ({"amount": np.exp(3 * a + b / 4), "quantity": np.exp(3 * a)}, b),
        "difference": ({"after": 30 * a + b, "before": 30 * a}, b),
        "dates": (
            {"claimed": start + pd.to_timedelta((10 * np.exp(b / 2)).round(), "D"), "began": start},
            -b,
        ),
        "usual": (
            {"price": np.exp(4 * effect[code % 120] + b / 4), "product": np.char.mod("p%d", code % 120)},
            b,
        ),
        "cross": (
            {"shop": np.char.mod("s%d", shop), "item": np.char.mod("i%d", item)},
            effect[16 * shop + item] + b / 9,
        ),
        "code": ({"merchant": 1000 + 7 * code}, effect[code] + b / 9),
    }[kind]
    return pd.DataFrame(columns).assign(noise=rng.normal(size=N)), risk > np.quantile(risk, 0.95)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "named"),
    [
        ("ratio", "'(amount|quantity)' / '"),
        ("difference", "'(after|before)' - '"),
        ("dates", "'(claimed|began)' - '"),
        ("usual", "'price' against its usual value for the 'product'"),
        ("cross", "'(shop|item)' × '"),
        ("code", "'merchant'.* both as numbers and as categories"),
    ],
)
def test_a_planted_relation_is_found_and_named(kind, named):
    X, y = planted(kind)
    found, plain = fit(X[:2000], y[:2000]), fit(X[:2000], y[:2000], {"pairs": 0})
    with_pairs, without = (
        average_precision_score(y[2000:], m.predict_proba(X[2000:])[:, 1]) for m in (found, plain)
    )
    assert with_pairs > max(0.5, without + 0.05)
    assert re.search(named, " ".join(found.notes_)) and "noise" not in " ".join(found.notes_)


def random_table():
    rng = np.random.default_rng(0)
    words = [
        " ".join(row)
        for row in np.char.add(
            rng.choice(list("abcdefgh"), (N, 6)),
            rng.choice([a + b for a in "klmnopqrst" for b in "uvwxyz"], (N, 6)),
        )
    ]
    columns = {
        "code": np.char.mod("c%d", rng.integers(1000, size=N)),
        "number_code": rng.integers(700, size=N),
        "note": words,
    }
    return pd.DataFrame(columns).assign(a=rng.lognormal(size=N), b=rng.lognormal(size=N)), rng.random(N) < 0.1


@pytest.mark.slow
def test_random_labels_stay_at_chance_and_encoding_before_the_split_would_not():
    X, y = random_table()
    quick = {"trials": 0, "control": False, "report": False, "pinned": SMALL, "holdout": 0.4}
    honest = imbtk.train(X.assign(y=y), "y", **quick)
    assert {"Free", "Categories"} <= {note.split()[0] for note in honest.notes}
    assert honest.metrics["roc_auc"] == pytest.approx(0.5, abs=0.07)
    assert honest.out_of_fold_metrics["roc_auc"] == pytest.approx(0.5, abs=0.07)
    for encoder, name in ((TargetRateEncoder(), "code"), (NgramEncoder(), "note")):
        early = pd.DataFrame(
            {name: encoder.fit(X[[name]], y).transform(X[[name]])[:, 0], "a": X["a"], "y": y}
        )
        assert imbtk.train(early, "y", **quick).metrics["roc_auc"] > 0.8


def test_the_default_is_no_worse_than_the_linear_model_on_text():
    rng = np.random.default_rng(0)
    words, lean = (
        np.array([a + b + c for a in "bdgklm" for b in "aeiou" for c in "nprst"]),
        rng.normal(size=150),
    )
    drawn = rng.integers(150, size=(N, 8))
    X, risk = (
        pd.DataFrame({"note": [" ".join(row) for row in words[drawn]]}),
        lean[drawn].sum(axis=1) + rng.normal(size=N),
    )
    y = risk > np.quantile(risk, 0.93)
    alone = NgramEncoder().fit(X[:1000], y[:1000]).transform(X[1000:])
    whole = fit(X[:1000], y[:1000]).predict_proba(X[1000:])[:, 1]
    assert average_precision_score(y[1000:], whole) > average_precision_score(y[1000:], alone) - 0.01


@pytest.mark.parametrize("offset", [900_000_000, 1_700_000_000.5, 2**62])
def test_an_offset_costs_nothing(offset):
    c = np.random.default_rng(0).integers(60, size=600)
    y, other = np.isin(c, [7, 8, 40]), np.linspace(0, 1, 600)
    moved, near = (fit(pd.DataFrame({"x": c + shift, "z": other}), y, {"pairs": 0}) for shift in (offset, 0))
    assert moved.out_of_fold_metrics_["roc_auc"] == pytest.approx(
        near.out_of_fold_metrics_["roc_auc"], abs=0.02
    )
    assert near.out_of_fold_metrics_["roc_auc"] > 0.9


@pytest.mark.parametrize(
    ("values", "read_as"),
    [
        ([f"{i * 7919 % 9973:04x} {i * 31 % 997:04x} {i:04d}" for i in range(200)], "text"),
        (
            [f"Internal medicine and geriatrics {'abcdefgh'[i % 8]}" for i in range(200)],
            "category (8 values)",
        ),
        ([f"V{i % 9}" if i % 10 == 0 else str(400 + i % 30) for i in range(200)], "category (36 values)"),
    ],
)
def test_ids_and_categories_are_no_free_text(values, read_as):
    X = pd.DataFrame({"c": values, "x": np.linspace(0, 1, 200)})
    assert from_arrays(X, np.arange(200) % 7 == 0).schema.describe()[0]["read_as"] == read_as


@pytest.mark.slow
def test_a_model_with_every_encoder_is_stored_without_pickle_and_scores_each_row_alone(every_type, tmp_path):
    X, y, new = every_type
    model = fit(X, y, n_jobs=2)
    made = [note for note in model.notes_ if note.code in ("encoded-columns", "derived-columns")]
    assert [note.split()[0] for note in made] == ["Free", "Added,", "Dates", "Numbers", "Categories"]
    write_model(model.model_, tmp_path / "m")
    assert sorted(path.name for path in (tmp_path / "m").iterdir()) == ["arrays.npz", "model.json"]
    loaded, expected = imbtk.load_model(tmp_path / "m"), fit(X, y, n_jobs=1).predict_frame(new)
    assert loaded.predict_frame(new).equals(expected) and expected["probability"].between(0, 1).all()
    alone = pd.concat(loaded.predict_frame(new[i : i + 1]) for i in range(4))
    pd.testing.assert_frame_equal(alone, expected, atol=1e-6)
    again = imbtk.ImbalancedClassifier(config=loaded.recipe, n_trials=0, random_state=0).fit(X, y)
    assert again.predict_frame(new).equals(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "recipe",
    [
        {"sampler": "smote", "learner": "logistic"},
        {"sampler": "smote_nc", "learner": "tree"},
        {"extractor": "pca", "ensembler": "single", "learner": "weighted_knn"},
        {
            "ensembler": "auto",
            "pinned": {"splitter.n_splits": 2, "ensembler.members": "logistic,under_bagging"},
        },
        {"ensembler": "single", "learner": "logistic", "encoders": {"category": "one_hot"}},
        {
            "ensembler": "single",
            "encoders": {"category": OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)},
        },
    ],
)
def test_other_components_work_after_the_encoders(every_type, recipe):
    X, y, new = every_type
    model = imbtk.ImbalancedClassifier(
        **{"pinned": {"splitter.n_splits": 2}} | recipe, n_trials=0, random_state=0
    ).fit(X, y)
    assert model.out_of_fold_metrics_["roc_auc"] > 0.65 and len(model.predict(new)) == 4


def test_time_and_groups_reach_the_encoders(every_type):
    X, y, _ = every_type
    model = imbtk.ImbalancedClassifier(n_trials=0, pinned=SMALL, random_state=0)
    assert (
        model.fit(X, y, time=np.arange(1500), groups=np.arange(1500) // 3).out_of_fold_metrics_["roc_auc"]
        > 0.85
    )


def test_text_can_be_named_and_a_format_1_recipe_gets_the_default_encoders():
    table = imbtk.demo_table(600, raw=True)
    y = table.pop("fraud")
    assert "'channel', 'note'" in " ".join(fit(table, y, text="channel").notes_)
    old = fit(table, y, config={"format": 1})
    assert old.model_.recipe["text_encoder"] == "imbtk:ngrams" and old.model_.recipe["pinned"]["pairs"] == 0


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"encoders": {"text": "target_rate"}}, "is for category columns, not text"),
        ({"encoders": {"words": "ngrams"}}, "has no column 'words', given with `encoder=`"),
        ({"encoders": "ngrams"}, "`encoders=` takes dict; got the str 'ngrams'"),
        ({"encoders": {"text": "ngram"}}, "Did you mean 'ngrams'"),
        ({"text": "channel", "categorical": "channel"}, "named by `text=` and by another"),
        ({"pinned": {"pairs": -1}}, "pairs must be a whole number"),
    ],
)
def test_bad_choices_are_refused(params, message):
    table = imbtk.demo_table(300)
    with pytest.raises(InputError, match=message):
        fit(table.drop(columns="fraud"), table["fraud"], **params)
