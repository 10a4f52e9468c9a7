"""`imbtk predict`."""

import re
from collections.abc import Iterable
from fractions import Fraction
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from imbtk.api._command import command, record_of
from imbtk.api._predictor import Account, Predictor
from imbtk.api._result import Progress
from imbtk.api.loading import as_model
from imbtk.core.errors import InputError, warn
from imbtk.data.history import related_tables
from imbtk.data.io import (
    Partitions,
    Parts,
    ReadOptions,
    as_tuple,
    check_output,
    iter_tables,
    names_folder,
    own_options,
    write_table,
)
from imbtk.metrics import Objective
from imbtk.runtime.model import Watch, check_reasons, check_thresholds

_WORKLIST_REASONS = 3


@command
def predict(
    model: Any,
    data: Any,
    *,
    output: str | PathLike[str] | None = None,
    keep: str | Iterable[str] = (),
    score_threshold: float | None = None,
    probability_threshold: float | None = None,
    top: int | str | None = None,
    reasons: int | None = None,
    worklist: bool = False,
    audit: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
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
) -> pd.DataFrame | None:
    """Score a table, and give a `prediction`, a `probability` and a `score` for each row, in order.

    A model of more than two classes gives one `probability_LABEL` for each class in place of `score`. It flags a row
    that it predicts as any but the commonest class. `progress` is called with the stages "Scored" and "Explained",
    and once at the end with a stage that begins with "Flagged".

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.train(imbtk.demo_table(), target="fraud", trials=0)
    >>> rows = imbtk.predict(result.model_uri, imbtk.demo_table(seed=1), top=10)
    >>> int((rows["prediction"] == "yes").sum())
    10
    """
    options = record_of(ReadOptions, locals())
    thresholds = score_threshold, probability_threshold
    check_thresholds(*thresholds)
    check_reasons(0 if reasons is None else reasons)
    inputs = [data, *([] if past is None else [past]), *related_tables(related).values()]
    wanted = _parsed_top(top, thresholds)
    folder = _checked_folder(output, [own_options(each)[0] for each in inputs])
    audit = _checked_audit(audit, worklist)
    model = as_model(model)
    model.check_thresholds(*thresholds)
    if top is not None:
        model.task.require("top", "`top=`")
    elif worklist and model.objective.period and thresholds == (None, None):
        wanted = model.objective
    if reasons is None:
        reasons = min(_WORKLIST_REASONS, len(model.schema.inputs)) if worklist else 0
    keep, for_file = as_tuple(keep), output is not None
    predictor = Predictor(model, options, keep, *thresholds, reasons, worklist, wanted, audit, for_file)
    account = Account(Watch(model.profile, model.schema), warn, progress)
    source = data
    if scheduler is not None or model.history or len(inputs) > 1:
        source = _opened(predictor, data, scheduler, past, related)
    frames = _frames(predictor, source, account, scheduler, folder)
    result = None
    if output is None:
        result = pd.concat(frames)
        if isinstance(data, pd.DataFrame) and len(data) == account.counts["Scored"]:
            result.index = data.index[result.index] if worklist else data.index
    else:
        _write(predictor, frames, output, folder)
    account.watch.warn()
    if progress:
        stage = model.task.flagged_in_words(model)
        progress(stage, account.counts["Flagged"], account.counts["Scored"])
    return result


def _checked_audit(audit: Any, worklist: bool) -> int | None:
    if audit is not None and not worklist:
        raise InputError("`audit=` adds rows to a worklist, so it needs `worklist=True`.")
    if audit is not None and (isinstance(audit, bool) or not isinstance(audit, Integral) or audit < 1):
        raise InputError(f"`audit=` is a number of unflagged rows, 1 or more; got {audit!r}.")
    return None if audit is None else int(audit)


def _checked_folder(output: Any, inputs: list[Any]) -> Parts | None:
    """Refuse an output that cannot be written. If it names a folder, return that folder."""
    if output is not None and output != "-":
        if names_folder(output):
            return Parts.checked(output, inputs)
        check_output(output, inputs)
    return None


