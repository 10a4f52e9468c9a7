"""`imbtk rethreshold`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from imbtk import tracking
from imbtk.api._command import command, record_of
from imbtk.api._outcome import model_record
from imbtk.api._result import Result
from imbtk.api.loading import load_model
from imbtk.core.errors import InputError, Note
from imbtk.data.cells import percent
from imbtk.data.io import DEFAULT_OPTIONS, ReadOptions
from imbtk.lifecycle.population import Adjusted, from_new_rows, from_stored_scores
from imbtk.metrics import Objective
from imbtk.runtime.model import Model
from imbtk.runtime.storage import NOT_IN_JSON, OPTIONAL
from imbtk.training.datasets import parse_prevalence, scoring_dataset, with_history
from imbtk.training.out_of_core import Resources


@dataclass
class RethresholdResult(Result):
    run_id: str
    model_uri: str
    objective: str
    threshold: float
    previous_threshold: float
    #: On the rows that set the threshold, so they are optimistic. Those are the rows of `data`, if it was given.
    out_of_fold_metrics: dict[str, float]
    #: For a minimum recall or precision with a confidence.
    guarantee: dict[str, Any] | None
    notes: list[Note]
    warnings: list[Note]
    version: int | None = field(metadata=OPTIONAL)
    model: Model = field(repr=False, metadata=NOT_IN_JSON)


@command
def rethreshold(
    model_uri: str,
    objective: str | None = None,
    *,
    data: Any = None,
    prevalence: str | float | None = None,
    weight: str | None = None,
    past: Any = None,
    related: Any = (),
    outcomes: Any = None,
    register: str | None = None,
    experiment: str | None = None,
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
) -> RethresholdResult:
    """Log a copy of a model whose threshold is set for another objective or another population.

    With `data` or `prevalence`, the probabilities are calibrated for that population too. The copy ranks rows as the
    model does.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.train(imbtk.demo_table(), target="fraud", trials=0)
    >>> imbtk.rethreshold(result.model_uri, "recall>=0.95").out_of_fold_metrics["recall"] >= 0.95
    True
    """
    options = record_of(ReadOptions, locals())
    if objective is None and data is None and prevalence is None:
        raise InputError("Say what the new threshold is for, with `objective=`, `data=` or `prevalence=`.")
    for_rows = any(given is not None for given in (weight, past, outcomes)) or len(related)
    if data is None and (for_rows or options != DEFAULT_OPTIONS):
        raise InputError("Some of these options describe labelled rows, so they need `data=`.")
    fraction = None if prevalence is None else parse_prevalence(prevalence)
    if register is None and (named := re.fullmatch(r"models:/([^/@]+)[/@].+", str(model_uri))):
        register = named[1]
    if register is not None:
        tracking.check_model_name(register)
    source = load_model(model_uri)
    source.task.require("rethreshold", "rethreshold")
    wanted = source.objective if objective is None else Objective.parse(objective)
    wanted.check_budget(
        source.schema.time_column,
        source.settings.get("prevalence") if data is None and not fraction else fraction,
    )

    if data is None:
        adjusted = from_stored_scores(source, wanted, fraction)
        population = fraction and f"a stated prevalence of {percent(fraction)}"
    else:
        schema, resources = source.schema.with_weight(weight), Resources()
        rows, warnings = with_history(schema, data, options, resources, past, related, outcomes)
        dataset = scoring_dataset(rows, schema, options, resources)
        if weight is not None:
            dataset.head.position(weight, "weight")
        adjusted = from_new_rows(source, wanted, fraction, dataset.labelled, options)
        adjusted.warnings[:0] = warnings
        population = dataset.name + (f", at a stated prevalence of {percent(fraction)}" if fraction else "")
    if population:
        adjusted.model.card = source.card | {"population": population}
    return _published(adjusted, source, str(model_uri), register, experiment)


def _published(
    adjusted: Adjusted, source: Model, uri: str, register: str | None, experiment: str | None
) -> RethresholdResult:
    model, objective = adjusted.model, adjusted.model.objective.text
    record = model_record(model, register)
    record.params = {"run.source": uri, "run.objective": objective, "best.threshold": model.threshold}
    record.params |= {"run.population": model.card["population"]} if "population" in model.card else {}
    record.metrics = {f"out_of_fold_{name}": value for name, value in adjusted.metrics.items()}
    logged = tracking.publish_in_new_run(record, f"threshold for {objective}", experiment)
    figures = objective, model.threshold, source.threshold, adjusted.metrics, model.guarantee
    return RethresholdResult(
        logged.run_id, logged.model_uri, *figures, adjusted.notes, adjusted.warnings, logged.version, model
    )
