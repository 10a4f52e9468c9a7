"""The history columns, against a plain implementation that looks at every earlier event again for each row."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline

import imbtk
from imbtk import HistoryFeatures
from imbtk.data.history import ROWS, History, LiveHistory
from imbtk.data.history._statistics import Statistic
from imbtk.data.schema import value_hash
from imbtk.errors import ImbtkWarning, InputError

DELAY = 3
seeds = given(seed=st.integers(0, 10_000))


def tables(seed, n=40):
    """Unsorted, with equal times, equal rows, missing entities and values, and users who both send and receive."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "t": rng.integers(20, size=n) + 200 * (np.arange(n) < 2),
            "sender": rng.permutation(np.resize(["a", "b", "c", "d", None], n)),
            "receiver": rng.permutation(np.resize(["a", "b", "c", "d", "e"], n)),
            "amount": rng.choice([0, 1.25, 2.5, 7.1, 30, np.nan], n),
            "kind": rng.permutation(np.resize(["web", "shop", "shop", None], n)),
            "y": rng.permutation(np.resize([0, 0, 1, 0, np.nan], n)),
        }
    )
    calls = pd.DataFrame(
        {
            "t": rng.integers(25, size=15),
            "sender": rng.choice(["A", "b", "z"], 15),
            "topic": rng.permutation(np.resize(["lost", "fee"], 15)),
            "minutes": rng.integers(-2, 5, 15),
        }
    )
    users = pd.DataFrame({"receiver": ["a", "b", "e"], "tier": ["gold", "tin", None], "limit": [5, 9, 1]})
    return pd.concat([rows, rows[5:8]], ignore_index=True), {"calls": calls, "users": users}


def fitted(rows, related):
    """Its definition comes from the rows without the two late ones, whose keys have expired by then."""
    step = HistoryFeatures(["sender", "receiver"], "t", label_delay=DELAY, related=related)
    step.fit(rows[2:].drop(columns="y"), rows["y"][2:])
    step.past_ = step.past_[:0]
    return step


def features(step, rows, past=None):
    step.past_ = step.past_[:0] if past is None else past
    names = History.restore(step.history_).names
    return step.transform(rows).iloc[:, -len(names) :].set_axis(names, axis=1)


def plainly(statistic, events, now, own, half_life):
    """`events` are the times and the values of the key's earlier events."""
    at, x = np.array(events, float).reshape(-1, 2).T
    weight = 0.5 ** ((now - at) / half_life)
    if statistic in ("COUNT", "RECENT_COUNT", "SUM", "RECENT_SUM"):
        return np.nansum(
            (weight if "RECENT" in statistic else np.ones(len(x))) * (x if "SUM" in statistic else 1)
        )
    if statistic in ("SINCE_LAST", "SINCE_FIRST"):
        return now - (max if statistic == "SINCE_LAST" else min)(at, default=np.nan)
    at, x = at[~np.isnan(x)], x[~np.isnan(x)]
    if not len(x):
        return np.nan
    mean, recent = x.mean(), np.average(x, weights=0.5 ** ((at.max() - at) / half_life))
    last, deviation = x[at == at.max()].max(), x.std(ddof=1) * (np.ptp(x) > 0) if len(x) > 1 else np.nan
    scale = mean if x.min() >= 0 and mean > 0 else np.nan
    return {
        "SINCE_NONZERO": now - max(at[x != 0], default=np.nan),
        "LAST": last,
        "MEAN": mean,
        "RECENT_MEAN": recent,
        "TREND": recent - mean,
        "RECENT_RATIO": recent / scale,
        "MINIMUM": x.min(),
        "MAXIMUM": x.max(),
        "PEAK": x.max() / scale,
        "DEVIATION": deviation,
        "VARIATION": deviation / scale,
        "STEP": own - last,
        "STEP_FROM_FIRST": own - x[at == at.min()].max(),
        "RECENT_STEP": own - recent,
        "Z_SCORE": (own - mean) / deviation if deviation > 0 else np.nan,
        "RATIO": own / scale,
        "CHANGED": np.nan if np.isnan(own) else float(own != last),
    }[statistic]


