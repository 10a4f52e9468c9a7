import openpyxl
import pandas as pd
import pytest

from imbtk.data.io import check_output, read_table, write_table
from imbtk.errors import InputError

SUFFIXES = ["csv", "tsv.gz", "parquet", "xlsx", "jsonl"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_parts_are_joined(tmp_path, suffix):
    parts = [pd.DataFrame({"id": [None], "p": [0.5]}), pd.DataFrame({"id": ["007"], "p": [0.123456789012]})]
    write_table(iter(parts), tmp_path / f"out.{suffix}")
    table = read_table(tmp_path / f"out.{suffix}")
    assert table.column("id")[1] == "007"
    assert table.column("p").astype(float).tolist() == [0.5, 0.123456789012]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_leaves_the_old_file(tmp_path, suffix):
    def parts():
        yield pd.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(parts(), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_text_cannot_become_a_formula(tmp_path, capsys):
    frame = pd.DataFrame({"=h": ["=1+1", "-1", "-1+2", "@a"], "n": [-1, 2, 3, 4]})
    write_table([frame], None)
    assert capsys.readouterr().out == "'=h,n\n'=1+1,-1\n-1,2\n'-1+2,3\n'@a,4\n"
    write_table([frame], tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert (sheet["A2"].value, sheet["B2"].value) == ("=1+1", -1)


def test_outputs_are_checked_early(tmp_path):
    source = tmp_path / "in.csv"
    source.touch()
    (tmp_path / "link.csv").symlink_to(source)
    check_output(tmp_path / "out.csv", [source, pd.DataFrame()])
    for name, given, message in [
        ("link.csv", source, "would overwrite"),
        ("out.csv", tmp_path, "lies inside"),
        ("out.doc", source, "must end in"),
        ("new/out.csv", source, "does not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / name, [given])
