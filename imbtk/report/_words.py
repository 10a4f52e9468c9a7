"""Metrics and results in plain words."""

import math
from collections.abc import Sequence
from typing import Any

from imbtk.data.cells import counted, percent
from imbtk.metrics import ClassEvaluation, Evaluation, Objective

MISSING = "–"
_NAMES = {"g_mean": "G-mean", "roc_auc": "ROC AUC", "brier": "Brier score", "macro_f1": "macro F1"}
_NAMES |= {name: name.upper() for name in ("f1", "f2", "mcc", "npv")}
_AIMS = {
    "g_mean": "G-mean, which is high only when both recall and specificity are",
    "balanced_accuracy": "balanced accuracy, the mean of the recalls of the two classes",
    "f1": "F1, which is high only when both recall and precision are",
    "macro_f1": "macro F1, the mean of the F1 of each class",
    "f2": "F2, which balances recall and precision and counts recall more",
    "mcc": "MCC, the correlation between the flags and the labels",
    "average_precision": "average precision, which judges the ranking; its threshold gives the best F1",
    "roc_auc": "ROC AUC, which judges the ranking; its threshold gives the best G-mean",
    "recall": "the best precision at a recall of {percent:g}% or more",
    "precision": "the best recall at a precision of {percent:g}% or more",
    "cost": "the least cost, where a miss costs {level:g} and a false alarm {alarm:g}",
    "top": "the most positives among the {percent:g}% of rows with the highest scores",
    "budget": "the most positives among the {level:,} highest scores of each period",
}
_WEIGHTED = "These metrics are weighted, while the confusion matrix counts the rows as they are."
_RANKED = "These metrics are for the highest scores of each period, as on a worklist, and not for the stored threshold."
_CASES = " A case is one entity in one period, and it is positive if any of its rows is."
_REFITTED = (
    "These metrics were measured before the model was fitted again on all rows, with the same parameters and threshold. "
    "So they describe the procedure, and not the logged model itself."
)


def headline(evaluation: Evaluation | ClassEvaluation, positive_label: Any) -> str:
    """The result in one sentence: how many positives the model finds, and at what price."""
    if isinstance(evaluation, ClassEvaluation):
        return _class_headline(evaluation)
    counts: dict[str, Any] = evaluation.confusion
    tp, fp, fn = counts["tp"], counts["fp"], counts["fn"]
    label = f"'{positive_label}'"
    if tp + fn == 0:
        return f"No scored row is {label}, and the model raises {counted(fp, 'false alarm')}."
    rows = ("case" if _by_entity(evaluation) else "row") + "s" * (tp + fn != 1)
    found = f"Finds {f'{tp:,}' if tp else 'none'} of {tp + fn:,} {label} {rows}"
    if _weighted(evaluation):
        recall, precision = evaluation.metrics["recall"], evaluation.metrics["precision"]
        found, tp, fp = f"Finds {percent(recall)} of the {label} {rows}", precision, 1 - precision
    if fp == 0:
        return f"{found}, with no false alarms." if tp else f"{found}: it flags nothing."
    if tp == 0:
        return f"{found}, and raises {counted(fp, 'false alarm')}."
    if 2 * fp > tp:
        return f"{found}, at {counted(_rounded(fp / tp), 'false alarm')} for each one found."
    return f"{found}, at 1 false alarm for every {_rounded(tp / fp):,} found."


def _class_headline(evaluation: ClassEvaluation) -> str:
    """The result for many classes in one sentence: the mean recall, and the class that fares worst."""
    present = [
        (each, evaluation.confusion[i][i]) for i, each in enumerate(evaluation.classes) if each["n_rows"]
    ]
    worst, found = min(present, key=lambda pair: (pair[1] / pair[0]["n_rows"], -pair[0]["n_rows"]))
    if found == worst["n_rows"]:
        return f"Predicts the right class for all {counted(evaluation.n_rows, 'row')}."
    return (
        f"Finds {percent(evaluation.metrics['balanced_accuracy'])} of a class's rows on average. The hardest is "
        f"'{worst['label']}', with {found:,} of {worst['n_rows']:,}."
    )


