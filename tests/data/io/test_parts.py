from pathlib import Path

import pandas as pd
import pytest

from imbtk.data.io import Parts, _parts, names_folder, read_table
from imbtk.errors import InputError


def test_which_outputs_are_folders():
    Path("there.d").mkdir()
    assert all(
        map(names_folder, ["out/", "out", Path("out"), "v1.2/", "there.d", "s3://lake/out?region=a.b"])
    )
    assert not any(map(names_folder, ["out.csv", "s3://lake/out.parquet", ""]))


def test_parts_read_back_in_order(monkeypatch):
    monkeypatch.setattr(_parts, "_PART_ROWS", 4)
    parts = Parts.checked("out/", [])
    with parts.filling():
        parts.write_all(pd.DataFrame({"n": range(start, start + 2)}) for start in range(0, 46, 2))
    assert len(list(Path("out").glob("part-*.parquet"))) == 12 and Path("out/_SUCCESS").exists()
    assert read_table("out").column("n").tolist() == list(range(46))


def test_a_failure_leaves_an_empty_folder_empty():
    Path("out").mkdir()
    parts = Parts.checked("out", [])
    with pytest.raises(KeyboardInterrupt), parts.filling():
        parts.write(0, [pd.DataFrame({"n": [1]})])
        raise KeyboardInterrupt
    assert list(Path("out").iterdir()) == []


@pytest.mark.parametrize(
    ("output", "problem"),
    [
        ("full/", "not an empty folder"),
        ("full/a", "not an empty"),
        ("in/out/", "lies inside"),
        ("no/out/", "does not exist"),
    ],
)
def test_refusals(output, problem):
    Path("in").mkdir(), Path("full").mkdir(), Path("full/a").touch()
    with pytest.raises(InputError, match=problem):
        Parts.checked(output, ["in"])
