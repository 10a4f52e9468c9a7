"""Real SQLite and PostgreSQL databases as sources."""

import traceback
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
