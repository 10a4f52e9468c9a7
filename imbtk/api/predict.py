"""`imbtk predict`."""

import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from os import PathLike
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd

from imbtk.api._predictor import Account, Predictor
from imbtk.api.loading import as_model
from imbtk.core.errors import ImbtkWarning, InputError
from imbtk.data.io import Parts, ReadOptions, as_tuple, check_output, iter_tables, names_folder, write_table
from imbtk.runtime.model import Model, MulticlassModel, Watch, check_reasons, check_thresholds

_WORKLIST_REASONS = 3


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
    scheduler: str | None = None,
    progress: Callable[[str, int, int], None] | None = None,
    **read_options: Any,
) -> pd.DataFrame | None:
    """Score a table: one row of `prediction`, `probability` and `score` for each of its rows, in order.

    A model of many classes gives `probability_LABEL` for each in place of `score`, and flags a row that it predicts
    as any but the commonest class.

    Parameters
    ----------
    model : str or model
        A model's URI, a loaded model, or a fitted `ImbalancedClassifier`.
    data : path, database URL or data frame
    output : path, optional
        Write the result there, piece by piece, instead of returning it. ``"-"`` is standard output, and a name such
        as ``"scores/"`` a new folder of Parquet files.
    keep : str or list of str
        Columns of `data` to put in front of the result. One string may name several, with commas.
    score_threshold, probability_threshold : float, optional
        Replaces the model's threshold.
    top : int or str, optional
        Flag just this many rows, or a share such as ``"5%"``, rounded up: the most urgent and, of equal ones, the
        first. Urgency is the score or, under ``cost=COLUMN:5``, the expected loss.
    reasons : int, optional
        Adds `reason_1`, `reason_1_value`, `reason_1_effect` and so on: the columns that raise a row's probability
        most. A worklist has up to 3 unless told otherwise.
    worklist : bool
        Give only the flagged rows, the most urgent first, with their `rank` and, unless a column is kept, their `row`.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then read and score the rows, and write a folder's files.
    progress : callable, optional
        Hears a stage, a count of rows and their total, or 0 if that is not known yet. The stages are "Scored" and
        "Explained" and, once at the end, one that begins with "Flagged".
    **read_options
        As for `train`.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.train(imbtk.demo_table(), target="fraud", trials=0)
    >>> rows = imbtk.predict(result.model_uri, imbtk.demo_table(seed=1), top=10)
    >>> int((rows["prediction"] == "yes").sum())
    10
    """
    check_thresholds(score_threshold, probability_threshold)
    if top is not None and (score_threshold is not None or probability_threshold is not None):
        raise InputError("`top=` cannot go with a threshold.")
    wanted = None if top is None else _count_or_share(top)
    check_reasons(0 if reasons is None else reasons)
    options, folder = ReadOptions(**read_options), None
    if output is not None and output != "-":
        if names_folder(output):
            folder = Parts.checked(output, [data])
        else:
            check_output(output, [data])
    model, thresholds = as_model(model), (score_threshold, probability_threshold)
    if isinstance(model, MulticlassModel):
        model.check_no_threshold(*thresholds)
        if top is not None:
            raise model.refuse("`top=`", "The first rows of `worklist=True` are the most urgent.")
    usual_reasons = min(_WORKLIST_REASONS, len(model.schema.inputs)) if worklist else 0
    n_reasons = usual_reasons if reasons is None else reasons
    predictor = Predictor(
        model, options, as_tuple(keep), *thresholds, n_reasons, worklist, wanted, for_file=output is not None
    )
    account = Account(Watch(model.profile, model.schema), _warn, progress)

    frames: Iterable[pd.DataFrame]
    if scheduler is None:
        frames = predictor.frames(iter_tables(data, options), account)
    else:
        # Scoring in this process does not wait for these.
        from imbtk.api._predictor_on_cluster import frames_from_cluster
        from imbtk.training.out_of_core import Resources, Scan

        scan = Scan.on_cluster(data, options, Resources(scheduler=scheduler))
        frames = frames_from_cluster(predictor, scan, account, None if worklist else folder)
    if worklist:
        frames = [
            _ranked(pd.concat(frames), model, by_loss=bool(predictor.cost), numbered=not predictor.keep)
        ]
    result = None
    if output is None:
        result = pd.concat(frames)
        if isinstance(data, pd.DataFrame) and len(data) == account.counts["Scored"]:
            result.index = data.index[result.index] if worklist else data.index
    elif folder:
        with folder.filling():
            folder.write_all(predictor.for_parquet(frames))
    else:
        frames = predictor.for_parquet(frames) if str(output).lower().endswith(".parquet") else frames
        write_table(frames, None if output == "-" else output, _shown(predictor.columns) if worklist else {})
    account.watch.warn()
    if progress:
        usual = model.schema.labels.classes[model.usual_class] if isinstance(model, MulticlassModel) else None
        stage = "Flagged" if usual is None else f"Flagged, as not {usual!r},"
        progress(stage, account.counts["Flagged"], account.counts["Scored"])
    return result


def _warn(note: str) -> None:
    warn(note, ImbtkWarning, stacklevel=2)


def _ranked(flagged: pd.DataFrame, model: Model, *, by_loss: bool, numbered: bool) -> pd.DataFrame:
    keys = [model.urgency(flagged), *([flagged["expected_loss"]] if by_loss else [])]
    ranked = flagged.iloc[np.lexsort([-key.to_numpy() for key in keys])]
    if numbered:
        ranked.insert(0, "row", ranked.index + 1)
    ranked.insert(0, "rank", np.arange(1, len(ranked) + 1))
    return ranked


def _shown(names: set[str]) -> dict[str, str]:
    """How a workbook shows the result's numbers."""
    formats = {"probability": "0.0%", "score": "0.000", "expected_loss": "#,##0.00"}
    formats |= {name: "0.0%" for name in names if name.startswith("probability_")}
    return {name: formats.get(name, "+0.0%") for name in names if name in formats or name.endswith("_effect")}


def _count_or_share(top: int | str) -> int | Fraction:
    found = re.fullmatch(r"(\d+)(?:\.0)?|(\d*\.?\d+) ?%", str(top).strip())
    if found and found[1] and int(found[1]):
        return int(found[1])
    if found and found[2] and 0 < Fraction(found[2]) <= 100:
        return Fraction(found[2]) / 100
    raise InputError(f"`top=` must be 1 or more, or a share such as '5%'; got {top!r}.")
