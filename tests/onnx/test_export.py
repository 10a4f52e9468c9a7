"""ONNX Runtime gives the model's answers, and what it could not is refused."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import imbtk
from imbtk.cli import main
from imbtk.errors import ComponentError, InputError, ModelError
from imbtk.metrics import Calibration
from imbtk.runtime.storage import write_model

SMALL = {"ensembler.n_estimators": 2, "ensembler.n_rounds": 8}
ROOT = Path(__file__).parents[2]
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1"


def payments(n_rows=400, seed=0):
    table = imbtk.demo_table(n_rows, seed).drop(columns="payment_id")
    return table.drop(columns="fraud").astype({"new_device": float}), table["fraud"]


def fitted(X, y, **options):
    return imbtk.ImbalancedClassifier(n_trials=0, random_state=0, **options).fit(X, y).model_


@cache
def default_model():
    return fitted(*payments(), pinned=SMALL)


def columns_for(result, rows):
    """The rows as a client would send them."""

    def sent(values, holds):
        if holds == "category":
            return ["" if pd.isna(value) else str(value) for value in values]
        if holds.startswith("date"):
            return ((values - pd.Timestamp(0)) / pd.Timedelta(days=1)).tolist()
        return values.astype(float).tolist()

    return {each["name"]: sent(rows[each["column"]], each["holds"]) for each in result.inputs}


def answers_of(result, rows):
    session = onnxruntime.InferenceSession(result.path)
    feed = {
        name: np.array(values, object if isinstance(values[0], str) else float)[:, None]
        for name, values in columns_for(result, rows).items()
    }
    return dict(zip(("prediction", "probability", "score"), session.run(None, feed), strict=True))


def assert_same(answers, model, rows, tolerance=1e-6):
    expected = model.predict_frame(rows)
    assert list(answers["prediction"]) == expected["prediction"].tolist()
    for name in ("probability", "score"):
        np.testing.assert_allclose(answers[name], expected[name], rtol=0, atol=tolerance)


def roughened(rows):
    """With gaps in every column, and new values in the categories."""
    rng, rows = np.random.default_rng(0), rows.copy()
    for name in rows.select_dtypes("str"):
        rows[name] = rows[name].mask(rng.random(len(rows)) < 0.1, "never seen")
    return rows.mask(rng.random(rows.shape) < 0.1)


def split_points(path):
    graph = onnx.load(path).graph
    found = [a.t for node in graph.node for a in node.attribute if a.name == "nodes_splits"]
    points = np.unique(np.concatenate([onnx.numpy_helper.to_array(tensor) for tensor in found]))
    return points[np.abs(points) < 1e30]


def on_split_points(rows, path):
    """Every number is a threshold of some tree, or the double or the float32 on either side of it."""
    points, rng = split_points(path), np.random.default_rng(0)
    beside = [
        np.nextafter(points.astype(dtype), dtype(end))
        for dtype in (float, np.float32)
        for end in (-1e38, 1e38)
    ]
    values, rows = np.concatenate([points, *beside]), rows.copy()
    for name in rows.select_dtypes("number"):
        rows[name] = rng.choice(
            values[(values >= rows[name].min()) & (values <= rows[name].max())], len(rows)
        )
    return rows


@pytest.mark.parametrize("ensembler", ["bagging_rusboost", "auto"])
@pytest.mark.system
def test_onnx_runtime_alone_gives_the_models_answers(ensembler):
    model = fitted(*payments(), ensembler=ensembler)
    result, (new, _) = imbtk.export(model, "model.onnx"), payments(1000, seed=1)
    rows = pd.concat([new, roughened(new), on_split_points(new, result.path)], ignore_index=True)
    Path("rows.json").write_text(json.dumps(columns_for(result, rows)))
    subprocess.run([sys.executable, Path(__file__).with_name("onnx_alone.py")], check=True)
    answers = json.loads(Path("answers.json").read_text())
    assert set(answers["prediction"]) == {"yes", "no"}
    assert_same(answers, model, rows)


def test_no_node_has_two_children_with_one_number():
    """ONNX Runtime 1.22 and 1.23 take such a root for a leaf."""
    trees, path = lopsided_model(), "model.onnx"
    (node,) = [n for n in onnx.load(imbtk.export(trees, path).path).graph.node if n.op_type == "TreeEnsemble"]
    lists = {a.name: np.array(a.ints) for a in node.attribute}
    assert (lists["nodes_truenodeids"] != lists["nodes_falsenodeids"]).all()
    assert len(lists["leaf_targetids"]) > lists["nodes_trueleafs"].sum() + lists["nodes_falseleafs"].sum()


@cache
def lopsided_model():
    """Each root has a leaf and a branch for children, and in one tree they would have the same number."""
    pinned = {"learner.num_leaves": 3, "learner.n_estimators": 3, "splitter.n_splits": 2, "pairs": 0}
    return fitted(*payments(), ensembler="single", learner="lightgbm", pinned=pinned)


@pytest.mark.system
def test_the_oldest_runtime_that_the_manual_names_gives_the_models_answers(missing):
    (oldest,) = re.findall(r"ONNX Runtime ([\d.]+) or later", (ROOT / "docs" / "onnx.md").read_text())
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:", "--target", "old"]
    if subprocess.run([*install, f"onnxruntime=={oldest}.0"], check=False).returncode:
        missing(f"ONNX Runtime {oldest}")
    rows = roughened(payments(500, seed=1)[0])
    for model in (lopsided_model(), default_model(), fitted(*payments(), ensembler="auto")):
        Path("rows.json").write_text(json.dumps(columns_for(imbtk.export(model, "model.onnx"), rows)))
        script = Path(__file__).with_name("onnx_alone.py")
        subprocess.run([sys.executable, script], check=True, env=os.environ | {"PYTHONPATH": "old"})
        answers = json.loads(Path("answers.json").read_text())
        assert answers["version"] == f"{oldest}.0"
        assert_same(answers, model, rows)


def test_the_file_is_valid_and_has_an_input_for_each_column():
    file = onnx.load(imbtk.export(default_model(), "model.onnx").path)
    onnx.checker.check_model(file, full_check=True)
    double, string = onnx.TensorProto.DOUBLE, onnx.TensorProto.STRING

    def described(values):
        tensors = {value.name: value.type.tensor_type for value in values}
        return {
            name: (tensor.elem_type, [dim.dim_param or dim.dim_value for dim in tensor.shape.dim])
            for name, tensor in tensors.items()
        }

    inputs = described(file.graph.input)
    assert list(inputs) == list(payments()[0])
    assert inputs["amount"] == (double, ["N", 1]) and inputs["channel"] == (string, ["N", 1])
    outputs = {"prediction": (string, ["N"]), "probability": (double, ["N"]), "score": (double, ["N"])}
    assert described(file.graph.output) == outputs


FEW = {"learner.n_estimators": 5}
TWO = {"ensembler.n_estimators": 2}
RECIPES = {
    "rusboost": {"ensembler": "rusboost", "pinned": {"ensembler.n_rounds": 5}},
    "hard votes": {"pinned": SMALL | {"ensembler.voting": "hard"}},
    "boosted logistic": {"learner": "logistic", "pinned": TWO | {"ensembler.n_rounds": 2}},
    "tree": {"ensembler": "single", "learner": "tree"},
    "kernel_svm": {"ensembler": "single", "learner": "kernel_svm"},
    "smote": {"sampler": "smote", "learner": "logistic"},
    "pca": {"ensembler": "single", "extractor": "pca", "learner": "logistic"},
    "xgboost": {"ensembler": "single", "learner": "xgboost", "pinned": FEW},
    "random_forest": {"ensembler": "single", "learner": "random_forest", "pinned": FEW},
    "extra_trees": {"ensembler": "single", "learner": "extra_trees", "pinned": FEW},
    "under_bagging": {"ensembler": "under_bagging", "learner": "lightgbm", "pinned": FEW | TWO},
    "self_paced": {"ensembler": "self_paced", "learner": "tree", "pinned": TWO},
    "easy_ensemble": {"ensembler": "easy_ensemble", "pinned": {"ensembler.n_estimators": 1}},
    "balanced_random_forest": {"ensembler": "balanced_random_forest", "pinned": TWO},
    "classic_rusboost": {"ensembler": "classic_rusboost", "pinned": TWO},
    "one_hot": {"encoders": {"category": "one_hot"}, "pinned": SMALL},
    "costs": {"objective": "cost=amount:5", "pinned": SMALL},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RECIPES)
def test_each_recipe_scores_alike(name):
    X, y = payments()
    if name == "classic_rusboost":  # it gives up unless its first stump is good
        y = y.mask(X["amount"] > 120, "yes")
    model = fitted(X, y, **RECIPES[name])
    rows = roughened(payments(300, seed=1)[0])
    # These libraries add up float32 values, in an order of their own.
    tolerance = 1e-4 if name in ("boosted logistic", "smote", "pca", "xgboost") else 1e-6
    assert_same(answers_of(imbtk.export(model, "model.onnx"), rows), model, rows, tolerance)


def sales(n_rows, seed):
    """Fraud shows in the unit price against the product's usual one. Many rows have the same unit price."""
    rng = np.random.default_rng(seed)
    product, quantity = rng.integers(40, size=n_rows), rng.integers(1, 200, n_rows)
    fraud = rng.random(n_rows) < 0.1
    when = pd.Timestamp("2023-12-20") + pd.to_timedelta(rng.integers(90 * 86_400, size=n_rows), "s")
    columns = {
        "product": [f"P{number}" for number in product],
        "quantity": quantity,
        "value": quantity * 1.3**product * np.where(fraud, 2, 1),
        "when": when,
        "account": 9e12 + rng.integers(300, size=n_rows) + 150 * fraud,
    }
    return pd.DataFrame(columns), fraud