def _opened(predictor: Predictor, data: Any, scheduler: str | None, past: Any, related: Any) -> Any:
    """Add any history columns. The result is a `Scan` on a cluster or out of core, and otherwise a source."""
    # These are imported late, so that plain scoring starts sooner.
    from imbtk.training.datasets import with_history
    from imbtk.training.out_of_core import Resources, Scan

    options, resources = predictor.options, Resources(scheduler=scheduler)
    source = data if scheduler is None else Scan.on_cluster(data, options, resources)
    source, cautions = with_history(predictor.model.schema, source, options, resources, past, related)
    for note in cautions:
        warn(note, stacklevel=4)
    return source


def _frames(
    predictor: Predictor, source: Any, account: Account, scheduler: str | None, folder: Parts | None
) -> Iterable[pd.DataFrame]:
    if scheduler is not None:
        from imbtk.api._predictor_on_cluster import frames_from_cluster

        frames = frames_from_cluster(predictor, source, account, None if predictor.worklist else folder)
    elif isinstance(getattr(source, "source", None), Partitions):
        frames = predictor.frames(source.source.tables(source.piece_rows), account)
    else:
        frames = predictor.frames(iter_tables(source, predictor.options), account)
    return [_ranked(pd.concat(frames), predictor)] if predictor.worklist else frames


def _write(predictor: Predictor, frames: Iterable[pd.DataFrame], output: Any, folder: Parts | None) -> None:
    if folder:
        with folder.filling():
            folder.write_all(predictor.for_parquet(frames))
    else:
        frames = predictor.for_parquet(frames) if str(output).lower().endswith(".parquet") else frames
        formats = _shown(predictor.columns) if predictor.worklist else {}
        write_table(frames, None if output == "-" else output, formats)


def _ranked(flagged: pd.DataFrame, predictor: Predictor) -> pd.DataFrame:
    keys = [predictor.model.task.urgency(predictor.model, flagged)]
    keys += [flagged["expected_loss"]] if predictor.cost else []
    # The last key sorts first: by period, then the flagged rows before an audit's, then by urgency.
    period = flagged["period"].to_numpy() if predictor.budget else np.zeros(len(flagged))
    order = np.lexsort([*(-key.to_numpy() for key in keys), ~predictor.model.flagged(flagged), period])
    ranked, period = flagged.iloc[order], period[order]
    if not predictor.keep:
        ranked.insert(0, "row", ranked.index + 1)
    ranked.insert(0, "rank", np.arange(1, len(ranked) + 1) - np.searchsorted(period, period))
    if predictor.budget:
        ranked.insert(0, "period", ranked.pop("period").map(predictor.budget.name).astype(str))
    return ranked


def _shown(names: set[str]) -> dict[str, str]:
    """The number formats of the result's columns in a workbook."""
    formats = {"probability": "0.0%", "score": "0.000", "expected_loss": "#,##0.00", "audit_weight": "0.0"}
    formats |= {name: "0.0%" for name in names if name.startswith("probability_")}
    return {name: formats.get(name, "+0.0%") for name in names if name in formats or name.endswith("_effect")}


def _parsed_top(
    top: int | str | None, thresholds: Iterable[float | None]
) -> int | Fraction | Objective | None:
    if top is None:
        return None
    if any(threshold is not None for threshold in thresholds):
        raise InputError("`top=` cannot go with a threshold, because each decides which rows are flagged.")
    if "/" in str(top):
        return Objective.parse(f"top={top}")
    found = re.fullmatch(r"(\d+)(?:\.0)?|(\d*\.?\d+) ?%", str(top).strip())
    if found and found[1] and int(found[1]):
        return int(found[1])
    if found and found[2] and 0 < Fraction(found[2]) <= 100:
        return Fraction(found[2]) / 100
    raise InputError(
        f"`top=` must be 1 or more, a percentage such as '5%', or a budget such as '100/1d'; got {top!r}."
    )
