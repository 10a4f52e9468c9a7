"""Training on events over time."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import imbtk
from imbtk.data.history import EventOptions
from imbtk.data.io import DEFAULT_OPTIONS
from imbtk.data.schema import ENCODING, Roles
from imbtk.errors import ImbtkWarning, InputError
from imbtk.metrics import Objective
from imbtk.training.datasets import TrainingJob, TrainingOptions, with_history
from imbtk.training.datasets._history import for_training
from imbtk.training.out_of_core import Resources
from imbtk.training.tuning import Budget

QUICK = {
    "trials": 0,
    "control": False,
    "report": False,
    "ensembler": "single",
    "learner": "tree",
    "pinned": {"pairs": 0},
}
ROLES = {"time": "time", "entity": "card,terminal", "label_delay": "3d", "id": "payment_id"}


def options_of(target="fraud", time="time", outer_folds=None, drop=(), **events):
    roles, asked = Roles(target, time=time, drop=drop), EventOptions(**events)
    return TrainingOptions(
        roles, DEFAULT_OPTIONS, Resources(), Budget(0), 0, outer_folds=outer_folds, events=asked
    )


def job_of(rows, *roles, **options):
    """The job as `train` reads it. Nothing is fitted."""
    return TrainingJob.read(
        rows, options_of(*roles, **options), ENCODING, Objective.parse("f1"), lambda: None, []
    )


def codes(notes):
    return [note.code for note in notes]


@pytest.fixture(scope="module")
def payments():
    return imbtk.demo_table(4000, events=True)


@pytest.fixture(scope="module")
def trained(payments, shared_store):
    with shared_store():
        result = imbtk.train(payments[:3400], "fraud", **ROLES, **QUICK)
        return result, imbtk.load_model(result.model_uri)


@pytest.mark.slow
def test_a_stored_model_scores_new_rows_by_their_past(payments, trained):
    (result, model), past, new = trained, payments[:3400], payments[3400:]
    assert model.history == result.model.history and model.history.entities == ("card", "terminal")
    assert model.schema.raw_inputs == ["time", "card", "terminal", "amount"]
    scores = model.predict_frame(new, past=past)
    assert_frame_equal(scores, result.model.predict_frame(payments, past=past)[3400:])
    assert model.explain(new[:20], past=past).abs().mean().drop("baseline").idxmax() in model.history.names
    assert np.array_equal(model.predict_proba(new, past=past)[:, 1], scores["probability"])
    assert np.array_equal(model.predict(new, past=past), scores["prediction"])
    for refused in (lambda: model.predict(new), lambda: model.predict_one(new.iloc[0])):
        with pytest.raises(InputError, match="past="):
            refused()
    with pytest.raises(InputError, match="given with `past=`, lacks 'fraud'"):
        model.predict(new, past=past.drop(columns="fraud"))
    with pytest.warns(ImbtkWarning, match="stale-past"):
        model.predict(new, past=past[:2500])


def test_retraining_repeats_the_roles(payments, trained):
    result = imbtk.retrain(trained[1], payments, control=False, report=False)
    assert result.model.schema.roles.label_delay == 3 and result.model.history.uses_labels
    assert (
        result.model.history.entities == ("card", "terminal") and "columns-gone" not in result.warning_codes
    )


@pytest.mark.slow
def test_recipes_are_compared_on_history_of_many_classes(payments):
    rows = payments.assign(fraud=payments["fraud"].where(payments["amount"] < 150, "large"))
    options = {"trials": 0, "outer_folds": 2, "control": False, "report": False, "pinned": {"pairs": 0}}
    result = imbtk.compare(
        rows,
        "fraud",
        multiclass=True,
        ensembler="single",
        vary={"learner": ["tree", "logistic"]},
        **ROLES,
        **options,
    )
    model = result.winner.model
    assert model.history.labels.classes == ("large", "no", "yes")
    assert set(model.predict(rows[-100:], past=rows)) == {"large", "no", "yes"}


def test_rows_whose_label_is_not_due_are_not_trained_on_and_their_labels_change_nothing(payments):
    due = payments["time"] <= pd.Timestamp("2025-04-03")
    options = {"label_delay": "7d", "as_of": "2025-04-10"}
    flat = job_of(payments, **options)
    assert len(flat.dataset.labelled.rows) == due.sum() and flat.dataset.schema.history is None
    assert f"The {(~due).sum():,} rows after 2025-04-03 are left out" in flat.notes[0]
    assert np.array_equal(flat.rows.known, flat.rows.time + 7)
    ours, theirs = (
        job_of(rows, entity="card,terminal", **options).dataset.labelled.rows
        for rows in (payments, payments.assign(fraud=payments["fraud"].where(due, "no"))[::-1])
    )
    assert np.array_equal(ours.X.matrix(), theirs.X.matrix()[::-1], equal_nan=True)


def test_a_past_and_rows_without_a_label_are_history_only(payments):
    later, payments = payments.index >= 1000, payments.drop(columns="terminal")
    jobs = (
        job_of(payments[later], entity="card", past=payments[:1500], outer_folds=2),
        job_of(payments.assign(fraud=payments["fraud"].where(later)), entity="card", outer_folds=2),
    )
    assert (
        np.array_equal(*(job.rows.X.matrix() for job in jobs), equal_nan=True) and len(jobs[0].rows) == 3000
    )


def test_a_week_of_rows_with_a_past_is_trained_on_with_a_warning(payments):
    job = job_of(
        payments[3000:3400], entity="card", label_delay="14d", past=payments[:3000], as_of="2026-01-01"
    )
    assert "no-room-for-gap" in codes(job.warnings) and job.rows.known is None


@pytest.mark.slow
def test_random_labels_are_not_learned(payments):
    y = np.random.default_rng(0).random(len(payments)) < 0.2
    X, roles = payments.drop(columns=["fraud", "payment_id"]), {"time": "time", "entity": "card,terminal"}
    # With no delay at all, a row's own label is as near as it can be.
    step = imbtk.HistoryFeatures(**roles, label_delay=0, keep_keys=False)
    made = step.fit_transform(X, y).fillna(0)
    assert made.loc[:, made.std() > 0].corrwith(pd.Series(y)).abs().max() < 4 / np.sqrt(len(y))
    result = imbtk.train(X.assign(y=y), **roles, label_delay=0, **QUICK)
    assert abs(result.metrics["roc_auc"] - 0.5) < 0.08


@pytest.mark.slow
def test_history_that_does_not_help_is_mostly_left_out(payments):
    def schema_of(seed):
        x, noise = np.random.default_rng(seed).normal(size=(2, len(payments)))
        rows = payments.assign(x=x, fraud=x + noise / 2 > 1.5)
        return job_of(rows, entity="card", drop=["terminal"], label_delay="1d").dataset.schema

    # The check is a statistical one, and keeps useless columns in about one table of ten.
    flat = [schema for schema in map(schema_of, range(4)) if schema.inputs == ["amount", "x"]]
    assert len(flat) >= 3 and not flat[0].history.needs_past
    table = with_history(flat[0], payments, DEFAULT_OPTIONS, Resources())[0]
    assert table.columns == list(payments.columns)


def test_an_id_that_helps_is_kept(payments):
    # Without a label delay no column has the labels, so only the id can tell a risky terminal.
    risky = payments["terminal"].str.endswith("7") & (np.random.default_rng(0).random(len(payments)) < 0.7)
    inputs = job_of(payments.assign(fraud=risky), entity="card,terminal").dataset.schema.inputs
    assert "terminal" in inputs and "card" not in inputs


def test_outcomes_make_the_label_and_leave_out_rows_whose_horizon_is_open():
    rows = pd.DataFrame(
        {"day": np.tile(np.arange(40), 2), "pump": np.repeat(["p", "q"], 40), "x": np.arange(80) % 7}
    )
    failures = pd.DataFrame({"pump": ["p", "P", "q", "q", "z"], "day": [5, 6, 20.5, 33, 38]})
    job = job_of(rows, None, "day", entity="pump", outcomes=failures, horizon=2)
    data = job.dataset.labelled
    positive = data.table.take(data.rows.y == 1)
    assert (
        positive.column("day").tolist() == [3, 4, 5, 19, 20, 31, 32] and data.table.column("day").max() == 37
    )
    assert data.rows.lead[data.rows.y == 1].tolist() == [2, 1, 1, 1.5, 0.5, 2, 1]
    assert pd.factorize(data.rows.outcome[data.rows.y == 1])[0].tolist() == [0, 0, 1, 2, 2, 3, 3]
    assert np.array_equal(data.rows.known, data.rows.time + 2) and not data.schema.history.uses_labels
    assert not {"time to the next outcome", "next outcome"} & set(data.schema.inputs)


def test_with_an_age_the_split_is_by_entity_and_an_open_horizon_is_that_of_the_entity():
    rows = pd.DataFrame({"cycle": np.tile(np.arange(10), 20), "engine": np.repeat(np.arange(20), 10)})
    failures = pd.DataFrame({"engine": np.arange(0, 20, 2), "cycle": 10})
    job = job_of(rows, None, None, entity="engine", age="cycle", outcomes=failures, horizon=3)
    data = job.dataset.labelled
    assert data.table.column("engine").value_counts()[[0, 1]].tolist() == [10, 7] and data.rows.y.sum() == 30
    assert data.rows.time is None and not np.isin(data.rows.entity[job.held], job.rows.entity).any()


@pytest.mark.parametrize(
    ("task", "outcomes", "label", "entity", "horizon"),
    [
        ("machines", "failures", "fails_2d", "machine", "2d"),
        ("returns", "credits", "returned", "customer,product", "30d"),
    ],
)
def test_outcomes_reproduce_the_labels_of_public_tasks(data_dir, task, outcomes, label, entity, horizon):
    folder = data_dir / "events" / task
    rows = pd.read_csv(folder / "test.csv.gz")[["time", *entity.split(","), label]]
    events = {
        "entity": entity,
        "outcomes": folder / f"{outcomes}.csv.gz",
        "horizon": horizon,
        "as_of": "2022-01-01",
    }
    options = options_of(None, drop=[label], **events)
    assert np.array_equal(for_training(rows, options)[0].column("outcome"), rows[label])


def test_a_history_column_can_be_dropped_by_its_name(payments):
    name = "card: mean amount, last 30 days"
    names = [for_training(payments, options_of(entity="card", drop=drop))[2].names for drop in ((), [name])]
    assert set(names[0]) - set(names[1]) == {name}


def test_a_related_table_that_matches_no_row_is_warned_of(payments):
    calls = pd.DataFrame({"card": ["X1", "X2"], "called": ["2025-01-20", "2025-02-01"]})
    job = job_of(payments, entity="card", related={"calls": calls})
    assert "related-time" in codes(job.notes) and "related-unmatched" in codes(job.warnings)
    assert job.dataset.schema.history.related == ()


def test_a_related_table_with_dates_but_no_times_of_day_is_noted(payments):
    def is_noted(called):
        calls = payments[["card"]].assign(time=called)[::20]
        notes = for_training(payments, options_of(entity="card", related={"calls": calls}))[3]
        return "related-dates-only" in codes(notes)

    midnight = payments["time"].dt.floor("D")
    assert is_noted(midnight) and not is_noted(midnight + pd.Timedelta("6h"))


def test_the_estimator_takes_its_training_rows_as_the_past(payments):
    X, y = payments.drop(columns=["fraud", "payment_id"]), payments["fraud"]
    roles = {"entity": ["card", "terminal"], "label_delay": "3d", "time": "time"}
    model = imbtk.ImbalancedClassifier("single", "tree", n_trials=0, pinned={"pairs": 0}, **roles).fit(
        X[:3400], y[:3400]
    )
    assert_frame_equal(
        model.predict_frame(X[3400:3500]), model.model_.predict_frame(X[3400:3500], past=payments[:3400])
    )
    assert list(model.feature_names_in_) == list(X) and model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[1:3].sum() > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_delay": "7d", "time": None}, "`label_delay=` needs `time=`"),
        ({"label_delay": 7}, "must be like 30s, 15min, 6h, 7d or 2w"),
        ({"label_delay": "200d"}, "No row .* to be trained on.* takes 200 days"),
        ({"as_of": "03/04/2025"}, "write it like 2024-12-31"),
        ({"past": "old.csv"}, "`past=` needs `entity=`"),
        ({"entity": "card", "horizon": "1d"}, "give both"),
        (
            {"entity": "card", "horizon": "1d", "outcomes": pd.DataFrame({"card": [1]})},
            "has a column 'fraud' already",
        ),
        (
            {"entity": "card", "horizon": "1d", "outcomes": pd.DataFrame({"card": [1]}), "target": None},
            "needs a column 'time'",
        ),
        ({"entity": "card", "age": "amount", "time": None, "as_of": 3}, "no one time can be `as_of=`"),
    ],
)
def test_a_refusal_names_its_cause(payments, options, message):
    with pytest.raises(InputError, match=message):
        job_of(payments, **options)