@pytest.mark.slow
@pytest.mark.parametrize("encoders", [None, {"date": "date_parts"}])
def test_codes_ratios_dates_and_long_numbers_score_alike(encoders):
    model = fitted(*sales(1200, 0), pinned=SMALL, encoders=encoders)
    notes = " ".join(model.encoding_notes())
    assert "rate of positives" in notes and "against its usual value" in notes
    new, _ = sales(1000, 1)
    rows = pd.concat([new, roughened(new)], ignore_index=True)
    assert_same(answers_of(imbtk.export(model, "model.onnx"), rows), model, rows)


SPELLINGS = ["web", "store", "Straße", "café au lait", "1.5", "7", "0", "yes", "a.b", "NA", "น้ำ", "m²"]


@cache
def categories_and_file(folder):
    """A model in which each category has a score of its own."""
    turn, code = np.divmod(np.arange(440), len(SPELLINGS) + 1)
    X, y = pd.DataFrame({"kind": np.array([*SPELLINGS, None], object)[code]}), turn <= code
    model = fitted(X, y, ensembler="single", learner="logistic")
    assert model.predict_frame(pd.DataFrame({"kind": SPELLINGS}))["score"].nunique() == len(SPELLINGS)
    return model, imbtk.export(model, folder / "categories.onnx")


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["", " ", "\t", "\u00a0", "\ufeff", "0", "+", "-", "x"]),
            st.sampled_from(
                [
                    *SPELLINGS,
                    "cafe\u0301  au lait",
                    "strasse",
                    "true",
                    "false",
                    "?",
                    "#N/A",
                    "axb",
                    "",
                    "m2",
                    "ｗｅｂ",
                    "น้ํา",
                    "st\u200bore",
                ]
            ),
            st.sampled_from([str, str.upper, str.title]),
            st.sampled_from(["", " ", ".", "..", "0", ".0", "x"]),
        ),
        min_size=10,
        max_size=30,
    )
)
def test_a_category_may_be_spelled_as_in_any_file(tmp_path_factory, parts):
    model, result = categories_and_file(tmp_path_factory.getbasetemp())
    rows = pd.DataFrame({"kind": [before + case(word) + after for before, word, case, after in parts]})
    assert_same(answers_of(result, rows), model, rows, 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("letters", ["ks ", "กุ่بَّ", "น้ำéßЖσ店（）ｶﾞ한"])
def test_many_long_names_are_scored_in_silence(letters, capfd):
    rng = np.random.default_rng(0)
    names = [f"{''.join(rng.choice(list(letters), 20)).strip()} shop {number}" for number in range(900)]
    X, y = pd.DataFrame({"merchant": names * 2}), np.tile(rng.random(900) < 0.2, 2)
    model = fitted(
        X, y, ensembler="single", learner="logistic", categorical="merchant", pinned={"splitter.n_splits": 2}
    )
    rows = pd.DataFrame({"merchant": [*names, *(f" {name.upper()}" for name in names[::9]), "new"]})
    scores = answers_of(imbtk.export(model, "model.onnx"), rows)["score"]
    np.testing.assert_allclose(scores, model.predict_frame(rows)["score"], atol=1e-4)
    assert capfd.readouterr().err == ""


def test_a_column_named_as_an_output_gets_another_input(signal):
    X = pd.DataFrame(signal[0][:, :3], columns=["score", "score_input", "t1"])
    model = fitted(X, signal[1], pinned=SMALL)
    result = imbtk.export(model, "model.onnx")
    assert [each["name"] for each in result.inputs] == ["score_input_input", "score_input", "t1"]
    assert "'score_input_input'" in result.notes[0] and result.outputs[0]["type"] == "int64"
    assert_same(answers_of(result, X), model, X)


@pytest.mark.parametrize("name", ["default", "lightgbm"])
def test_a_model_of_format_1_is_exported(name):
    model = imbtk.load_model(FORMAT_1 / name)
    assert imbtk.export(model, "model.onnx").largest_difference < 1e-6


class OwnLogistic(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:'n_jobs' has no effect")
@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"ensembler": "single", "learner": "weighted_knn"}, "weighted_knn"),
        ({"ensembler": "single", "learner": OwnLogistic()}, "classifier OwnLogistic"),
        ({"extractor": StandardScaler(), "pinned": SMALL}, "extractor StandardScaler"),
        ({"encoders": {"number": StandardScaler()}, "pinned": SMALL}, "encoder StandardScaler"),
        ({"text": "channel", "pinned": SMALL}, "free text in 'channel'"),
    ],
)
def test_a_part_without_a_form_is_refused_by_name(options, named):
    with pytest.raises(InputError, match=named):
        imbtk.export(fitted(*payments(200), **options), "model.onnx")
    assert not Path("model.onnx").exists()


