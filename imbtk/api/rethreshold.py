"""`imbtk rethreshold`."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from imbtk import tracking
from imbtk.api._command import command
from imbtk.api._outcome import model_record
from imbtk.api._result import Result
from imbtk.api.loading import load_model
from imbtk.core.errors import InputError, Note
from imbtk.metrics import RATES, Confusion, Objective, as_share, plain_minimum_note
from imbtk.runtime.model import Model
from imbtk.runtime.storage import NOT_IN_JSON, OPTIONAL
from imbtk.runtime.tasks import minimum_warnings
from imbtk.training.recipe import THRESHOLD


@dataclass
class RethresholdResult(Result):
    run_id: str
    model_uri: str
    objective: str
    threshold: float
    previous_threshold: float
    #: Optimistic: the threshold was chosen on these scores.
    out_of_fold_metrics: dict[str, float]
    notes: list[Note]
    warnings: list[Note]
    version: int | None = field(metadata=OPTIONAL)
    model: Model = field(repr=False, metadata=NOT_IN_JSON)


@command
def rethreshold(
    model_uri: str, objective: str, *, register: str | None = None, experiment: str | None = None
) -> RethresholdResult:
    """Log a copy of a model with its threshold set for another objective, from its out-of-fold scores.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.train(imbtk.demo_table(), target="fraud", trials=0)
    >>> imbtk.rethreshold(result.model_uri, "recall>=0.95").out_of_fold_metrics["recall"] >= 0.95
    True
    """
    wanted = _checked_objective(objective)
    if register is None and (named := re.fullmatch(r"models:/([^/@]+)[/@].+", str(model_uri))):
        register = named[1]
    if register is not None:
        tracking.check_model_name(register)
    source = load_model(model_uri)
    source.task.require("rethreshold", "rethreshold")
    wanted.check_budget(source.schema.time_column, source.settings.get("prevalence"))
    if wanted.period and source.timeline is None:
        raise InputError(
            f"This model does not keep the times of its rows. Use retrain with `objective={wanted.text!r}`."
        )
    point = (as_share(wanted, source.timeline) if wanted.period else wanted).sweep(source.out_of_fold)
    model = _with_threshold(source, wanted, point.threshold)
    metrics = _out_of_fold_metrics(source, point.threshold)
    record = model_record(model, register)
    record.params = {"run.source": model_uri, "run.objective": wanted.text, "best.threshold": point.threshold}
    record.metrics = {f"out_of_fold_{name}": value for name, value in metrics.items()}
    published = tracking.publish_in_new_run(record, f"threshold for {wanted.text}", experiment)
    notes = [plain_minimum_note(wanted)] if wanted.minimum and point.reachable is None else []
    figures = wanted.text, point.threshold, source.threshold, metrics, notes, minimum_warnings(wanted, point)
    return RethresholdResult(published.run_id, published.model_uri, *figures, published.version, model)


def _checked_objective(objective: str) -> Objective:
    wanted = Objective.parse(objective)
    if wanted.confidence or wanted.column:
        lack = (
            "rows that the model did not learn from" if wanted.confidence else f"each row's {wanted.column!r}"
        )
        raise InputError(
            f"{wanted.text} needs {lack}, which a model does not keep. Use retrain with `objective={wanted.text!r}`."
        )
    return wanted


def _with_threshold(source: Model, wanted: Objective, threshold: float) -> Model:
    recipe: dict[str, Any] = dict(source.recipe, objective=wanted.text)
    recipe["found"] = recipe["found"] | {THRESHOLD: threshold}
    for section in ("pinned", "search"):
        recipe[section] = {key: value for key, value in recipe[section].items() if key != THRESHOLD}
    # The old figures were taken at the old threshold, so they do not describe this model.
    schema = replace(source.schema, cost=None)
    source = replace(source, profile=source.profile and source.profile.at_threshold(threshold))
    return replace(source, schema=schema, threshold=threshold, recipe=recipe, evaluation=None, guarantee=None)


def _out_of_fold_metrics(source: Model, threshold: float) -> dict[str, float]:
    n_flagged = int((source.out_of_fold.scores > threshold).sum())
    confusion = Confusion(*(counts[n_flagged] for counts in source.out_of_fold.confusions()))
    return {name: float(rate(confusion)) for name, rate in RATES.items()}
