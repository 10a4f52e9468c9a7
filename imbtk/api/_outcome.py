"""From a fitted model to what is logged and returned: its evaluation, the baseline and the report."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from imbtk.api._baseline import against_untuned, tuning_gain
from imbtk.api._options import Recording
from imbtk.api._result import Result, WithPlots
from imbtk.api._validation import training_card
from imbtk.comparison import baseline_recipe
from imbtk.core.errors import ImbtkError, Note
from imbtk.lifecycle.segments import Breakdown, SegmentColumns, add_breakdown, break_down, logged_metrics
from imbtk.metrics import Evaluation, Scored, outcome_metrics, refutation
from imbtk.report import Baseline, Findings, figures_of, render, summary, trade_off, training_curves
from imbtk.runtime.model import Model
from imbtk.runtime.storage import NOT_IN_JSON, OPTIONAL, dump_recipe, environment, plain
from imbtk.runtime.tasks import OF_CLASS
from imbtk.tracking import Record, Run, publish
from imbtk.training.datasets import Fitted, TrainingJob
from imbtk.training.execution import Backend
from imbtk.training.recipe import Recipe
from imbtk.training.validation import flag_rate_warnings

_EXAMPLE_ROWS = 3
#: With fewer positives in the holdout, weak slices are searched for in the out-of-fold rows too.
_ENOUGH_TO_SEARCH = 1_000
SEGMENTS_ON_SAMPLE = Note(
    "segments-on-sample",
    "The table does not fit in memory, so the segments are measured on a weighted sample. Their numbers of rows are "
    "those in the sample. More `memory=` may allow a larger one.",
)


@dataclass
class TrainResult(WithPlots, Breakdown, Result):
    """What `train` found. It has no model if another process of a shared study does the final fit."""

    run_id: str
    positive_label: Any
    #: The tracking store, and how to open MLflow's UI on it.
    store: str
    viewer: str
    data: dict[str, Any]
    recipe: str
    objective: str
    model_uri: str | None = None
    best_params: dict[str, Any] = field(default_factory=dict)
    #: Measured on rows that the model has not seen.
    metrics: dict[str, float] = field(default_factory=dict)
    evaluation: dict[str, Any] = field(default_factory=dict)
    #: These are optimistic, because the same rows chose the parameters.
    out_of_fold_metrics: dict[str, float] = field(default_factory=dict)
    n_trials: int = 0
    summary: str = ""
    control: dict[str, Any] | None = None
    #: Whether a minimum recall or precision is certified, if the objective has a confidence.
    guarantee: dict[str, Any] | None = None
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    #: The model's recall, precision and flagged rate on the unseen rows, and those under a few other objectives.
    operating_points: list[dict[str, Any]] = field(default_factory=list)
    #: With many classes, each label's offset.
    offsets: dict[Any, float] | None = field(default=None, metadata=OPTIONAL)
    version: int | None = field(default=None, metadata=OPTIONAL)
    model: Model | None = field(default=None, repr=False, metadata=NOT_IN_JSON)

    @classmethod
    def begun(cls, run: Run, job: TrainingJob, recipe: Recipe) -> "TrainResult":
        label, store = job.dataset.schema.labels.positive, run.store
        return cls(
            run.id, label, store.shown, store.viewer, job.describe(), recipe.label, recipe.objective.text
        )


def finish(
    run: Run, job: TrainingJob, fitted: Fitted, backend: Backend, recording: Recording, with_baseline: bool
) -> TrainResult:
    """Evaluate the model, compare it with the baseline, and log everything."""
    evaluation = _evaluate(job, fitted)
    control = _fit_baseline(job, fitted, backend) if with_baseline else None
    job.progress("Logging", 0, 1)
    fitted.final.evaluation = plain(evaluation)
    fitted.final.settings |= _settings(job, recording) | recording.segments.stored()
    findings = _findings(job, fitted, evaluation, control, recording)
    result = _result(TrainResult.begun(run, job, fitted.selection.asked), fitted, evaluation, control)
    result.operating_points = trade_off(findings)
    result._draw = partial(figures_of, replace(findings, rows=None, training=None, written=None))
    add_breakdown(result, findings.breakdown, recording.segments)
    fitted.final.card = training_card(job, fitted, recording.real_example)
    record = _record(job, result, fitted.final, recording)
    if recording.report:
        record.files |= report_files(result, lambda: render(findings))
    published = publish(run, record)
    return replace(result, model_uri=published.model_uri, version=published.version)


def report_files(result: Any, draw: Callable[[], dict[str, bytes]]) -> dict[str, bytes]:
    """Draw a report. A failure only adds a warning to the result, so that it costs no model, alert or metric."""
    try:
        return draw()
    except Exception as error:
        result.warnings.append(Note("report-failed", f"The report could not be made: {error!r}"))
        return {}


def end_run(run: Run, result: Any, draw: Callable[[Any], dict[str, bytes]] | None) -> None:
    """Log the segments, the report and the JSON of a result that has no model, and end the run."""
    files = report_files(result, lambda: draw(vars(result))) if draw else {}
    run.log(metrics=logged_metrics(result))
    run.log_files(files | {"result.json": _json(result.to_dict())})
    run.end()


def _evaluate(job: TrainingJob, fitted: Fitted) -> Evaluation:
    """Measure the model on the unseen rows, and add any warnings about the result to `fitted`."""
    model, out_of_fold = fitted.model, fitted.selection.out_of_fold
    evaluation = evaluated(model, job.scheme.kind, fitted.scored, _class_variance(job))
    evaluation = replace(evaluation, refitted=job.options.refit)
    if evaluation.warnings():
        fitted.warnings += evaluation.warnings(job.every_row(fitted.selection.asked))
    fitted.warnings += job.dataset.threshold_warnings(out_of_fold)
    fitted.warnings += flag_rate_warnings(model.as_binary(out_of_fold), model.as_binary(fitted.sampled))
    if warnings := refutation(model.guarantee, evaluation):
        # No refit is allowed under a guarantee, so the two models are one.
        model.guarantee = fitted.final.guarantee = {**(model.guarantee or {}), "met": False}
        fitted.notes[:] = [note for note in fitted.notes if note.code != "minimum-guaranteed"]
        fitted.warnings += warnings
    return evaluation


def evaluated(model: Model, kind: str, scored: Scored, class_variance: float = 1.0) -> Evaluation:
    """The task's metrics and, if outcomes made the label, the results by outcome."""
    evaluation = model.task.evaluate(kind, scored, model.objective, class_variance)
    if not (model.history and model.history.outcomes):
        return evaluation
    unit = "days" if model.history.clock.kind == "date" else f"in {model.history.clock.name!r}"
    return replace(evaluation, outcomes=outcome_metrics(scored, model.objective, unit))


