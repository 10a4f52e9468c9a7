"""One row, by itself and without a compiler, gets what it gets in a table."""

import json
import pickle
import subprocess
import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.errors import InputError
from imbtk.runtime import nodes
from imbtk.runtime.storage import write_model


def table(n, seed, gaps=0.0):
    """Every kind of stage has work here: a ratio, a usual value, codes, dates and long numbers."""
    rng = np.random.default_rng(seed)
    shop, branch, count = rng.integers(40, size=n), rng.integers(30, size=n), rng.integers(1, 400, n)
    dear = rng.random(n) < 0.08
    X = pd.DataFrame(
        {
            "count": count,
            "price": (count * 1.2**shop * np.where(dear, 2.5, 1) * rng.uniform(0.9, 1.1, n)).round(2),
            "shop": [f"s{code}" for code in shop],
            "branch": branch,
            "kind": rng.choice(["card", "cash", "gift"], n),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**7, size=n), "s"),
            "reading": 9e8 + rng.random(n),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(18, 90, n)),
        }
    )
    y = np.where(dear | ((branch % 7 == 3) & (rng.random(n) < 0.5)), "fraud", "fine")
    return X.astype(object).mask(rng.random(X.shape) < gaps, None) if gaps else X, y


RECIPES = {
    "default": {},
    "hard votes": {"pinned": {"ensembler.voting": "hard", "ensembler.n_rounds": 5}},
    "one booster": {"ensembler": "rusboost"},
    "lightgbm": {"ensembler": "single", "learner": "lightgbm"},
    "pca": {"extractor": "pca", "ensembler": "rusboost"},
    "money": {"objective": "cost=price:20", "ensembler": "rusboost"},
    "auto": {"ensembler": "auto"},
    "text": {"text": "kind", "ensembler": "rusboost"},
}


@cache
def fitted(name):
    options = {"pinned": {}} | RECIPES[name]
    options["pinned"] = options["pinned"] | {"splitter.n_splits": 2}
    return imbtk.ImbalancedClassifier(n_trials=0, random_state=0, **options).fit(*table(1500, 0)).model_


def new_rows():
    rows = table(70, 1, gaps=0.05)[0]
    rows.loc[:9, "shop"], rows.loc[5:14, "kind"], rows.loc[20:24, "kind"] = "new", "cheque", " CASH "
    rows.loc[30:34, "count"], rows.loc[35:39, "price"], rows.loc[40:44, "branch"] = 0, "1,234.50", 99
    rows.loc[45, "price"], rows.loc[46, "count"], rows.loc[47, "when"] = np.inf, 3e38, "2024-03-01"
    return rows


def with_warnings(call, *args):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return call(*args), [str(each.message) for each in caught]


@pytest.mark.slow
@pytest.mark.parametrize("name", RECIPES)
def test_one_row_equals_the_batch(name, tmp_path):
    model, rows = fitted(name), new_rows()
    write_model(model, tmp_path / "model")
    batch = model.predict_frame(rows)
    assert set(batch["prediction"]) == {"fine", "fraud"}
    # A product of matrices adds in another order for one row.
    exact = name not in ("auto", "pca")
    for each in (model, imbtk.load_model(tmp_path / "model")):
        singly = pd.DataFrame(map(each.predict_one, rows.to_dict("records")))
        pd.testing.assert_frame_equal(singly, batch, check_exact=exact, atol=0 if exact else 1e-6, rtol=0)
        pd.testing.assert_frame_equal(each.predict_frame(rows[:12]), batch[:12], atol=1e-6)


def test_one_row_passes_every_stage_without_a_frame_and_warns_as_a_table_does(monkeypatch):
    model, records = fitted("default"), new_rows().to_dict("records")
    assert {nodes.Logarithm, nodes.Difference, nodes.Lookup, nodes.DatePart, nodes.Shift} <= set(
        map(type, model.scorer.walk())
    )
    assert len(model.scorer.split()[0]) == 4  # pairs, dates, numbers and categories
    expected = [with_warnings(model.predict_frame, [record])[1] for record in records[:45]]
    assert sum(map(bool, expected)) > 15
    monkeypatch.setattr(pd.DataFrame, "__init__", None)
    assert [with_warnings(model.predict_one, record)[1] for record in records[:45]] == expected


def test_names_thresholds_and_refusals_are_those_of_a_table():
    model, row = fitted("default"), table(1, 2)[0].iloc[0]
    answer = model.predict_one(row)
    assert json.loads(json.dumps(answer)) == answer
    assert model.predict_one({f" {name.upper()}": value for name, value in row.items()} | {"x": []}) == answer
    assert pickle.loads(pickle.dumps(model)).predict_one(row) == answer
    assert model.predict_one(row, probability_threshold=0)["prediction"] == "fraud"
    assert model.predict_one(row, score_threshold=1)["prediction"] == "fine"
    with_comma = model.predict_one({**row, "price": "12,5"}, decimal=",")
    assert with_comma == model.predict_one({**row, "price": 12.5})
    for faulty, message in [
        (row.drop("age"), "lacks the column 'age'"),
        ({**row, "count": "many"}, "'many' is not a number"),
        ({**row, "count": [1, 2]}, "is not a number"),
        ({**row, "age ": 30}, "2 columns named 'age'"),
        ([dict(row)], "one row as a dict"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict_one(faulty)


@pytest.mark.system
@pytest.mark.parametrize("name", ["default", "text"])
def test_a_new_process_scores_without_the_libraries_of_training(name, tmp_path):
    write_model(fitted(name), tmp_path / "model")
    (rows := table(300, 3)[0]).to_parquet(tmp_path / "rows.parquet")
    script = """
import json, sys, imbtk, pandas
heavy = lambda: sorted({"sklearn", "numba", "lightgbm", "mlflow", "optuna", "imblearn", "scipy.optimize"} & set(sys.modules))
model, rows = imbtk.load_model("model"), pandas.read_parquet("rows.parquet")
one = [model.predict_one(rows.iloc[0])["score"], *model.predict_frame(rows[1:3])["score"]], heavy()
print(json.dumps([*one, model.predict_frame(rows)["score"].tolist(), heavy()]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, cwd=tmp_path)
    scores = fitted(name).predict_frame(rows)["score"].tolist()
    for_many_texts = ["scipy.optimize", "sklearn"] if name == "text" else []
    assert json.loads(done.stdout) == [scores[:3], [], scores, for_many_texts]
