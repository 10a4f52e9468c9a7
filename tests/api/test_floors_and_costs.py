import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import imbtk
from imbtk.cli import main
from imbtk.errors import ImbtkWarning, InputError

QUICK = {"ensembler": "single", "learner": "logistic", "trials": 0, "control": False, "report": False}
SURE = "recall>=0.9@95%"
AMOUNT = "Net amount: pre-tax"
MONEY = f"cost={AMOUNT}:5"


def payments(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b, size = rng.normal(size=(3, n_rows))
    fraud = rng.random(n_rows) < expit(-4 + 1.3 * a + 0.9 * b)
    return pd.DataFrame({"a": a, "b": b, AMOUNT: np.exp(3.5 + 1.5 * size).round(2), "fraud": fraud})


def classifier(objective, learner="logistic", **more):
    return imbtk.ImbalancedClassifier(
        "single", learner, objective=objective, n_trials=0, random_state=0, **more
    )


def loss(table, flagged):
    return table[AMOUNT][table["fraud"] & ~flagged].sum() + 5 * (flagged & ~table["fraud"]).sum()


def report(result):
    return mlflow.artifacts.load_text(f"runs:/{result.run_id}/report.html")


class Spy(LogisticRegression):
    seen = set()  # noqa: RUF012

    def fit(self, X, y, sample_weight=None):
        Spy.seen.add(len(y))
        return super().fit(X, y, sample_weight)


def test_no_fit_sees_the_rows_that_vouch(signal):
    X, y = signal
    fitted = classifier("recall>=0.8@90%", Spy()).fit(X, y)
    guarantee = fitted.model_.guarantee
    # Up to 15% of the negatives are kept from every fit, to compare the models' scales.
    assert 0.8 < max(Spy.seen) / (len(y) - guarantee["n_rows"]) <= 1
    assert guarantee["n_positive"] == pytest.approx(y.sum() / 3, abs=1) and guarantee["bound"] >= 0.8
    assert fitted.threshold_ == fitted.best_params_["threshold"] == fitted.model_.recipe["found"]["threshold"]


@pytest.mark.slow
def test_a_floor_with_a_confidence_is_logged_with_its_model():
    table = payments(4000)
    result = imbtk.train(table, "fraud", objective=SURE, **QUICK | {"report": True, "control": True})
    model = imbtk.load_model(result.model_uri)
    assert model.guarantee == result.guarantee and model.guarantee["met"] and result.control
    assert "With 95% confidence, recall on new rows like these is at least 0.9." in report(result)
    assert imbtk.evaluate(model, table).n_trained_on == 4000 - result.evaluation["n_rows"]
    assert imbtk.retrain(model, payments(4000, 2), control=False, report=False).guarantee["met"]

    plain = imbtk.rethreshold(result.model_uri, "recall>=0.9")
    assert plain.model.guarantee is None and "about half the time" in plain.notes[0]
    with pytest.raises(InputError, match="Use retrain"):
        imbtk.rethreshold(result.model_uri, SURE)
    for refused, reason in (
        ({"refit": True}, "void its guarantee"),
        ({"pinned": {"threshold": 0.1}}, "pinned"),
    ):
        with pytest.raises(InputError, match=reason):
            imbtk.train(table, "fraud", objective=SURE, **QUICK, **refused)


def test_too_few_positives_are_refused_before_a_run_begins():
    with pytest.raises(InputError, match=r"at least 29 distinct positives .* have 24\."):
        imbtk.train(imbtk.demo_table(600), "fraud", objective=SURE, **QUICK)
    assert mlflow.search_runs(["0"]).empty


def test_groups_and_weights_count_for_the_guarantee():
    X, y = np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) < 200
    with pytest.raises(InputError, match=r"29 groups with positives .* have 20\."):
        classifier(SURE).fit(X, y, groups=np.arange(2000) // 10)
    with pytest.raises(InputError, match="count as 20 for their unequal sizes or weights"):
        classifier(SURE).fit(X, y, sample_weight=np.where(np.arange(2000) % 10, 1e-3, 1))
    with pytest.warns(ImbtkWarning, match="left the model only 55"):
        assert (
            classifier(SURE).fit(X, y, groups=np.arange(2000) // 5).model_.guarantee["n_positive"] == 5 * 29
        )


def test_a_precision_that_cannot_be_shown_is_not_claimed(noise):
    with pytest.warns(ImbtkWarning, match="not guaranteed"):
        assert not classifier("precision>=0.5@95%").fit(*noise).model_.guarantee["met"]


def test_a_plain_floor_says_what_it_supports():
    X, y = np.random.default_rng(0).normal(size=(1000, 2)), np.arange(1000) < 100
    # 90 of 100 have the one-sided 95% Clopper-Pearson bound 0.836.
    notes = classifier("recall>=0.9").fit(X + 2 * y[:, None], y).notes_
    assert any("a recall of about 0.836 or more" in note and SURE in note for note in notes)


def test_costs_from_a_column_lose_less_than_the_best_fixed_threshold():
    table, new = payments(5000), payments(50_000, 1)
    frame = classifier(MONEY).fit(table.drop(columns="fraud"), table["fraud"]).predict_frame(new)
    p = frame["probability"]
    assert frame["prediction"].equals(p * new[AMOUNT] > (1 - p) * 5)
    with_hindsight = min(loss(new, p > cut) for cut in p.quantile(np.linspace(0, 1, 101)))
    assert loss(new, frame["prediction"]) < 0.8 * with_hindsight


@pytest.mark.slow
def test_a_cost_column_that_is_no_feature_goes_through_every_door(capsys):
    table, new = payments(3000), payments(3000, 1)
    table.to_csv("t.csv", index=False)
    options = ["--ensembler=single", "--learner=logistic", "--trials=2", "--target=fraud", "--register=pay"]
    assert main(["train", "t.csv", "--objective", MONEY, "--drop", AMOUNT, *options, "--json"]) == 0
    trained, uri = json.loads(capsys.readouterr().out), "models:/pay/1"
    run = mlflow.get_run(trained["run_id"])
    assert run.data.metrics["holdout_cost"] == trained["evaluation"]["costs"]["cost"] > 0
    page = mlflow.artifacts.load_text(f"runs:/{trained['run_id']}/report.html")
    assert "Flagging no rows would cost" in page and "The best single threshold" in page

    flagged = imbtk.predict(uri, new)["prediction"]
    served = mlflow.pyfunc.load_model(uri)
    assert served.predict(new.drop(columns="fraud"))["prediction"].equals(flagged)
    assert AMOUNT in served.metadata.get_input_schema().input_names()
    assert AMOUNT in served.input_example and len(served.predict(served.input_example)) == 3
    with pytest.raises(InputError, match="lacks the column 'Net amount"):
        imbtk.predict(uri, new.drop(columns=AMOUNT))
    with pytest.warns(ImbtkWarning, match="flagged by the model's threshold"):
        unknown = imbtk.predict(uri, new.assign(**{AMOUNT: np.nan}))
    assert unknown["prediction"].equals(unknown["score"] > trained["best_params"]["threshold"])

    costs = imbtk.evaluate(uri, new).evaluation["costs"]
    assert costs["cost"] == pytest.approx(loss(new, flagged))
    assert costs["saving_against_everybody"] == pytest.approx(5 * (~new["fraud"]).sum() - costs["cost"])

    fixed = imbtk.rethreshold(uri, "cost=100:5")
    assert len(fixed.model.predict(new[["a", "b"]])) == 3000
    with pytest.raises(InputError, match="Use retrain"):
        imbtk.rethreshold(uri, MONEY)
    imbtk.promote("pay", fixed.version, new, require="recall>=0.1")
    refused = imbtk.promote("pay", 1, new, objective=MONEY)
    assert [gate["name"] for gate in refused.gates if gate["verdict"] == "failed"] == ["columns"]
    decision = imbtk.promote("pay", 1, new, objective=MONEY, allow_new_columns=True)
    assert decision.outcome == "promoted" and decision.figures["candidate"]["cost"] == costs["cost"]
    assert decision.figures["champion"]["cost"] == pytest.approx(loss(new, fixed.model.predict(new)))
    assert imbtk.retrain(uri, new, refit=True, control=False, report=False).model.schema.cost == AMOUNT


@pytest.mark.slow
@pytest.mark.parametrize("objective", [MONEY, SURE])
def test_compare(objective):
    options = {"vary": {"learner": ["logistic"]}, "ensembler": "single", "trials": 0, "outer_folds": 2}
    result = imbtk.compare(payments(4000), "fraud", objective=objective, report=False, **options)
    assert [entry.rank for entry in result.leaderboard] == [1, 2]
    assert all(entry.fit_seconds > 0.001 for entry in result.leaderboard)
    assert bool(result.winner.evaluation["costs"]) == (objective == MONEY) != bool(result.winner.guarantee)


@pytest.mark.parametrize(
    ("column", "change", "reason"),
    [
        ("amount", lambda t: t[AMOUNT], "no column 'amount'"),
        ("fraud", lambda t: t[AMOUNT], "is the label"),
        (AMOUNT, lambda t: t[AMOUNT].mask(t["fraud"]), "as every positive row needs"),
        (AMOUNT, lambda t: -t[AMOUNT], "as every positive row needs"),
        (AMOUNT, lambda t: t[AMOUNT] * t["fraud"], "gives the label away"),
        (AMOUNT, lambda t: np.where(t["a"] > 0, "high", "low"), "is not a number"),
    ],
)
def test_a_column_that_cannot_be_a_cost_is_refused(column, change, reason):
    with pytest.raises(InputError, match=reason):
        imbtk.train(payments(500).assign(**{AMOUNT: change}), "fraud", objective=f"cost={column}:5", **QUICK)