def _break_down(job: TrainingJob, fitted: Fitted, columns: SegmentColumns) -> Breakdown:
    scheme, scored, selection, searched = job.scheme, fitted.sampled, fitted.selection, None
    table, model = scheme.written, replace(fitted.model, profile=fitted.final.profile)
    if scheme.folds:
        table = table.take(
            job.positions[np.concatenate([fold.test for fold in scheme.folds])[: len(scored.y)]]
        )
    elif scheme.kind == "holdout" and model.as_binary(scored).y.sum() < _ENOUGH_TO_SEARCH:
        tested, first = np.unique(selection.tested, return_index=True)  # repeated folds score a row again
        both = job.dataset.labelled.table.take(np.append(job.held, job.positions[tested]))
        searched = Scored.joined([scored, selection.out_of_fold.take(first)]), both
    fitted.notes += [SEGMENTS_ON_SAMPLE] * (bool(columns.edges) and scored is not fitted.scored)
    found = break_down(model, columns, scored, table, model.objective, searched)
    if searched and found.weak_slices:
        text = (
            "The holdout is too small to search for weak slices by itself. So they were found and measured on "
            f"{len(searched[1]):,} rows: the holdout, and the training rows as cross-validation scored them."
        )
        fitted.notes.append(Note("slices-include-training-rows", text))
    return found


def _class_variance(job: TrainingJob) -> float:
    """A stratified holdout has the whole table's fractions of the classes, which vary less than its own would."""
    if job.options.prevalence is not None:
        return 0.0
    stratified = job.rows.time is None and not job.dataset.streamed
    return (stratified and job.options.fraction) or 1.0


def _fit_baseline(job: TrainingJob, fitted: Fitted, backend: Backend) -> Baseline | None:
    job.progress("Fitting the baseline", 0, 1)
    control = None
    try:
        control = against_untuned(baseline_recipe(fitted.selection.asked, job.rows), job, fitted, backend)
        fitted.notes += tuning_gain(job, fitted, backend)
        if fitted.sampled is not fitted.scored:
            n_rows = len(fitted.sampled.y)
            text = f"The model is compared with the baseline on a sample of {n_rows:,} of the unseen rows."
            fitted.notes.append(Note("control-on-sample", text))
    except ImbtkError as error:
        fitted.warnings.append(Note("control-failed", f"The baseline could not be fitted: {error}"))
    return control


