"""Reading from and writing to a real S3 server on loopback."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import requests
from deltalake import write_deltalake
from pandas.testing import assert_frame_equal
from pyarrow import fs

import imbtk
from imbtk.cli._project import run
from imbtk.data.io import Parts, read_table
from imbtk.errors import InputError


@pytest.fixture
def s3(free_port, monkeypatch):
    """Arrow's file system for a server with the bucket `lake`, at which the environment points too."""
    pytest.importorskip("moto")
    endpoint = f"http://127.0.0.1:{free_port}"
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_PROFILE", "AWS_SESSION_TOKEN", "MLFLOW_S3_ENDPOINT_URL"):
        monkeypatch.delenv(name, raising=False)
    settings = {
        "ENDPOINT_URL": endpoint,
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "REGION": "us-east-1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(free_port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(900):
                with contextlib.suppress(requests.ConnectionError):
                    requests.put(f"{endpoint}/lake", timeout=60).raise_for_status()
                    break
                assert server.poll() is None
                time.sleep(0.1)
            yield fs.S3FileSystem(
                access_key="test", secret_key="test", region="us-east-1", endpoint_override=endpoint
            )
        finally:
            server.kill()


@pytest.mark.system
def test_training_and_predicting_on_s3(s3, folder, quick, trained, saved, payments):
    for file in Path(folder).iterdir():
        fs.copy_files(str(file), f"lake/payments/{file.name}", destination_filesystem=s3)
    result = imbtk.train("s3://lake/payments", **quick, objective="top=2%")
    assert result.metrics == trained.metrics and result.data == trained.data

    with s3.open_output_stream("lake/new.csv.gz") as file:
        file.write(payments.head(500).to_csv(index=False).encode())
    expected = imbtk.predict(trained.model, payments.head(500))
    # As `mlflow run` calls it.
    assert run(["predict", saved, "s3://lake/new.csv.gz", "--output=s3://lake/scores/"]) == 0
    assert_frame_equal(pd.read_parquet("lake/scores", filesystem=s3), expected)
    assert s3.get_file_info("lake/scores/_SUCCESS").is_file
    imbtk.predict(trained.model, "s3://lake/new.csv.gz", output="s3://lake/scores.csv")
    assert_frame_equal(pd.read_csv(s3.open_input_file("lake/scores.csv")), expected)

    for source, output, problem in (
        ("s3://lake/absent.csv", None, "There is no file or folder 's3://lake/absent.csv'"),
        ("s3://lake/new.csv.gz", "s3://lake/new.csv.gz", "would overwrite the input"),
        ("s3://lake/payments", "s3://lake/payments/scores/", "lies inside the input"),
        ("s3://lake/new.csv.gz", "s3://lake/scores/", "is not an empty folder"),
        ("s3://lake/new.csv.gz", "s3://absent/scores/", "cannot be written"),
    ):
        with pytest.raises(InputError, match=problem):
            imbtk.predict(trained.model, source, output=output)

    # Two writers begin at once, where a third was killed.
    s3.open_output_stream("lake/both/.imbtk-killed/part-000000.parquet").close()
    slow, quick_one = (Parts.checked("s3://lake/both/", []) for _ in range(2))
    with pytest.raises(InputError, match="Another process"), slow.filling():
        slow.write(0, [expected[:1]])
        with quick_one.filling():
            quick_one.write(0, [expected])
        slow.write(1, [expected[:1]])
    assert_frame_equal(pd.read_parquet("lake/both", filesystem=s3), expected)
    left = s3.get_file_info(fs.FileSelector("lake/both", recursive=True))
    assert sorted(info.base_name for info in left) == ["_SUCCESS", "part-000000.parquet"]


@pytest.mark.system
def test_a_partition_of_a_delta_table_on_s3(s3):
    rows = pd.DataFrame({"n": [1, 2, 3, 4], "region": ["eu", "eu", "eu", "us"]})
    for mode in ("error", "overwrite"):
        write_deltalake("table", rows, partition_by=["region"], mode=mode)
    fs.copy_files(str(Path("table").absolute()), "lake/table", destination_filesystem=s3)
    assert read_table("s3://lake/table/region=eu").column("n").tolist() == [1, 2, 3]
    s3.move("lake/table/_delta_log/00000000000000000000.json", "lake/table/.hoodie/hoodie.properties")
    s3.delete_dir("lake/table/_delta_log")
    with pytest.raises(InputError, match="Hudi"):
        read_table("s3://lake/table/region=eu")
