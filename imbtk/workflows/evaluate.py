"""`imbtk evaluate`."""

from dataclasses import dataclass
from typing import Any

from imbtk.decision import Evaluation
from imbtk.io import ReadOptions
from imbtk.loading import as_model
from imbtk.report import summary
from imbtk.tracking import Run, launched_run_id, open_store
from imbtk.workflows._result import Result
from imbtk.workflows._then_and_now import lift, missed_floor, outside_stored


@dataclass
class EvaluateResult(Result):
    positive_label: Any
    threshold: float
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
    notes: list[str]
    warnings: list[str]


def evaluate(model: Any, data: Any, **read_options: Any) -> EvaluateResult:
    """Score a model on labelled rows, at its own threshold, and set the figures beside its stored ones.

    Parameters
    ----------
    model : str or model
        A model's URI, a loaded model, or a fitted `ImbalancedClassifier`.
    data : path or data frame
    **read_options
        As for `train`.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.train(imbtk.demo_table(), target="fraud", trials=0)
    >>> imbtk.evaluate(result.model_uri, imbtk.demo_table(seed=1)).n_trained_on
    0
    """
    options = ReadOptions(**read_options)
    beside, model = getattr(model, "beside_", ()), as_model(model)
    labelled = model.schema.with_beside(beside).labelled(data, options)
    rows, notes, warnings = labelled.rows, list(labelled.notes), list(labelled.warnings)
    scored, objective = model.scored(rows), model.objective
    evaluation = Evaluation.of("test_data", scored, objective)
    outside = outside_stored(model.evaluation, evaluation)
    if model.evaluation is None:
        notes.append("The model has no stored figures on unseen rows to set these beside.")
    elif model.evaluation.get("refitted"):
        notes.append(
            "The model was refitted, so its stored figures describe the procedure, not this very model."
        )
    seen_rows = model.lineage.seen_rows(rows)
    n_seen = None if seen_rows is None else int(seen_rows.sum())
    if n_seen is None:
        warnings.append(
            "Some of the columns that identify a row are missing, so training rows cannot be told apart."
        )
    elif not n_seen:
        notes.append(f"The model was trained on 0 of these {len(rows):,} rows.")
    warnings += model.lineage.overlap(rows, labelled.table.name)

    if launched := launched_run_id():
        logged = {"data.name": labelled.table.name, "data.digest": labelled.table.digest}
        figures = evaluation.metrics | evaluation.costs | {"objective": scored.value(objective)}
        Run.of(open_store(), launched).log(logged, {f"test_data_{k}": v for k, v in figures.items()})
    return EvaluateResult(
        model.positive_label,
        model.threshold,
        objective.text,
        evaluation.metrics,
        evaluation.summary(),
        lift(scored, evaluation.metrics, objective),
        model.evaluation,
        list(outside),
        n_seen,
        summary(evaluation, model.positive_label),
        notes,
        [*warnings, *missed_floor(objective, evaluation), *outside.values(), *evaluation.warnings()],
    )
