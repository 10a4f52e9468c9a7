"""Training settles how a column is written, and each new cell is then read by itself."""

import json
from datetime import time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbtk.data.cells import parse_date, parse_duration, parse_iso, parse_number, parse_plain
from imbtk.data.io import ReadOptions
from imbtk.data.schema import read_training
from imbtk.errors import InputError
from imbtk.runtime.storage import describe_schema
from imbtk.runtime.storage._schema import restore_schema

COMMAS, POINTS = ["1,5", "2,25"], ["1.5", "2.25"]
KILOS = [f"{60 + i},5 kg" for i in range(30)]
SPANS = [pd.Timedelta(hours=5), pd.Timedelta(days=2)]
FEBRUARY_10, OCTOBER_2, OCTOBER_25 = 19763, 19998, 20021


def schema_of(values, encoding=2, others=None, **options):
    frame = pd.DataFrame({"v": values, **(others or {}), "y": np.arange(len(values)) == 0})
    schema = read_training(frame, options=ReadOptions(**options), encoding=encoding).schema
    return restore_schema(json.loads(json.dumps(describe_schema(schema))))


def read(schema, cells, **options):
    frame = pd.DataFrame({name: cells if name == "v" else "1" for name in schema.inputs})
    return schema.transform(frame, ReadOptions(**options)).blocks[0].values[:, 0]


@pytest.mark.slow
@pytest.mark.parametrize("encoding", [1, 2])
@pytest.mark.parametrize(
    ("trained", "cell", "outcome"),
    [
        (COMMAS, "1.234", 1234),
        (COMMAS, "1,234", 1.234),
        (COMMAS, 17.5, 17.5),
        (COMMAS, "17.5", "`decimal='.'`"),
        (POINTS, "1,234", 1234),
        (POINTS, "17,5", "`decimal=','`"),
        ([1.5, 2.25], "1.234", 1.234),
        ([Decimal("1.50"), Decimal("2.25")], "1.234", 1.234),
        ([1.5, 2.25], "1,234.5", 1234.5),
        ([1.5, 2.25], "1,234", "1234 or 1.234.*`decimal="),
        ([1.5, 2.25], "17,5", "`decimal=','`"),
        ([1, 2], "1.234", 1.234),
        ([300, 900], "1.234", "1.234 or 1234.*`decimal="),
        ([300, 900], "0.234", 0.234),
        (["$1.50", "$2"], "3", 3),
        (["$1.50", "$2"], "€3", "another currency than \\$"),
        (["2024-01-01", "2024-03-01"], "02/10/2024", "`date_order='dmy'`"),
        (["2024-01-01", "2024-03-01"], "25/10/2024", OCTOBER_25),
        (pd.to_datetime(["2024-01-01", "2024-03-01"]), "10/25/2024", OCTOBER_25),
        (pd.to_datetime(["2024-01-01", "2024-03-01"]), "02/10/2024", "`date_order='dmy'`"),
        (["13/01/2024", "01/03/2024"], "02/10/2024", OCTOBER_2),
        (["01/13/2024", "01/03/2024"], "02/10/2024", FEBRUARY_10),
        (["01/13/2024", "01/03/2024"], "25/10/2024", "`date_order='dmy'`"),
    ],
)
def test_no_other_row_has_a_say(encoding, trained, cell, outcome):
    schema = schema_of(trained, encoding)
    company = ["17.5", "17,5", "1.234,5", "$4", "€4", "25/10/2024", "10/25/2024", "2024-01-01", "7"]
    for fit_metadata in [
        [],
        *([other] for other in company),
        *([other] * 300 for other in ("7", "17.5", "17,5")),
    ]:
        if isinstance(outcome, str):
            with pytest.raises(InputError, match=f"row 1,.*{outcome}"):
                read(schema, [cell, *fit_metadata])
            continue
        try:
            assert read(schema, [cell, *fit_metadata])[0] == outcome
        except InputError as error:
            assert "row 2," in str(error)


def test_neither_another_column_nor_the_separator_has_a_say(tmp_path):
    schema = schema_of([1.5, 2.25], others={"w": COMMAS})
    for number, separator in enumerate(";\t|"):
        (path := tmp_path / f"{number}.csv").write_text("v;w\n1.234;0,5\n".replace(";", separator))
        assert schema.transform(path).matrix(np.float64).tolist() == [[1.234, 0.5]]


def test_whole_numbers_follow_the_decimal_comma_of_the_other_training_columns():
    schema = schema_of(["300", "900"], others={"w": COMMAS})
    assert read(schema, ["1.234", "2,5", "3.0"] * 100)[:3].tolist() == [1234, 2.5, 3]


def test_the_option_settles_a_refused_cell():
    assert read(schema_of(COMMAS), ["17.5", "1.234"], decimal=".").tolist() == [17.5, 1.234]
    assert read(schema_of(["2024-01-01"] * 2), ["02/10/2024"], date_order="mdy").tolist() == [FEBRUARY_10]


