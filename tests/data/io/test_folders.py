"""Folders as Spark, Dask, Hive, Databricks and Delta Lake write them."""

import gzip
import json
import sys
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from imbtk.data.io import ReadOptions, iter_tables, read_table
from imbtk.errors import InputError


def put(name, **columns):
    """Writes a file in the format of its suffix, or else as Parquet. With no columns, it is empty."""
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    if not columns:
        path.touch()
    elif path.suffix == ".csv":
        pd.DataFrame(columns).to_csv(path, index=False)
    elif path.suffix == ".json":
        pd.DataFrame(columns).to_json(path, orient="records", lines=True)
    else:
        pq.write_table(pa.table(columns), path)


def values(path, name, **options):
    """The same whether the source is read whole or in pieces."""

    def of(table):
        return [None if pd.isna(value) else value for value in table.column(name)]

    whole = of(read_table(path, ReadOptions(**options)))
    assert [value for table in iter_tables(path, ReadOptions(**options), 1) for value in of(table)] == whole
    return whole


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".json", ""])
def test_parts_come_in_the_order_of_their_numbers(suffix):
    for month in (2, 10):
        for part in (1, 2, 10):
            put(f"lake/month={month}/part.{part}{suffix}", n=[100 * month + part])
    assert list(map(int, values("lake", "n"))) == [201, 202, 210, 1001, 1002, 1010]
    assert values("lake", "month") == [2, 2, 2, 10, 10, 10]


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["007", "12"], ["007", "12"]),
        (["0x10", "3"], ["0x10", "3"]),
        (["1.10", "1.20"], ["1.10", "1.20"]),
        (["a%2Fb", "b=c"], ["a/b", "b=c"]),
        (["7", "__HIVE_DEFAULT_PARTITION__"], [7, None]),
    ],
)
def test_a_folders_key_keeps_its_spelling(written, expected, suffix):
    for key in written:
        put(f"lake/_branch={key}/0{suffix}", n=[1])
    assert values("lake", "_branch") == expected


def test_what_is_no_data_is_passed_over_or_named():
    put("lake/part-0.parquet", n=[1])
    put("lake/part-1.parquet", other=pa.array([], pa.string()))
    for empty in ("part-2.parquet", "_SUCCESS", "day_$folder$"):
        put(f"lake/{empty}")
    Path("lake/.part-0.parquet.crc").write_text("crc")
    assert values("lake", "n") == [1]
    Path("lake/README.md").write_text("Payments\n")
    with pytest.raises(InputError, match=r"lake/README\.md has another format .* `format='parquet'`"):
        read_table("lake")
    assert values("lake", "n", format="parquet") == [1]
    Path("lake/part-3.parquet").write_bytes(Path("lake/part-0.parquet").read_bytes()[:-9])
    with pytest.raises(InputError, match=r"lake/part-3\.parquet cannot be read as Parquet"):
        values("lake", "n", format="parquet")


def test_a_column_without_values_may_have_any_type():
    put("lake/0.parquet", t=pa.array([None], pa.float64()), s=pa.array([None], pa.int32()))
    put("lake/1.parquet", t=[datetime(2024, 1, 2)], s=["a"])
    assert (values("lake", "t"), values("lake", "s")) == ([None, datetime(2024, 1, 2)], [None, "a"])
    put("lake/2.parquet", t=[datetime(2024, 1, 2)], s=[1.5])
    with pytest.raises(InputError, match=r"lake/2\.parquet does not fit"):
        read_table("lake")


def test_a_file_outside_the_keyed_folders_is_named():
    put("lake/year=2024/0.parquet", n=[1])
    put("lake/copy.parquet", n=[1])
    with pytest.raises(InputError, match=r"lake/copy\.parquet .*different columns: 'year'"):
        read_table("lake")


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_an_unfinished_job_is_refused(suffix):
    put(f"lake/part-0{suffix}", n=[1])
    put(f"lake/_temporary/0/task_1/part-1{suffix}", n=[2])
    with pytest.raises(InputError, match=r"_temporary/0/task_1/part-1.* has not finished"):
        read_table("lake")


def test_only_committed_files_that_were_not_replaced_are_read():
    cleared, old, new, begun = (f"part-0-tid-{job}-c000.parquet" for job in (1, 2, 3, 4))
    for n, name in enumerate((cleared, old, new), 1):
        put(f"lake/{name}", n=[n])
    put("lake/_started_3")
    Path("lake/_committed_2").write_text(json.dumps({"added": [old], "removed": []}))
    Path("lake/_committed_3").write_text(json.dumps({"added": [new], "removed": [old]}))
    assert values("lake", "n") == [1, 3]
    put("lake/_started_4"), put(f"lake/{begun}", n=[4])
    with pytest.raises(InputError, match=f"{begun} is from a job that has not finished"):
        read_table("lake")


def test_a_delta_table_gives_its_live_rows(monkeypatch):
    rows = pa.table({"n": [1, 2, 3], "branch": ["007", "007", "a b"], "day": [date(2024, 1, 2)] * 3})
    write_deltalake("lake", rows, partition_by=["branch"])
    write_deltalake("lake", rows, partition_by=["branch"], mode="overwrite")
    DeltaTable("lake").delete("n = 2")
    DeltaTable("lake").create_checkpoint()
    later = rows[:1].set_column(0, "n", [[4]]).append_column("added", [["x"]])
    write_deltalake("lake", later, mode="append", schema_mode="merge")
    found = sorted(zip(*(values("lake", name) for name in ("n", "branch", "added")), strict=True))
    assert found == [(1, "007", None), (3, "a b", None), (4, "007", "x")]
    assert values("lake/branch=007", "n") == [1, 4]
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"imbtk\[delta\]"):
        read_table("lake")


def test_a_delta_table_whose_rows_are_deleted_by_vectors_is_refused():
    write_deltalake("lake", pa.table({"n": [1]}), configuration={"delta.enableDeletionVectors": "true"})
    with pytest.raises(InputError, match="deletionVectors"):
        read_table("lake")


def test_the_format_of_a_file_whose_suffix_does_not_tell():
    frame = pd.DataFrame({"n": np.arange(3), "s": list("abc")})
    frame.to_parquet("parquet"), frame.to_parquet("parquet.csv"), frame.to_excel("book.xlsx", index=False)
    frame.to_json("records.txt", orient="records", lines=True)
    Path("book.xlsx").rename("book")
    Path("packed").write_bytes(gzip.compress(frame.to_csv().encode()))
    assert values("parquet", "s") == values("records.txt", "s") == ["a", "b", "c"]
    for name, format in [("book", "xlsx"), ("packed", "csv.gz"), ("parquet.csv", "Parquet")]:
        with pytest.raises(InputError) as raised:
            read_table(name)
        assert raised.value.options == ["format"]
        assert values(name, "s", format=format) == ["a", "b", "c"]
    with pytest.raises(InputError, match="must be one of 'parquet', 'csv'"):
        read_table("book", ReadOptions(format="orc"))
    Path("wide.csv").write_text("n,s\n1,é\n", "utf-16")
    with pytest.raises(InputError, match="encoding="):
        read_table("wide.csv")
