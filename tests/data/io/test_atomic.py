"""What is written appears whole or not at all, and of two writers one is refused."""

import errno
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import imbtk
from imbtk.cli import main
from imbtk.data.io import Parts, atomic_path, write_table
from imbtk.errors import InputError
from imbtk.runtime.storage import write_model

ROWS = pd.DataFrame({"n": range(5)})


@pytest.fixture(autouse=True)
def empty_folder(own_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model():
    table = imbtk.demo_table(300)
    classifier = imbtk.ImbalancedClassifier(ensembler="single", learner="logistic", n_trials=0)
    return classifier.fit(table.drop(columns="fraud"), table["fraud"]).model_


def everything():
    return sorted(path.as_posix() for path in Path().rglob("*"))


@contextmanager
def files_of_at_most(n_bytes):
    before, no_bytecode = resource.getrlimit(resource.RLIMIT_FSIZE), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # An import would leave a cut .pyc file, which Python cannot read again.
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        sys.dont_write_bytecode = no_bytecode


@pytest.mark.parametrize(("output", "exists"), [("out.parquet", False), ("out/", False), ("out/", True)])
def test_a_second_writer_is_refused_and_the_first_loses_nothing(model, output, exists):
    if exists:
        Path(output).mkdir()

    def second_writer(stage, done, total):
        if stage == "Scored":
            with pytest.raises(InputError, match="Another process is writing"):
                imbtk.predict(model, imbtk.demo_table(200), output=output)
            refused.append(done)

    refused = []
    imbtk.predict(model, imbtk.demo_table(300), output=output, progress=second_writer)
    assert refused and len(pd.read_parquet(output)) == 300
    assert not [name for name in everything() if ".imbtk" in name]


@pytest.mark.parametrize("exists", [False, True])
def test_a_folder_that_was_filled_since_the_check_is_left_as_it_is(exists):
    if exists:
        Path("out").mkdir()
    first, second = (Parts.checked("out", []) for _ in range(2))
    with first.filling():
        first.write(0, [ROWS])
        assert not list(Path().glob("out/part*"))
    with pytest.raises(InputError, match="has just done so"), second.filling():
        second.write(0, [ROWS[:1]])
    assert everything() == ["out", "out/_SUCCESS", "out/part-000000.parquet"]
    assert pd.read_parquet("out").equals(ROWS)


def test_long_names_that_end_alike_are_different_outputs():
    first, second = (start + "é" * 120 + ".csv" for start in "ab")
    with atomic_path(first) as temporary:
        temporary.write_text("first")
        write_table([ROWS], second)
    assert everything() == [first, second]


@pytest.mark.system
def test_predict_works_again_after_kill_9(model):
    write_model(model, Path("model"))
    imbtk.demo_table(300).to_csv("rows.csv", index=False)
    Path("empty").mkdir()
    before, outputs = everything(), ["new/", "empty/", "out.csv"]
    # Each is begun inside the one before it, so that one blow stops all three in the middle of a write.
    code = f"""
import imbtk, os
outputs = {outputs}
def begin(*_):
    if not outputs:
        os.kill(os.getpid(), 9)
    imbtk.predict("model", "rows.csv", output=outputs.pop(), progress=begin)
begin()"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert [name for name in everything() if ".imbtk" not in name] == before != everything()
    for output in outputs:
        assert main(["predict", "model", "rows.csv", "--output", output]) == 0
    assert len(pd.read_parquet("new")) == len(pd.read_parquet("empty")) == len(pd.read_csv("out.csv")) == 300
    assert not [name for name in everything() if ".imbtk" in name]


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl.gz", "out.parquet", "out.xlsx", "out/"])
@pytest.mark.filterwarnings(
    "ignore::pytest.PytestUnraisableExceptionWarning"
)  # openpyxl's half-written sheet
def test_a_failed_write_names_the_path_and_leaves_nothing(model, output):
    rows = imbtk.demo_table(600)
    with (
        pytest.raises(OSError, match=rf"File too large: '\S*{output.rstrip('/')}'") as caught,
        files_of_at_most(2000),
    ):
        imbtk.predict(model, rows, output=output)
    assert caught.value.errno == errno.EFBIG and everything() == []


def test_a_failed_write_keeps_the_earlier_file():
    Path("demo.csv").write_text("earlier")
    with pytest.raises(OSError, match=r"demo\.csv"), files_of_at_most(2000):
        write_table([imbtk.demo_table(600)], "demo.csv")
    assert everything() == ["demo.csv"] and Path("demo.csv").read_text() == "earlier"


def test_an_error_about_another_file_keeps_its_path():
    with pytest.raises(FileNotFoundError, match="absent"), atomic_path("out.csv"):
        Path("absent").stat()


def test_a_scaffold_appears_whole_or_not_at_all():
    from imbtk.api.plugins import scaffold

    with (
        pytest.raises(InputError, match="imbtk-mine cannot be written: File too large"),
        files_of_at_most(700),
    ):
        scaffold("imbtk-mine", "learner")
    assert everything() == []
    scaffold("imbtk-mine", "learner")
    assert Path("imbtk-mine/src/imbtk_mine/__init__.py").exists()
