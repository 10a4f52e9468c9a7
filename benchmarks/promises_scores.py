"""Whether the logged model's probabilities and its threshold hold on new rows of a known population."""

import os
import tempfile
import warnings
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from promises_table import Check
from scipy.optimize import brentq
from scipy.special import expit

import imbtk

PREVALENCE, NEW_ROWS, GROUP_ROWS = 0.03, 30_000, 20
RARE_PREVALENCE = 1e-4
_WORDS = np.array([f"w{n}x" for n in range(400)])
_EFFECTS = np.random.default_rng(0).normal(size=2_000)

Features = Callable[[int, np.random.Generator], tuple[pd.DataFrame, np.ndarray]]


def numbers(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Each of these functions gives n rows, and their true log-odds up to a constant."""
    X = rng.normal(size=(n, 6))
    return pd.DataFrame(X, columns=list("abcdef")), 1.6 * X[:, 0] + X[:, 1] * X[:, 2] + np.abs(X[:, 3])


def grouped(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows of a group share a risk, and a trait by which a model can recognise them."""
    table, z = numbers(n, rng)
    group = np.arange(n) // GROUP_ROWS
    trait, risk = rng.normal(size=(2, group[-1] + 1))[:, group]
    return table.assign(f=trait + 0.1 * table["f"]), z + 0.7 * risk


def many_values(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    table, z = numbers(n, rng)
    shop = (len(_EFFECTS) * rng.random(n) ** 3).astype(int)
    return table.assign(shop=[f"shop {code}" for code in shop]), 0.6 * z + _EFFECTS[shop]


def text(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    words = (len(_WORDS) * rng.random((n, 8)) ** 2).astype(int)
    effects = np.where(np.arange(len(_WORDS)) < 40, 1.5 * _EFFECTS[: len(_WORDS)], 0)
    return pd.DataFrame({"note": [" ".join(row) for row in _WORDS[words]]}), effects[words].sum(axis=1)


def few_distinct(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    codes = rng.integers(5, size=(n, 3))
    table = pd.DataFrame(np.array(list("vwxyz"))[codes], columns=list("abc"))
    return table, 1.2 * _EFFECTS[codes + np.array([10, 20, 30])].sum(axis=1)


def rare_numbers(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Half of these rows are cases, whatever the population's prevalence is."""
    y = np.arange(n) < n // 2
    return pd.DataFrame(rng.normal(size=(n, 4)) + np.outer(y, [1.2, 0.8, 0.4, 0]), columns=list("abcd")), y


@cache
def intercept(features: Features) -> float:
    z = features(200_000, np.random.default_rng(1))[1]
    return brentq(lambda b: expit(z + b).mean() - PREVALENCE, -30, 10)


def draw(features: Features, n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    table, z = features(n, rng)
    return table, (rng.random(n) < expit(z + intercept(features))).astype(int)


@dataclass(frozen=True)
class Mode:
    features: Features = numbers
    #: For the estimator, or for `train` where they name its options.
    settings: dict[str, Any] = field(default_factory=dict)
    #: What `fit` gets beside the rows.
    beside: str = ""
    #: The numbers of positives, each with its fraction of the runs.
    sizes: dict[int, float] = field(default_factory=lambda: {300: 0.3})


LIGHTGBM = {"ensembler": "single", "learner": "lightgbm"}
ALL_SIZES = {30: 1.0, 300: 0.3, 3000: 0.05}
MODES = {
    "plain": Mode(sizes=ALL_SIZES | {10_000: 0.05}),
    "group": Mode(grouped, beside="groups"),
    "time": Mode(beside="time", sizes=ALL_SIZES | {10_000: 0.05}),
    "weight": Mode(beside="sample_weight"),
    "time and refit": Mode(settings={"refit": True, "time": "time"}),
    "many-valued categories": Mode(many_values),
    "text": Mode(text, {"text": "note"}, sizes={300: 0.1}),
    "few distinct rows": Mode(few_distinct),
    "auto": Mode(settings={"ensembler": "auto"}, sizes={300: 0.06}),
    "LightGBM": Mode(settings=LIGHTGBM, sizes=ALL_SIZES),
    "LightGBM, time and refit": Mode(settings=LIGHTGBM | {"refit": True, "time": "time"}),
    "out-of-core": Mode(settings={"memory": "20MB"}, sizes={3000: 0.05}),
}


def fitted(mode: Mode, table: pd.DataFrame, y: np.ndarray, rng: np.random.Generator) -> Any:
    n, settings = len(y), {"objective": "top=2%", **mode.settings}
    if not settings.keys() & {"refit", "memory"}:
        beside = {
            "groups": np.arange(n) // GROUP_ROWS,
            "time": np.arange(n),
            "sample_weight": rng.gamma(4, size=n),
        }
        classifier = imbtk.ImbalancedClassifier(n_trials=0, random_state=0, **settings)
        return classifier.fit(table, y, **{name: own for name, own in beside.items() if name == mode.beside})
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        table.assign(y=y, **({"time": np.arange(n)} if "time" in settings else {})).to_parquet("rows.parquet")
        with patch.dict(os.environ, MLFLOW_TRACKING_URI=f"sqlite:///{_STORE.name}/mlflow.db"):
            return imbtk.train(
                "rows.parquet", "y", trials=0, control=False, report=False, jobs=1, **settings
            ).model


_STORE = tempfile.TemporaryDirectory()


def two_classes(mode: Mode, positives: int, seed: int) -> tuple[float, float]:
    """The mean probability over the prevalence, and the percentage that is flagged."""
    rng = np.random.default_rng([seed, positives])
    table, y = draw(mode.features, round(positives / PREVALENCE), rng)
    new = fitted(mode, table, y, rng).predict_frame(mode.features(NEW_ROWS, rng)[0])
    # The table's own prevalence is off by chance. Taking that out keeps the mean over runs, and cuts its error.
    ratio = 1 + (new["probability"].mean() - y.mean()) / PREVALENCE
    return ratio, 100 * (new["prediction"] == 1).mean()


def case_control(seed: int, by_weight: bool, cases: int = 300) -> float:
    rng = np.random.default_rng(seed)
    table, y = rare_numbers(2 * cases, rng)
    weight = np.where(y, RARE_PREVALENCE, 1 - RARE_PREVALENCE) if by_weight else None
    model = imbtk.ImbalancedClassifier(
        pos_label=True, n_trials=0, random_state=0, prevalence=None if by_weight else RARE_PREVALENCE
    ).fit(table, y, sample_weight=weight)
    new, is_case = rare_numbers(NEW_ROWS, rng)
    weight = np.where(is_case, RARE_PREVALENCE, 1 - RARE_PREVALENCE)
    return float(np.average(model.predict_frame(new)["probability"], weights=weight)) / RARE_PREVALENCE


def many_classes(seed: int, positives: int = 300) -> float:
    """The positives are of two classes, and the ratio is the mean of theirs."""
    rng = np.random.default_rng(seed)
    table, y = draw(numbers, round(positives / PREVALENCE), rng)
    y = y * (1 + (rng.random(len(y)) < expit(2 * table["e"])))
    model = imbtk.ImbalancedClassifier(n_trials=0, random_state=0).fit(table, y)
    return (
        1
        + (model.predict_proba(numbers(NEW_ROWS, rng)[0])[:, 1:].sum(axis=1).mean() - (y > 0).mean())
        / PREVALENCE
    )


def checks(runs: int) -> list[Check]:
    def ratio(mode: str, values: Any) -> Check:
        return Check("Mean probability ÷ prevalence", mode, values, 0.95, 1.05)

    def seeds(fraction: float) -> range:
        return range(max(2, round(fraction * runs)))

    ratios, flagged = [], []
    with warnings.catch_warnings(action="ignore"):
        for name, mode in MODES.items():
            for positives, fraction in mode.sizes.items():
                own = np.array([two_classes(mode, positives, seed) for seed in seeds(fraction)])
                ratios.append(ratio(label := f"{name}, {positives:,} positives", own[:, 0]))
                flagged.append(Check("Percent flagged under top=2%", label, own[:, 1], 1.85, 2.15))
        for name in ("weight", "prevalence"):
            values = [case_control(seed, name == "weight") for seed in seeds(0.6)]
            ratios.append(ratio(f"300 cases and 300 controls, 0.01% by {name}", values))
        ratios.append(ratio("many classes, 300 positives", [*map(many_classes, seeds(0.15))]))
    return ratios + flagged
