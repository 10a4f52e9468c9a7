"""What comes out has the user's spelling. Normalised forms are for matching only."""

import html
import json
import unicodedata
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import onnxruntime
import pandas as pd
import pytest

import imbtk
from imbtk.data.cells import tidy
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Roles, read_training
from imbtk.errors import InputError
from imbtk.runtime.requests import answer

QUICK = {"ensembler": "single", "learner": "logistic", "pinned": {"pairs": 0, "splitter.n_splits": 3}}
#: Normalising changes each of them, and leaves them distinct.
WORDS = [
    "欺诈（确认）",
    "金额，元",
    "น้ำ",
    "ทำ\u200bงาน",
    "ｶﾞｽ代",
    "ＡＴＭ①",
    "area m²",
    "10\u00a0µg",
    "Nº 5™",
    "two  spaces",
    "ﻻ شيء",
    "می\u200fشود",
    "\u095bरूर",
    unicodedata.normalize("NFD", "한국"),
    unicodedata.normalize("NFD", "Đà Nẵng"),
    "ﬁn…",
]
WRITERS = {
    "t.csv": lambda table, path: table.to_csv(path, index=False),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
}


def drawn(seed, n_classes=2, n_rows=240):
    """A table whose names, categories and labels are drawn from the words. The category shows the class."""
    rng = np.random.default_rng(seed)
    words = rng.permutation(np.array(WORDS, object)).tolist()
    (number, category, kept, target), labels, values = words[:4], words[4 : 4 + n_classes], words[8:]
    code = np.minimum(rng.geometric(0.7, n_rows), n_classes) - 1
    columns = {
        number: rng.normal(code).round(3),
        category: np.array(values, object)[2 * code + rng.integers(3, size=n_rows)],
        kept: [f"{WORDS[row % len(WORDS)]}{row}" for row in range(n_rows)],
        target: np.array(labels, object)[code],
    }
    return pd.DataFrame(columns)


def onnx_answers(model, rows):
    session = onnxruntime.InferenceSession(imbtk.export(model, "model.onnx").path)
    feed = {given.name: rows[[given.name]].to_numpy() for given in session.get_inputs()}
    return pd.DataFrame(
        dict(zip([out.name for out in session.get_outputs()], session.run(None, feed), strict=True))
    )


def test_every_word_has_another_normal_form():
    assert len({*WORDS, *map(tidy, WORDS)}) == 2 * len(WORDS)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_names_labels_and_values_come_back_as_they_were_written(seed):
    path, n_classes, table = list(WRITERS)[seed], 2 + seed % 2, drawn(seed, 2 + seed % 2)
    number, category, kept, target = table.columns
    WRITERS[path](table, path)
    options = {"multiclass": n_classes > 2, "report": seed < 2, "control": False, "trials": 0}
    result = imbtk.train(path, tidy(target), id=kept, **options, **QUICK)
    model, labels = imbtk.load_model(result.model_uri), set(table[target])
    assert set(model.classes_) == labels and result.data["target"] == target

    imbtk.predict(model, path, keep=kept, reasons=2, output="out.csv")
    out = pd.read_csv("out.csv")
    assert out[kept].tolist() == table[kept].tolist() and set(out["prediction"]) == labels
    assert n_classes == 2 or {f"probability_{label}" for label in labels} <= set(out)
    assert set(out["reason_1"].dropna()) == {number, category}
    by_category = out["reason_1"] == category
    assert out["reason_1_value"][by_category].tolist() == table[category][by_category].tolist()
    assert list(model.explain(table.head())) == [number, category, "baseline"]

    records = json.loads(table.head(40).to_json(orient="records"))
    assert [row["prediction"] for row in answer(model, records, {})] == out["prediction"][:40].tolist()
    served = mlflow.pyfunc.load_model(result.model_uri).predict(table)
    assert served["prediction"].tolist() == out["prediction"].tolist()

    exported = onnx_answers(model, table)
    assert exported["prediction"].tolist() == out["prediction"].tolist()
    np.testing.assert_allclose(exported["probability"], out["probability"], atol=1e-4)

    if options["report"]:
        page = Path(mlflow.artifacts.download_artifacts(f"runs:/{result.run_id}/report.html")).read_text()
        for word in (number, category, table[target].value_counts().index[-1]):
            assert word in html.unescape(page) and tidy(word) not in html.unescape(page)


@pytest.fixture(scope="module")
def table_and_classifier():
    table = drawn(7)
    classifier = imbtk.ImbalancedClassifier(**QUICK, n_trials=0, random_state=0)
    return table, classifier.fit(table.iloc[:, :2], table.iloc[:, 3])


