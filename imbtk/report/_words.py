"""Figures in plain words."""

import math
from typing import Any

from imbtk.decision import Evaluation

MISSING = "–"
_NAMES = {
    "g_mean": "G-mean",
    "f1": "F1",
    "f2": "F2",
    "mcc": "MCC",
    "npv": "NPV",
    "roc_auc": "ROC AUC",
    "brier": "Brier score",
}


def headline(evaluation: Evaluation, positive_label: Any) -> str:
    """The result in one sentence: how many positives the model finds, and at what price."""
    tp, fp, fn = (evaluation.confusion[name] for name in ("tp", "fp", "fn"))
    label = f"'{positive_label}'"
    if tp + fn == 0:
        return f"No scored row is {label}, and the model raises {count(fp, 'false alarm')}."
    rows = "row" if tp + fn == 1 else "rows"
    found = f"Finds {f'{tp:,}' if tp else 'none'} of {tp + fn:,} {label} {rows}"
    if fp == 0:
        return f"{found}, with no false alarms." if tp else f"{found}: it flags nothing."
    if tp == 0:
        return f"{found}, and raises {count(fp, 'false alarm')}."
    if fp >= tp:
        return f"{found}, at {count(_rounded(fp / tp), 'false alarm')} for each one found."
    return f"{found}, at 1 false alarm for every {_rounded(tp / fp):,} found."


def measure_name(measure: str) -> str:
    return _NAMES.get(measure, measure.replace("_", " "))


def count(n: float, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def figure(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    return f"{value:#.2g}" if 0 < abs(value) < 0.01 else f"{value:,.3f}"


def percent(share: float) -> str:
    """A share, with enough digits that it never reads as 0% or 100% when it is not."""
    if not math.isfinite(share):
        return MISSING
    gap = min(share, 1 - share)
    digits = 0 if gap <= 0 else 1 if gap >= 0.001 else min(6, math.ceil(-math.log10(gap)) - 1)
    return f"{share:.{digits}%}"


def setting(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _rounded(ratio: float) -> float:
    tenths = round(ratio, 1)
    return round(ratio) if ratio >= 10 or tenths.is_integer() else tenths
