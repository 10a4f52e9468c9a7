"""What training settles about dates, zones, missing values and booleans holds for new rows, whoever writes them."""

import io
import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import imbtk
from imbtk.data.io import ReadOptions, read_table
from imbtk.data.schema import RecordReader, Roles, read_training
from imbtk.encoders import DatePartsEncoder
from imbtk.errors import ImbtkWarning, InputError
from imbtk.runtime.storage import describe_schema
from imbtk.runtime.storage._schema import restore_schema

BORN = pd.Series([datetime(year, 1 + year % 12, 1 + year % 28) for year in range(1940, 2000)])
CLOCK = pd.Series(pd.date_range("2024-01-01 04:30", periods=300, freq="29h"))
CLOCK = CLOCK[CLOCK.dt.hour > 3].reset_index(drop=True)  # no hour that summer time skips or repeats
TOKYO, BERLIN = CLOCK.dt.tz_localize("Asia/Tokyo"), CLOCK.dt.tz_localize("Europe/Berlin")
AMOUNTS = [f"{i}.50" for i in range(40)]
QUICK = {"trials": 0, "control": False, "report": False, "ensembler": "single", "learner": "logistic"}


def trained(values, encoding=3, **options):
    frame = pd.DataFrame({"v": values, "other": 1.5, "y": np.arange(len(values)) == 0})
    return read_training(frame, options=ReadOptions(**options), encoding=encoding)


def stored(values, encoding=3, **options):
    return restore_schema(
        json.loads(json.dumps(describe_schema(trained(values, encoding, **options).schema)))
    )


def read(schema, cells, **options):
    """The column's values. A table and single records must agree on them."""
    frame, reading = pd.DataFrame({"v": cells, "other": 1.5}), ReadOptions(**options)
    block = next(b for b in schema.transform(frame, reading, [].append).blocks if b.columns[0].name == "v")
    values = np.where(block.values[:, 0] == -1, np.nan, block.values[:, 0])
    reader = RecordReader(schema, reading)
    singly = [reader.read(record)[0][0] for record in frame.head(40).to_dict("records")]
    np.testing.assert_array_equal(singly, values[:40])
    return values.tolist()


def days(moments):
    return pytest.approx(
        ((pd.to_datetime(moments) - pd.Timestamp(0)) / pd.Timedelta(days=1)).tolist(), abs=1e-9
    )


pytestmark = pytest.mark.filterwarnings("ignore::imbtk.errors.ImbtkWarning")


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%m/%d/%Y", "%m/%d/%y", "%d-%b-%y"])
def test_a_two_digit_year_is_in_the_century_of_training(form):
    schema = stored(BORN.dt.strftime(form))
    assert read(schema, BORN.dt.strftime(form)) == days(BORN)
    assert read(schema, ["03/15/55", "15MAR05"]) == days(["1955-03-15", "2005-03-15"])


def test_a_year_between_two_centuries_is_refused():
    with pytest.raises(InputError, match=r"either century.*1940 to 1999"):
        read(stored(BORN), ["03/15/22"])
    assert "read as 1920 to 2019" in " ".join(trained(BORN.dt.strftime("%m/%d/%y")).notes)


def test_the_year_may_come_first():
    assert read(stored(BORN.dt.strftime("%y/%m/%d")), ["55/03/15"]) == days(["1955-03-15"])
    assert read(stored(BORN), ["55-03-15"]) == days(["1955-03-15"])
    recent = CLOCK.dt.strftime("%y/%m/%d")
    for attempt in (lambda: trained(recent), lambda: read(stored(CLOCK), ["24/03/15"])):
        with pytest.raises(InputError, match=r"first or last.*`date_order='ymd'`"):
            attempt()
    assert read(stored(recent, date_order="ymd"), ["24/03/15"]) == days(["2024-03-15"])
    assert read(stored(CLOCK.dt.strftime("%d/%m/%y")), ["15/03/24"]) == days(["2024-03-15"])


@pytest.mark.parametrize("written", [TOKYO, TOKYO.astype(str), BERLIN], ids=["typed", "text", "summer"])
def test_a_model_learns_the_local_hour(written):
    schema, moments = stored(written), pd.to_datetime(written, utc=True)
    for same in (written, moments, moments.dt.tz_convert("America/New_York").astype(str)):
        assert read(schema, same) == days(CLOCK)
    for bare in (CLOCK, CLOCK.astype(str)):
        with pytest.raises(InputError, match=r"has no time zone.*`time_zone="):
            read(schema, bare)
    assert read(schema, CLOCK, time_zone=schema.columns[0].zones[0]) == days(CLOCK)
    assert read(schema, moments.dt.tz_localize(None), time_zone="UTC") == days(CLOCK)