def test_the_other_form_of_a_name_or_a_value_scores_alike(table_and_classifier):
    table, classifier = table_and_classifier
    assert classifier.feature_names_in_.tolist() == list(table)[:2]
    other = table.map(lambda v: tidy(v) if isinstance(v, str) else v).rename(columns=tidy)
    expected = classifier.predict_frame(table)
    pd.testing.assert_frame_equal(classifier.predict_frame(other), expected)
    assert classifier.model_.predict_one(other.iloc[0])["score"] == pytest.approx(expected["score"][0])


def test_a_model_that_stored_normal_forms_scores_as_it_did(table_and_classifier):
    """As the models of imbtk 0.1 and 0.2 did."""
    table, classifier = table_and_classifier
    model = classifier.model_
    columns = [
        replace(c, name=tidy(c.name), categories=tuple(map(tidy, c.categories))) for c in model.schema.columns
    ]
    old = replace(model, schema=replace(model.schema, columns=tuple(columns), encoding=2))
    expected = model.predict_frame(table)
    pd.testing.assert_frame_equal(old.predict_frame(table), expected)
    exported = onnx_answers(old, table.rename(columns=tidy))
    np.testing.assert_allclose(exported["probability"], expected["probability"], atol=1e-4)


def test_names_with_one_normal_form_stay_apart(signal):
    X = pd.DataFrame(signal[0][:, :2], columns=["x²", "x2"])
    model = imbtk.ImbalancedClassifier(**QUICK, n_trials=0, random_state=0).fit(X, signal[1]).model_
    assert list(model.explain(X)) == ["x²", "x2", "baseline"]
    pd.testing.assert_frame_equal(model.predict_frame(X[["x2", "x²"]]), model.predict_frame(X))
    columns = tuple(
        replace(c, name=name) for c, name in zip(model.schema.columns, ["x2", "x2.1"], strict=True)
    )
    old = replace(model, schema=replace(model.schema, columns=columns, encoding=2))
    pd.testing.assert_frame_equal(old.predict_frame(X), model.predict_frame(X))


def test_monitor_names_columns_and_new_categories_as_they_were_written(table_and_classifier):
    table, classifier = table_and_classifier
    rows = table.iloc[:, :2].assign(**{table.columns[1]: "新（店）"})
    result = imbtk.monitor(classifier, rows, report=False, ignore=tidy(table.columns[0]))
    assert result.alerts[0]["column"] == table.columns[1] and "新（店）" in result.alerts[0]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("word", ["ＵＲＧＥＮＴ", "Straße", "ﬁnal", "Cafe\u0301"])
def test_the_words_of_a_reason_are_those_of_the_text(word):
    rng, y = np.random.default_rng(0), np.arange(120) % 5 == 0
    filler = ["we", "sent", "your", "order", "again", "today"]
    X = pd.DataFrame({"note": [" ".join([*rng.choice(filler, 5), *[word] * int(bad)]) for bad in y]})
    classifier = imbtk.ImbalancedClassifier(**QUICK, text="note", n_trials=0, random_state=0).fit(X, y)
    assert classifier.predict_frame(X[:1], reasons=1)["reason_1_value"][0].split(", ")[0] == word


def classes_of(labels, **options):
    table = pd.DataFrame({"x": np.arange(30) / 7, "kind": labels * (30 // len(labels))})
    data = read_training(table, Roles("kind", multiclass=True), ReadOptions(**options))
    return set(data.schema.labels.classes), " ".join(data.notes)


@pytest.mark.parametrize(
    "labels",
    [
        ["ok", "bent", "missing"],
        ["Ok", "Bent", "Missing"],
        ["EU", "APAC", "NA"],
        ["Fe", "Cu", "Na"],
        ["int", "text", "null"],
    ],
)
def test_a_class_that_is_named_like_a_missing_value_is_kept(labels):
    classes, notes = classes_of(labels)
    assert classes == set(labels) and f"kept {labels[-1]!r} as a class" in notes
    assert classes_of(labels, missing=labels[-1])[0] == set(labels[:2])


@pytest.mark.parametrize(
    "labels",
    [
        ["ok", "bent", "NA"],
        ["ok", "bent", "NULL"],
        ["ok", "bent", "?"],
        ["A", "B", "N/A"],
        ["1", "2", "missing"],
    ],
)
def test_a_mark_that_is_read_as_no_label_is_named_with_the_way_out(labels):
    classes, notes = classes_of(labels)
    assert len(classes) == 2 and f"read {labels[-1]!r} as no label" in notes and "`keep_case='kind'`" in notes
    assert labels[-1] in classes_of(labels, keep_case="kind")[0]


def test_one_of_two_classes_that_is_named_like_a_missing_value_is_refused_by_name():
    table = pd.DataFrame({"x": np.arange(60) / 7, "part": ["present"] * 45 + ["missing"] * 15})
    with pytest.raises(InputError, match=r"`positive=` or `negative=`, here 'missing'"):
        imbtk.train(table, "part")
    options = {"trials": 0, "report": False, "control": False}
    assert imbtk.train(table, "part", positive="missing", **options, **QUICK).positive_label == "missing"
