"""`mlflow.pyfunc.spark_udf` on a local Spark. `make test-spark` runs this."""

import re
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pyspark.sql import SparkSession
from pyspark.sql.functions import struct

import imbtk

QUICK = {"trials": 0, "control": False, "report": False}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.chdir(tmp_path_factory.mktemp("spark"))
        settings = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
        settings |= {"spark.sql.session.timeZone": "UTC"}
        # Batches of a few rows, in which a column may be all gaps.
        settings |= {"spark.sql.execution.arrow.maxRecordsPerBatch": "20"}
        with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def table():
    """Codes, text, dates, times with a zone, decimals, flags and whole numbers, with gaps."""
    rows, rng = imbtk.demo_table(1500, raw=True), np.random.default_rng(0)
    fraud, gap = rows["fraud"] == "yes", rng.random(1500) < 0.2
    return rows.assign(
        on=(np.datetime64("2024-01-01") + rng.integers(300, size=1500) + 40 * fraud.to_numpy()).astype(
            object
        ),
        items=pd.array(rng.integers(5, size=1500) + 2 * fraud, "Int64"),
        abroad=pd.array(rng.random(1500) < 0.2 + 0.4 * fraud, "boolean"),
        at=pd.Timestamp("2024-01-01", tz="Asia/Tokyo")
        + pd.to_timedelta(rng.integers(16, size=1500) + 6 * fraud, "h"),
        branch=rng.integers(100, 110, size=1500) + fraud,
    ).assign(**{name: lambda own, name=name: own[name].mask(gap) for name in ("items", "abroad", "note")})


def stored(spark, rows):
    rows.assign(n=range(len(rows))).to_parquet("rows.parquet")
    return spark.read.parquet(str(Path("rows.parquet").absolute()))


def collected(frame):
    return pd.DataFrame([row.scored.asDict() for row in frame.orderBy("n").collect()])


def test_the_manuals_example_scores_as_predict_does(spark, table):
    uri = imbtk.train(table, "fraud", categorical="branch", **QUICK).model_uri
    new = table.head(200).drop(columns="fraud").iloc[:, ::-1]
    new.loc[:39, ["items", "abroad", "note", "on"]] = None
    page = (Path(__file__).parents[2] / "docs" / "scale.md").read_text()
    names = {"spark": spark, "model_uri": uri, "payments": stored(spark, new)}
    example = re.search(r"```py\n(.*?)```", page, re.DOTALL)[1]
    exec(example.replace("model_uri)", 'model_uri, params={"time_zone": "UTC"})'), names)
    expected = imbtk.predict(uri, "rows.parquet")
    assert_frame_equal(collected(names["scored"]), expected)

    udf = mlflow.pyfunc.spark_udf(spark, uri, params={"probability_threshold": 0.5, "time_zone": "UTC"})
    found = collected(names["payments"].withColumn("scored", udf()))
    assert (found["prediction"] == "yes").tolist() == (expected["probability"] > 0.5).tolist()


@pytest.mark.parametrize("labels", [(0, 1), (False, True)])
def test_labels_keep_their_type_and_names_may_be_awkward(spark, table, labels):
    rows = table[["amount", "items"]].set_axis(["area m²", "n.items"], axis=1)
    result = imbtk.train(rows.assign(y=np.where(table["fraud"] == "yes", *labels[::-1])), "y", **QUICK)
    frame, udf = stored(spark, rows.head(50)), mlflow.pyfunc.spark_udf(spark, result.model_uri)
    found = collected(frame.withColumn("scored", udf(struct("*"))))
    assert_frame_equal(found, result.model.predict_frame(rows.head(50)), check_dtype=False)
    assert found["prediction"].dtype == np.array(labels).dtype
