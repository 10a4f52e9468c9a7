"""Whether `monitor` is quiet on unchanged data, seasons included, and notices planted faults.

Each run monitors fresh rows with their labels. Fitting is the slow part, so five runs share a model.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from promises_table import Check
from scipy.special import expit

import imbtk
from imbtk.data.cells import Period
from imbtk.data.io import DEFAULT_OPTIONS, iter_tables
from imbtk.lifecycle.monitoring import Stream, find

QUIET = "monitor alerts or warns on unchanged data"
NOTICED = "monitor notices a planted fault"
RUNS_FOR_A_MODEL = 5


def population(rng, n_rows, mode="plain", year=2020, n_years=2, shift=0.0):
    """About 3% are positive. A flag that is set in 1.5% of the rows explains a good part of them."""
    day = np.sort(rng.integers(365 * n_years, size=n_rows))
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    table["flag"] = 1 * (rng.random(n_rows) < 0.015)
    table["kind"] = rng.choice(list("pqrs"), n_rows, p=[0.6, 0.3, 0.09, 0.01])
    table["time"] = pd.Timestamp(year, 1, 1) + pd.to_timedelta(day, "D")
    risk = -4.6 + shift + 4 * table["flag"]
    if mode == "seasons":
        # Spells of weather last about ten days, and winter is riskier for a reason that no column shows.
        season = np.cos(2 * np.pi * day / 365)
        spells = np.convolve(rng.normal(size=365 * n_years + 9), np.ones(10) / np.sqrt(10), "valid")[day]
        table["a"] = 1.1 * season + 0.4 * spells + 0.5 * table["a"]
        table["c"] = table["c"].mask(rng.random(n_rows) < 0.1 + 0.1 * season)
        risk += 0.3 * season
    if mode == "group":
        group = rng.integers(n_rows // 20, size=n_rows)
        table["group"], own = group + rng.integers(2**40), rng.normal(size=(n_rows // 20, 2))[group]
        table["a"], risk = own[:, 0], risk + 0.7 * own[:, 1]
    if mode == "many-valued categories":
        table["shop"] = [f"s{i}" for i in rng.zipf(1.3, n_rows)]
    table["y"] = 1 * (rng.random(n_rows) < expit(risk + table["a"] + 0.7 * table["b"]))
    if mode == "many classes":
        table["y"] = table["y"].mask(rng.random(n_rows) < expit(1.5 * table["c"] - 4), 2)
    return table


def fit(rng, mode):
    table, beside = (
        population(rng, 60_000 if mode == "weight" else 1000 if mode == "30 positives" else 10_000, mode),
        {},
    )
    if mode == "weight":
        table = table[(table["y"] == 1) | (rng.random(len(table)) < 0.05)]
        beside["sample_weight"] = np.where(table["y"] == 1, 1.0, 20.0)
    if mode in ("time", "seasons"):
        beside["time"] = table["time"]
    if mode == "group":
        beside["groups"] = table["group"]
    method = ("single", "lightgbm") if mode == "LightGBM" else ()
    classifier = imbtk.ImbalancedClassifier(*method, n_trials=0, n_jobs=1, random_state=0)
    model = classifier.fit(
        table.drop(columns=["y", "time", "group"], errors="ignore"), table["y"], **beside
    ).model_
    return replace(model, schema=model.schema.with_fit_metadata(classifier.beside_))


def look(model, table, **options):
    return find(Stream(model, model.profile, DEFAULT_OPTIONS, **options).read(iter_tables(table)), set())


def models(runs: int, mode: str) -> Iterator[tuple]:
    """A model and a random generator for each run."""
    rng = np.random.default_rng(list(mode.encode()))
    for run in range(runs):
        if run % RUNS_FOR_A_MODEL == 0:
            model = fit(rng, mode)
        yield model, rng


def cried_wolf(findings) -> bool:
    return bool(findings.alerts) or warned(findings)


def alerted(findings, kind, column=None) -> bool:
    return any((alert["kind"], alert["column"]) == (kind, column) for alert in findings.alerts)


def warned(findings) -> bool:
    return any(note.code.startswith("labels-") for note in findings.warnings)


def uneven(rng, table):
    """All positives have a label, and 30% of the negatives."""
    labelled = (table["y"] == 1) | (rng.random(len(table)) < 0.3)
    return table.assign(y=table["y"].where(labelled), w=np.where(table["y"] == 1, 1, 1 / 0.3))


def top_tenth(model, table):
    score = model.predict_frame(table)["score"]
    return table.assign(y=table["y"].where(score > score[score > model.threshold].quantile(0.9)))


FAULTS: dict[str, Callable] = {
    "a rare flag is never set": lambda model, rng: alerted(
        look(model, population(rng, 20_000).drop(columns="y").assign(flag=0)), "drift", "flag"
    ),
    "a rare category is gone": lambda model, rng: alerted(
        look(model, population(rng, 20_000).drop(columns="y").replace({"kind": {"s": "p"}})), "drift", "kind"
    ),
    "the rate of positives doubles": lambda model, rng: alerted(
        look(model, population(rng, 20_000, shift=0.9)), "positive_rate"
    ),
    "30% of the negatives have a label": lambda model, rng: warned(
        look(model, uneven(rng, population(rng, 5000)))
    ),
    "the top tenth of the flagged rows has a label": lambda model, rng: warned(
        look(model, top_tenth(model, population(rng, 5000)))
    ),
}


def checks(runs: int) -> list[Check]:
    found, few = [], max(2, runs // 10)
    modes = (
        "plain",
        "30 positives",
        "time",
        "group",
        "weight",
        "many-valued categories",
        "LightGBM",
        "many classes",
    )
    for mode in modes:
        values = [
            cried_wolf(look(model, population(rng, 5000, mode, 2022))) for model, rng in models(few, mode)
        ]
        found.append(Check(QUIET, mode, values, most=0.05))

    months, broken = [], []
    rng = np.random.default_rng(0)
    for _ in range(max(1, runs // 50)):
        model, table = fit(rng, "seasons"), population(rng, 24_000, "seasons", 2022)
        months += [bool(month["alerts"]) for month in look(model, table, every=Period.parse("1m")).periods]
        stuck = look(model, table.drop(columns="y").assign(a=0.0), every=Period.parse("1m"))
        broken += [any(alert["column"] == "a" for alert in month["alerts"]) for month in stuck.periods]
    found.append(Check(QUIET, "seasons, by month", months, most=0.05))
    found.append(Check(NOTICED, "a seasonal column is stuck, by month", broken, least=0.95))

    shared, ratios = list(models(few, "time")), []
    for name, noticed in FAULTS.items():
        found.append(Check(NOTICED, name, [noticed(model, rng) for model, rng in shared], least=0.95))
    for model, rng in shared:
        table = population(rng, 5000)
        true = table["y"][model.predict(table) == 1].mean()
        ratios.append(look(model, uneven(rng, table), weight="w").metrics["precision"] / true)
    return [
        *found,
        Check("monitor's precision ÷ the true one", "uneven labels, with weights", ratios, 0.95, 1.05),
    ]
