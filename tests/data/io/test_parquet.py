from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from imbtk.data.io import iter_tables, read_table
from imbtk.errors import InputError


def both_ways(path, name):
    whole = read_table(path).column(name).tolist()
    assert [value for table in iter_tables(path, rows=1) for value in table.column(name)] == whole
    return whole


@pytest.mark.parametrize(
    "moment", [datetime(9999, 12, 31), datetime(1, 1, 1), pd.Timestamp("2024-01-01 00:00:00.000000001")]
)
def test_int96_times_are_as_written(tmp_path, moment):
    column = pa.array([moment], pa.timestamp("ns" if moment.year == 2024 else "us"))
    pq.write_table(
        pa.table({"t": column}),
        tmp_path / "a.parquet",
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    assert both_ways(tmp_path / "a.parquet", "t") == [moment]


def test_parts_may_differ_harmlessly(tmp_path):
    pd.DataFrame({"c": pd.Categorical(["a"]), "n": [1]}, index=["k"]).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"n": [2.5], "c": ["b"]}).to_parquet(tmp_path / "1.parquet")
    pq.write_table(
        pa.table({"n": pa.array([3], pa.int8()), "c": pa.array(["c"], pa.string())}), tmp_path / "2.parquet"
    )
    assert read_table(tmp_path).columns == ["c", "n"]
    assert (both_ways(tmp_path, "c"), both_ways(tmp_path, "n")) == (["a", "b", "c"], [1, 2.5, 3])
    pd.DataFrame({"n": [1], "d": [1]}).to_parquet(tmp_path / "3.parquet")
    with pytest.raises(InputError, match="different columns: 'c', 'd'"):
        read_table(tmp_path)


def test_a_folders_key_may_be_stored_as_well(tmp_path):
    (tmp_path / "year=2024").mkdir()
    pd.DataFrame({"year": [2024]}).to_parquet(tmp_path / "year=2024" / "0.parquet")
    assert both_ways(tmp_path, "year") == [2024]


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
@pytest.mark.parametrize("given", ["", "table", "table/year=2024"])
def test_tables_with_stale_files_are_refused(tmp_path, log, kind, given):
    pd.DataFrame({"a": [1], "year": [2024]}).to_parquet(tmp_path / "table", partition_cols=["year"])
    (tmp_path / "table" / log).parent.mkdir()
    (tmp_path / "table" / log).touch()
    with pytest.raises(InputError, match=kind):
        read_table(tmp_path / given)
