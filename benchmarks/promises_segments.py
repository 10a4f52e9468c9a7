"""Whether the search for weak slices finds a planted one first, and is quiet where the model is equally good everywhere.

The scores are the true probabilities, so no model is fitted. Four of the twelve columns are predictive.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from promises_table import Check
from scipy.special import expit

from imbtk.data.schema import Column
from imbtk.lifecycle.segments import find_weak_slices
from imbtk.metrics import Scored

FOUND = "a planted weak slice is found first"
QUIET = "a weak slice is reported on uniform data"
#: The columns of each slice, and its rows. They are 15% to 20% of the table.
SLICES = {
    "a category": (["region"], lambda t: t["region"] == "north"),
    "a number": (["age"], lambda t: t["age"] > 68),
    "a predictive number": (["b"], lambda t: t["b"] > 1),
    "a category and a number": (["channel", "age"], lambda t: (t["channel"] == "web") & (t["age"] > 55)),
    "two numbers": (["age", "n0"], lambda t: (t["age"] <= 45) & (t["n0"] > 0.2)),
}
UNIFORM = (
    "plain",
    "one dominant column",
    "a rare flag",
    "60 positives",
    "a riskier region",
    "weights",
    "groups",
)


def population(rng, n_rows, mode="plain"):
    """A table, and each row's log-odds. About 6% of the rows are positive, and the ROC AUC is about 0.88."""
    table = pd.DataFrame(rng.normal(size=(n_rows, 8)), columns=["a", "b", "c", "n0", "n1", "n2", "n3", "n4"])
    table["age"] = rng.integers(18, 80, n_rows).astype(float)
    table["flag"] = 1.0 * (rng.random(n_rows) < 0.03)
    table["region"] = rng.choice(["north", "south", "east", "west", "centre"], n_rows)
    table["channel"] = rng.choice(["web", "shop"], n_rows)
    if mode == "one dominant column":
        return table, 2 * table["a"].to_numpy() - 4.1
    risk = (
        1.4 * table["a"] + table["b"] + 0.7 * table["c"] + (5 if mode == "a rare flag" else 1) * table["flag"]
    )
    return table, risk.to_numpy() - 4.1


def search(table, y, risk, **more):
    columns = [Column(name, "number" if table[name].dtype == float else "category") for name in table]
    return find_weak_slices(Scored(1 * y, risk, expit(risk), risk > -2.8, **more), columns, table)


def is_found(rng, fault, where, n_rows):
    table, risk = population(rng, n_rows)
    (columns, condition), y = SLICES[where], rng.random(n_rows) < expit(risk)
    rows = condition(table).to_numpy()
    if fault == "flipped labels":
        y[rows] = ~y[rows]
    elif fault == "a fifth of the labels flipped":
        y[rows] ^= rng.random(rows.sum()) < 0.2
    else:
        y[rows] = rng.permutation(y[rows])
    if fault == "no signal, which the model has learned":
        risk[rows] = np.log(y[rows].mean() / (1 - y[rows].mean())) + rng.normal(0, 0.2, rows.sum())
    found = search(table, y, risk)
    return bool(found) and set(found[0]["columns"]) == set(columns)


def is_reported(rng, mode):
    n_rows = {"60 positives": 1_000, "weights": 40_000, "groups": 1_000}.get(mode, 5_000)
    table, risk = population(rng, n_rows, mode)
    y = rng.random(n_rows) < expit(risk + 1.5 * (table["region"] == "north") * (mode == "a riskier region"))
    y, rows, more = np.asarray(y), np.arange(n_rows), {}
    if mode == "weights":
        rows = np.flatnonzero(y | (rng.random(n_rows) < 0.05))
        more = {"weight": np.where(y[rows], 1.0, 20.0)}
    if mode == "groups":  # each is five copies of one row, which is as alike as rows can be
        more = {"groups": (rows := np.repeat(rows, 5))}
    return bool(search(table.iloc[rows], y[rows], risk[rows], **more))


def checks(runs: int, n_rows: int = 10_000) -> Iterator[Check]:
    for mode in UNIFORM:
        yield Check(
            QUIET, mode, [is_reported(np.random.default_rng(run), mode) for run in range(runs)], most=0.05
        )
    for fault in (
        "flipped labels",
        "a fifth of the labels flipped",
        "no signal",
        "no signal, which the model has learned",
    ):
        for where in SLICES:
            found = [is_found(np.random.default_rng(run), fault, where, n_rows) for run in range(runs)]
            yield Check(FOUND, f"{fault}, in {where}", found, least=0.9)
