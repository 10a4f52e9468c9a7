"""Real SQLite and PostgreSQL databases as sources."""

import getpass
import shutil
import subprocess
import time
import traceback
from contextlib import suppress
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

import imbtk
from imbtk.cli import main
from imbtk.data.io import ReadOptions, iter_tables, read_table
from imbtk.errors import InputError

ODD_NAME = 'Pay "ments"; 5% --'


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.system)])
def url(request):
    return "sqlite:///rows.db" if request.param == "sqlite" else request.getfixturevalue("postgres")


def execute(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))


def test_values_names_and_batches_and_that_nothing_is_written(url):
    quoted = '"' + ODD_NAME.replace('"', '""') + '"'
    execute(
        url,
        f"create table {quoted} (k int primary key, id bigint, v double precision, t text)",
        f"insert into {quoted} values (3, null, null, null), "
        "(1, 9007199254740993, 0.1234567890123456, 'a:b'), (2, 1, 2, 'Ł')",
    )
    options = ReadOptions(table=ODD_NAME)
    table = read_table(url, options)
    assert (
        table.column("id").tolist() == [9007199254740993, 1, pd.NA]
        and table.column("v")[0] == 0.1234567890123456
    )
    parts = list(iter_tables(url, options, rows=2))
    assert [part.column("k").tolist() for part in parts] == [[1, 2], [3]] and parts[1].place(0) == "row 3"
    schema = "main" if url.startswith("sqlite") else "public"
    assert read_table(url, ReadOptions(table=f"{schema}.{ODD_NAME}")).digest == table.digest
    assert read_table(url, ReadOptions(query=f"select k from {quoted} where t like '%:b';")).column(
        "k"
    ).tolist() == [1]
    assert len(read_table(url, ReadOptions(query=f"select k from {quoted} where k > 5"))) == 0

    for query in (
        f"delete from {quoted} returning k",
        f"with gone as (delete from {quoted} returning k) select * from gone",
        f"select 1; commit; drop table {quoted}; commit",
        "vacuum into 'copy.db'",
    ):
        with pytest.raises(InputError, match="cannot be read"):
            read_table(url, ReadOptions(query=query))
    for wrong, message in [
        ({"table": "x; drop table y"}, "no table .* 'Pay"),
        ({}, "needs `table=` or `query=`"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(url, ReadOptions(**wrong))
    assert read_table(url, options).digest == table.digest and not Path("copy.db").exists()


@pytest.mark.slow
def test_train_and_predict_give_what_a_file_gives_and_keep_the_password_secret(url, capsys):
    frame = imbtk.demo_table(500)
    frame.to_sql("payments", sa.create_engine(url, poolclass=sa.NullPool), index=False)
    frame.to_csv("rows.csv", index=False)
    imbtk.demo_table(300, 1).to_csv("test.csv", index=False)
    quick = ["--target=fraud", "--trials=0", "--no-control", "--ensembler=single", "--learner=logistic"]
    assert main(["train", url, "--table=payments", "--test-data=test.csv", "--register=m", *quick]) == 0
    model = "models:/m/1"
    assert main(["predict", model, url, "--query=select * from payments", "--output=db.csv"]) == 0
    assert main(["predict", model, "rows.csv", "--output=file.csv"]) == 0
    assert Path("db.csv").read_text() == Path("file.csv").read_text()
    assert imbtk.evaluate(model, url, table="payments").n_trained_on == 500
    assert (
        main(
            [
                "promote",
                "m",
                "--version=1",
                f"--data={url}",
                "--table=payments",
                "--keep-seen-rows",
                "--force=a test",
            ]
        )
        == 0
    )
    for source in (url, "rows.csv"):
        assert main(["retrain", model, source, "--no-control", "--no-report"]) == 0
    assert "s3cret" not in "".join(capsys.readouterr())
    assert not [path for path in Path().rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]


def test_postgres_types_come_back_unchanged(postgres):
    query = "select 12345678901234567890.123456789 as n, '\\x00ff'::bytea as b, date '9999-12-31' as d"
    table = read_table(postgres, ReadOptions(query=query))
    found = [table.column(name)[0] for name in "nbd"]
    assert (
        found[:2] == [Decimal("12345678901234567890.123456789"), b"\0\xff"] and str(found[2]) == "9999-12-31"
    )


def test_sqlite_columns_of_mixed_types_and_a_path_in_place_of_the_url():
    execute("sqlite:///a b.db", "create table t (v)", "insert into t values (9007199254740993), (0.5), ('x')")
    assert read_table("a b.db", ReadOptions(table="t")).column("v").tolist() == [9007199254740993, 0.5, "x"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sqlite:///absent.db", "no SQLite file"),
        ("postgresql://u:s3cret@127.0.0.1:{port}/d", "cannot be read"),
        ("postgres://u@127.0.0.1:{port}/d?password=s3cret", "cannot be read"),
        ("postgresql://u:a@s3cret@127.0.0.1:{port}/d", "%40"),
        ("postgresql://u:s3cret/d", "not of the form"),
        ("nosuch://u:s3cret@127.0.0.1:{port}/d", "knows no database"),
        ("mlflow.csv", "need a database"),
    ],
)
def test_failures_are_clear_and_show_no_password(source, message, free_port):
    with pytest.raises(InputError, match=message) as raised:
        read_table(source.format(port=free_port), ReadOptions(table="t"))
    assert "s3cret" not in "".join(traceback.format_exception(raised.value))
    assert not Path("absent.db").exists()


def test_postgres_infinities_are_missing_and_its_url_needs_no_driver(postgres):
    query = "select t::date as d, t::timestamp as s, t::timestamptz as z from "
    query += "unnest(array['infinity', '-infinity', '2024-01-02']) t"
    table = read_table(postgres.replace("+psycopg", ""), ReadOptions(query=query))
    for name in "dsz":
        assert table.column(name).isna().tolist() == [True, True, False]
        assert str(table.column(name)[2]).startswith("2024-01-02")


def test_a_large_postgres_table_without_a_key_begins_at_its_first_row(postgres):
    # Scans of a table of over a quarter of the shared buffers begin where the last one stopped.
    execute(
        postgres,
        "create unlogged table t as select n, repeat('x', 1000) as pad from generate_series(1, 40000) n",
    )
    for _ in range(2):
        assert next(iter_tables(postgres, ReadOptions(table="t"), 10_000)).column("n")[0] == 1


def test_duckdb():
    execute(
        "duckdb:///shop.duckdb",
        "create schema sales",
        "create table sales.t (k int primary key, v decimal(20, 2))",
        "insert into sales.t values (1, 123456789012345678.25), (2, null)",
    )
    table = read_table("duckdb:///shop.duckdb#table=sales.t")
    assert table.column("v").tolist() == [Decimal("123456789012345678.25"), None]
    for source, message in [
        ("shop.duckdb#query=delete from sales.t", "read-only"),
        ("shop.duckdb#table=u", "has no table 'u'"),
        ("absent.duckdb#table=t", "cannot be read"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(f"duckdb:///{source}")
    assert not Path("absent.duckdb").exists()


@pytest.fixture
def mysql(free_port, missing, tmp_path):
    """The URL of an empty MariaDB server on loopback, which drops a client that does not read for a second."""
    if not (program := shutil.which("mariadbd") or shutil.which("/usr/sbin/mariadbd")):
        missing("MariaDB")
    (tmp_path / "data" / "shop").mkdir(parents=True)
    command = [program, "--no-defaults", f"--datadir={tmp_path}/data", f"--user={getpass.getuser()}"]
    command += ["--bind-address=127.0.0.1", f"--port={free_port}", "--socket=socket", "--skip-grant-tables"]
    url = f"mysql+pymysql://imbtk@127.0.0.1:{free_port}/shop"
    with subprocess.Popen([*command, "--net-write-timeout=1"], stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(900):
                with suppress(sa.exc.OperationalError):
                    execute(url, "select 1")
                    break
                assert server.poll() is None
                time.sleep(0.1)
            yield url
        finally:
            server.kill()


@pytest.mark.system
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_mysql_types_and_streaming(mysql):
    execute(
        mysql,
        "set sql_mode = ''",
        "create table t (k int primary key, flag bit(1), bits bit(9), day date)",
        "insert into t values (2, 0, 256, '0000-00-00'), (1, 1, 1, '2024-01-02'), (3, null, 0, null)",
    )
    table = read_table(mysql.replace("+pymysql", ""), ReadOptions(table="t"))
    assert table.column("flag").tolist() == [True, False, None] and table.column("bits").tolist() == [
        1,
        256,
        0,
    ]
    assert table.column("day").tolist() == [date(2024, 1, 2), None, None]
    with pytest.raises(InputError, match="READ ONLY"):
        read_table(mysql, ReadOptions(query="delete from t returning k"))

    long = "select seq, repeat('x', 1000) from seq_1_to_{}"
    assert len(next(iter_tables(mysql, ReadOptions(query=long.format(10**6)), 100))) == 100
    sent = read_table(mysql, ReadOptions(query="show global status like 'Bytes_sent'")).column("Value")[0]
    assert int(sent) < 10**8  # of over 10**9

    tables = iter_tables(mysql, ReadOptions(query=long.format(40_000)), 100)
    n_rows = len(next(tables))
    time.sleep(3)
    assert n_rows + sum(map(len, tables)) == 40_000