def test_a_column_in_one_unit_is_a_number():
    schema = schema_of(KILOS)
    assert schema.describe()[0]["read_as"] == "number (kg, decimal comma)"
    assert read(schema, ["72,5 kg", "80kg", "72", 71.5]).tolist() == [72.5, 80, 72, 71.5]
    assert 60 <= schema.transform(schema.example()).matrix().min() <= 90
    with pytest.raises(InputError, match="another unit than kg"):
        read(schema, ["160 lb"])
    with pytest.raises(InputError, match="lacks the unit k"):
        read(schema_of([f"{i}k" for i in range(30)]), [900])
    assert schema_of(["5 mg", "10 mg"] * 20).columns[0].kind == "category"
    with pytest.raises(InputError, match="measurements written as text"):
        schema_of(KILOS, encoding=1)


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("6 days 04:48:58", 535_738),
        ("6 days, 4:48:58", 535_738),
        ("P6DT4H48M58S", 535_738),
        (timedelta(days=6, seconds=17_338), 535_738),
        ("148:48:58", 535_738),
        ("-1 days +23:00:00", -3600),
        ("-1 day, 23:00:00", -3600),
        ("P-1DT23H0M0S", -3600),
        ("-PT1H", -3600),
        ("-01:00:00", -3600),
        ("0 days 00:00:01.250000", 1.25),
        ("P2W", 1_209_600),
        ("1 day", 86_400),
        (time(13, 45), 49_500),
        ("13:45", 49_500),
    ],
)
def test_a_duration_is_the_same_number_as_text_and_as_a_type(cell, seconds):
    for trained in (SPANS, list(map(str, SPANS)), pd.Series(SPANS, dtype=object)):
        assert read(schema_of(trained), [cell]).tolist() == [seconds]


def test_what_has_no_fixed_length_is_no_duration():
    assert [parse_duration(cell) for cell in ("P1M", "P", "PT", "3:75", 12, "P12")] == [None] * 6
    schema = schema_of(SPANS)
    assert schema.transform(schema.example()).shape == (5, 1)
    for cell in (3_600_000, "3600"):
        with pytest.raises(InputError, match="not a duration"):
            read(schema, [cell])


def test_distinct_durations_are_no_id():
    spans = pd.Series(pd.to_timedelta(np.arange(400) * 7919, "s"))
    as_text, typed = (
        read_training(pd.DataFrame({"v": v, "y": spans.index < 9})) for v in (spans.astype(str), spans)
    )
    assert as_text.rows.X.matrix().ravel().tolist() == (np.arange(400) * 7919).tolist()
    assert as_text.rows.hashes.tolist() == typed.rows.hashes.tolist()


def test_kept_spellings_of_numbers_stay_apart():
    versions = ["1.1", "1.10", "1.2"]
    assert schema_of(versions, keep_case="v").columns[0].categories == tuple(versions)
    assert schema_of(versions, encoding=1, keep_case="v").columns[0].kind == "number"


@settings(max_examples=300)
@given(
    st.text("0123456789.,+-e_x ", max_size=7) | st.sampled_from(["nan(7)", "+nan", "1e1234", "-Inf"]),
    st.sampled_from(".,"),
)
def test_the_compiled_reader_of_numbers_agrees_with_the_other(text, mark):
    if (plain := parse_plain(pd.Series([text]), mark)) is not None:
        slow = parse_number(text, mark)
        assert slow is not None
        np.testing.assert_equal(*(np.abs(v) if np.isinf(v) else v for v in (plain[0], slow)))


@given(st.datetimes(), st.sampled_from([10, 13, 16, 19, 23, 26]), st.sampled_from(["", "Z", "+02:00"]))
def test_the_compiled_reader_of_dates_agrees_with_the_other(moment, length, zone):
    text = moment.replace(year=1900 + moment.year % 200, day=min(moment.day, 28)).isoformat()[:length] + zone
    if (iso := parse_iso(pd.Series([text]))) is not None:
        assert iso[0] == parse_date(text)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_record_without_a_key_has_one_outcome(tmp_path, as_file):
    def given(*records):
        (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
        return path if as_file else list(records)

    whole = {"a": 1.5, "b": 2.5, "y": 0}
    trained = read_training(given(whole, {"a": None, "y": 1}, whole)).schema
    schema = restore_schema(describe_schema(trained))
    for fit_metadata in ([], [whole]):
        with pytest.raises(InputError, match="lacks the column 'a'"):
            schema.transform(given(*fit_metadata, {"b": 1}))
        np.testing.assert_array_equal(
            schema.transform(given(*fit_metadata, {"a": 1})).matrix()[-1], [1, np.nan]
        )
        np.testing.assert_array_equal(
            schema.transform(given(*fit_metadata, {"a": None, "b": 1})).matrix()[-1], [np.nan, 1]
        )
