"""Files as users save them read as the clean one does, or get a message that settles the matter."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from imbtk.data.io import ReadOptions, iter_tables, read_table
from imbtk.data.schema import Roles, read_training
from imbtk.errors import InputError

CLEAN = "amount,city,y\n1234.5,Oslo,no\n-2,Bern,no\n0.25,Oslo,yes\n,Bern,no\n7,Oslo,no\n"
X = np.array([[1234.5, 1], [-2, 0], [0.25, 1], [np.nan, 0], [7, 1]], np.float32)
SEMICOLONS = CLEAN.replace(",", ";")


def assert_clean(source, save, decimal=None, **options):
    clean = read_training(save(CLEAN, "clean.csv"))
    rows = read_training(source, options=ReadOptions(**options)).rows
    np.testing.assert_array_equal(rows.X, X)
    assert rows.y.tolist() == [0, 0, 1, 0, 0]
    assert rows.hashes.tolist() == clean.rows.hashes.tolist()
    np.testing.assert_array_equal(clean.schema.transform(source, ReadOptions(decimal=decimal, **options)), X)


VARIANTS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "decimal comma": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency and brackets": CLEAN.replace("1234.5", "$1234.50").replace("-2", "($2)").replace("0.25", "25%"),
    "title": "Payments,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("no\n", "no\n,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "spaces and case": CLEAN.upper().replace(",", " , "),
    "one odd spelling": CLEAN.replace("Oslo,no", "oslo.,NO", 1),
    "spreadsheet error": CLEAN.replace("\n,", "\n#DIV/0!,"),
    "question mark": CLEAN.replace("\n,", "\n?,"),
    "repeated header": CLEAN.replace("7,", "amount,city,y\n7,"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_everyday_variants_read_as_the_clean_file(save, name):
    assert_clean(save(VARIANTS[name]), save, "," if name == "decimal comma" else None)


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (CLEAN.encode("utf-16"), "`encoding=", {"encoding": "utf-16"}),
        (CLEAN + "Total,,\n", "totals.*skip_lines=.7", {"skip_lines": (7,)}),
        (CLEAN.replace("y\n", "y\nEUR,name,no\n"), "line 2, column 'amount': 'EUR'", {"skip_lines": (2,)}),
        (CLEAN + "1,Oslo\n", "Line 7 .* 2 values", {"skip_lines": (7,)}),
        ("Payments,by city\n" + CLEAN, "`header_line=", {"header_line": 2}),
        (CLEAN.replace(",", "^"), "`separator=", {"separator": "^"}),
    ],
)
def test_the_message_names_the_option_that_settles_it(save, content, message, options):
    with pytest.raises(InputError, match=message):
        read_training(save(content))
    assert_clean(save(content), save, **options)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("a,y\n", "a.csv", "no rows"),
        (CLEAN.split("\n", 1)[1], "a.csv", "looks like data"),
        (CLEAN.replace("Bern,no", 'Bern,"no', 1), "a.csv", "quote on line 3"),
        ("a,b,y\n-,-,\n1,2,0\n3,4,1\n5,6,0\n", "a.csv", "units.*skip_lines=.2"),
        ("a,y\n$1,0\n€2,1\n", "a.csv", "another currency"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "a.csv.gz", "cut short"),
        (CLEAN, "a.csv.gz", "cannot be read"),
        (CLEAN, "a.parquet", "as Parquet"),
        (CLEAN, "a.xlsx", "workbook"),
        (CLEAN, "a.npz", "npz"),
        (CLEAN, "a.jsonl", "Line 1"),
        (CLEAN, "a.xls", "Save it as"),
    ],
)
def test_broken_files_are_refused(save, content, name, message):
    with pytest.raises(InputError, match=message):
        read_training(save(content, name))


@pytest.mark.parametrize(("decimal", "expected"), [(".", 1.234), (",", 1234)])
def test_an_ambiguous_number_is_not_guessed(save, decimal, expected):
    path = save("a;y\n1.234;0\n5;1\n")
    with pytest.raises(InputError, match=r"line 2.*1\.234 or 1234.*`decimal="):
        read_training(path)
    assert read_training(path, options=ReadOptions(decimal=decimal)).rows.X.matrix()[0, 0] == np.float32(
        expected
    )


def test_another_column_settles_the_decimal_mark(save):
    assert read_training(save("a;b;y\n1.234;0,5;0\n5;2;1\n")).rows.X.matrix()[0].tolist() == [1234, 0.5]


def test_every_format_gives_the_same_rows(save, tmp_path):
    frame = pd.read_csv(save(CLEAN))
    frame.set_axis([9, 3, 4, 1, 0]).to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_csv(tmp_path / "a.csv.xz")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    for source in tmp_path.glob("a.*"):
        assert_clean(source, save)
    polars = pl.from_pandas(frame).with_columns(pl.col("city").cast(pl.Categorical))
    for source in (frame.astype({"amount": "Float32", "city": "category"}), polars, polars.lazy()):
        assert_clean(source, save)


def test_several_sheets_need_a_choice(save, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for line in CLEAN.splitlines():
        sheet.append(line.split(","))
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="`sheet="):
        read_table(tmp_path / "a.xlsx")
    assert_clean(tmp_path / "a.xlsx", save, sheet="data")


def test_npz_images_are_flattened_and_pickles_refused(tmp_path):
    images = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)
    np.savez(tmp_path / "a.npz", X=images, y=[0, 0, 0, 1])
    labelled = read_training(tmp_path / "a.npz")
    assert labelled.table.image_shape == (2, 3)
    assert labelled.table.columns == ["x0", "x1", "x2", "x3", "x4", "x5", "y"]
    assert labelled.rows.X.matrix().tolist() == images.reshape(4, 6).tolist()
    assert labelled.schema.labelled(tmp_path / "a.npz").rows.y.tolist() == [0, 0, 0, 1]
    np.savez(tmp_path / "b.npz", X=np.array([[{}]], dtype=object))
    with pytest.raises(InputError, match="never loaded"):
        read_table(tmp_path / "b.npz")


def test_raw_values_survive(save):
    table = read_table(save("Agent ,y\n007,0\n010,1\n"))
    assert table.column(" agent").tolist() == ["007", "010"]
    assert table.take([1]).column("Agent").tolist() == ["010"]
    assert table.take([1]).digest != table.digest == table.take([0, 1]).digest
    with pytest.raises(InputError, match="Did you mean 'Agent'"):
        table.column("agnet")


def test_repeated_names(save):
    assert read_training(save("a,a,y\n1,2,0\n3,4,1\n")).schema.inputs == ["a", "a.1"]
    with pytest.raises(InputError, match="2 columns named 'y'"):
        read_training(save("a,y,y\n1,0,0\n3,1,1\n"))
    with pytest.raises(InputError, match="2 columns named 'a'"):
        read_training(save("a,y\n1,0\n3,1\n")).schema.transform(save("a,a\n1,2\n"))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "GZ"])
def test_compressed_text(save, suffix):
    compress = {"gz": gzip, "bz2": bz2, "xz": lzma}.get(suffix.lower())
    packed = (
        compress.compress(CLEAN.encode()) if compress else pa.compress(CLEAN.encode(), "zstd", asbytes=True)
    )
    assert_clean(save(packed, f"a.csv.{suffix}"), save)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.lists(st.text('a1 ,;"\n\ré', max_size=5).map("x{}".format), min_size=3, max_size=3), max_size=150
    ),
    st.sampled_from(",;§"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_any_valid_csv_is_read_with_its_line_numbers(save, monkeypatch, rows, separator, quoting):
    monkeypatch.setattr("imbtk.data.io._delimited._BLOCK_CHARACTERS", 50)
    text, lines = io.StringIO(newline=""), []
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    for row in [["a", "b", "c"], *rows]:
        lines.append(len(text.getvalue().splitlines()) + 1)
        writer.writerow(row)
    table = read_table(save(text.getvalue()), ReadOptions(separator=separator))
    assert list(map(list, zip(*map(table.column, "abc"), strict=True))) == rows
    assert [table.line(i) for i in range(len(table))] == lines[1:]


@pytest.mark.slow
@pytest.mark.parametrize("task", ["access", "readmission", "reviews", "sales", "screening", "sepsis", "sms"])
def test_raw_training_files_are_read_as_pandas_reads_them(data_dir, task):
    path = data_dir / "raw" / task / "train.csv.gz"
    expected = pd.read_csv(path, dtype=str, keep_default_na=False, skipinitialspace=True)
    table = read_table(path)
    assert table.columns == expected.columns.tolist()
    for name in table.columns:
        pd.testing.assert_series_equal(table.column(name), expected[name])


@pytest.mark.parametrize("later", ["", '9,"Rome,no\n', '9,"Rome, IT",no\n'])
def test_a_stray_quote_is_caught_whatever_follows(save, later):
    with pytest.raises(InputError, match="quote on line 3"):
        read_table(save(CLEAN.replace("Bern,no", '"Bern,no', 1) + later))


def test_a_valid_cell_of_several_lines_is_read_and_noted_only_if_shaped_like_rows(save):
    prose = read_table(save('a,review,y\n1,"Nice.\nSoft, warm, cheap",0\n2,x,1\n'))
    assert (prose.column("review")[0], prose.line(1), prose.notes) == ("Nice.\nSoft, warm, cheap", 4, [])
    rows = read_table(save('a,size,y\n1,"big,0\n2,small,0\n3,12",1\n'))
    assert len(rows) == 1 and "line 2" in rows.notes[0]


def test_no_record_vanishes_without_a_count(save):
    tables = list(iter_tables(save('v\n1\n\n""\n2\n \n'), rows=2))
    assert [cell for table in tables for cell in table.column("v")] == ["1", "", "", "2", ""]
    assert read_table(save("a,b\n1,2\n,\n\n3,4\n,\n\n")).notes == ["Skipped 2 empty rows of table.csv."]


@pytest.mark.parametrize("option", [{"no_header": True}, {"header": False}])
def test_a_file_without_a_header(save, option):
    path, options = save(CLEAN.split("\n", 1)[1]), ReadOptions(**option)
    with pytest.raises(InputError, match="`no_header=True`"):
        read_table(path)
    labelled = read_training(path, options=options)
    assert labelled.table.columns == ["x0", "x1", "x2"] and labelled.table.place(0) == "line 1"
    np.testing.assert_array_equal(labelled.rows.X, X)
    for schema in (labelled.schema, read_training(save(CLEAN, "named.csv")).schema):
        np.testing.assert_array_equal(schema.transform(path, options), X)
        np.testing.assert_array_equal(schema.transform(save("7,Oslo\n", "new.csv"), options), X[-1:])


def test_commas_part_names_unless_a_column_has_them():
    table = read_table(pd.DataFrame({"a": [1, 2], "b": [3, 5], "size, cm": [1, 1], "y": [0, 1]}))
    assert table.names(["A, b", "size, cm"]) == table.names(["a,b,size, cm"]) == ["a", "b", "size, cm"]
    with pytest.raises(InputError, match="no column 'c', given with `keep=`"):
        table.names(["a,c"], "keep")
    options = read_training(table, options=ReadOptions(categorical="a,b", keep_case="a,b")).schema.options
    assert options.categorical == options.keep_case == ("a", "b")


def test_containers_keep_every_digit():
    long = 2**53 + 1
    assert read_table([{"id": long}, {"id": None}]).column("id").tolist() == [long, None]
    frame = pl.DataFrame({"a": [10**20 + 1, None], "b": [2**127 - 1, 0]}, {"a": pl.Int128, "b": pl.Int128})
    table = read_table(frame.lazy())
    assert table.column("a").tolist() == [10**20 + 1, None] and int(table.column("b")[0]) == 2**127 - 1


def test_a_named_index_is_a_column_and_an_unnamed_one_is_not():
    frame = pd.DataFrame({"a": [1, 2]}, index=[7, 9])
    assert read_table(frame).columns == ["a"]
    assert read_table(frame.rename_axis("k")).column("k").tolist() == [7, 9]


def test_streams_keep_order_and_row_numbers(save, tmp_path):
    frame = pd.DataFrame({"a": range(10), "part": [1] * 6 + [2] * 4})
    frame.to_parquet(tmp_path / "folder", partition_cols=["part"])
    for source, sizes in ((tmp_path / "folder", [4, 2, 4]), (save(frame.to_csv(index=False)), [4, 4, 2])):
        tables = list(iter_tables(source, rows=4))
        assert [len(table) for table in tables] == sizes
        for name in frame:
            assert [int(value) for table in tables for value in table.column(name)] == frame[name].tolist()
    assert tables[2].place(0) == "line 10"
    frame[:0].to_parquet(tmp_path / "none.parquet")
    assert [len(table) for table in iter_tables(tmp_path / "none.parquet")] == [0]


def test_a_table_beyond_memory_is_refused(save, monkeypatch):
    monkeypatch.setattr("imbtk.data.io._limits.memory_bytes", lambda: 100)
    with pytest.raises(InputError, match="5 rows of 3 columns"):
        read_table(save(CLEAN))


@pytest.mark.parametrize(
    ("name", "target", "shape", "n_positive", "n_missing"),
    [("bank.csv", "y", (4521, 16), 521, 0), ("Telco-Customer-Churn.csv", "churn", (7043, 19), 1869, 11)],
)
def test_public_tables(data_dir, name, target, shape, n_positive, n_missing):
    rows = read_training(data_dir / "tables" / name, Roles(target=target)).rows
    assert (rows.X.matrix().shape, rows.y.sum(), np.isnan(rows.X).sum()) == (shape, n_positive, n_missing)


@pytest.mark.parametrize(
    "content",
    [
        "1.5,?,3,0\n2.5,4,3,1\n0.5,7,2,0\n",
        "0,1,NA\n2,0,4\n1,1,5\n",
        "1.5\t\\N\t0\n2.5\t4\t1\n",
        "1.5,.q,0\n2.5,4,1\n",
        "p,x,s\ne,x,y\np,b,s\n",
    ],
)
def test_a_first_row_of_data_is_not_taken_for_names(save, content):
    with pytest.raises(InputError, match="`no_header=True`"):
        read_table(save(content), ReadOptions(missing=[".q"]))


@pytest.mark.parametrize(
    "content",
    [
        '"a" "b c"\n"1" 0.5 "x, y"\n"2" NA "z, z"\n',
        '"a","b c"\n"1",0.5,"x, y"\n"2",NA,"z, z"\n',
        "a\tb c\nfirst\t0.5\tx, y\nsecond\tNA\tz, z\n",
        '"a" "b c"\n0.5 "x, y"\nNA "z, z"\n',
    ],
)
def test_what_r_writes_with_write_table(save, content):
    table = read_table(save(content, "table.txt"))
    assert [name for name in table.columns if name != "Unnamed: 0"] == ["a", "b c"]
    assert (table.column("a").tolist(), table.column("b c").tolist()) == (["0.5", "NA"], ["x, y", "z, z"])


def test_spaces_part_cells_only_where_nothing_else_does(save):
    assert read_table(save("a b y\n1 2 0\n3 4 1\n")).columns == ["a", "b", "y"]
    assert read_table(save("full name\nAnn Lee\nBo Li\n")).columns == ["full name"]
    assert read_table(save("a b c,y\nd e f,0\ng h i,1\n")).columns == ["a b c", "y"]
    with pytest.raises(InputError, match="has 3 values"):  # These are decimal commas, and no row names.
        read_table(save("id,amount\n1,17,5\n2,3,25\n"))