def test_offsets_follow_summer_time():
    written, utc = BERLIN.astype(str), BERLIN.dt.tz_convert("UTC")
    assert read(stored(written[:30]), written) == days(CLOCK)
    with pytest.raises(InputError, match=r"not in local time.*`time_zone="):
        read(stored(written), utc)
    assert read(stored(written), utc, time_zone="Europe/Berlin") == days(CLOCK)


def test_a_zone_that_training_lacked_must_be_named():
    with pytest.raises(InputError, match=r"have none in training.*`time_zone="):
        read(stored(CLOCK), TOKYO)
    assert read(stored(CLOCK), TOKYO, time_zone="Asia/Tokyo") == days(CLOCK)
    named = stored(CLOCK, time_zone="Asia/Tokyo")
    assert read(named, CLOCK) == read(named, TOKYO.dt.tz_convert("UTC")) == days(CLOCK)


@pytest.mark.parametrize("n_rows", [3, len(CLOCK)])
@pytest.mark.parametrize("form", [None, "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M+00:00"])
def test_a_time_in_utc_gets_a_warning_where_training_had_no_zone(form, n_rows):
    schema, utc = stored(CLOCK), CLOCK[:n_rows].dt.tz_localize("UTC")
    frame, warned = pd.DataFrame({"v": utc.dt.strftime(form) if form else utc, "other": 1.5}), []
    schema.transform(frame, None, warned.append)
    assert [note.code for note in warned] == ["utc-assumed"] and "`time_zone=" in warned[0]
    assert schema.labelled(frame.assign(y=True)).warnings == warned
    with pytest.warns(ImbtkWarning, match="utc-assumed"):
        RecordReader(schema, ReadOptions()).read(frame.to_dict("records")[0])
    schema.transform(frame, ReadOptions(time_zone="UTC"), warned.append)
    schema.transform(frame.assign(v=CLOCK.astype(str)), None, warned.append)
    stored(utc).transform(frame, None, warned.append)
    assert len(warned) == 1


@pytest.mark.parametrize(
    ("name", "first", "codes"),
    [("order_date", 45_000, "excel"), ("DOB", 20_000, "excel"), ("paidAt", 1.7e9, "%s"), ("Date", 20240101, "%Y%m%d"),
     ("salary", 45_000, None), ("update", 45_000, None), ("opened", 45_000, "excel"), ("days_to_due_date", 30, None)],
)  # fmt: skip
def test_numbers_that_seem_to_be_dates_get_a_note_whose_advice_works(name, first, codes):
    frame = pd.DataFrame({name: first + np.arange(40) % 9, "y": np.arange(40) < 4})
    notes = [note for note in read_training(frame).notes if note.code == "dates-as-numbers"]
    assert len(notes) == bool(codes)
    if codes:
        assert f"`date_format='{name}={codes}'`" in notes[0]
        advised = read_training(frame, Roles("y"), ReadOptions(date_format=f"{name}={codes}"))
        assert (advised.schema.columns[0].kind, advised.notes) == ("date", [])


@pytest.mark.parametrize("encoding", [1, 2])
def test_a_released_model_reads_as_it_did(encoding):
    assert read(stored(TOKYO, encoding), TOKYO) == days(CLOCK - timedelta(hours=9))
    assert read(stored(CLOCK, encoding), ["25/10/24"]) == days(["2024-10-25"])
    np.testing.assert_array_equal(read(stored(["a", "NA", ""], encoding), ["NA", None]), [1, np.nan])


@pytest.mark.parametrize(
    "text",
    ["15MAR2024:12:34:56", "15/Mar/2024:12:34:56 +0000", "15-MAR-24 12.34.56.000000 PM", "20240315T123456",
     "2024-03-15-12.34.56.000000", "Fri Mar 15 12:34:56 2024", "Fri Mar 15 12:34:56 +0000 2024",
     "2024:03:15 12:34:56", "2024. 3. 15. 12:34:56", "March 15, 2024 at 12:34:56 PM"],
)  # fmt: skip
def test_dates_as_other_programs_write_them(text):
    assert read(stored([text, text]), [text]) == days(["2024-03-15 12:34:56"])


