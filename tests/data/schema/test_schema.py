"""Columns, labels and roles at training, and the same reading afterwards."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse

from imbtk.data.demo import demo_table
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Roles, from_arrays, read_training
from imbtk.errors import ImbtkWarning, InputError
from imbtk.runtime.nodes import MatrixPreprocessor
from imbtk.runtime.storage import describe_schema
from imbtk.runtime.storage._schema import restore_schema


def table(**columns):
    n = len(next(iter(columns.values())))
    return pd.DataFrame({**columns, "y": [1] + [0] * (n - 1)})


def reloaded(schema):
    return restore_schema(json.loads(json.dumps(describe_schema(schema), allow_nan=False)))


def test_demo_table():
    frame = demo_table()
    assert frame.equals(demo_table(seed=0))
    assert frame["fraud"].value_counts().to_dict() == {"no": 1900, "yes": 100}
    notes = " ".join(read_training(frame).notes)
    assert "last column, 'fraud'" in notes
    assert "id-like: 'payment_id'" in notes


def test_ids_are_left_out_and_quantities_kept():
    n = np.arange(40)
    frame = table(
        name=[f"u{i}" for i in n], n=n[::-1] + 1, customerID=n * 7 + 900, paid=n * 7 + 900, year=n + 1980,
        price=[f"${i}.50" for i in n], zero=n * 0, country=["NO"] * 40, blank=[None] * 40,
    )  # fmt: skip
    assert read_training(frame).schema.inputs == ["paid", "year", "price", "zero"]
    assert (
        read_training(frame, options=ReadOptions(categorical=("name",))).rows.X.features[0].n_categories == 40
    )
    with pytest.raises(InputError, match="measurements written as text"):
        read_training(table(mass=[f"{i}.5 {'kg' if i % 2 else 'lb'}" for i in n]))
    with pytest.raises(InputError, match=r"No column.*id-like: 'name'"):
        read_training(frame[["name", "y"]])


@pytest.mark.parametrize("form", ["<{}", "~{} kg"])
def test_measurements_that_become_categories_are_named(form):
    def notes(levels, **options):
        frame = table(m=[form.format(10 + i % levels) for i in range(200)])
        return " ".join(read_training(frame, options=ReadOptions(**options)).notes)

    assert "read as 40 categories" in notes(40)
    assert "measurements" not in notes(3) + notes(40, categorical=("m",))


def test_blank_negatives_are_named_as_the_cause_of_one_class():
    with pytest.raises(InputError, match=r"only one class, 'x' \(1 row\), and 3 rows with no label"):
        read_training(pd.DataFrame({"a": range(4), "y": ["x", "", None, " "]}))


def test_spellings_merge_unless_kept_apart():
    frame = table(code=["ab", "AB", "ab", "NA", ""])
    merged = read_training(frame)
    np.testing.assert_array_equal(merged.rows.X.matrix().ravel(), [0, 0, 0, 1, np.nan])
    assert any("'AB' as 'ab'" in note for note in merged.notes)
    assert read_training(frame, options=ReadOptions(keep_case=("code",))).rows.X.matrix()[:4, 0].tolist() == [
        2,
        0,
        2,
        1,
    ]


def test_a_scale_with_a_recurring_word_is_a_category():
    assert read_training(table(children=["0", "1", "2", "3+"] * 3)).rows.X.features[0].n_categories == 4


@pytest.mark.parametrize(
    "text",
    ["2024-03-15", "2024/3/15", "15/03/2024", "3/15/24", "15.03.2024", "15-Mar-24", "March 15th, 2024",
     "2024-03-15T00:00:00+00:00", "3/15/2024 12:00 AM", pd.Timestamp("2024-03-15", tz="UTC")],
)  # fmt: skip
def test_date_spellings(text):
    labelled = read_training(table(on=[text, text]))
    assert labelled.rows.X.matrix()[0].tolist() == [19797, 3, 15, 4]
    timed = read_training(table(a=[1, 2], on=[text, text]), Roles(time="on"))
    assert (timed.rows.time.tolist(), timed.warnings, timed.schema.inputs) == ([19797, 19797], [], ["a"])


def test_day_and_month_are_never_swapped():
    with pytest.raises(InputError, match="`date_order="):
        read_training(table(on=["01/02/2024", "03/04/2024"]))
    schema = reloaded(read_training(table(on=["01/02/2024", "13/04/2024"])).schema)
    assert schema.transform({"on": "05/06/2024"}).matrix()[0, 1:3].tolist() == [6, 5]
    with pytest.raises(InputError, match=r"order dmy.*`date_order='mdy'`"):
        schema.transform({"on": "05/16/2024"})
    assert schema.transform({"on": "05/16/2024"}, ReadOptions(date_order="mdy")).matrix()[
        0, 1:3
    ].tolist() == [5, 16]


@pytest.mark.parametrize(("rare", "common"), [(2, 1), (-1, 1), (False, True), ("Fraud", "None"), ("1", "0")])
def test_labels_come_back_as_given(rare, common):
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "y": [common, rare, common, None]})
    labelled = read_training(frame)
    decoded = reloaded(labelled.schema).labels.decode(np.array([True, False])).tolist()
    assert (decoded, type(decoded[0])) == ([rare, common], type(rare))
    assert labelled.table.column("a").tolist() == [1, 2, 3]
    assert "Left out 1 row with no label." in labelled.notes


def test_a_third_label():
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "y": ["Yes", "No", "no", "Pending"]})
    with pytest.raises(InputError, match=r"3 labels.*`negative="):
        read_training(frame, Roles(positive="yes"))
    named = read_training(frame, Roles(positive="yes", negative="NO"))
    rest = read_training(frame, Roles(positive="yes", negative="rest"))
    assert named.schema.labelled(frame).rows.y.tolist() == [1, 0, 0]
    assert rest.schema.labelled(frame).rows.y.tolist() == [1, 0, 0, 0]
    assert rest.schema.labels.negative == "not Yes"
    assert not rest.schema.labels.agrees_with(named.schema.labels)
    with pytest.raises(InputError, match="row 4, the label 'Pending'"):
        read_training(frame[:3]).schema.labelled(frame)
    assert named.schema.labelled(frame[1:3]).rows.y.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("values", "roles", "message"),
    [
        ([1, -1, 1], Roles(weight="b"), "row 2.*zero or more"),
        ([0, 1, 1], Roles(weight="b"), "whole class"),
        (["g", "", "g"], Roles(group="b"), "row 2.*`group="),
        ([1, None, 3], Roles(time="b"), "row 2.*`time="),
        ([1, 2, 3], Roles(id="b", group="B"), "both `id=` and `group="),
        ([1, 2, 3], Roles(drop=("y",)), "names the label"),
        ([1, 2, 3], Roles(positive=5), "not a label"),
        ([1, 1, 1], Roles(target="b"), "only one class"),
        ([[1], [2], [3]], Roles(), "list values"),
    ],
)
def test_bad_roles(values, roles, message):
    with pytest.raises(InputError, match=message):
        read_training(table(a=[5, 6, 7], b=values), roles)


def test_the_training_schema_rules():
    schema = read_training(
        table(n=[1.5, 2], zip=["10", "20"], ok=["Yes", "No"]), options=ReadOptions(categorical="zip")
    ).schema
    assert schema.transform(
        pd.DataFrame({"OK": [True], "more": [0], "zip": [20.0], " n": ["3"]})
    ).matrix().tolist() == [[3, 1, 1]]
    assert schema.transform([[3, "10", "no"]]).matrix().tolist() == [[3, 0, 0]]
    assert schema.transform(pd.DataFrame(columns=["n", "zip", "ok"])).shape == (0, 3)
    with pytest.warns(ImbtkWarning, match="'zip'.*'30'"):
        assert np.isnan(schema.transform({"n": 1, "zip": 30, "ok": "no"}).matrix()[0, 1])
    with pytest.raises(InputError, match="lacks the column 'zip'"):
        schema.transform({"n": 1, "ok": "no"})
    with pytest.raises(InputError, match="row 2, column 'n': 'many'"):
        schema.transform({"n": [1, "many"], "zip": [10, 10], "ok": ["no", "no"]})
    with pytest.raises(InputError, match="2 features"):
        schema.transform(np.zeros((1, 2)))


def test_format_1_opens():
    stored = {
        "columns": [
            {"name": "n", "kind": "number", "decimal": ",", "typical": [1, 9]},
            {"name": "c", "kind": "category", "categories": ["A", "b"]},
            {"name": "d", "kind": "date", "date_order": "mdy", "parts": ["month"]},
            {"name": "y", "kind": "text", "role": "target"},
        ],
        "labels": {"positive": 1, "negative": 0, "others": "refused", "keep_case": False},
        "roles": {"target": "y"},
        "options": {},
        "sparse_width": 0,
        "by_position": False,
        "encoding": 1,
    }
    schema = restore_schema(stored)
    assert schema.transform({"n": "1.250", "c": "B", "d": "02/03/2020"}).matrix().tolist() == [[1250, 1, 2]]
    assert describe_schema(schema) == stored


def test_arrays_are_not_copied_and_keep_their_positions():
    X = np.column_stack([np.arange(30), np.zeros(30), np.full(30, np.nan)]).astype(np.float32)
    y = ["a"] * 27 + ["A"] * 3
    labelled = from_arrays(X, y)
    assert labelled.rows.X.matrix() is X
    assert (labelled.schema.labels.positive, labelled.rows.y.sum()) == ("A", 3)
    with pytest.raises(InputError, match="4 features"):
        labelled.schema.transform(np.zeros((1, 4)))
    X[0, 0] = np.inf
    assert np.isnan(from_arrays(X, y).rows.X.matrix()[0, 0])
    assert X[0, 0] == np.inf


def test_sparse_stays_sparse():
    X = sparse.eye(200, 1_000_000, format="coo")
    labelled = from_arrays(X, np.arange(200) < 10)
    assert (labelled.rows.X.matrix().format, labelled.rows.X.matrix().dtype) == ("csr", np.float32)
    assert len(json.dumps(describe_schema(labelled.schema))) < 300
    assert reloaded(labelled.schema).transform(X).matrix().nnz == 200
    small = from_arrays(sparse.eye(3), [0, 0, 1]).schema
    assert small.transform(small.example(2, 0)).shape == (2, 3)
    with pytest.raises(InputError, match="no column 'y'"):
        small.labelled(sparse.eye(3))


def test_rows_take_everything_along():
    rows = from_arrays(
        [[1], [2], [3]], [0, 0, 1], weight=[4, 5, 6], groups=["a", "b", "a"], time=[7, 8, 9]
    ).rows
    taken = rows.take([2, 0])
    assert (taken.X.matrix().ravel().tolist(), taken.weight.tolist(), taken.time.tolist()) == (
        [3, 1],
        [6, 4],
        [9, 7],
    )
    assert taken.groups[0] == taken.groups[1] != rows.groups[1]


CELLS = [
    st.floats(),
    st.integers(-(2**70), 2**70),
    st.booleans(),
    st.text(max_size=4),
    st.text("01,.-()%$e /", max_size=6),
    st.dates(),
    st.datetimes(),
    st.timedeltas(pd.Timedelta(days=-9), pd.Timedelta(days=9)),
    st.decimals(places=2, min_value=-99, max_value=99),
    st.sampled_from(["a", "A", "N/A", "1", "13/01/2020", "01/13/2020", ""]),
]


@st.composite
def frames(draw):
    n = draw(st.integers(2, 6))
    kinds = draw(st.lists(st.sampled_from([*CELLS, st.one_of(CELLS)]), min_size=1, max_size=3))
    frame = table(
        **{f"c{i}": draw(st.lists(k | st.none(), min_size=n, max_size=n)) for i, k in enumerate(kinds)}
    )
    return frame.astype(object) if draw(st.booleans()) else frame


@pytest.mark.slow
@settings(max_examples=200)
@given(frames())
@example(pd.DataFrame({"a": 0.0, "b": ["0001-01-01", None], "c": ["9999-12-31", None], "y": [1, 0]}))
def test_any_table_is_read_consistently_or_refused(frame):
    try:
        labelled = read_training(frame)
    except InputError:
        return
    schema, X = reloaded(labelled.schema), labelled.rows.X
    assert schema == labelled.schema
    np.testing.assert_array_equal(np.vstack([schema.transform(frame[i : i + 1]) for i in range(len(X))]), X)
    assert schema.labelled(frame).rows.hashes.tolist() == labelled.rows.hashes.tolist()
    assert schema.transform(schema.example(3, 0)).shape == (3, X.shape[1])
    assert np.isfinite(MatrixPreprocessor(set()).fit(X).transform(X)).all()


@pytest.mark.slow
@settings(max_examples=100)
@given(frames())
def test_dropped_columns_never_fail(frame):
    dropped = tuple(frame.columns[:-1])
    assert read_training(frame.assign(a=1.5), Roles(target="y", drop=dropped)).schema.inputs == ["a"]


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]", "Sparse[float32]", ">f4"])
def test_a_decimal_is_the_same_category_in_every_float_type(dtype):
    schema = read_training(table(a=["0.1", "0.2"]), options=ReadOptions(categorical=("a",))).schema
    assert schema.transform(pd.DataFrame({"a": [0.2, 0.1]}).astype(dtype)).matrix().tolist() == [[1], [0]]