def number(record, value):
    cell = record[value.column] if value else 0
    cell = float(value_hash(cell) >> 11) if isinstance(cell, str) else np.nan if cell is None else cell
    return cell if not value or value.equals is None or np.isnan(cell) else float(cell == value.equals)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_features_equal_a_plain_implementation(seed):
    rows, related = tables(seed, 30)
    step = fitted(rows, related)
    history, made = History.restore(step.history_), features(step, rows)
    for track in history.tracks:
        source = (rows if track.table == ROWS else related[track.table]).to_dict("records")
        events = [e for e in source if not track.labels or e["y"] == e["y"]]
        events = sorted(((e.get("t", -1) + DELAY * track.labels, e) for e in events), key=lambda e: e[0])
        for row, found in zip(rows.to_dict("records"), made.to_dict("records"), strict=True):
            key, seen = row[track.key[0]], []
            for time, event in [
                *(e for e in events if str(e[1][track.by[0]]).lower() == key and e[0] < row["t"]),
                (row["t"], None),
            ]:
                seen = [] if seen and time - seen[-1][0] > track.expiry else seen
                seen += [(time, event)] * (event is not None)
            for name, statistic, value, half_life in track.features:
                own = number(row, value) if track.compares else np.nan
                pairs = [(time, number(event, value)) for time, event in seen]
                expected = plainly(statistic, pairs, row["t"], own, history.half_lives[half_life])
                got = number(found, value._replace(column=name)) if made[name].dtype == "str" else found[name]
                assert got == pytest.approx(expected if isinstance(key, str) else np.nan, 1e-5, 1e-6, True), (
                    name
                )
    used = {feature.statistic for track in history.tracks for feature in track.features}
    assert used == set(Statistic.__members__) - {"SINCE_DATE"}
    assert "sender as receiver: count of y so far" in made and made["receiver: tier in users"].notna().any()


def test_a_worked_example():
    rows = pd.DataFrame(
        {
            "time": ["2024-01-01", "2024-01-02", "2024-01-02", "2024-01-04", "2024-01-04 00:00:01"],
            "card": 7,
            "amount": [10, 20, 60, 90, 45],
        }
    )
    accounts = pd.DataFrame({"card": ["007"], "opened": ["2023-12-22"], "closed": ["2024-01-03"]})
    step = HistoryFeatures("card", "time", label_delay="2d", related={"accounts": accounts})
    made = step.fit_transform(rows, pd.Series(["no", "yes", "no", "no", "no"], name="fraud"))
    assert made["card - events so far"].tolist() == [0, 1, 1, 3, 4]
    assert made["card - amount as a multiple of its mean"].tolist()[1:] == [2, 6, 3, 1]
    # The fraud of January 2 is due at midnight on January 4, and counts after that.
    assert made["card - count of fraud so far"].tolist() == [0, 0, 0, 0, 1]
    assert made["card - days since opened in accounts"].tolist()[:4] == [10, 11, 11, 13]
    assert made["card - days since closed in accounts"].fillna(-1).tolist()[:4] == [-1, -1, -1, 1]
    assert made["time - weekday"].tolist() == [0, 1, 1, 3, 3]
    assert list(made.columns) == list(step.get_feature_names_out()) and made["amount"].equals(rows["amount"])


@seeds
@settings(max_examples=6)
def test_later_events_and_labels_that_are_not_due_change_nothing(seed):
    rows, related = tables(seed)
    step, now = fitted(rows, related), 4 + seed % 12
    whole = features(step, rows)[rows["t"] <= now]
    step.related = related | {"calls": related["calls"].query("t < @now")}
    changed = rows.assign(y=rows["y"].where(rows["t"] + DELAY < now, 1 - rows["y"].fillna(0)))
    assert_frame_equal(features(step, changed[rows["t"] <= now]), whole, check_exact=True)


@pytest.mark.slow
@seeds
@settings(max_examples=6)
@pytest.mark.filterwarnings("ignore:.*stale-past")
def test_the_order_of_rows_and_the_cutting_of_files_change_nothing(seed):
    rows, related = tables(seed)
    step = fitted(rows, related)
    whole, shuffled = features(step, rows), rows.sample(frac=1, random_state=seed)
    assert_frame_equal(features(step, shuffled).sort_index(), whole, rtol=1e-6)
    assert fitted(pd.concat([rows[:2], shuffled.drop([0, 1])]), related).history_ == step.history_
    # The files overlap, and only the past has the labels of the rows that are in both.
    past, new = shuffled.query("t < 12"), shuffled.query("t >= 8")
    new = new.assign(y=new["y"].where(new["t"] >= 12))
    assert_frame_equal(features(step, new, past), whole.loc[new.index], rtol=1e-6)


@seeds
@settings(max_examples=6)
def test_a_stream_gives_what_a_file_does_even_if_expired_keys_are_deleted(seed):
    rows, related = tables(seed)
    step, rows = fitted(rows, related), rows.sort_values("t")
    live, start = LiveHistory(History.restore(step.history_)), seed % 20
    states, made = live.start(rows[:start], related)[0], []
    for record in rows[start:].to_dict("records"):
        event = live.read(record)
        states = {key: state for key, state in states.items() if state[0] >= event.time}
        found, changed = live.score(event, states)
        states |= changed
        states |= live.label(event, record["y"], states)
        made.append(found)
    expected = features(step, rows)[start:]
    assert_frame_equal(pd.DataFrame(made, expected.index).astype(expected.dtypes), expected, rtol=1e-6)


def test_times_in_several_zones_are_ordered_by_the_moment():
    times = [
        "2024-03-01T12:00:00+02:00",
        "2024-03-01T10:30:00Z",
        "2024-03-01 04:00:00-05:00",
        "2024-03-01T11:00+01:00",
    ]
    made = HistoryFeatures("card", "time").fit_transform(pd.DataFrame({"time": times, "card": "a"}))
    assert made["card - events so far"].tolist() == [1, 3, 0, 1]
    assert made["time - hour"].tolist() == [12, 10.5, 4, 11]