@pytest.mark.parametrize("form", ["USD {}", "EUR{}", "R$ {}", "{} R$", "₩{}", "Rs. {}"])
def test_amounts_with_their_currency(form):
    schema = stored([form.format(amount) for amount in AMOUNTS])
    assert read(schema, [form.format("1,212.50"), "-" + form.format(3), "4"]) == [1212.5, -3, 4]
    with pytest.raises(InputError, match="another unit"):
        read(schema, ["GBP 1.50"])


def test_a_code_with_letters_is_still_an_id():
    assert trained([f"INV {1000 + i}" for i in range(40)]).schema.inputs == ["other"]


def test_a_format_reads_what_is_not_known():
    odd = BORN.dt.strftime("%Y|%j")
    assert "`date_format=`" in " ".join(trained(odd).notes)
    assert "seems to hold dates" in " ".join(trained([*BORN.dt.strftime("%d|%m|%Y")] * 2).notes)
    schema = stored(odd, date_format="V=%Y|%j")
    assert read(schema, odd) == read(schema, BORN) == days(BORN)
    with pytest.raises(InputError, match=r"not a date in the format %Y\|%j"):
        read(schema, ["25/10/2024"])
    numbers = BORN.dt.strftime("%d%m%Y").astype(int)
    assert read(stored(numbers, date_format={"v": "%d%m%Y"}), numbers) == days(BORN)
    for codes, number in {"%s": 86_400 * 3, "ms": 86_400_000 * 3, "excel": 25_572}.items():
        assert read(stored(CLOCK), [number], date_format={"v": codes}) == [3]


@pytest.mark.parametrize(
    "options",
    [{"date_format": "%Y"}, {"date_format": "v=%d.%m"}, {"date_format": "v=yyyy"}, {"date_format": "w=%Y"},
     {"date_format": 3}, {"time_zone": "Tokyo"}, {"time_zone": "+9"}, {"time_zone": ""}],
)  # fmt: skip
def test_a_faulty_option_is_named(options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}="):
        trained(BORN, **options)


@pytest.mark.parametrize("word", ["NA", "None", "?", "NULL"])
def test_the_only_word_for_a_missing_category_stands_for_all(word):
    assert read(stored(["red", "white", word]), [word, None, "", "n/a"]) == [0] * 4


def test_several_words_for_a_missing_category_are_one():
    assert np.isnan(read(stored(["red", "NA", "", "NULL"]), ["NA", None, "NULL"])).all()
    np.testing.assert_array_equal(read(stored(["ZA", "NA", ""]), ["NA", None]), [0, np.nan])


@pytest.mark.parametrize("mark", [".a", ".Z", "._", "<null>", "NA_real_", "-1.#IND"])
def test_a_tools_mark_is_missing_among_numbers(mark):
    for values in (AMOUNTS, ["1", "2"] * 5):
        np.testing.assert_array_equal(read(stored([*values, *[mark] * 50]), [mark, "2"]), [np.nan, 2])
    assert read(stored([".c", ".h", ".py"]), [".h"]) == [1]


def test_an_unknown_mark_is_named_and_then_stored():
    with pytest.raises(InputError, match="`missing='refused'`"):
        trained([*AMOUNTS, "refused"])
    assert "`missing=`" in " ".join(trained([*AMOUNTS, *["refused"] * 50]).notes)
    schema = stored([*AMOUNTS, *["refused"] * 50, "-999"], missing=["Refused", -999])
    for cells in (["REFUSED", "-999.0", "2"], [-999, -999, 2], [-999.0, None, 2.0]):
        np.testing.assert_array_equal(read(schema, cells), [np.nan, np.nan, 2])
    np.testing.assert_array_equal(read(stored(AMOUNTS), ["x", "2"], missing="x"), [np.nan, 2])
    np.testing.assert_array_equal(read(stored(["a", "b", "x"], missing="x"), ["x", "b"]), [np.nan, 1])


def test_a_missing_number_takes_no_label_id_or_weight():
    frame = pd.DataFrame({"id": [0, 1, 2], "w": [1, 0, 1], "v": [0, 5, 6], "y": [1, 0, 0]})
    rows = read_training(frame, Roles(id="id", weight="w"), ReadOptions(missing=0)).rows
    np.testing.assert_array_equal(
        [rows.X.matrix()[:, 0], rows.weight, rows.y], [[np.nan, 5, 6], [1, 0, 1], [1, 0, 0]]
    )
    X = np.column_stack([np.resize([-999.0, 1, 2, 3], 40), np.arange(40)])
    fitted = imbtk.ImbalancedClassifier("single", "logistic", n_trials=0, missing=-999).fit(X, X[:, 0] < 0)
    np.testing.assert_array_equal(*fitted.predict_proba([[-999.0, 1], [np.nan, 1]]))


