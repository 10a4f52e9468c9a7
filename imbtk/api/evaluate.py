"""`imbtk evaluate`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike, fspath
from typing import Any

import numpy as np
from scipy.special import ndtri, pdtrc

from imbtk.api._command import command, record_of
from imbtk.api._outcome import SEGMENTS_ON_SAMPLE, evaluated
from imbtk.api._result import Result, WithPlots
from imbtk.api._validation import check_report, validation_report
from imbtk.api.loading import as_model
from imbtk.core.errors import Note, redacted
from imbtk.data.cells import percent
from imbtk.data.io import ReadOptions, as_tuple, read_table
from imbtk.lifecycle.segments import Breakdown, SegmentColumns, add_breakdown, break_down, logged_metrics
from imbtk.metrics import ClassEvaluation, Evaluation, Objective, Scored
from imbtk.report import Findings, figure, figures_of, measure_name, summary
from imbtk.runtime.model import Model, label_bias
from imbtk.runtime.storage import OPTIONAL
from imbtk.tracking import Run, launched_run_id, open_store, running
from imbtk.training.datasets import Dataset, scoring_dataset, with_history
from imbtk.training.out_of_core import Resources, Scan, Scoring, open_source, unlabelled_sums

#: These and the objective are compared with the stored metrics. The others follow from them.
_WATCHED = ("recall", "precision", "roc_auc", "average_precision", "macro_average_precision")


@dataclass
class EvaluateResult(WithPlots, Breakdown, Result):
    positive_label: Any
    #: None for many classes, as is the positive label.
    threshold: float | None
    objective: str
    metrics: dict[str, float]
    evaluation: dict[str, Any]
    #: Precision and average precision as multiples of those of a random choice; also `top` for such an objective.
    lift: dict[str, float]
    #: The evaluation that was stored with the model, if any, and the metrics that are now outside its intervals.
    stored: dict[str, Any] | None
    outside: list[str]
    #: How many of the rows the model was trained on; None if the columns that identify a row are missing.
    n_trained_on: int | None
    summary: str
    notes: list[Note]
    warnings: list[Note]
    #: The validation report's path or, with `report=True`, its URI in the run.
    report: str | None = field(default=None, metadata=OPTIONAL)
    run_id: str | None = field(default=None, metadata=OPTIONAL)


@command
def evaluate(
    model: Any,
    data: Any,
    *,
    weight: str | None = None,
    segment: str | Iterable[str] = (),
    report: str | PathLike[str] | bool | None = None,
    purpose: str | None = None,
    past: Any = None,
    related: Any = (),
    outcomes: Any = None,
    memory: str | float | None = None,
    scheduler: str | None = None,
    table: str | None = None,
    query: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    date_format: Any = None,
    time_zone: str | None = None,
    missing: str | Iterable[str] | None = None,
    header_line: int | None = None,
    no_header: bool | None = None,
    header: bool | None = None,
    skip_lines: int | Iterable[int] = (),
    sheet: str | None = None,
    keep_case: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
) -> EvaluateResult:
    """Measure a model on labelled rows, and compare the metrics with those from its training.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.train(imbtk.demo_table(), target="fraud", trials=0)
    >>> imbtk.evaluate(result.model_uri, imbtk.demo_table(seed=1)).n_trained_on
    0
    """
    options = record_of(ReadOptions, locals())
    resources = Resources(memory, scheduler=scheduler)
    check_report(report, purpose)
    uri = fspath(model) if isinstance(model, str | PathLike) else None
    fit_metadata, model = getattr(model, "beside_", ()), as_model(model)
    schema = model.schema.with_fit_metadata(fit_metadata).with_weight(weight)
    source = Scan.on_cluster(data, options, resources) if resources.scheduler else data
    source, warnings = with_history(schema, source, options, resources, past, related, outcomes)
    dataset, scoring = _score(replace(model, schema=schema), source, options, resources, weight)
    scoring = replace(scoring, warnings=[*warnings, *scoring.warnings])
    scored, objective = scoring.scored, model.objective
    evaluation = evaluated(model, "test_data", scored)
    result = _result(model, scoring, evaluation, dataset.name)
    _add_segments(result, model, dataset, scoring.scored, segment, options)
    findings = Findings(dataset.name, "", model, objective, {}, evaluation, scored, breakdown=result)
    findings.notes, findings.warnings, result._draw = (
        result.notes,
        result.warnings,
        partial(figures_of, findings),
    )
    is_logged, files = report is True or launched_run_id(), {}
    digest = dataset.digest if (report or is_logged) and not dataset.streamed else None
    if report:
        facts = {"uri": uri and redacted(uri), "digest": digest, "n_trained_on": result.n_trained_on}
        files["validation.html"] = validation_report(findings, report, purpose, **facts)
        result.report = str(report)
    if is_logged:
        params = {"data.name": dataset.name, "data.digest": digest, "run.source": uri}
        metrics = result.metrics | scored.costs(objective) | {"objective": scored.value(objective)}
        metrics = {f"test_data_{name}": value for name, value in metrics.items()} | logged_metrics(result)
        with running(lambda: Run.start(open_store(), f"evaluate on {dataset.name}")) as run:
            run.log({name: value for name, value in params.items() if value}, metrics)
            run.log_files(files)
            run.end()
        result.run_id = run.id
        result.report = f"runs:/{run.id}/validation.html" if report is True else result.report
    return result


def _score(
    model: Model, source: Any, options: ReadOptions, resources: Resources, weight: str | None
) -> tuple[Dataset, Scoring]:
    source = open_source(source, options, resources)
    source = source if isinstance(source, Scan) else read_table(source, options)
    dataset = scoring_dataset(source, model.schema, options, resources)
    if weight is not None:
        dataset.head.position(weight, "weight")
    scoring = dataset.score(model)
    if not isinstance(source, Scan):
        return dataset, replace(scoring, unlabelled=unlabelled_sums(model, source, options))
    note = Note("out-of-core", f"{source.reason}, so it was read piece by piece.")
    return dataset, replace(scoring, notes=[*scoring.notes, *[note] * (not resources.scheduler)])


def _add_segments(
    result: EvaluateResult, model: Model, dataset: Dataset, scored: Scored, segment: Any, options: ReadOptions
) -> None:
    if dataset.streamed:
        if not (as_tuple(segment) or model.settings.get("segments")):  # a sample would take two more passes
            return
        scored = model.scored(dataset.labelled.rows)
        result.notes.append(SEGMENTS_ON_SAMPLE)
    table = dataset.labelled.table
    columns = SegmentColumns.of(segment, table, options, model.schema, [model])
    add_breakdown(result, break_down(model, columns, scored, table, model.objective), columns)


def _result(model: Model, scoring: Scoring, evaluation: Evaluation, data_name: str) -> EvaluateResult:
    objective, outside = model.objective, outside_stored(model.evaluation, evaluation)
    unfair = _sampled_by_class(model, scoring.scored) or label_bias(model, scoring.scored, scoring.unlabelled)
    notes, warnings = [*scoring.notes, *stored_notes(model.evaluation)], list(scoring.warnings)
    n_seen = int(scoring.shared[1]) if scoring.identified else None
    if n_seen is None:
        text = "Some columns that identify a row are missing, so imbtk cannot tell whether these are training rows."
        warnings.append(Note("training-rows-unknown", text))
    elif not n_seen:
        notes.append(
            Note("no-training-rows", f"The model was trained on none of these {evaluation.n_rows:,} rows.")
        )
    warnings += model.training_rows.overlap(scoring.shared, data_name)
    warnings += [unfair] if unfair else []
    for note in outside.values():
        (notes if note.code == "within-chance" else warnings).append(note)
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
        [*warnings, *missed_minimum(objective, evaluation), *evaluation.warnings()],
    )


def stored_notes(stored: dict[str, Any] | None) -> list[Note]:
    """Say so if the stored metrics cannot be compared directly with new ones."""
    if stored is None:
        return [Note("no-stored-metrics", "The model has no stored metrics to compare these with.")]
    text = "The stored metrics were measured before the model was refitted on all rows."
    return [Note("stored-metrics-before-refit", text)] if stored.get("refitted") else []


def outside_stored(stored: dict[str, Any] | None, now: Evaluation | ClassEvaluation) -> dict[str, Note]:
    """A note for each metric that is outside its stored interval, which says whether chance can explain that."""
    if stored is None or not now.is_like(stored):
        return {}
    then, figures, found = _compared(stored), _compared(vars(now)), {}
    # Bonferroni's correction: the metrics together raise a false alarm in at most 5% of runs.
    widening = ndtri(0.025 / len(figures)) / ndtri(0.025)
    for name, (value, (least, most)) in figures.items():
        was, (low, high) = then.get(name, (None, (None, None)))
        if low is None or high is None or not (value < low or value > high):
            continue
        own, theirs = (most - value, was - low) if value < low else (value - least, high - was)
        # Earlier releases stored intervals that are too narrow, so the noise of these rows is a lower limit.
        theirs = max(theirs, own * np.sqrt(now.n_rows / stored["n_rows"]) * ("class_variance" not in stored))
        is_clear = abs(value - was) > widening * np.hypot(own, theirs)
        if name.startswith("minus "):
            value, was, low, high = -value, -was, -high, -low
        text = (
            f"On these rows, {measure_name(name.removeprefix('minus '))} is {figure(value)}, "
            f"{'below' if value < low else 'above'} the stored interval of {figure(low)} to {figure(high)} "
            f"(it was {figure(was)})."
        )
        if is_clear:
            found[name] = Note("outside-stored-interval", text)
        else:
            found[name] = Note("within-chance", f"{text} Both samples are noisy, so that may be chance.")
    return found


def _sampled_by_class(model: Model, scored: Scored) -> Note | None:
    """Warn if the rows clearly have over twice the fraction of positives that the model's `prevalence=` gave."""
    prevalence, n_positive = model.settings.get("prevalence"), scored.sizes() @ (scored.y == 1)
    if not prevalence or not (total := scored.weights() @ (scored.y == 1)):
        return None
    share = total / scored.weights().sum()
    if share == 1 or pdtrc(n_positive - 1, n_positive * 2 * prevalence / share) > 0.01:
        return None
    factor = share / (1 - share) * (1 - prevalence) / prevalence
    return Note(
        "sampled-by-class",
        f"{percent(share)} of these rows are positive, but the model is for a prevalence of {percent(prevalence)}. "
        "If they were sampled by class, only recall, specificity and ROC AUC describe the population. For the other "
        f"metrics, add a column that is 1 for a positive and {factor:,.5g} for a negative, and give it as `weight=`.",
    )


def missed_minimum(objective: Objective, now: Evaluation) -> list[Note]:
    if not objective.minimum or not now.n_positive or not now.intervals[objective.kind][1] < objective.level:
        return []
    value = figure(now.metrics[objective.kind])
    text = f"These rows clearly miss the model's minimum, {objective.text}: its {objective.kind} is {value}."
    return [Note("minimum-missed", text)]


def _compared(evaluation: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Each compared metric with its interval. A model of format 1 has not stored its objective's value."""
    metrics, intervals, own = evaluation["metrics"], evaluation["intervals"], evaluation.get("objective")
    names = [name for name in _WATCHED if name in metrics] if own else metrics
    figures = {name: (metrics[name], intervals[name]) for name in names}
    return ({own["measure"]: (own["value"], own["interval"])} if own else {}) | figures
