"""From a fitted model to what is logged and returned: its evaluation, the control and the report."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from imbtk.api._control import against_untuned, control_recipe, tuning_gain
from imbtk.api._many_classes import best_as_logged, evaluation_of, offsets_by_label
from imbtk.api._result import Result
from imbtk.api._training_data import TrainingData
from imbtk.core.errors import ImbtkError
from imbtk.metrics import Scored
from imbtk.report import Findings, render, summary, training_curves
from imbtk.runtime.model import Model
from imbtk.runtime.storage import NOT_IN_JSON, OPTIONAL, dump_recipe, environment, plain
from imbtk.tracking import Record, Run, publish
from imbtk.training.execution import Backend
from imbtk.training.recipe import Recipe
from imbtk.training.selection import Selection, nested_scores
from imbtk.training.validation import profiled, true_to_table, with_background

_EXAMPLE_ROWS = 3


@dataclass
class TrainResult(Result):
    """What `train` found. A process that leaves a shared study's final fit to another has no model."""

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
    #: On unseen rows.
    metrics: dict[str, float] = field(default_factory=dict)
    evaluation: dict[str, Any] = field(default_factory=dict)
    #: Optimistic: these rows served for selection.
    out_of_fold_metrics: dict[str, float] = field(default_factory=dict)
    n_trials: int = 0
    summary: str = ""
    control: dict[str, Any] | None = None
    #: Under a floor with a confidence.
    guarantee: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: Of many classes, by label.
    offsets: dict[Any, float] | None = field(default=None, metadata=OPTIONAL)
    version: int | None = field(default=None, metadata=OPTIONAL)
    model: Model | None = field(default=None, repr=False, metadata=NOT_IN_JSON)

    @classmethod
    def begun(cls, run: Run, training: TrainingData, recipe: Recipe) -> "TrainResult":
        label, store = training.data.schema.labels.positive, run.store
        return cls(
            run.id, label, store.shown, store.viewer, training.describe(), recipe.label, recipe.objective.text
        )


def finish(
    run: Run, training: TrainingData, selection: Selection, backend: Backend, with_control: bool
) -> TrainResult:
    """Assemble the model, score the unseen rows once, and log everything."""
    recipe, options, progress = selection.asked, training.options, training.options.running.progress
    model = with_background(selection.model(backend), training.workspace.rows)
    if training.unseen is None:
        advance = partial(progress, "Outer folds")
        scored = sampled = (
            training.nested
            or nested_scores(recipe, backend, options.budget, training.outer, advance).by_fold()
        )
    else:
        sampled = model.scored(training.unseen)
        scored = training.score_unseen(model, sampled)
    evaluation = replace(evaluation_of(training.kind, scored, model), refitted=options.running.refit)
    notes = [*training.notes, *model.encoding_notes(), *selection.notes]
    advice = f"Running with {options.every_row} scores every row instead."
    warnings = [*training.warnings, *selection.warnings, *evaluation.warnings(advice)]
    warnings += training.sample.cautions(selection.out_of_fold) if training.sample else []
    warnings += _shift_warnings(model.in_two(selection.out_of_fold), model.in_two(sampled))
    control = None
    if with_control:
        progress("Fitting the control", 0, 1)
        try:
            value, rival = scored.value(recipe.objective), control_recipe(recipe, training.workspace.rows)
            control = against_untuned(rival, training, sampled, value, backend)
            notes += tuning_gain(selection, training, sampled, value, backend)
            if sampled is not scored:
                notes.append(
                    f"The control's difference from the model is measured on {len(sampled.y):,} of the unseen rows."
                )
        except ImbtkError as error:
            warnings.append(f"The control could not be fitted: {error}")

    logged = model
    if evaluation.refitted:
        progress("Refitting", 0, 1)
        with training.backend(all_rows=True) as whole:
            logged = with_background(selection.assemble(whole), training.data.rows)

    progress("Logging", 0, 1)
    learned_from = training.data.rows if evaluation.refitted else training.workspace.rows
    usual = selection.out_of_fold if training.unseen is None else sampled.take(true_to_table(training.unseen))
    logged = profiled(logged, learned_from, usual)
    logged.evaluation, logged.settings = plain(evaluation), training.settings()
    result = replace(
        TrainResult.begun(run, training, recipe),
        best_params=selection.best_params,
        metrics=evaluation.metrics,
        evaluation=evaluation.summary(),
        out_of_fold_metrics=selection.out_of_fold.metrics(),
        n_trials=len(selection.tuned.trials),
        summary=summary(evaluation, model.positive_label),
        control=asdict(control) | {"summary": control.sentence(bool(model.schema.labels.classes))}
        if control
        else None,
        guarantee=model.guarantee,
        offsets=offsets_by_label(model) or None,
        notes=notes,
        warnings=warnings,
        model=logged,
    )
    record = _record(training, result, logged)
    if options.recording.report:
        findings = Findings(
            data_name=training.data.table.name,
            recipe_label=recipe.label,
            model=logged if model.schema.labels.classes else model,
            objective=recipe.objective,
            best_params=selection.best_params,
            evaluation=evaluation,
            scored=scored,
            sampled=None if sampled is scored else sampled,
            rows=training.unseen,
            training=training.workspace.rows,
            out_of_fold=selection.out_of_fold,
            trials=[asdict(trial) for trial in selection.tuned.trials],
            importances=selection.tuned.importances(),
            control=control,
            notes=notes,
            warnings=warnings,
            written=training.written if options.recording.real_example else None,
        )
        try:
            record.files |= render(findings)
        except Exception as error:  # no fault in drawing is worth a fitted model
            warnings.append(f"The report could not be made: {error!r}")
    published = publish(run, record)
    return replace(result, model_uri=published.model_uri, version=published.version)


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


def _record(training: TrainingData, result: TrainResult, model: Model) -> Record:
    record = model_record(model, training.options.recording.register)
    record.params = best_as_logged(result.best_params, model)
    record.params["run.recipe"] = result.recipe
    record.params["run.refit"] = training.options.running.refit
    record.metrics = {
        **{
            f"{training.kind}_{name}": value
            for name, value in (result.metrics | result.evaluation.get("costs", {})).items()
        },
        **{f"out_of_fold_{name}": value for name, value in result.out_of_fold_metrics.items()},
        **{f"autoencoder_{name}": curve for name, curve in training_curves(model).items()},
        **({"control_objective": result.control["control"]} if result.control else {}),
    }
    record.files["result.json"] = _json(
        {key: value for key, value in result.to_dict().items() if key != "model_uri"}
    )
    if training.options.recording.real_example and not model.schema.sparse:
        rows = training.data.table.take(training.positions[:_EXAMPLE_ROWS])
        record.example = pd.DataFrame({name: rows.column(name) for name in model.schema.needed})
    return record


def _shift_warnings(out_of_fold: Scored, unseen: Scored) -> list[str]:
    expected, found = (
        np.average(side.flagged, weights=side.weight if side.weight is None or side.weight.any() else None)
        for side in (out_of_fold, unseen)
    )
    both = np.average([expected, found], weights=[len(out_of_fold.y), len(unseen.y)])
    noise = np.sqrt(both * (1 - both) * (1 / len(out_of_fold.y) + 1 / len(unseen.y)))
    if abs(found - expected) <= 3 * noise or max(found, expected) <= 1.5 * min(found, expected):
        return []
    return [
        f"The model flags {found:.1%} of the unseen rows, but {expected:.1%} out of fold. "
        "The threshold may not carry over; check it on more data with imbtk evaluate."
    ]


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False).encode()
