"""The flagged rows that a report shows."""

import re
from html import unescape

import mlflow
import numpy as np
import pandas as pd
import pytest

import imbtk

MARKUP = "<img src=x>"


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"outer_folds": 2}, {"real_example": False}], ids=str)
def test_real_rows_are_shown_as_text_with_their_lines_unless_refused(options):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"<b>size": rng.normal(size=400).round(6), "shop": rng.choice([MARKUP, *"abcd"], 400)}
    )
    rows["y"] = rows["<b>size"] + 2 * (rows["shop"] == MARKUP) + rng.normal(size=400) > 2.2
    rows.to_csv("rows.csv", index=False)
    quick = {"ensembler": "single", "learner": "logistic", "trials": 0, "control": False}
    result = imbtk.train("rows.csv", "y", **quick, **options)
    page = mlflow.artifacts.load_text(f"runs:/{result.run_id}/report.html")
    shown = re.findall(r"<th>line (\d+)<small>(.*?)</small>(.*?)</tr>", page, re.DOTALL)
    assert MARKUP not in page and "<b>size" not in page
    if "real_example" in options:
        assert not shown and not any(str(value) in page for value in rows["<b>size"])
        return
    picked = rows.iloc[[int(line) - 2 for line, _, _ in shown]]
    frame = result.model.predict_frame(picked, reasons=1)
    assert len(frame) == 5 and frame["prediction"].all() and frame["score"].is_monotonic_decreasing
    assert [outcome == "found" for _, outcome, _ in shown] == picked["y"].tolist()
    firsts = [list(map(unescape, re.findall("<bdi>(.*?)</bdi>", cells)[:2])) for _, _, cells in shown]
    assert firsts == frame[["reason_1", "reason_1_value"]].to_numpy().tolist()
    assert ("has seen these rows" in page) == ("outer_folds" in options)
