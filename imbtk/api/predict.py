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
from imbtk.data.io import Parts, ReadOptions, as_tuple, check_output, iter_tables, names_folder, write_table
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
    table: str | None = None,
    query: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    header_line: int | None = None,
    no_header: bool | None = None,
    header: bool | None = None,
    skip_lines: int | Iterable[int] = (),
    sheet: str | None = None,
    keep_case: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
) -> pd.DataFrame | None:
    """Score a table: one row of `prediction`, `probability` and `score` for each of its rows, in order.

    A model of many classes gives `probability_LABEL` for each in place of `score`, and flags a row that it predicts
    as any but the commonest class. The stages that `progress` hears are "Scored" and "Explained" and, once at the
    end, one that begins with "Flagged".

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
    wanted, folder = _count_or_fraction(top, thresholds), _checked_folder(output, data)
    audit = _checked_audit(audit, worklist)
    model = as_model(model)
    model.check_thresholds(*thresholds)
    if top is not None:
        model.task.require("top", "`top=`")
    if reasons is None:
        reasons = min(_WORKLIST_REASONS, len(model.schema.inputs)) if worklist else 0
    predictor = Predictor(
        model,
        options,
        as_tuple(keep),
        *thresholds,
        reasons,
        worklist,
        wanted,
        audit,
        for_file=output is not None,
    )
    account = Account(Watch(model.profile, model.schema), warn, progress)
    frames = _frames(predictor, data, account, scheduler, folder)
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
    return audit and int(audit)


def _checked_folder(output: Any, data: Any) -> Parts | None:
    """Refuse an output that cannot be written. Gives the folder, if it names one."""
    if output is not None and output != "-":
        if names_folder(output):
            return Parts.checked(output, [data])
        check_output(output, [data])
    return None


def _frames(
    predictor: Predictor, data: Any, account: Account, scheduler: str | None, folder: Parts | None
) -> Iterable[pd.DataFrame]:
    if scheduler is None:
        frames = predictor.frames(iter_tables(data, predictor.options), account)
    else:
        # Scoring in this process does not wait for these.
        from imbtk.api._predictor_on_cluster import frames_from_cluster
        from imbtk.training.out_of_core import Resources, Scan

        scan = Scan.on_cluster(data, predictor.options, Resources(scheduler=scheduler))
        frames = frames_from_cluster(predictor, scan, account, None if predictor.worklist else folder)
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
    keys = [
        predictor.model.task.urgency(predictor.model, flagged),
        *([flagged["expected_loss"]] if predictor.cost else []),
    ]
    ranked = flagged.iloc[np.lexsort([*(-key.to_numpy() for key in keys), ~predictor.model.flagged(flagged)])]
    if not predictor.keep:
        ranked.insert(0, "row", ranked.index + 1)
    ranked.insert(0, "rank", np.arange(1, len(ranked) + 1))
    return ranked


def _shown(names: set[str]) -> dict[str, str]:
    """How a workbook shows the result's numbers."""
    formats = {"probability": "0.0%", "score": "0.000", "expected_loss": "#,##0.00", "audit_weight": "0.0"}
    formats |= {name: "0.0%" for name in names if name.startswith("probability_")}
    return {name: formats.get(name, "+0.0%") for name in names if name in formats or name.endswith("_effect")}


def _count_or_fraction(top: int | str | None, thresholds: Iterable[float | None]) -> int | Fraction | None:
    if top is None:
        return None
    if any(threshold is not None for threshold in thresholds):
        raise InputError("`top=` cannot go with a threshold.")
    found = re.fullmatch(r"(\d+)(?:\.0)?|(\d*\.?\d+) ?%", str(top).strip())
    if found and found[1] and int(found[1]):
        return int(found[1])
    if found and found[2] and 0 < Fraction(found[2]) <= 100:
        return Fraction(found[2]) / 100
    raise InputError(f"`top=` must be 1 or more, or a share such as '5%'; got {top!r}.")
