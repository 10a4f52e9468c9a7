"""`imbtk evaluate`."""

from dataclasses import dataclass, replace
from typing import Any

from imbtk.api._many_classes import IN_PASSES, evaluation_of
from imbtk.api._result import Result
from imbtk.api._then_and_now import lift, missed_floor, outside_stored
from imbtk.api.loading import as_model
from imbtk.data.io import ReadOptions
from imbtk.report import summary
from imbtk.runtime.model import MulticlassModel
from imbtk.tracking import Run, launched_run_id, open_store
from imbtk.training.out_of_core import Resources, Scan, Scoring, check_passes, open_source, score_all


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
    notes: list[str]
    warnings: list[str]


def evaluate(
    model: Any,
    data: Any,
    *,
    memory: str | float | None = None,
    scheduler: str | None = None,
    **read_options: Any,
) -> EvaluateResult:
    """Score a model on labelled rows, at its own threshold, and set the figures beside its stored ones.

    Parameters
    ----------
    model : str or model
        A model's URI, a loaded model, or a fitted `ImbalancedClassifier`.
    data : path or data frame
    memory : str, optional
        The most that one process may hold, such as ``"2GB"``. A larger table is read in passes.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then read and score the rows.
    **read_options
        As for `train`.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.train(imbtk.demo_table(), target="fraud", trials=0)
    >>> imbtk.evaluate(result.model_uri, imbtk.demo_table(seed=1)).n_trained_on
    0
    """
    options, resources = ReadOptions(**read_options), Resources(memory, scheduler=scheduler)
    beside, model = getattr(model, "beside_", ()), as_model(model)
    reader = replace(model, schema=model.schema.with_beside(beside))
    if scheduler and isinstance(model, MulticlassModel):
        raise model.refuse("Evaluating with `scheduler=`", "Leave it out, or use monitor, which takes one.")
    source = Scan.on_cluster(data, options, resources) if scheduler else open_source(data, options, resources)
    if isinstance(source, Scan):
        check_passes(source, IN_PASSES if model.schema.labels.classes else None)
        scoring, logged = score_all(reader, source), {"data.name": source.head.name}
        scoring.notes.extend([f"{source.reason}, so it was read in passes."] * (not scheduler))
    else:
        labelled = reader.schema.labelled(source, options)
        rows, table = labelled.rows, labelled.table
        shared = model.lineage.shared(rows)
        scoring = Scoring(
            model.scored(rows), shared, rows.hashes is not None, labelled.notes, labelled.warnings
        )
        logged = {"data.name": table.name} | ({"data.digest": table.digest} if launched_run_id() else {})
    scored, objective, notes, warnings = (
        scoring.scored,
        model.objective,
        list(scoring.notes),
        list(scoring.warnings),
    )
    evaluation = evaluation_of("test_data", scored, model)
    outside = outside_stored(model.evaluation, evaluation)
    if model.evaluation is None:
        notes.append("The model has no stored figures on unseen rows to set these beside.")
    elif model.evaluation.get("refitted"):
        notes.append(
            "The model was refitted, so its stored figures describe the procedure, not this very model."
        )
    n_seen = int(scoring.shared[1]) if scoring.identified else None
    if n_seen is None:
        warnings.append(
            "Some of the columns that identify a row are missing, so training rows cannot be told apart."
        )
    elif not n_seen:
        notes.append(f"The model was trained on 0 of these {evaluation.n_rows:,} rows.")
    warnings += model.lineage.overlap(scoring.shared, logged["data.name"])

    if launched := launched_run_id():
        figures = evaluation.metrics | scored.costs(objective) | {"objective": scored.value(objective)}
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
