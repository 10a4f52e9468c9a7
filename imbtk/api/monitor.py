"""`imbtk monitor`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

from imbtk.api._command import command, record_of
from imbtk.api._outcome import end_run
from imbtk.api._result import Result
from imbtk.api.loading import as_model
from imbtk.core.errors import InputError, redacted
from imbtk.data.cells import Period
from imbtk.data.io import (
    ReadOptions,
    advising_own_options,
    as_tuple,
    iter_tables,
    options_beside,
    own_options,
    read_table,
)
from imbtk.lifecycle.monitoring import (
    Findings,
    LateLabels,
    Stream,
    find,
    ignored_columns,
    reference_profile,
)
from imbtk.lifecycle.segments import Breakdown, add_breakdown
from imbtk.report import render_monitoring
from imbtk.runtime.model import Model, Profile
from imbtk.tracking import Run, open_store, running
from imbtk.training.datasets import with_history
from imbtk.training.out_of_core import Resources, Scan, open_source


@dataclass
class MonitorResult(Findings, Breakdown, Result):
    run_id: str
    #: None if the model was given as an object.
    model_uri: str | None
    store: str
    viewer: str

    @property
    def exit_status(self) -> int:
        return 3 if self.alerts else 0


@command
def monitor(
    model: Any,
    data: Any,
    *,
    labels: Any = None,
    every: str | float | None = None,
    reference: Any = None,
    id: str | None = None,
    time: str | None = None,
    ignore: str | Iterable[str] = (),
    weight: str | None = None,
    segment: str | Iterable[str] = (),
    experiment: str | None = None,
    report: bool = True,
    scheduler: str | None = None,
    past: Any = None,
    related: Any = (),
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
) -> MonitorResult:
    """Compare new rows with those that a model was trained on, and log a run with a report.

    Returns
    -------
    MonitorResult
        The fields of the command's JSON. `alerts` is empty when nothing has changed by much.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.train(imbtk.demo_table(), target="fraud", trials=0)
    >>> rows = imbtk.demo_table(seed=1).drop(columns="fraud")
    >>> imbtk.monitor(result.model_uri, rows.assign(amount=100 * rows["amount"])).alerts[0]["column"]
    'amount'
    """
    options = record_of(ReadOptions, locals())
    periods = None if every is None else Period.parse(every)
    if id is not None and labels is None:
        raise InputError(
            "`id=` names the column that joins `labels=` to the rows. Give `labels=` too, or leave it out."
        )
    uri = redacted(str(model)) if isinstance(model, str | PathLike) else None
    fit_metadata, model = getattr(model, "beside_", ()), as_model(model)
    # A classifier knows the names of the label, the groups, the times and the weights that it was fitted with.
    fit_metadata = tuple(column for column in fit_metadata if column.name not in model.schema.inputs)
    model = replace(model, schema=model.schema.with_fit_metadata(fit_metadata)) if fit_metadata else model
    if (history := model.history) and history.labels and history.labels.classes:  # a new class is an alert
        history = replace(history, labels=replace(history.labels, others="skipped"))
        model = replace(model, schema=replace(model.schema, history=history))
    ignored, store = ignored_columns(model, as_tuple(ignore)), open_store()
    resources = Resources(scheduler=scheduler)
    add_history = partial(with_history, model.schema, past=past, related=related)
    with advising_own_options(reference):
        profile = _profile(model, reference, data, options, time, add_history)
    # The labels are another file, so options such as `sheet=` and `skip_lines=` do not apply to them.
    file, own = own_options(
        labels, ReadOptions(encoding=options.encoding, keep_case=options.keep_case, missing=options.missing)
    )
    with advising_own_options(labels):
        late = None if labels is None else LateLabels.read(file, model.schema, id, own, weight)
    stream = Stream(model, profile, options, periods, time, late, weight, segment)
    if late and model.history and not isinstance(data := open_source(data, options, resources), Scan):
        data = late.added_to(read_table(data, options), model.schema)  # they are history for the later rows
    source, warnings = add_history(data, options, resources)
    if scheduler is not None and not model.history:
        source = Scan.on_cluster(data, options, resources)
    findings = find(
        stream.scan(source) if isinstance(source, Scan) else stream.read(iter_tables(source, options)),
        ignored,
    )
    findings.warnings += warnings

    with running(lambda: Run.start(store, f"monitor on {findings.data['name']}", experiment)) as run:
        result = MonitorResult(
            **vars(findings), run_id=run.id, model_uri=uri, store=store.shown, viewer=store.viewer
        )
        columns = stream.segment_columns
        add_breakdown(result, stream.seen.segment_rows.breakdown(model, columns), columns)
        params = {f"data.{name}": result.data[name] for name in ("name", "n_rows")} | {"run.source": uri}
        run.log(params, _metrics(result), {"imbtk.monitor": "alert" if result.alerts else "ok"})
        end_run(run, result, render_monitoring if report else None)
    return result


def _profile(
    model: Model, reference: Any, data: Any, options: ReadOptions, time: str | None, add_history: Any
) -> Profile:
    if reference is not None:
        first = next(iter_tables(data, options, 1)) if options.skip_lines else None
        reference, own = options_beside(reference, options, first.line(0) if first else 0)
        table = add_history(read_table(reference, own), own, Resources(), first=options)[0]
        return reference_profile(model, table, own, time)
    if model.profile is None:
        raise InputError(
            "This model is from imbtk 0.1, which stored no profile of the training data. "
            "Give that data, or other rows to compare with, as `reference=`."
        )
    return model.profile


def _metrics(result: MonitorResult) -> dict[str, Any]:
    """The metrics to log for all rows, and the same with the prefix `period_` and one step for each period."""

    def figures(part: dict[str, Any], sizes: dict[str, Any]) -> dict[str, float]:
        return {
            "n_alerts": len(part["alerts"]),
            "score_drift": part["score_drift"],
            "unlabelled_share": sizes["unlabelled_share"],
            **{f"estimated_{name}": value for name, value in part["estimated"].items()},
            **{f"labelled_{name}": value for name, value in (part["metrics"] or {}).items()},
        }

    overall = figures(vars(result), result.data)
    steps = [figures(period, period) for period in result.periods]
    return overall | {f"period_{name}": [step.get(name) for step in steps] for name in overall}
