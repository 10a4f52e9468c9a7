"""`imbtk predict`."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from imbtk.errors import InputError
from imbtk.io import ReadOptions, check_output, iter_tables, write_table
from imbtk.loading import load_model
from imbtk.model import Model, check_thresholds

_OUTPUTS = ("prediction", "probability", "score")


def predict(
    model: Any,
    data: Any,
    *,
    output: str | PathLike[str] | None = None,
    keep: str | Iterable[str] = (),
    score_threshold: float | None = None,
    probability_threshold: float | None = None,
    top: int | None = None,
    **read_options: Any,
) -> pd.DataFrame | None:
    """Score a table: one row of `prediction`, `probability` and `score` for each of its rows, in order.

    Parameters
    ----------
    model : str or model
        A model's URI, or a loaded model.
    data : path or data frame
    output : path, optional
        Write the result there, piece by piece, instead of returning it. ``"-"`` is standard output.
    keep : str or list of str
        Columns of `data` to put in front of the result.
    score_threshold, probability_threshold : float, optional
        Replaces the model's threshold.
    top : int, optional
        Flag just this many rows, those with the highest scores; of equal ones, the first.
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
    if top is not None and (top < 1 or score_threshold is not None or probability_threshold is not None):
        raise InputError(f"`top=` must be 1 or more, and cannot go with a threshold; got {top}.")
    kept, options = [keep] if isinstance(keep, str) else list(keep), ReadOptions(**read_options)
    if clash := set(kept) & set(_OUTPUTS):
        raise InputError(
            f"`keep={clash.pop()!r}` would clash with a column of the result. Rename it in the data."
        )
    if output not in (None, "-"):
        check_output(output, [data] if isinstance(data, str | PathLike) else [])
    model = model if isinstance(model, Model) else load_model(model)

    def pieces() -> Iterator[pd.DataFrame]:
        for table in iter_tables(data, options):
            frame = model.predict_frame(
                table,
                score_threshold=score_threshold,
                probability_threshold=probability_threshold,
                **read_options,
            )
            for name in reversed(dict.fromkeys(kept)):
                frame.insert(0, name, table.column(name).reset_index(drop=True))
            yield frame

    frames = pieces() if top is None else _flag_top(pieces(), _highest(pieces(), top), model)
    if output is not None:
        write_table(frames, None if output == "-" else output)
        return None
    result = pd.concat(frames, ignore_index=True)
    return (
        result.set_axis(data.index) if isinstance(data, pd.DataFrame) and len(data) == len(result) else result
    )


def _highest(frames: Iterable[pd.DataFrame], count: int) -> np.ndarray:
    """A first pass, so that only `count` scores are held at a time."""
    best = np.empty(0)
    for frame in frames:
        best = np.sort(np.concatenate([best, frame["score"]]))[-count:]
    return best


def _flag_top(frames: Iterable[pd.DataFrame], highest: np.ndarray, model: Model) -> Iterator[pd.DataFrame]:
    cut = highest.min(initial=np.inf)
    ties_left = int((highest == cut).sum())
    for frame in frames:
        score = frame["score"].to_numpy()
        tied = (score == cut) & (np.cumsum(score == cut) <= ties_left)
        ties_left -= int(tied.sum())
        yield frame.assign(prediction=model.schema.labels.decode((score > cut) | tied))