def test_an_entity_with_a_million_events_beside_one_with_a_single_event():
    n = 1_000_000
    rows = pd.DataFrame({"t": np.arange(n + 1)[::-1] // 2, "card": np.arange(n + 1) == 0})
    counts = HistoryFeatures("card", "t").fit_transform(rows)["card - events so far"]
    assert counts[0] == 0 and np.array_equal(counts[1:], 2 * rows["t"][1:])


def test_each_entity_with_a_clock_of_its_own_needs_no_past():
    rows = pd.DataFrame({"engine": [1, 1, 1, 2, 2], "cycle": [1, 2, 3, 1, 2], "heat": [5, 6, 9, 1, 3]})
    step = HistoryFeatures("engine", age="cycle").fit(rows)
    assert (
        step.transform(rows.assign(engine=rows["engine"] + 2))["engine - heat minus the first one"].tolist()[
            4
        ]
        == 2
    )


def test_with_an_age_no_entity_sees_the_rows_of_another():
    # Engine 2 may have been built years after engine 1 reached cycle 3, so its cycles 1 and 2 are not earlier.
    rows = pd.DataFrame({"engine": [1, 1, 2, 2], "site": "north", "cycle": [3, 4, 1, 2]})
    step = HistoryFeatures(["engine", "site"], age="cycle", label_delay=0)
    made = step.fit_transform(rows, pd.Series([0, 0, 1, 1], name="y"))
    assert made.filter(like="count of y so far").to_numpy().T.tolist() == [[0, 0, 0, 1]] * 2
    with pytest.raises(InputError, match="needs the column 'engine'"):
        step.set_params(related={"storms": pd.DataFrame({"site": ["north"], "cycle": 2})}).fit(
            rows, [0, 0, 1, 1]
        )


def test_lightgbm_takes_the_names_of_the_columns():
    from lightgbm import LGBMClassifier

    rows = imbtk.demo_table(200, events=True).drop(columns="payment_id")
    y, rows["kind"] = rows.pop("fraud"), np.resize(['a, "b"', "[c] < {d}: e"], 200)
    made = HistoryFeatures("card", "time", label_delay="2d", keep_keys=False).fit_transform(rows, y)
    made = made.drop(columns=["kind", "terminal"])
    assert "card - rate of kind (c) ‹ (d) - e; last 30 days" in made
    assert LGBMClassifier(n_estimators=1, verbose=-1).fit(made, y).n_features_in_ == made.shape[1]


def test_the_transformer_serves_in_a_pipeline_and_remembers_its_rows():
    rows = imbtk.demo_table(1500, events=True).drop(columns="payment_id")
    y, step = rows.pop("fraud"), HistoryFeatures("card,terminal", "time", label_delay="2d", keep_keys=False)
    whole = clone(step).fit(rows[:1200], y[:1200]).transform(rows, y)
    pipeline = make_pipeline(step, HistGradientBoostingClassifier(max_iter=2)).fit(rows[:1200], y[:1200])
    pickled = pickle.dumps(pipeline)
    assert b"imbtk.data" not in pickled
    assert_frame_equal(pickle.loads(pickled)[0].transform(rows[1200:], y[1200:]), whole[1200:])
    with pytest.warns(ImbtkWarning, match="without the labels that were due"):
        assert len(pipeline.predict(rows[1200:])) == 300
    with pytest.warns(ImbtkWarning, match=r"past ends at 2025-04-1.* days before the first new row"):
        step.transform(rows[-5:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": None}, "`entity=` needs `time=` or `age=`"),
        ({"age": "amount"}, "not both"),
        ({"entity": "sendr"}, "no column 'sendr', given with `entity=`. Did you mean 'sender'"),
        ({"entity": "t"}, "both `entity=` and `time=`"),
        ({"time": "amount"}, "column 'amount'.* is missing, but every row must have a value"),
        ({"label_delay": "7d"}, "The time holds numbers"),
        ({"label_delay": -1}, "zero or more"),
        ({"related": [pd.DataFrame({"sender": ["a"]})]}, "needs a name of its own"),
        ({"related": {"r": pd.DataFrame({"user": ["a"], "x": 1})}}, "none of the entity columns 'sender'"),
        ({"related": {"r": pd.DataFrame({"sender": ["a", "A"], "x": 1})}}, "several rows for one sender"),
        ({"related": {"r": pd.DataFrame({"sender": ["a"], "t": "2024-01-01"})}}, "'t' that holds numbers"),
    ],
)
def test_a_refusal_names_its_cause(options, message):
    rows = tables(0)[0]
    with pytest.raises(InputError, match=message):
        HistoryFeatures(**{"entity": "sender", "time": "t"} | options).fit_transform(
            rows.drop(columns="y"), rows["y"]
        )
