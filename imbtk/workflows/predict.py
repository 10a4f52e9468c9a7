"""`imbtk predict`."""

import math
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from os import PathLike
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd

from imbtk.errors import ImbtkWarning, InputError
from imbtk.io import ReadOptions, Table, as_tuple, check_output, iter_tables, spooled, write_table
from imbtk.loading import as_model
from imbtk.model import Model, Watch, check_thresholds

_OUTPUTS = ("prediction", "probability", "score")


def predict(
    model: Any,
    data: Any,
    *,
    output: str | PathLike[str] | None = None,
    keep: str | Iterable[str] = (),
    score_threshold: float | None = None,
    probability_threshold: float | None = None,
    top: int | str | None = None,
    **read_options: Any,
) -> pd.DataFrame | None:
    """Score a table: one row of `prediction`, `probability` and `score` for each of its rows, in order.

    Parameters
    ----------
    model : str or model
        A model's URI, a loaded model, or a fitted `ImbalancedClassifier`.
    data : path, database URL or data frame
    output : path, optional
        Write the result there, piece by piece, instead of returning it. ``"-"`` is standard output.
    keep : str or list of str
        Columns of `data` to put in front of the result. One string may name several, with commas.
    score_threshold, probability_threshold : float, optional
        Replaces the model's threshold.
    top : int or str, optional
        Flag just this many rows, or a share such as ``"5%"``, rounded up: those with the highest scores and,
        of equal ones, the first.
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
    options = ReadOptions(**read_options)
    if output not in (None, "-"):
        check_output(output, [data] if isinstance(data, str | PathLike) else [])
    model = as_model(model)

    def pieces() -> Iterator[pd.DataFrame]:
        watch = Watch(model.profile, model.schema)
        for table in iter_tables(data, options):
            kept = _kept(table, as_tuple(keep), for_file=output is not None)
            for note in table.notes:
                warn(note, ImbtkWarning, stacklevel=2)
            frame = model.predict_piece(table, watch, options, score_threshold, probability_threshold)
            yield pd.DataFrame(kept | dict(frame.reset_index(drop=True).items()))
        watch.warn()

    frames = pieces() if wanted is None else _flag_top(pieces(), wanted, model)
    if output is not None:
        # Labels such as 1 and "not 1" are text in Parquet, also where only the first is predicted.
        is_mixed = model.schema.labels.decode([True]).dtype == object
        if is_mixed and str(output).lower().endswith(".parquet"):
            frames = (frame.astype({"prediction": str}) for frame in frames)
        write_table(frames, None if output == "-" else output)
        return None
    result = pd.concat(frames, ignore_index=True)
    return (
        result.set_axis(data.index) if isinstance(data, pd.DataFrame) and len(data) == len(result) else result
    )


def _kept(table: Table, keep: tuple[str, ...], *, for_file: bool) -> dict[str, pd.Series]:
    """The columns, under their names as the user spelled them."""
    names = [
        name
        for entry in keep
        for name in ([entry] if table.find(entry) is not None else table.names([entry], "keep"))
    ]
    if clash := set(names) & set(_OUTPUTS):
        raise InputError(
            f"`keep={clash.pop()!r}` would clash with a column of the result. Rename it in the data."
        )
    return {name: table.as_stored(name) if for_file else table.column(name) for name in names}


def _count_or_share(top: int | str) -> int | Fraction:
    found = re.fullmatch(r"(\d+)(?:\.0)?|(\d*\.?\d+) ?%", str(top).strip())
    if found and found[1] and int(found[1]):
        return int(found[1])
    if found and found[2] and 0 < Fraction(found[2]) <= 100:
        return Fraction(found[2]) / 100
    raise InputError(f"`top=` must be 1 or more, or a share such as '5%'; got {top!r}.")


def _flag_top(frames: Iterable[pd.DataFrame], wanted: int | Fraction, model: Model) -> Iterator[pd.DataFrame]:
    """The data is read once, since a query need not give its rows in the same order twice."""
    with spooled(frames) as parts:
        count = math.ceil(wanted * sum(map(len, parts()))) if isinstance(wanted, Fraction) else wanted
        highest = np.empty(0)
        for frame in parts():
            highest = np.sort(np.concatenate([highest, frame["score"]]))[-count:]
        cut = highest.min(initial=np.inf)
        ties_left = int((highest == cut).sum())
        for frame in parts():
            score = frame["score"].to_numpy()
            tied = (score == cut) & (np.cumsum(score == cut) <= ties_left)
            ties_left -= int(tied.sum())
            yield frame.assign(prediction=model.schema.labels.decode((score > cut) | tied))