TRUTHS = [(False, True), (0, 1), ("f", "t"), ("FALSE", "TRUE"), ("N", "Y"), ("no", "yes"), ("off", "on")]


@pytest.mark.parametrize("own", TRUTHS)
def test_booleans_of_any_writer(own):
    frame = pd.DataFrame({"v": own * 2, "other": 1.5, "y": [own[1], *[own[0]] * 3]})
    schema = read_training(frame).schema
    for other in TRUTHS:
        assert read(schema, list(other)) == read(schema, list(own))
        assert schema.labelled(frame.assign(y=other * 2)).rows.y.tolist() == [0, 1, 0, 1]
    assert read(stored(["f", "m"]), ["0", "t"]) == [-2, -2]


@pytest.mark.parametrize("copy", ["key", "key.1", "key_y", "b.key", "KEY:1"])
@pytest.mark.parametrize("role", ["id", "group", "time", "weight", "drop"])
def test_a_roles_column_twice(role, copy):
    key = np.arange(10) * 7 + 900
    frame = pd.DataFrame(np.column_stack([key, key % 3, key, key < 910]), columns=["key", "v", copy, "y"])
    data = read_training(frame, Roles(**{role: "key"}))
    assert data.schema.inputs == ["v"]
    assert "Left out as a copy" in " ".join(data.notes)
    frame.iloc[:, 2] += 1
    assert len(read_training(frame, Roles(**{role: "key"})).schema.inputs) == 2 - (
        (role, copy) == ("id", "key")
    )


def test_the_encoder_alone_reads_dates_as_a_recipe_does():
    with pytest.raises(InputError, match="`date_order="):
        DatePartsEncoder().fit([["02/10/2024"]])
    for encoder in (DatePartsEncoder().fit([["25/10/2024"]]), DatePartsEncoder("dmy").fit([["02/10/2024"]])):
        for rows in ([["02/10/2024"]], [["02/10/2024"], ["25/10/2024"]]):
            assert encoder.transform(rows)[0, 1:3].tolist() == [10, 2]
    assert DatePartsEncoder().fit_transform(TOKYO.to_frame("at"))[0, 4] == 4.5


@pytest.mark.slow
def test_the_options_go_with_the_model_through_retrain():
    frame = pd.DataFrame({"on": CLOCK.dt.strftime("%Y|%j|%H"), "n": CLOCK.index % 7, "y": CLOCK.dt.hour > 20})
    frame["n"] = frame["n"].astype(str).replace("3", "refused")
    options = {"date_format": "on=%Y|%j|%H", "time_zone": "Asia/Tokyo", "missing": "refused"}
    first = imbtk.train(frame, "y", **options, **QUICK)
    model = imbtk.load_model(imbtk.retrain(first.model_uri, frame, control=False, report=False).model_uri)
    assert model.schema.options == ReadOptions(**options)
    other = frame.assign(on=TOKYO.dt.floor("h").dt.tz_convert("UTC"), n=pd.to_numeric(frame["n"], "coerce"))
    expected = first.model.predict_frame(frame)["score"]
    np.testing.assert_allclose(model.predict_frame(other)["score"], expected)
    np.testing.assert_allclose(
        [model.predict_one(row)["score"] for row in frame.to_dict("records")], expected, 1e-5
    )


def test_history_has_the_local_hour_and_no_entity_called_na():
    from imbtk.data.history import History, LiveHistory

    X = pd.DataFrame({"at": BERLIN, "card": np.resize(["card a", "card b", "NA"], len(BERLIN))})
    features = imbtk.HistoryFeatures("card", "at")
    made = features.fit_transform(X)
    assert made["at - hour"].tolist() == (CLOCK.dt.hour + 0.5).tolist()
    assert made["at - weekday"].tolist() == CLOCK.dt.weekday.tolist()
    nulls = imbtk.HistoryFeatures("card", "at").fit_transform(X.replace("NA", None))
    pd.testing.assert_frame_equal(made.drop(columns="card"), nulls.drop(columns="card"))
    live = LiveHistory(History.restore(features.history_))
    event = live.read({"at": "2024-07-01T22:30:00Z", "card": "NA"})
    found = live.score(event, {})[0]
    assert (found["at: hour"], found["at: weekday"], event.cells["card"]) == (0.5, 1, 0)


