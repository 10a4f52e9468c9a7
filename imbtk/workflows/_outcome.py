"""From a fitted model to what is logged and returned: its evaluation, the control and the report."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from imbtk.decision import Evaluation, Scored, bootstrap_values, interval
from imbtk.errors import ImbtkError
from imbtk.execution import Backend
from imbtk.model import Model
from imbtk.recipe import Recipe, Spec, dump_recipe, resolve_recipe
from imbtk.report import Control, Findings, headline, render, training_curves
from imbtk.selection import Fit, fit_model, nested_scores
from imbtk.storage import NOT_IN_JSON, OPTIONAL, environment, plain
from imbtk.tracking import Record, Run, publish
from imbtk.tuning import Budget
from imbtk.validation import Fold
from imbtk.workflows._result import Progress, Result
from imbtk.workflows._training_data import Job

UNTUNED = Budget(n_trials=0)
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
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    version: int | None = field(default=None, metadata=OPTIONAL)
    model: Model | None = field(default=None, repr=False, metadata=NOT_IN_JSON)

    @classmethod
    def begun(cls, run: Run, job: Job, recipe: Recipe) -> "TrainResult":
        label, store = job.data.schema.labels.positive, run.store
        return cls(
            run.id, label, store.shown, store.viewer, job.describe(), recipe.label, recipe.objective.text
        )


@dataclass(frozen=True)
class Extras:
    """What a job does besides fitting and scoring."""

    control: bool
    report: bool
    real_example: bool
    register: str | None


def control_recipe(recipe: Recipe) -> Recipe:
    """Plain LightGBM, with the same folds and objective."""
    plain_lightgbm = resolve_recipe(Spec({"ensembler": "imbtk:single", "learner": "imbtk:lightgbm"}))
    return replace(
        plain_lightgbm,
        slots={**plain_lightgbm.slots, "splitter": recipe.slots["splitter"]},
        objective=recipe.objective,
        pinned={key: value for key, value in recipe.pinned.items() if key.startswith("splitter.")},
    )


def job_params(job: Job, objective: str, budget: Budget) -> dict[str, Any]:
    """Under keys of their own: `mlflow run` has logged what the user typed, and a key takes one value only."""
    return {f"data.{name}": value for name, value in job.describe().items()} | {
        "data.positive_label": job.data.schema.labels.positive,
        "run.seed": job.workspace.seed,
        "run.objective": objective,
        "run.trials": budget.n_trials,
        "run.evaluation": job.kind,
    }


def finish(
    run: Run,
    job: Job,
    recipe: Recipe,
    fit: Fit,
    backend: Backend,
    budget: Budget,
    outer: Sequence[Fold],
    extras: Extras,
    progress: Progress,
) -> TrainResult:
    """Score the unseen rows, once, and log everything."""
    if job.unseen is None:
        scored = nested_scores(
            recipe, backend, budget, outer, lambda n: progress("Outer folds", n, len(outer))
        ).scored
    else:
        scored = fit.model.scored(job.unseen)
    evaluation = Evaluation.of(job.kind, scored)
    notes = [*job.notes, *recipe.notes, *fit.notes]
    warnings = [
        *job.warnings,
        *fit.warnings,
        *evaluation.warnings(),
        *_shift_warnings(fit.out_of_fold, scored),
    ]
    control = None
    if extras.control:
        progress("Fitting the control", 0, 1)
        try:
            control = _against_control(job, recipe, scored, backend, outer)
        except ImbtkError as error:
            warnings.append(f"The control could not be fitted: {error}")

    progress("Logging", 0, 1)
    model = fit.model
    model.evaluation = plain(evaluation)
    result = replace(
        TrainResult.begun(run, job, recipe),
        best_params=fit.best_params,
        metrics=evaluation.metrics,
        evaluation=evaluation.summary(),
        out_of_fold_metrics=fit.out_of_fold.metrics(),
        n_trials=len(fit.tuned.trials),
        summary=headline(evaluation, model.positive_label),
        control=asdict(control) | {"summary": control.sentence()} if control else None,
        notes=notes,
        warnings=warnings,
        model=model,
    )
    record = _record(job, result, model, extras)
    if extras.report:
        findings = Findings(
            data_name=job.data.table.name,
            recipe_label=recipe.label,
            model=model,
            objective=recipe.objective,
            best_params=fit.best_params,
            evaluation=evaluation,
            scored=scored,
            rows=job.unseen,
            training=job.workspace.rows,
            out_of_fold=fit.out_of_fold,
            trials=[asdict(trial) for trial in fit.tuned.trials],
            importances=fit.tuned.importances(),
            control=control,
            notes=notes,
            warnings=warnings,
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
    for component in model.components:
        tags[f"component.{component['kind']}.{component['name']}"] = "{distribution} {version}".format(
            **component
        )
    files = {
        "recipe.yaml": dump_recipe(model.recipe).encode(),
        "columns.json": _json(model.schema.describe()),
    }
    return Record(model, tags=tags, files=files, register=register)


def _record(job: Job, result: TrainResult, model: Model, extras: Extras) -> Record:
    record = model_record(model, extras.register)
    record.params = {f"best.{key}": value for key, value in result.best_params.items()}
    record.params["run.recipe"] = result.recipe
    record.metrics = {
        **{f"{job.kind}_{name}": value for name, value in result.metrics.items()},
        **{f"out_of_fold_{name}": value for name, value in result.out_of_fold_metrics.items()},
        **{f"autoencoder_{name}": curve for name, curve in training_curves(model).items()},
        **({"control_objective": result.control["control"]} if result.control else {}),
    }
    record.files["result.json"] = _json(
        {key: value for key, value in result.to_dict().items() if key != "model_uri"}
    )
    if extras.real_example and not model.schema.sparse:
        rows = job.data.table.take(job.positions[:_EXAMPLE_ROWS])
        record.example = pd.DataFrame(
            {name: rows.column(name).reset_index(drop=True) for name in model.schema.inputs}
        )
    return record


def _against_control(
    job: Job, recipe: Recipe, own: Scored, backend: Backend, outer: Sequence[Fold]
) -> Control:
    control, objective = control_recipe(recipe), recipe.objective
    if job.unseen is None:
        theirs = nested_scores(control, backend, UNTUNED, outer).scored
    else:
        theirs = fit_model(control, backend, UNTUNED).model.scored(job.unseen)
    values = bootstrap_values(objective, [own, theirs])
    return Control(
        objective.measure,
        own.value(objective),
        theirs.value(objective),
        interval(values[:, 0] - values[:, 1]),
        int(own.y.sum()),
    )


def _shift_warnings(out_of_fold: Scored, unseen: Scored) -> list[str]:
    expected, found = out_of_fold.flagged.mean(), unseen.flagged.mean()
    both = np.concatenate([out_of_fold.flagged, unseen.flagged]).mean()
    noise = np.sqrt(both * (1 - both) * (1 / len(out_of_fold.y) + 1 / len(unseen.y)))
    if abs(found - expected) <= 3 * noise or max(found, expected) <= 1.5 * min(found, expected):
        return []
    return [
        f"The model flags {found:.1%} of the unseen rows, but {expected:.1%} out of fold. "
        "The threshold may not carry over; check it on more data with imbtk evaluate."
    ]


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False, default=str).encode()
