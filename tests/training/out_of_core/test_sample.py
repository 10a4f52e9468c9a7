"""The sample and the holdout, against what the whole table gives in memory."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbtk.data.io import ReadOptions, read_table
from imbtk.data.schema import ENCODING, Roles, read_training
from imbtk.errors import InputError
from imbtk.training.execution import Piece
from imbtk.training.out_of_core import Resources, Scan, draw_sample, open_source
from imbtk.training.out_of_core._census import Spread
from imbtk.training.out_of_core._memory import parse_memory
from imbtk.training.out_of_core._sample import _sample_sizes
from imbtk.training.out_of_core._split import HELD, IN_GAP, NEITHER, TRAINING, Placed
from imbtk.training.validation import split_holdout


def sample_of(source, reading=None, seed=0, **roles):
    scan = open_source(source, ReadOptions(**reading or {}), Resources("10MB", jobs=1))
    return draw_sample(scan, Roles(target="fraud", **roles), ENCODING, 0.2, seed)


def sides(sample, table):
    return Placed(sample.split, Piece(read_table(table), 0, 0)).sides


def rows_of(sample, **roles):
    return sample.weighted(read_training(sample.table, Roles(target="fraud", **roles)).rows)


def in_memory(table, **roles):
    rows = read_training(table, Roles(target="fraud", **roles)).rows
    found = np.full(len(rows), NEITHER)
    train, held = split_holdout(rows.hashes, rows.y, 0.2, rows.groups, rows.time)
    found[train], found[held] = TRAINING, HELD
    return found


@pytest.fixture(scope="module")
def sample(folder):
    return sample_of(folder)


def test_the_sample_has_every_positive_and_weighs_as_much_as_the_table(sample, payments):
    rows, whole = rows_of(sample), read_training(payments, Roles(target="fraud")).rows
    assert sorted(rows.hashes[rows.y == 1]) == sorted(whole.hashes[whole.y == 1])
    assert np.isin(rows.hashes, whole.hashes).all() and abs(len(rows) - 20_000) < 500
    assert np.bincount(rows.y, rows.weight) == pytest.approx(np.bincount(whole.y))
    amount = np.average(sample.table.column("amount"), weights=rows.weight)
    assert amount == pytest.approx(payments["amount"].mean(), rel=0.03)


def test_a_seed_draws_other_negatives_but_holds_out_the_same_rows(sample, folder):
    other = sample_of(folder, seed=1)
    assert (other.counts == sample.counts).all()
    assert np.isin(rows_of(other).hashes, rows_of(sample).hashes).mean() < 0.4


@pytest.mark.slow
@pytest.mark.parametrize("form", ["sorted by label", "many files", "text", "compressed", "database"])
def test_order_and_cuts_and_format_give_the_same_rows(form, sample, payments, cut, tmp_path):
    source, reading = tmp_path / "rows", None
    if form == "sorted by label":
        cut(payments.sort_values("fraud"), source, (0, 59_900))
    elif form == "many files":
        cut(payments.astype({"shop": "category"}), source, range(0, 60_000, 1_500))
    elif form == "text":
        cut(payments, source, (0, 33_333), "csv")
    elif form == "compressed":
        payments.to_csv(
            source := "rows.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
        )
    else:
        with closing(sqlite3.connect("rows.db")) as database:
            payments.to_sql("payments", database, index=False)
        source, reading = "sqlite:///rows.db", {"table": "payments"}
    other = sample_of(source, reading)
    mine, theirs = rows_of(sample), rows_of(other)
    assert np.array_equal(mine.hashes, theirs.hashes) and np.array_equal(sample.sides, other.sides)
    assert np.array_equal(mine.weight, theirs.weight)
    np.testing.assert_array_equal(*(rows.X.blocks[-1].values for rows in (mine, theirs)))


def test_the_holdout_is_nearly_that_of_memory(sample, payments):
    own = sides(sample, payments)
    assert (own == in_memory(payments)).mean() > 0.995
    assert sample.counts.tolist() == [
        *pd.crosstab(own, payments["fraud"]).to_numpy().tolist(),
        [0, 0],
        [0, 0],
    ]


def test_a_group_is_on_one_side(folder, payments):
    own = sides(sample_of(folder, group="card"), payments)
    assert pd.Series(own).groupby(payments["card"]).nunique().max() == 1
    assert (
        own.mean() == pytest.approx(0.2, abs=0.002)
        and (own == in_memory(payments, group="card")).mean() > 0.98
    )


def test_the_latest_rows_are_held_out(folder, payments):
    assert np.array_equal(sides(sample_of(folder, time="on"), payments), np.arange(60_000) >= 48_000)


def test_only_groups_on_both_sides_of_the_cut_lose_rows(folder, payments):
    own = sides(sample_of(folder, time="on", group="card"), payments)
    card, late = payments["card"], np.arange(60_000) >= 48_000
    assert not set(card[own == TRAINING]) & set(card[own == HELD])
    assert late[own == HELD].all() and not late[own == TRAINING].any()
    straddles = card.isin(set(card[late]) & set(card[~late]))
    assert (own[~straddles] == NEITHER).mean() < 0.001
    assert (own[straddles] == NEITHER).mean() == pytest.approx(0.5, abs=0.05)


def test_a_table_of_few_distinct_rows_is_sampled_evenly(payments, cut, tmp_path):
    few = payments[["shop", "stake", "fraud"]]
    sample = sample_of(cut(few, tmp_path / "few"))
    shares = pd.Series(rows_of(sample).weight).groupby(sample.table.column("shop")).sum() / len(few)
    assert shares.to_dict() == pytest.approx(few["shop"].value_counts(normalize=True).to_dict(), abs=0.01)
    assert sample.counts[HELD].sum() / len(few) == pytest.approx(0.2, abs=0.01)


def test_rows_without_a_label_are_left_out_and_counted(payments, cut, tmp_path):
    has_missing = payments.assign(fraud=payments["fraud"].where(payments.index < 50_000))
    sample = sample_of(cut(has_missing, tmp_path / "gapped", (0, 50_000)), time="on")
    assert sample.counts.sum(axis=1).tolist() == [40_000, 10_000, 0, 0]
    assert any("10,000" in note for note in sample.table.notes)


def test_a_faulty_cell_is_refused_even_if_its_row_is_not_drawn(sample, payments, cut, tmp_path):
    row = np.setdiff1d(np.arange(50_000, 60_000), sample.table.places() - 1)[0]
    faulty = payments.astype({"amount": str})
    faulty.loc[row, ["amount", "stake"]] = "12 or so", -1
    source = cut(faulty, tmp_path / "faulty")
    with pytest.raises(InputError, match=f"row {row + 1}, column 'stake'.*not a weight"):
        sample_of(source, weight="stake")
    drawn = sample_of(source)
    assert row + 1 not in drawn.table.places()
    with pytest.raises(InputError, match=f"row {row + 1}, column 'amount': '12 or so'"):
        drawn.check(read_training(drawn.table, Roles(target="fraud")).schema)


@pytest.mark.parametrize(
    ("totals", "capacity", "fine", "sizes"),
    [
        ([10**8, 10**4], 10**7, False, [500_000, 10**4]),
        ([10**8, 10**5], 10**7, True, [10**6, 10**5]),
        ([10**10, 10**7], 10**9, True, [2 * 10**6, 2 * 10**6]),
        ([300, 10**6], 50_000, False, [300, 49_700]),
    ],
)
def test_the_sample_is_bounded(totals, capacity, fine, sizes):
    assert _sample_sizes(np.array(totals), capacity, fine).tolist() == sizes


@settings(max_examples=8)
@given(st.integers(0, 30_000), st.integers(0, 9))
def test_a_spread_does_not_depend_on_its_pieces(at, seed):
    values = np.random.default_rng(seed).exponential(10.0**seed, 30_002)
    whole, first, second = (
        Spread.of(own, np.ones(len(own), int)) for own in (values, values[: at + 1], values[at + 1 :])
    )
    assert (first + second).cut(0.8) == whole.cut(0.8)
    assert (values < whole.cut(0.8)).mean() == pytest.approx(0.8, abs=0.001)


def test_passes_start_only_beyond_the_memory(folder, payments):
    payments.head(100).to_csv("small.csv")
    assert isinstance(open_source(folder, ReadOptions(), Resources("10MB")), Scan)
    assert open_source(folder, ReadOptions(), Resources("1GB")) == folder
    assert open_source(Path("small.csv"), ReadOptions(), Resources("10MB")) == Path("small.csv")


def test_sizes_of_memory():
    assert [parse_memory(size) for size in ("2GB", "1.5 g", "512MiB", 4e9)] == [2e9, 1.5e9, 2**29, 4e9]
    for size in ("2", "lots", "-1GB", 0, True):
        with pytest.raises(InputError, match="`memory=` must be a size"):
            parse_memory(size)


def test_rows_whose_label_arrives_after_the_holdout_begins_are_in_neither_part(cut, tmp_path):
    row = np.arange(30_000)
    table = pd.DataFrame({"day": row // 300, "x": row % 977, "fraud": row % 50 == 0})
    sample = sample_of(cut(table, tmp_path / "rows"), time="day", label_delay=7)
    expected = np.select([table.day <= 72, table.day < 80], [TRAINING, IN_GAP], HELD)
    assert sides(sample, table).tolist() == expected.tolist()
    assert sample.counts.sum(axis=1)[[TRAINING, IN_GAP, HELD]].tolist() == [21_900, 2_100, 6_000]