def _settings(job: TrainingJob, recording: Recording) -> dict[str, Any]:
    """The options that `retrain` needs, and that neither the recipe nor the schema holds."""
    reading, carried = job.options.reading, job.dataset.schema.options
    # A line further down, such as one of totals, would be a row of data in the next file.
    above = [line for line in reading.skip_lines if line < (job.dataset.head.line(0) or 0)]
    settings = {name: value for name, value in vars(reading).items() if not getattr(carried, name)}
    settings = {name: value for name, value in (settings | {"skip_lines": above}).items() if value}
    return (
        settings
        | {"real_example": recording.real_example}
        | ({"purpose": recording.purpose} if recording.purpose else {})
    )


def _result(
    begun: TrainResult, fitted: Fitted, evaluation: Evaluation, control: Baseline | None
) -> TrainResult:
    selection, model = fitted.selection, fitted.model
    return replace(
        begun,
        best_params=fitted.best_params,
        metrics=evaluation.metrics,
        evaluation=evaluation.summary(),
        out_of_fold_metrics=selection.out_of_fold.metrics(),
        n_trials=len(selection.tuned.trials),
        summary=summary(evaluation, model.positive_label),
        control=asdict(control) | {"summary": control.sentence(model.task)} if control else None,
        guarantee=model.guarantee,
        offsets=_offsets_by_label(model) or None,
        notes=fitted.notes,
        warnings=fitted.warnings,
        model=fitted.final,
    )


def _findings(
    job: TrainingJob, fitted: Fitted, evaluation: Evaluation, control: Baseline | None, recording: Recording
) -> Findings:
    selection = fitted.selection
    return Findings(
        data_name=job.dataset.name,
        recipe_label=selection.asked.label,
        model=replace(fitted.model, profile=fitted.final.profile),
        objective=selection.asked.objective,
        best_params=fitted.best_params,
        evaluation=evaluation,
        scored=fitted.scored,
        sampled=None if fitted.sampled is fitted.scored else fitted.sampled,
        rows=job.scheme.unseen,
        training=job.rows,
        out_of_fold=selection.out_of_fold,
        trials=[asdict(trial) for trial in selection.tuned.trials],
        importances=selection.tuned.importances(),
        control=control,
        notes=fitted.notes,
        warnings=fitted.warnings,
        breakdown=_break_down(job, fitted, recording.segments),
        written=job.scheme.written if recording.real_example else None,
    )


def model_record(model: Model, register: str | None) -> Record:
    """What every run with a model logs about it."""
    versions = environment(component["distribution"] for component in model.components)
    tags = {f"version.{name}": version for name, version in versions.items()}
    tags |= {
        f"component.{c['kind']}.{c['name']}": f"{c['distribution']} {c['version']}" for c in model.components
    }
    files = {
        "recipe.yaml": dump_recipe(model.recipe).encode(),
        "columns.json": _json(model.schema.describe()),
    }
    return Record(model, tags=tags, files=files, register=register)


def best_as_logged(best_params: dict[str, Any], model: Model) -> dict[str, Any]:
    """The best parameters under MLflow's keys. A key cannot hold every label, so classes are numbered."""
    logged = {key: value for key, value in best_params.items() if not key.startswith(OF_CLASS)}
    for code, (label, offset) in enumerate(_offsets_by_label(model).items()):
        prefix = f"{OF_CLASS}{label}]."
        own = {
            key.removeprefix(prefix): value for key, value in best_params.items() if key.startswith(prefix)
        }
        logged |= {
            f"class_{code}.{key}": value for key, value in (own | {"label": label, "offset": offset}).items()
        }
    return {f"best.{key}": value for key, value in logged.items()}


def _offsets_by_label(model: Model) -> dict[Any, float]:
    return {} if model.offsets is None else dict(zip(model.task.names, model.offsets.tolist(), strict=True))


def _record(job: TrainingJob, result: TrainResult, model: Model, recording: Recording) -> Record:
    record = model_record(model, recording.register)
    record.params = best_as_logged(result.best_params, model)
    record.params["run.recipe"] = result.recipe
    record.params["run.refit"] = job.options.refit
    record.metrics = {
        **{
            f"{job.scheme.kind}_{name}": value
            for name, value in (result.metrics | result.evaluation.get("costs", {})).items()
        },
        **logged_metrics(result),
        **{f"out_of_fold_{name}": value for name, value in result.out_of_fold_metrics.items()},
        **{f"autoencoder_{name}": curve for name, curve in training_curves(model).items()},
        **({"control_objective": result.control["control"]} if result.control else {}),
    }
    record.files["result.json"] = _json(
        {key: value for key, value in result.to_dict().items() if key != "model_uri"}
    )
    if recording.real_example and not model.schema.sparse:
        rows = job.dataset.labelled.table.take(job.positions[:_EXAMPLE_ROWS])
        record.example = pd.DataFrame({name: rows.column(name) for name in model.schema.raw_needed})
    return record


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False).encode()
