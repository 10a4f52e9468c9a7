"""`predict` with reasons, as a worklist, and what it says of its work."""

import io
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import imbtk
from imbtk.cli import _output, main
from imbtk.cli._project import command_line
from imbtk.data.io import iter_tables
from imbtk.errors import ImbtkWarning, InputError
from imbtk.runtime.storage import write_model

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "risk": RNG.normal(size=300).round(1),
        "amount": RNG.integers(1, 500, 300),
        "shop": RNG.choice(["=cmd()", "b", "c"], 300),
    },
    index=[f"r{i}" for i in range(300)],
)
LABELS = np.where(ROWS["risk"] + 2 * (ROWS["shop"] == "=cmd()") + RNG.normal(size=300) > 2.2, "yes", "no")


def fitted(**options):
    return imbtk.ImbalancedClassifier("single", "logistic", n_trials=0, random_state=0, **options).fit(
        ROWS, LABELS
    )


@pytest.fixture(scope="module")
def model():
    """It has two columns, and so a worklist has two reasons."""
    return fitted(drop="amount").model_


@pytest.fixture
def in_pieces(monkeypatch):
    monkeypatch.setattr("imbtk.api.predict.iter_tables", partial(iter_tables, rows=70))
    # A reason quotes a file as it is written, and a frame's 2.0 as 2.
    ROWS.rename_axis("id").to_csv("rows.csv", float_format=lambda value: f"{value + 0:g}")


def test_a_worklist_has_the_flagged_rows_by_score_and_then_in_order(model):
    everything, work = model.predict_frame(ROWS, reasons=2), imbtk.predict(model, ROWS, worklist=True)
    expected = sorted(
        np.flatnonzero(everything["prediction"] == "yes"), key=lambda i: -everything["score"].iloc[i]
    )
    assert work["score"].duplicated().any() and work["row"].tolist() == [i + 1 for i in expected]
    assert work["rank"].tolist() == list(range(1, len(work) + 1))
    pd.testing.assert_frame_equal(work.iloc[:, 2:], everything.iloc[expected])


@pytest.mark.parametrize("options", [{}, {"top": 9}, {"top": "10%"}, {"probability_threshold": 0.6}])
def test_pieces_of_a_file_give_the_same_worklist(model, in_pieces, options):
    whole = imbtk.predict(model, ROWS, worklist=True, reasons=1, **options)
    work = imbtk.predict(model, "rows.csv", worklist=True, reasons=1, keep="id", **options)
    assert list(work)[:3] == ["rank", "id", "prediction"] and work["id"].tolist() == whole.index.tolist()
    pd.testing.assert_frame_equal(work.iloc[:, 2:].set_axis(whole.index), whole.iloc[:, 2:])
    everything = imbtk.predict(model, "rows.csv", reasons=1, **options)
    assert (everything["prediction"] == "yes").sum() == len(work)
    assert everything["reason_1"][work.index].equals(work["reason_1"])


def test_under_costs_urgency_is_the_expected_loss():
    model, rows = fitted(objective="cost=amount:20").model_, ROWS.astype({"amount": float})
    loss = model.predict_frame(rows)["probability"] * rows["amount"]
    work = imbtk.predict(model, rows, worklist=True, reasons=0)
    assert work["expected_loss"].is_monotonic_decreasing and not work["score"].is_monotonic_decreasing
    assert work["expected_loss"].tolist() == pytest.approx(loss[work.index].tolist())
    top = imbtk.predict(model, rows, top=5)
    assert set(top.index[top["prediction"] == "yes"]) == set(loss.nlargest(5).index)
    assert imbtk.predict(model, rows, worklist=True, score_threshold=0.5)["score"].is_monotonic_decreasing

    rows.loc[surest := work["score"].idxmax(), "amount"] = np.nan
    with pytest.warns(ImbtkWarning):
        assert imbtk.predict(model, rows, worklist=True, reasons=0).index[-1] == surest


def test_a_workbook_is_ready_to_work_in(model):
    imbtk.predict(model, ROWS, worklist=True, keep="amount", output="work.xlsx")
    sheet, work = openpyxl.load_workbook("work.xlsx").active, imbtk.predict(model, ROWS, worklist=True)
    columns = {column[0].value: column for column in sheet.columns}
    assert (
        sheet.freeze_panes == "A2" and sheet.auto_filter.ref == f"A1:K{len(work) + 1}" and sheet["A1"].font.b
    )
    assert [cell.value for cell in columns["probability"][1:]] == work["probability"].tolist()
    assert columns["probability"][1].number_format == "0.0%" and sheet.column_dimensions["H"].width > 15
    values = [cell for name in ("reason_1_value", "reason_2_value") for cell in columns[name]]
    assert {cell.data_type for cell in values if cell.value == "=cmd()"} == {"s"}


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_worklist_of_no_rows_has_its_columns(model, suffix):
    imbtk.predict(model, ROWS, worklist=True, score_threshold=2, output=f"work.{suffix}")
    read = partial(pd.read_excel, engine="openpyxl") if suffix == "xlsx" else getattr(pd, f"read_{suffix}")
    found = read(f"work.{suffix}")
    assert found.empty and list(found) == list(imbtk.predict(model, ROWS, worklist=True))


@pytest.mark.parametrize("name", ["rank", "reason_2_value"])
def test_a_kept_column_cannot_take_a_name_of_the_result(model, name):
    rows = ROWS.assign(**{name: 1})
    assert name in imbtk.predict(model, rows, keep=name)
    with pytest.raises(InputError, match="would clash"):
        imbtk.predict(model, rows, keep=name, worklist=True)


def test_the_command_counts_apart_from_its_rows(model, in_pieces, capsys, monkeypatch):
    write_model(model, Path("model"))
    n = (model.predict(ROWS) == "yes").sum()
    flagged = f"Flagged {n} of 300 rows ({n / 300:.1%}).\n"
    assert main(["predict", "model", "rows.csv", "--output", "all.csv"]) == 0
    assert capsys.readouterr() == (f"{flagged}Wrote all.csv.\n", "")

    monkeypatch.setattr(_output, "_QUIET_SECONDS", 0)
    assert main(command_line(["predict", "model", "rows.csv", "--worklist", "true", "--reasons", "1"])) == 0
    out, err = capsys.readouterr()
    assert pd.read_csv(io.StringIO(out)).shape == (n, 8)
    assert err.startswith("Scored 70 rows\n") and err.endswith(f"Explained {n} rows\n{flagged}")