def summary(evaluation: Evaluation | ClassEvaluation, positive_label: Any) -> str:
    """The headline, and what must be said with it."""
    return " ".join([headline(evaluation, positive_label), *remarks(evaluation)])


def remarks(evaluation: Evaluation | ClassEvaluation) -> list[str]:
    if isinstance(evaluation, ClassEvaluation):
        return [_REFITTED.replace("threshold", "offsets")] * evaluation.refitted
    costs = [_cost_sentence(evaluation.costs)] if evaluation.costs else []
    outcomes = [_outcome_sentence(evaluation.outcomes)] if evaluation.outcomes else []
    ranked = [_RANKED + _CASES * _by_entity(evaluation)] * ("counts" in (evaluation.objective or {}))
    return [_WEIGHTED] * _weighted(evaluation) + costs + ranked + outcomes + [_REFITTED] * evaluation.refitted


def decay_summary(decay: list[dict[str, Any]], measure: str) -> str:
    """The first age at which a backtest's models are clearly worse than new ones."""
    if not decay:
        return ""
    if clear := [each for each in decay if each["interval"][0] > 0]:
        return (
            f"A model that is {counted(clear[0]['age'], 'period')} old is clearly worse: {measure_name(measure)} is "
            f"{figure(clear[0]['value'])}, against {figure(clear[0]['retrained'])} with retraining."
        )
    return f"Models up to {counted(decay[-1]['age'], 'period')} old are not clearly worse than new ones."


def _weighted(evaluation: Evaluation) -> bool:
    """Whether weights make the recall or the precision differ from what the counts of rows give."""
    c, metrics = evaluation.confusion, evaluation.metrics
    totals = {"recall": c["tp"] + c["fn"], "precision": c["tp"] + c["fp"]}
    return bool(metrics.get("precision")) and any(
        abs(metrics[key] * n - c["tp"]) > 0.5 for key, n in totals.items()
    )


def _by_entity(evaluation: Evaluation) -> bool:
    return (evaluation.objective or {}).get("counts") == "entities"


def _outcome_sentence(found: dict[str, Any]) -> str:
    lead = f", with a median lead time of {found['median_lead_time']:.3g} {found['unit']}"
    return (
        f"It catches {found['n_caught']:,} of {counted(found['n_outcomes'], 'outcome')}{lead * bool(found['n_caught'])}. "
        f"Over all of the scored time, it raises {found['false_alarms_per_entity']:,.2f} false alarms for each entity."
    )


def _cost_sentence(costs: dict[str, float]) -> str:
    nobody, everybody = money(costs["cost_flagging_nobody"]), money(costs["cost_flagging_everybody"])
    return (
        f"On these rows, its misses and false alarms cost {money(costs['cost'])}. Flagging no rows would cost {nobody}, "
        f"and flagging all of them {everybody}."
    )


def money(amount: float) -> str:
    if amount >= 1000 or float(amount).is_integer():
        return f"{amount:,.0f}"
    return f"{amount:.2f}" if amount >= 1 else f"{amount:.3g}"


def aim(objective: Objective) -> str:
    """What a model with this objective is tuned for."""
    alarm = objective.false_alarm_cost
    if objective.column:
        return (
            f"the least cost, where a miss costs the row's {objective.column!r} and a false alarm {alarm:g}"
        )
    words = _AIMS.get(objective.kind, objective.text)
    if objective.confidence:
        words += f", with {100 * objective.confidence:g}% confidence"
    return words.format(percent=100 * objective.level, level=objective.level, alarm=alarm)


def measure_name(measure: str) -> str:
    return _NAMES.get(measure, measure.replace("_", " "))


def heading(measure: str) -> str:
    name = measure_name(measure)
    return name[0].upper() + name[1:]


def ends(interval: Sequence[float | None]) -> str:
    return " to ".join(map(figure, interval))


def figure(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    return f"{value:#.3g}" if 0 < abs(value) < 0.1 else f"{value:,.3f}"


def setting(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return MISSING if math.isnan(value) else f"{value:.4g}"


def _rounded(ratio: float) -> float:
    tenths = round(ratio, 1)
    return round(ratio) if ratio >= 10 or tenths.is_integer() else tenths
