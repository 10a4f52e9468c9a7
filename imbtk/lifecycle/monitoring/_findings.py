"""What monitoring found, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import caseless, counted
from imbtk.lifecycle.monitoring._classes import ClassJudge
from imbtk.lifecycle.monitoring._drift import histogram
from imbtk.lifecycle.monitoring._judge import Change, Judge
from imbtk.lifecycle.monitoring._stream import Stream
from imbtk.lifecycle.monitoring._tally import Tally
from imbtk.metrics import Scored
from imbtk.runtime.model import MISSING, NEW, Model
from imbtk.runtime.storage import NOT_IN_JSON, OPTIONAL
from imbtk.runtime.tasks import BinaryTask, MulticlassTask

_KINDS = (
    "gaps",
    "new_categories",
    "drift",
    "positive_rate",
    "recall",
    "precision",
    "new_classes",
    "class_shares",
    "flagged_rate",
    "scores",
)
_NAMES = {
    "positive_rate": "the rate of positives",
    "new_classes": "new classes",
    "class_shares": "the predicted classes",
    "flagged_rate": "the flagged rate",
    "scores": "the scores",
}
_MOST_HISTOGRAMS = 6
_JUDGES: dict[type, type[Judge]] = {BinaryTask: Judge, MulticlassTask: ClassJudge}


@dataclass
class Findings:
    positive_label: Any
    #: `name`, `n_rows`, `n_labelled` and `unlabelled_share`.
    data: dict[str, Any]
    #: Each has `kind`, `column`, `message` and `periods`. Those on the columns that the model relies on most are first.
    alerts: list[dict[str, Any]]
    #: The metrics that the probabilities imply, under the `assumption`.
    estimated: dict[str, float]
    assumption: str
    #: Measured on the labelled rows. None if there are none.
    metrics: dict[str, float] | None
    evaluation: dict[str, Any] | None
    #: The `recall`, `precision` and `flagged_rate` that were measured in training.
    expected: dict[str, float]
    score_drift: float
    columns: list[dict[str, Any]]
    periods: list[dict[str, Any]]
    summary: str
    notes: list[Note]
    warnings: list[Note]
    #: For the columns that changed most: each bin's name, and its fraction of the rows now and before.
    histograms: dict[str, list[tuple[str, float, float]]] = field(repr=False, metadata=NOT_IN_JSON)
    #: With many classes, each one's metrics. `recall` and `precision` elsewhere are then means over the classes.
    classes: list[dict[str, Any]] | None = field(default=None, kw_only=True, metadata=OPTIONAL)


def ignored_columns(model: Model, names: Sequence[str]) -> set[str]:
    """The columns that `ignore=` names, as the model spells them. Commas may separate several."""
    inputs = {caseless(name): name for name in model.schema.inputs} if names else {}
    parts = [
        part.strip() for name in names for part in ([name] if caseless(name) in inputs else name.split(","))
    ]
    if unknown := [part for part in parts if caseless(part) not in inputs]:
        raise InputError(f"`ignore={unknown[0]!r}` is not one of the model's input columns.")
    return {inputs[caseless(part)] for part in parts}


def find(stream: Stream, ignored: set[str]) -> Findings:
    model, total, periods = stream.model, stream.total, stream.periods
    judge = _JUDGES[type(model.task)](stream, ignored)
    changes = {name: list(judge.changes(tally)) for name, tally in periods.items()}
    alerts = _alerts(judge, [*judge.changes(total), *_new_classes(stream)], changes)
    scored = total.scored()
    evaluation = scored and judge.evaluation(scored)
    columns = [_column(stream, judge, total, i) for i in range(len(judge.columns))]
    notes = list(stream.seen.notes)
    if len(stream.profile.places) < len(stream.model.schema.inputs):
        text = f"The model has very many columns, so only the {len(columns)} in which the classes differ most are monitored."
        notes.append(Note("columns-not-watched", text))
    if scored and (n_early := len(scored.y) - len(stream.due(scored).y)):
        text = (
            f"The label delay had not passed for {n_early:,} labelled rows by the time of the newest row. Their labels "
            "may be incomplete, so they raise no alert on a fall in precision or in the rate of positives."
        )
        notes.append(Note("labels-not-due", text))
    return Findings(
        stream.model.positive_label,
        {"name": stream.name, **_sizes(total)},
        alerts,
        judge.estimated(total),
        judge.assumption,
        judge.metrics(scored) if scored else None,
        evaluation.summary() if evaluation else None,
        {name: rate.shares[0] for name, rate in judge.promised.items()}
        | {"flagged_rate": judge.usual_flagged_rate},
        judge.score_drift(total),
        columns,
        [_period(judge, name, tally, changes[name]) for name, tally in periods.items()],
        _summary(alerts, total),
        notes + _season_notes(stream, judge, alerts),
        _label_warnings(stream, judge, scored, evaluation, alerts),
        _histograms(stream, total, columns, alerts),
        classes=judge.classes(total),
    )


def _new_classes(stream: Stream) -> list[Change]:
    new = stream.labels.new_classes if stream.labels else stream.seen.new_classes
    named = ", ".join(f"{label!r} ({counted(n, 'row')})" for label, n in new.most_common(8))
    text = (
        f"The labels have classes that the model cannot predict: {named}. The metrics leave those rows out."
    )
    return [Change("new_classes", None, f"{text} Retrain to add them.")] * bool(new)


def _alerts(judge: Judge, overall: list[Change], by_period: dict[str, list[Change]]) -> list[dict[str, Any]]:
    """One alert for each kind and column. Its message is that of the latest period that has it, or else of all rows."""
    found = {(c.kind, c.column): {**vars(c), "periods": []} for c in overall}
    for period, changes in by_period.items():
        for change in changes:
            alert = found.setdefault((change.kind, change.column), {**vars(change), "periods": []})
            earlier = len(alert["periods"])
            also = f", and also in {counted(earlier, 'earlier period')}" * bool(earlier)
            alert["message"] = f"{change.message} That is in the period from {period}{also}."
            alert["periods"].append(period)
    rank = {name: i for i, (name, _) in enumerate(judge.columns)}
    return sorted(found.values(), key=lambda a: (rank.get(a["column"], len(rank)), _KINDS.index(a["kind"])))


def _sizes(tally: Tally) -> dict[str, Any]:
    n_labelled = sum(len(part.y) for part in tally.labelled)
    return {
        "n_rows": tally.n_rows,
        "n_labelled": n_labelled,
        "unlabelled_share": 1 - n_labelled / tally.n_rows,
    }


def _shares(judge: Judge, tally: Tally, i: int) -> dict[str, float]:
    gaps, new = tally.counts[i, [MISSING, NEW]] / tally.size
    return {"drift": judge.drift(tally, i), "gaps": float(gaps), "new": float(new)}


def _column(stream: Stream, judge: Judge, total: Tally, i: int) -> dict[str, Any]:
    profile, (name, kind) = stream.profile, judge.columns[i]
    return {
        "name": name,
        "kind": kind,
        "reliance": float(profile.reliance[i]),
        **_shares(judge, total, i),
        "usual_gaps": float(profile.shares[i, MISSING]),
        "usual_new": float(profile.shares[i, NEW]),
        "new_categories": stream.seen.new_values(profile.places[i], 5),
    }


def _period(judge: Judge, name: str, tally: Tally, changes: list[Change]) -> dict[str, Any]:
    scored = tally.scored()
    return {
        "period": name,
        **_sizes(tally),
        "alerts": [vars(change) for change in changes],
        "estimated": judge.estimated(tally),
        "metrics": judge.metrics(scored) if scored else None,
        "score_drift": judge.score_drift(tally),
        "columns": [
            {"name": column, **_shares(judge, tally, i)} for i, (column, _) in enumerate(judge.columns)
        ],
    }


def _summary(alerts: list[dict[str, Any]], total: Tally) -> str:
    if not alerts:
        return f"No alert on {total.n_rows:,} rows."
    subjects = list(
        dict.fromkeys(repr(a["column"]) if a["column"] else _NAMES.get(a["kind"], a["kind"]) for a in alerts)
    )
    return f"{counted(len(alerts), 'alert')} on {total.n_rows:,} rows, for {_listed(subjects)}."


def _listed(subjects: list[str]) -> str:
    shown = subjects if len(subjects) <= 4 else [*subjects[:3], f"{len(subjects) - 3} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _season_notes(stream: Stream, judge: Judge, alerts: list[dict[str, Any]]) -> list[Note]:
    if stream.profile.spreads is None and any(len(alert["periods"]) > 1 for alert in alerts):
        text = (
            "The model was trained without times, so seasonal changes raise alerts too. Train with `time=`, or give the "
            "training rows as `reference=`."
        )
        return [Note("seasons-unknown", text)]
    names = {place: repr(name) for place, (name, _) in zip(stream.profile.judged, judge.columns, strict=True)}
    excused = {names[at] if kind in _KINDS[:3] else _NAMES.get(kind, kind) for kind, at in judge.excused}
    text = f"Changes in {_listed(sorted(excused))} raised no alert, because the training period had similar changes."
    return [Note("usual-variation", text)] * bool(excused)


def _label_warnings(
    stream: Stream, judge: Judge, scored: Scored | None, evaluation: Any, alerts: list[dict[str, Any]]
) -> list[Note]:
    if scored is None:
        if stream.labels is None or not len(stream.labels.ids):
            return []
        text = f"None of the labels is for a row of {stream.name}. Check that both tables write the ids in the same way."
        return [Note("labels-unmatched", text)]
    found = []
    if stream.seen.n_trained_on:
        text = f"The model was trained on {stream.seen.n_trained_on:,} of the labelled rows, so the metrics are too good."
        found.append(Note("training-rows-scored", text))
    # Periods that have no labels yet say nothing of how rows are chosen for one.
    tally = reduce(add, (own for own in stream.seen.tallies.values() if own.labelled))
    bias = judge.label_bias(tally, scored)
    if bias and bias.code == "labels-may-be-selected":  # seasons, or labels that are not due, may explain it
        seasons = stream.profile.ranges.keys() & {("positive_rate", 1), ("flagged_rate", 0)}
        explained = seasons and all(alert["column"] for alert in alerts)
        bias = None if explained else judge.label_bias(tally, stream.due(scored))
    found += [bias] if bias else []
    return found + judge.few_label_warnings(evaluation)


def _histograms(
    stream: Stream, total: Tally, columns: list[dict[str, Any]], alerts: list[dict[str, Any]]
) -> dict[str, list[tuple[str, float, float]]]:
    """The histograms of the columns with an alert, in its latest period, or else of the most relied-on columns."""
    latest: dict[str, Tally] = {}
    for alert in alerts:
        if alert["column"]:
            latest.setdefault(
                alert["column"], stream.periods[alert["periods"][-1]] if alert["periods"] else total
            )
    chosen = latest or {column["name"]: total for column in columns[:2]}
    profile = stream.profile
    found: dict[str, list[tuple[str, float, float]]] = {}
    for i, column in enumerate(columns):
        if (tally := chosen.get(column["name"])) and len(found) < _MOST_HISTOGRAMS:
            now = tally.counts[i] / tally.size
            found[column["name"]] = histogram(
                stream.model.schema, column["name"], column["kind"], profile.cuts[i], now, profile.shares[i]
            )
    return found
