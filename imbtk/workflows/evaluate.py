"""`imbtk evaluate`."""

from dataclasses import dataclass
from typing import Any

from imbtk.decision import Evaluation
from imbtk.io import ReadOptions
from imbtk.loading import as_model
from imbtk.report import headline
from imbtk.tracking import Run, launched_run_id, open_store
from imbtk.workflows._result import Result


@dataclass
class EvaluateResult(Result):
    positive_label: Any
    threshold: float
    metrics: dict[str, float]
    evaluation: dict[str, Any]
    #: How many of the rows the model was trained on; None if the columns that identify a row are missing.
    n_trained_on: int | None
    summary: str
    notes: list[str]
    warnings: list[str]


def evaluate(model: Any, data: Any, **read_options: Any) -> EvaluateResult:
    """Score a model on labelled rows, at its own threshold.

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
    evaluation = Evaluation.of("test_data", model.scored(rows))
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
        Run.of(open_store(), launched).log(
            logged, {f"test_data_{k}": v for k, v in evaluation.metrics.items()}
        )
    return EvaluateResult(
        model.positive_label,
        model.threshold,
        evaluation.metrics,
        evaluation.summary(),
        n_seen,
        headline(evaluation, model.positive_label),
        notes,
        warnings + evaluation.warnings(),
    )
