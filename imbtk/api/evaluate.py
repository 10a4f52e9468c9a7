"""`imbtk evaluate`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from imbtk.api._command import command, record_of
from imbtk.api._result import Result
from imbtk.api.loading import as_model
from imbtk.core.errors import Note
from imbtk.data.io import ReadOptions
from imbtk.metrics import ClassEvaluation, Evaluation, Objective
from imbtk.report import figure, measure_name, summary
from imbtk.runtime.model import Model
from imbtk.tracking import Run, launched_run_id, open_store
from imbtk.training.datasets import Dataset, StreamedDataset, scoring_dataset
from imbtk.training.out_of_core import Resources, Scan, Scoring

#: With the objective's own measure, these are watched. The others follow from them.
_WATCHED = ("recall", "precision", "roc_auc", "average_precision", "macro_average_precision")


@dataclass
class EvaluateResult(Result):
    positive_label: Any
    #: None for many classes, as is the positive label.
    threshold: float | None
    objective: str
    metrics: dict[str, float]
    evaluation: dict[str, Any]
    #: Precision and average precision as multiples of what chance gets; also `top` for such an objective.
    lift: dict[str, float]
    #: The evaluation that was stored with the model, if any, and the figures that are now outside its intervals.
    stored: dict[str, Any] | None
    outside: list[str]
    #: How many of the rows the model was trained on; None if the columns that identify a row are missing.
    n_trained_on: int | None
    summary: str
    notes: list[Note]
    warnings: list[Note]


@command
def evaluate(
    model: Any,
    data: Any,
    *,
    memory: str | float | None = None,
    scheduler: str | None = None,
    table: str | None = None,
    query: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    header_line: int | None = None,
    no_header: bool | None = None,
    header: bool | None = None,
    skip_lines: int | Iterable[int] = (),
    sheet: str | None = None,
    keep_case: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
) -> EvaluateResult:
    """Score a model on labelled rows, at its own threshold, and set the figures beside its stored ones.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.train(imbtk.demo_table(), target="fraud", trials=0)
    >>> imbtk.evaluate(result.model_uri, imbtk.demo_table(seed=1)).n_trained_on
    0
    """
    options = record_of(ReadOptions, locals())
    resources = Resources(memory, scheduler=scheduler)
    fit_metadata, model = getattr(model, "beside_", ()), as_model(model)
    dataset, scoring = _score(
        replace(model, schema=model.schema.with_fit_metadata(fit_metadata)), data, options, resources
    )
    result = _result(model, scoring, dataset.name)
    if launched := launched_run_id():
        scored, objective = scoring.scored, model.objective
        logged = {"data.name": dataset.name} | ({} if dataset.streamed else {"data.digest": dataset.digest})
        figures = result.metrics | scored.costs(objective) | {"objective": scored.value(objective)}
        Run.of(open_store(), launched).log(logged, {f"test_data_{k}": v for k, v in figures.items()})
    return result


def _score(model: Model, data: Any, options: ReadOptions, resources: Resources) -> tuple[Dataset, Scoring]:
    source = Scan.on_cluster(data, options, resources) if resources.scheduler else data
    dataset = scoring_dataset(source, model.schema, options, resources)
    scoring = dataset.score(model)
    if isinstance(dataset, StreamedDataset) and not resources.scheduler:
        note = Note("out-of-core", f"{dataset.scan.reason}, so it was read in passes.")
        scoring = replace(scoring, notes=[*scoring.notes, note])
    return dataset, scoring


def _result(model: Model, scoring: Scoring, data_name: str) -> EvaluateResult:
    objective, evaluation = model.objective, model.task.evaluate("test_data", scoring.scored, model.objective)
    outside = outside_stored(model.evaluation, evaluation)
    notes, warnings = [*scoring.notes, *stored_notes(model.evaluation)], list(scoring.warnings)
    n_seen = int(scoring.shared[1]) if scoring.identified else None
    if n_seen is None:
        text = "Some of the columns that identify a row are missing, so training rows cannot be told apart."
        warnings.append(Note("training-rows-unknown", text))
    elif not n_seen:
        notes.append(
            Note("no-training-rows", f"The model was trained on 0 of these {evaluation.n_rows:,} rows.")
        )
    warnings += model.training_rows.overlap(scoring.shared, data_name)
    return EvaluateResult(
        model.positive_label,
        model.threshold,
        objective.text,
        evaluation.metrics,
        evaluation.summary(),
        model.task.lift(scoring.scored, evaluation.metrics, objective),
        model.evaluation,
        list(outside),
        n_seen,
        summary(evaluation, model.positive_label),
        notes,
        [*warnings, *missed_minimum(objective, evaluation), *outside.values(), *evaluation.warnings()],
    )


def stored_notes(stored: dict[str, Any] | None) -> list[Note]:
    """Why the stored figures cannot be set beside new ones as they are."""
    if stored is None:
        return [
            Note("no-stored-metrics", "The model has no stored figures on unseen rows to set these beside.")
        ]
    text = "The model was refitted, so its stored figures describe the procedure, not this very model."
    return [Note("stored-metrics-before-refit", text)] if stored.get("refitted") else []


def outside_stored(stored: dict[str, Any] | None, now: Evaluation | ClassEvaluation) -> dict[str, Note]:
    """For each figure that is outside the stored interval, what to say of it."""
    if stored is None or not now.is_like(stored):
        return {}
    then, found = _figures(stored), {}
    for name, (value, (least, most)) in _figures(vars(now)).items():
        was, (low, high) = then.get(name, (None, (None, None)))
        if low is None or high is None or not (value < low or value > high):
            continue
        chance = " The two intervals overlap, so that may be chance." * (least <= high and most >= low)
        found[name] = Note(
            "outside-stored-interval",
            f"On these rows, {measure_name(name)} is {figure(value)}, {'below' if value < low else 'above'} "
            f"the stored interval of {figure(low)} to {figure(high)} (it was {figure(was)}).{chance}",
        )
    return found


def missed_minimum(objective: Objective, now: Evaluation) -> list[Note]:
    if not objective.minimum or not now.n_positive or now.intervals[objective.kind][1] >= objective.level:
        return []
    value = figure(now.metrics[objective.kind])
    text = f"These rows clearly miss the model's floor, {objective.text}: its {objective.kind} is {value}."
    return [Note("minimum-missed", text)]


def _figures(evaluation: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Each watched figure with its interval. A format-1 model has stored no figure for its objective."""
    metrics, intervals, own = evaluation["metrics"], evaluation["intervals"], evaluation.get("objective")
    names = [name for name in _WATCHED if name in metrics] if own else metrics
    figures = {name: (metrics[name], intervals[name]) for name in names}
    return ({own["measure"]: (own["value"], own["interval"])} if own else {}) | figures
