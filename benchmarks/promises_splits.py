"""Promises on splits: `train` is quiet on unchanged data, notices real faults, and splits equal rows.

Every table is drawn from a population that does not change. A run is a training job without MLflow.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from promises_table import Check
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from imbtk.data.io import ReadOptions
from imbtk.data.schema import ENCODING, Roles
from imbtk.metrics import Objective
from imbtk.training.datasets import Fitted, TrainingJob, TrainingOptions
from imbtk.training.out_of_core import Resources
from imbtk.training.recipe import RecipeConfig, resolve_recipe
from imbtk.training.tuning import Budget
from imbtk.training.validation import flag_rate_warnings

CHANGE_OR_LEAKAGE = {
    "likely-leak", "entity-on-both-sides", "drift-over-time", "dates-in-random-split", "few-recent-positives",
    "gap-lowers-score", "flag-rate-shift",
}  # fmt: skip
#: The rows that give about so many positives, and the fraction of the runs that each size gets.
SIZES = {30: (750, 0.3), 300: (7_500, 0.08), 3_000: (30_000, 0.02)}
WORDS = np.array([f"{a}{b}{c}" for a in "bdfgklmnpr" for b in "aeiou" for c in ("ns", "lt", "rk", "mp")])
#: The log-odds of each of the 125 combinations of three categories.
COMBINATIONS = 1.5 * np.random.default_rng(0).normal(size=(5, 5, 5))
#: The coverage of an interval depends on the split, and little on the recipe.
QUICK = RecipeConfig({"ensembler": "single", "learner": "tree"}, pinned={"pairs": 0})
ROLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "group": {"group": "patient"},
    "time": {"time": "day"},
    "weight": {"weight": "weight"},
    "many-valued categories": {},
    "text": {},
    "few distinct rows": {},
    "many classes": {"multiclass": True},
}


def table(mode: str, n_positive: int, rng: np.random.Generator) -> pd.DataFrame:
    """Beside its signal, a table has columns that invite a false warning: a running number, a year and an amount."""
    n = SIZES[n_positive][0]
    a, b = rng.normal(size=(2, n))
    amount = np.where(rng.random(n) < 0.9, 0, rng.integers(1, 200, n))
    rows = pd.DataFrame(
        {"row": np.arange(n), "year": 2019 + 5 * np.arange(n) // n, "a": a, "b": b, "amount": amount}
    )
    risk = 1.5 * a + 0.5 * b + (amount == 0)
    if mode == "group":
        rows["patient"] = patient = np.arange(n) // 15
        age, own = rng.normal(size=(2, n // 15))[:, patient]
        rows["age"], risk = age, 0.5 * risk + 1.5 * age + own
    elif mode == "time":
        rows = rows.drop(columns="year").assign(
            day=200 * np.arange(n) // n, shop=rng.integers(n // 30, size=n)
        )
        risk = risk + rng.normal(size=n)[rows["shop"]]
    elif mode == "weight":
        rows["weight"] = rng.lognormal(size=n)
    elif mode == "many-valued categories":
        shop = rng.integers(n // 8, size=n)
        rows["shop"], risk = [f"s{number}" for number in shop], 0.5 * risk + 6 * (shop % 50 == 0)
    elif mode == "text":
        words = rng.integers(len(WORDS), size=(n, 8))
        rows["note"], risk = [" ".join(each) for each in WORDS[words]], risk + 2 * (words < 5).sum(axis=1)
    elif mode == "few distinct rows":
        codes = rng.integers(5, size=(3, n))
        rows, risk = pd.DataFrame(WORDS[codes.T]).add_prefix("c"), COMBINATIONS[tuple(codes)]
    shifts = np.linspace(-12, 0, 121)
    shift = np.interp(n_positive / n, expit(risk[:3000, None] + shifts).mean(axis=0), shifts)
    y = rng.random(n) < expit(risk + shift)
    if mode == "many classes":
        return rows.assign(y=np.where(y, np.where(rng.random(n) < expit(b), "bent", "worn"), "ok"))
    return rows.assign(y=y)


def job_on(rows: pd.DataFrame, **roles: Any) -> TrainingJob:
    options = TrainingOptions(Roles(target="y", **roles), ReadOptions(), Resources(jobs=1), Budget(0), 0)
    return TrainingJob.read(rows, options, ENCODING, Objective.parse("roc_auc"), lambda: None, [])


def fitted(job: TrainingJob, config: RecipeConfig | None = None) -> Fitted:
    recipe = resolve_recipe(config or RecipeConfig(), job.dataset.labelled)
    with job.backend() as backend:
        return job.fit(recipe, backend, Budget(0))


def codes(job: TrainingJob, fit: bool = False) -> set[str]:
    found = list(job.warnings)
    if fit:
        done = fitted(job)
        found += flag_rate_warnings(*map(done.model.as_binary, (done.selection.out_of_fold, done.sampled)))
    return {warning.code for warning in found} & CHANGE_OR_LEAKAGE


def generators(runs: float, *key: int) -> Iterator[np.random.Generator]:
    return (np.random.default_rng([run, *key]) for run in range(max(2, round(runs))))


def false_warnings(runs: int) -> Iterator[Check]:
    for number, (mode, roles) in enumerate(ROLES.items()):
        for size, (_, fraction) in SIZES.items():
            jobs = (
                job_on(table(mode, size, rng), **roles) for rng in generators(runs * fraction, number, size)
            )
            warned = [bool(codes(job)) for job in jobs]
            yield Check(
                "train warns of unchanged data before fitting",
                f"{mode}, {size:,} positives",
                warned,
                most=0.05,
            )
        sizes = [30] * max(2, runs // 25) + [300] * (runs // 100)
        jobs = (
            job_on(table(mode, size, rng), **roles)
            for size, rng in zip(sizes, generators(len(sizes), number), strict=True)
        )
        yield Check(
            "train warns of unchanged data", mode, [bool(codes(job, True)) for job in jobs], most=0.05
        )


def few_distinct_rows(runs: int) -> Iterator[Check]:
    for size, fraction in ((30, 0.2), (300, 0.2), (3_000, 0.05)):
        covered = []
        for rng in generators(runs * fraction, size):
            done = fitted(job_on(table("few distinct rows", size, rng)), QUICK)
            low, high = done.model.task.evaluate("holdout", done.scored, done.model.objective).intervals[
                "roc_auc"
            ]
            covered.append(low <= _true_auc(done, size) <= high)
        yield Check(
            "The AUC's interval covers", f"few distinct rows, {size:,} positives", covered, least=0.92
        )


def _true_auc(done: Fitted, size: int) -> float:
    """Exact, from the 125 combinations and their probabilities."""
    grid, shifts = np.indices((5, 5, 5)).reshape(3, -1), np.linspace(-12, 0, 121)
    rates = expit(COMBINATIONS.reshape(-1, 1) + shifts).mean(axis=0)
    p = expit(COMBINATIONS.ravel() + np.interp(size / SIZES[size][0], rates, shifts))
    score = done.model.predict_frame(pd.DataFrame(WORDS[grid.T]).add_prefix("c"))["score"]
    return roc_auc_score(np.repeat([1, 0], 125), np.tile(score, 2), sample_weight=np.append(p, 1 - p))


def _leak(rng: np.random.Generator) -> bool:
    rows = table("many-valued categories", 300, rng)
    rows["status"] = [f"s{n}" for n in 2 * rng.integers(40, size=len(rows)) + rows["y"]]
    return "likely-leak" in codes(job_on(rows[["a", "status", "y"]]))


def _copies(rng: np.random.Generator) -> bool:
    rows = (
        pd.DataFrame(WORDS[rng.integers(5, size=(3000, 7))]).add_prefix("c").assign(y=rng.random(3000) < 0.03)
    )
    job = job_on(
        pd.concat([rows, rows[rows["y"]].sample(200, replace=True, random_state=rng)], ignore_index=True)
    )
    held, trained = (job.dataset.labelled.table.take(at) for at in job.dataset.split()[::-1])
    as_rows = [pd.DataFrame({name: part.column(name) for name in rows}) for part in (held, trained)]
    return not pd.merge(*as_rows)["y"].any()


def _late_labels(rng: np.random.Generator) -> bool:
    rows = table("time", 300, rng)
    rows["y"] &= rows["day"] + rng.uniform(15, 30, len(rows)) < 200
    return "few-recent-positives" in codes(job_on(rows[["day", "a", "y"]], time="day"))


def _short_lived_risk(rng: np.random.Generator) -> bool:
    """Each of 300 terminals is compromised once, for 25 of the 100 days."""
    day, terminal = np.sort(rng.integers(100, size=20_000)), rng.integers(1000, size=20_000)
    since = day - np.where(rng.random(1000) < 0.3, rng.integers(-25, 100, 1000), 1000)[terminal]
    y = rng.random(20_000) < np.where((since >= 0) & (since < 25), 0.8, 0.005)
    return "gap-lowers-score" in codes(
        job_on(pd.DataFrame({"day": day, "terminal": terminal, "y": y}), time="day")
    )


FAULTS: dict[str, Callable[[np.random.Generator], bool]] = {
    "a leak in a many-valued category": _leak,
    "copies of positives among categories": _copies,
    "labels that have not arrived": _late_labels,
    "risk that lasts only a short time": _short_lived_risk,
}


def checks(runs: int) -> list[Check]:
    noticed = [
        Check("A planted fault is noticed", name, [planted(rng) for rng in generators(runs / 8)], least=0.95)
        for name, planted in FAULTS.items()
    ]
    return [*false_warnings(runs), *few_distinct_rows(runs), *noticed]