def test_a_related_table_must_agree_on_having_a_zone():
    X = pd.DataFrame({"at": TOKYO, "card": "a"})
    with pytest.raises(InputError, match="only one has times with a zone"):
        imbtk.HistoryFeatures("card", "at", related={"calls": X.assign(at=CLOCK, n=1)}).fit(X)


WRITERS = st.fixed_dictionaries(
    {
        "day": st.sampled_from(
            [None, "%Y-%m-%d", "%m/%d/%Y", "%m/%d/%y", "%d%b%y", "%Y年%m月%d日", "%y-%m-%d"]
        ),
        "zone": st.sampled_from(["own", "own text", "UTC", "America/St_Johns", None]),
        "gap": st.sampled_from([None, "", "NA", "NULL", "\\N"]),
        "mark": st.sampled_from([None, "NA", ".", ".a"]),
        "truth": st.sampled_from(TRUTHS),
        "file": st.sampled_from(["frame", "csv", "pandas"]),
    }
)


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.integers(0, 99), st.sampled_from(["Asia/Tokyo", "Asia/Kolkata", "America/Chicago"]), WRITERS, WRITERS
)
def test_any_writer_gives_the_same_values_or_a_refusal(tmp_path_factory, seed, zone, first, second):
    rng, n = np.random.default_rng(seed), 40
    born = pd.Series(pd.Timestamp("1935-01-01") + pd.to_timedelta(rng.integers(23_000, size=n), "D"))
    start = datetime(2024, 1, 1, 4, tzinfo=ZoneInfo(zone))
    at = pd.Series([start + timedelta(d, hours=d % 19) for d in rng.integers(360, size=n).tolist()])
    colours, gaps = rng.choice(["червоний", "青", "green"], n), np.arange(n) % 5 == 0

    def written(by, zone):
        times = {"own": at, "own text": at.astype(str), None: at.dt.tz_localize(None)}
        frame = pd.DataFrame(
            {
                "born": born.dt.strftime(by["day"]) if by["day"] else born,
                "at": times[zone] if zone in times else at.dt.tz_convert(zone),
                "colour": [by["gap"] if gap else colour for colour, gap in zip(colours, gaps, strict=True)],
                "amount": [by["mark"] if gap else f"{i}.5" for i, gap in enumerate(gaps[::-1])],
                "flag": [by["truth"][i % 2] for i in range(n)],
                "y": np.arange(n) < 5,
            }
        )
        if by["file"] == "csv":
            frame.to_csv(path := tmp_path_factory.mktemp("writers") / "rows.csv", index=False)
            return path
        return frame if by["file"] == "frame" else pd.read_csv(io.StringIO(frame.to_csv(index=False)))

    # A model that never saw the local zone cannot be held to it.
    data = read_training(written(first, first["zone"] if first["zone"] in ("own text", None) else "own"))
    assert data.schema.inputs == ["born", "at", "colour", "amount", "flag"]
    try:
        X = data.schema.transform(written(second, second["zone"]))
    except InputError as error:
        assert {"time_zone", "date_order"} & set(error.options)
    else:
        # Times in UTC are taken to be on the clock of training times that had no zone.
        if not (second["zone"] == "UTC" and data.schema.columns[1].zoned is False):
            np.testing.assert_array_equal(X.matrix(), data.rows.X.matrix())


def test_a_postgresql_table_and_its_export_score_the_same(postgres, tmp_path):
    import psycopg

    with psycopg.connect(postgres.replace("+psycopg", ""), autocommit=True) as connection:
        connection.execute(
            "create table events as select nullif(n % 3, 2) = 1 as abroad, n % 11 as items, n % 6 = 1 as fraud, "
            "timestamptz '2024-01-01 09:00+09' + n * interval '7 hours' as at from generate_series(1, 300) n"
        )
        connection.execute("set time zone 'Asia/Tokyo'")
        with connection.cursor().copy("copy events to stdout csv header") as copy:
            (export := tmp_path / "events.csv").write_bytes(b"".join(copy))
    assert export.read_text().splitlines()[1] == "t,1,t,2024-01-01 16:00:00+09"
    table = read_table(postgres, ReadOptions(table="events"))
    for first, second in [(table, export), (export, table)]:
        data = read_training(first, Roles("fraud"))
        rows = data.schema.labelled(second).rows
        np.testing.assert_array_equal(rows.X.matrix(), data.rows.X.matrix())
        np.testing.assert_array_equal(rows.y, data.rows.y)