def test_a_sparse_model_is_refused(signal):
    model = fitted(sparse.csr_matrix(signal[0]), signal[1], ensembler="single", learner="logistic")
    with pytest.raises(InputError, match="sparse matrix cannot be exported"):
        imbtk.export(model, "model.onnx")


class Timid(Calibration):
    def probability(self, scores):
        return super().probability(scores) * (1 - 1e-4)


def test_a_file_that_would_answer_otherwise_is_not_written():
    model = replace(default_model(), calibration=Timid(**vars(default_model().calibration)))
    Path("model.onnx").write_text("the last export")
    with pytest.raises(ModelError, match="predict differently from the model"):
        imbtk.export(model, "model.onnx")
    assert Path("model.onnx").read_text() == "the last export"


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ComponentError, match=r"needs onnxruntime\. .*'\.\[onnx\]'"):
        imbtk.export(default_model(), "model.onnx")


def test_the_command_lists_the_inputs_and_gives_json(capsys):
    write_model(default_model(), Path("model"))
    assert main(["export", "model", "fraud.onnx"]) == 0
    said = capsys.readouterr().out
    assert "distance_km" in said and "Wrote fraud.onnx" in said
    assert main(["export", "model", "fraud.onnx", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["n_bytes"] == Path("fraud.onnx").stat().st_size
    assert result["inputs"][0] == {"name": "amount", "column": "amount", "type": "double", "holds": "number"}
    assert main(["export", "model", "fraud.txt"]) == 2
    assert ".onnx" in capsys.readouterr().err


def test_the_words_and_numbers_that_training_took_for_missing_are_so_in_the_file():
    turn, code = np.divmod(np.arange(200), 4)
    X = pd.DataFrame({"kind": np.array(["a", "b", "NA", "c"])[code], "size": turn % 5 * 1.0})
    X["grade"] = np.array(["x", "y", "unknown"])[turn % 3]
    y = (code == 2) & (turn % 5 < 2) | (turn % 3 == 2) & (turn % 5 == 0)
    quick = {"ensembler": "single", "learner": "logistic", "trials": 0, "report": False, "control": False}
    model = imbtk.train(X.assign(y=y, id=np.arange(200)), "y", id="id", missing=["unknown", 0], **quick).model
    rows = X[:20].assign(kind=["", "?", "NA", "new"] * 5, grade=["UNKNOWN", "x", "", "z", "unknown"] * 4)
    assert_same(answers_of(imbtk.export(model, "model.onnx"), rows), model, rows, 1e-4)
