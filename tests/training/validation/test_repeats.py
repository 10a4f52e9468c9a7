"""Rows that are equal by chance are split, and copies of a record are not."""

import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.data.io import ReadOptions
from imbtk.data.schema import ENCODING, Roles, read_training
from imbtk.metrics import Objective
from imbtk.runtime.model import TrainingRowIndex
from imbtk.training.datasets import TrainingJob, TrainingOptions
from imbtk.training.out_of_core import Resources
from imbtk.training.tuning import Budget
from imbtk.training.validation import split_holdout, with_repeats_told_apart


def categories(n, width=3, seed=0, certain=False):
    """Columns of five values. Four of the first three's 125 combinations are risky."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(5, size=(n, width))
    risky = codes[:, :3] @ [25, 5, 1] % 31 == 7
    table = pd.DataFrame(np.array(list("abcde"))[codes]).add_prefix("c")
    return table.assign(y=risky if certain else rng.random(n) < np.where(risky, 0.4, 0.02))


def measurements(n=2000):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(n, 3))).add_prefix("x").assign(y=rng.random(n) < 0.05)


def mostly_zero(n=6000):
    rng = np.random.default_rng(1)
    return categories(n).assign(amount=np.where(rng.random(n) < 0.9, 0, rng.exponential(size=n)))


def with_copies(table, fraction=1.0, of=None):
    copied = table if of is None else table.query(of)
    copies = copied.sample(frac=fraction, replace=fraction > 1, random_state=0)
    return pd.concat([table, copies], ignore_index=True)


def split(table, encoding=ENCODING, **roles):
    """The rows, those that are trained on, and for each held row whether an equal one is trained on."""
    read = read_training(table, Roles(target="y", **roles), encoding=encoding)
    rows = with_repeats_told_apart(read).rows
    training, held = split_holdout(rows.hashes, rows.y, 0.2)
    return rows, training, pd.Series(np.isin(read.rows.hashes[held], read.rows.hashes[training]), held)


@pytest.mark.parametrize(
    ("table", "roles"),
    [
        (categories(4000), {}),
        (categories(4000, certain=True), {}),
        (categories(4000)[["c0", "c1", "y"]].assign(both=lambda t: t.c0 + t.c1), {}),
        (pd.get_dummies(categories(4000), dtype=int), {}),
        (categories(4000).assign(w=lambda t: np.where(t.y, 1, 30)), {"weight": "w"}),
        (categories(8000, 4), {"drop": ["c3"]}),
    ],
    ids=[
        "categories",
        "certain labels",
        "redundant column",
        "one-hot",
        "weighted by class",
        "dropped column",
    ],
)
def test_rows_that_are_equal_by_chance_are_on_both_sides(table, roles):
    rows, training, shared = split(table, **roles)
    assert shared.mean() > 0.95
    assert rows.y[training].sum() == pytest.approx(0.8 * rows.y.sum(), abs=1)


@pytest.mark.parametrize(
    "table",
    [
        with_copies(measurements(), 0.05),
        with_copies(measurements()).assign(y=lambda t: t.y ^ (np.arange(len(t)) % 21 == 0)),
        with_copies(categories(3000, 5)),
        with_copies(categories(3000, 5), 5, of="y"),
        with_copies(categories(3000, 10), 0.05),
    ],
    ids=["a few", "labels corrected", "file twice", "oversampled", "many categories"],
)
def test_copies_stay_on_one_side(table):
    assert not split(table)[2].any()


def test_one_table_can_have_both_kinds():
    table = with_copies(mostly_zero(), of="amount > 0")
    shared = split(table)[2]
    assert shared.groupby(table.amount[shared.index] > 0).mean().to_dict() == {False: 1, True: 0}


def test_an_id_and_the_rules_of_earlier_releases_keep_equal_rows_together():
    table = categories(4000)
    assert not split(table, encoding=2)[2].any()
    assert not split(table.assign(record=table.c0 + table.c1 + table.c2), id="record")[2].any()


def test_the_order_of_equal_rows_does_not_change_the_holdout():
    def held(table):
        return table.iloc[split(table)[2].index].value_counts().sort_index()

    assert held(categories(2000)).equals(held(categories(2000)[::-1].reset_index(drop=True)))


@pytest.mark.parametrize("width", [3, 6])
def test_training_rows_are_recognised_in_their_own_table_and_not_in_another_sample(width):
    table, other = categories(5000, width), categories(5000, width, seed=1)
    rows, training, _ = split(table)
    index, schema = TrainingRowIndex.of(rows, training), read_training(table, Roles(target="y")).schema
    seen = [index.seen_rows(schema.labelled(t).rows).sum() for t in (other, table, pd.concat([other, table]))]
    assert seen == [0, 4000, 4000]


def test_out_of_core_equal_rows_are_split_and_counted(tmp_path):
    table = categories(200_000)
    table.to_parquet(tmp_path / "rows.parquet")
    options = TrainingOptions(Roles(target="y"), ReadOptions(), Resources("2MB", jobs=1), Budget(0), 0)
    source, goal = str(tmp_path / "rows.parquet"), Objective.parse("f1")
    job = TrainingJob.read(source, options, ENCODING, goal, lambda: None, [])
    held = job.scheme.unseen
    assert job.dataset.streamed and np.isin(held.value_hashes, job.rows.value_hashes).all()
    assert np.bincount(held.y, held.weight) == pytest.approx(0.2 * np.bincount(table.y), rel=0.08)
    assert held.weight.sum() + job.rows.weight.sum() == pytest.approx(200_000)


@pytest.mark.slow
def test_the_holdout_of_a_table_of_few_distinct_rows_is_like_new_rows():
    table = categories(20_000)
    result = imbtk.train(table, target="y", objective="f1", trials=0, control=False, report=False)
    # Flagging the risky rows: precision is 0.4, and recall is 4 × 0.4 / (4 × 0.4 + 121 × 0.02) = 0.398.
    assert result.metrics["f1"] == pytest.approx(0.399, abs=0.1)
    assert "equal-rows-split" in result.note_codes
    model = imbtk.load_model(result.model_uri)
    assert imbtk.evaluate(model, categories(5000, seed=1)).n_trained_on == 0
    assert imbtk.evaluate(model, table).n_trained_on == 16_000
