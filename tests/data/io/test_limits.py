"""Small files that would take much memory are refused while they are read."""

import gzip
import tracemalloc

import pytest

from imbtk.data.io import iter_tables, memory_bytes, read_table
from imbtk.errors import InputError

MIB = 2**20


@pytest.mark.parametrize(
    ("name", "start", "piece"),
    [
        ("a.csv.gz", "a,y\n", "x" * MIB),
        ("a.csv.gz", "a,y\n", ("x" * 100_000 + ",1\n") * 10),
        ("a.jsonl.gz", "", '{"a": "' + "x" * MIB + '"}\n'),
        ("a.gz", "1 1:", "1" * MIB),
    ],
    ids=["one line", "long cells", "json", "libsvm"],
)
def test_a_file_that_expands_to_gigabytes(save, name, start, piece):
    path = save(gzip.compress(start.encode()) + gzip.compress(piece.encode()) * 8000, name)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="100 times the compressed size"):
            read_table(path)
        assert tracemalloc.get_traced_memory()[1] < 200 * MIB
    finally:
        tracemalloc.stop()


def test_long_lines_and_cells(save):
    with pytest.raises(InputError, match="line of over 16,777,216 bytes"):
        read_table(save("a,y\n" + "x" * 18 * MIB))
    for n_before in (0, 200):
        start = "a,y\n" + "1,2\n" * n_before
        assert len(read_table(save(start + "é" * 131_072 + ",1\n"))) == n_before + 1
        with pytest.raises(InputError, match="cell of over 131,072"):
            read_table(save(start + "x" * 131_073 + ",1\n"))


def test_text_counts_by_its_bytes_and_streams_in_small_chunks(save, monkeypatch):
    monkeypatch.setattr("imbtk.data.io._limits.memory_bytes", lambda: MIB)
    monkeypatch.setattr("imbtk.data.io._delimited._BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr("imbtk.data.io._limits._PIECE_BYTES", 10_000)
    path = save("a,y\n" + ("x" * 500 + ",1\n") * 3000)
    with pytest.raises(InputError, match="needs at least"):
        read_table(path)
    assert sum(map(len, iter_tables(path))) == 3000


@pytest.mark.parametrize("opening", ["[", '{"a":'])
def test_deep_json_is_refused_but_brackets_in_text_are_not(save, opening):
    with pytest.raises(InputError, match=r"Line 2 .* limit of 100 levels"):
        read_table(save('{"a": 1}\n{"a": ' + opening * 20_000, "a.jsonl"))
    assert read_table(save('{"a": "' + "[" * 200 + '"}', "a.jsonl")).column("a")[0] == "[" * 200


def test_a_cell_far_below_a_table_is_counted_before_the_sheet_is_read(workbook, monkeypatch):
    monkeypatch.setattr("imbtk.data.io._limits.memory_bytes", lambda: 10 * MIB)
    top = '<row r="1"><c r="A1" t="str"><v>a</v></c></row><row r="2"><c r="A2"><v>1</v></c></row>'
    assert len(read_table(workbook(top + '<row r="999999"><c r="B999999" s="0"/></row>'))) == 1
    with pytest.raises(InputError, match="down to row 999,999"):
        read_table(workbook(top + '<row r="999999"><c r="B999999"><v>1</v></c></row>'))


def test_a_workbook_that_expands_too_far(workbook, monkeypatch):
    monkeypatch.setattr("imbtk.data.io._limits.FREE_EXPANSION_BYTES", MIB)
    with pytest.raises(InputError, match="100 times"):
        read_table(workbook("<row><c><v>1</v></c></row>" * 200_000))


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/\n", {"memory.max": MIB}),
        ("0::/slurm/job_7/step_0\n", {"slurm/job_7/memory.max": MIB, "slurm/job_7/step_0/memory.max": "max"}),
        ("5:cpu:/other\n4:memory:/job\n", {"memory/job/memory.limit_in_bytes": MIB, "other/memory.max": 1}),
        ("4:cpuset,memory:/docker/unseen\n", {"memory/memory.limit_in_bytes": MIB}),
    ],
)
def test_the_limit_of_a_control_group_is_found(tmp_path, groups, limits):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": f"{n}\n" for name, n in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory_bytes(tmp_path) == MIB
