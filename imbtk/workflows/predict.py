"""`imbtk predict`."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from os import PathLike
from typing import Any, NamedTuple
from warnings import warn

import numpy as np
import pandas as pd

from imbtk.errors import ImbtkWarning, InputError
from imbtk.io import ReadOptions, Table, as_tuple, check_output, iter_tables, spooled, write_table
from imbtk.loading import as_model
from imbtk.model import Model, Watch, check_reasons, check_thresholds
from imbtk.schema import Columns

_WORKLIST_REASONS = 3
_REASON_PARTS = ("", "_value", "_effect")


class _Piece(NamedTuple):
    """Some rows: the kept columns and the predictions, and what ranking and explaining them will need."""

    frame: pd.DataFrame
    #: (rows, 2): the expected loss, or −∞ where there is none, and the score.
    urgency: np.ndarray
    read: tuple[Columns, Table] | None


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
    progress: Callable[[str, int, int], None] | None = None,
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
        Flag just this many rows, or a share such as ``"5%"``, rounded up: the most urgent and, of equal ones, the
        first. Urgency is the score or, under ``cost=COLUMN:5``, the expected loss.
    reasons : int, optional
        Adds `reason_1`, `reason_1_value`, `reason_1_effect` and so on: the columns that raise a row's probability
        most. A worklist has up to 3 unless told otherwise.
    worklist : bool
        Give only the flagged rows, the most urgent first, with their `rank` and, unless a column is kept, their `row`.
    progress : callable, optional
        Hears a stage, a count of rows and their total, or 0 if that is not known yet. The stages are "Scored" and
        "Explained" and, once at the end, "Flagged".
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
    options, keep, tell = ReadOptions(**read_options), as_tuple(keep), progress or (lambda *_: None)
    if output not in (None, "-"):
        check_output(output, [data] if isinstance(data, str | PathLike) else [])
    model = as_model(model)
    usual_reasons = min(_WORKLIST_REASONS, len(model.schema.inputs)) if worklist else 0
    n_reasons = usual_reasons if reasons is None else reasons
    # A threshold replaces the whole rule of costs, so the data need not have their column.
    cost = model.schema.cost if score_threshold is None and probability_threshold is None else None
    taken = {"prediction", "probability", "score"} | ({"rank"} if worklist else set())
    taken |= {f"reason_{i + 1}{part}" for i in range(n_reasons) for part in _REASON_PARTS}
    taken |= {"expected_loss"} if worklist and cost else set()
    counts = dict.fromkeys(["Scored", "Explained", "Flagged"], 0)

    def advance(stage: str, n: int) -> None:
        counts[stage] += n
        tell(stage, counts[stage], 0)

    def scored() -> Iterator[_Piece]:
        watch = Watch(model.profile, model.schema)
        for table in iter_tables(data, options):
            kept = _kept(table, keep, taken, for_file=output is not None)
            for note in table.notes:
                warn(note, ImbtkWarning, stacklevel=2)
            X = watch.see(model.schema.transform(table, options))
            frame = model.predict_piece(table, X, options, score_threshold, probability_threshold)
            loss = np.full(len(frame), np.nan)
            if cost and (worklist or wanted):
                loss = frame["probability"].to_numpy() * model.schema.amounts(table, options, cost)
                frame = frame.assign(expected_loss=loss) if worklist else frame
            frame = pd.DataFrame(kept | dict(frame.items()))
            frame.index += counts["Scored"]
            advance("Scored", len(frame))
            urgency = np.column_stack([np.fmax(loss, -np.inf), frame["score"]])
            yield _Piece(frame, urgency, (X, table) if n_reasons else None)
        watch.warn()

    def finished() -> Iterator[pd.DataFrame]:
        for frame, _, read in scored() if wanted is None else _flag_top(scored(), wanted, model):
            flagged = np.flatnonzero(frame["prediction"] == model.schema.labels.decode([True])[0])
            counts["Flagged"] += len(flagged)
            rows: Any = flagged if worklist else slice(None)
            frame = frame.iloc[rows]
            if read:
                found = model.explainer.reasons(
                    read[0][rows], read[1].take(rows), n_reasons, lambda n: advance("Explained", n)
                )
                frame = frame.join(found.set_axis(frame.index))
            yield frame

    frames: Iterable[pd.DataFrame] = finished()
    if worklist:
        frames = [_ranked(pd.concat(frames), by_loss=bool(cost), numbered=not keep)]
    result = None
    if output is None:
        result = pd.concat(frames)
        if isinstance(data, pd.DataFrame) and len(data) == counts["Scored"]:
            result.index = data.index[result.index] if worklist else data.index
    else:
        # Labels such as 1 and "not 1" are text in Parquet, also where only the first is predicted.
        is_mixed = model.schema.labels.decode([True]).dtype == object
        if is_mixed and str(output).lower().endswith(".parquet"):
            frames = (frame.astype({"prediction": str}) for frame in frames)
        write_table(frames, None if output == "-" else output, _shown(taken) if worklist else {})
    tell("Flagged", counts["Flagged"], counts["Scored"])
    return result


def _kept(table: Table, keep: tuple[str, ...], taken: set[str], *, for_file: bool) -> dict[str, pd.Series]:
    """The columns, under their names as the user spelled them."""
    names = [
        name
        for entry in keep
        for name in ([entry] if table.find(entry) is not None else table.names([entry], "keep"))
    ]
    if clash := set(names) & taken:
        raise InputError(
            f"`keep={clash.pop()!r}` would clash with a column of the result. Rename it in the data."
        )
    return {name: table.as_stored(name) if for_file else table.column(name) for name in names}


def _ranked(flagged: pd.DataFrame, *, by_loss: bool, numbered: bool) -> pd.DataFrame:
    ranked = flagged.sort_values(["expected_loss"] * by_loss + ["score"], ascending=False, kind="stable")
    if numbered:
        ranked.insert(0, "row", ranked.index + 1)
    ranked.insert(0, "rank", np.arange(1, len(ranked) + 1))
    return ranked


def _shown(names: set[str]) -> dict[str, str]:
    """How a workbook shows the result's numbers."""
    formats = {"probability": "0.0%", "score": "0.000", "expected_loss": "#,##0.00"}
    return {name: formats.get(name, "+0.0%") for name in names if name in formats or name.endswith("_effect")}


def _count_or_share(top: int | str) -> int | Fraction:
    found = re.fullmatch(r"(\d+)(?:\.0)?|(\d*\.?\d+) ?%", str(top).strip())
    if found and found[1] and int(found[1]):
        return int(found[1])
    if found and found[2] and 0 < Fraction(found[2]) <= 100:
        return Fraction(found[2]) / 100
    raise InputError(f"`top=` must be 1 or more, or a share such as '5%'; got {top!r}.")


def _flag_top(pieces: Iterable[_Piece], wanted: int | Fraction, model: Model) -> Iterator[_Piece]:
    """The data is read once, since a query need not give its rows in the same order twice."""
    with spooled(pieces) as parts:
        is_share = isinstance(wanted, Fraction)
        count = math.ceil(wanted * sum(len(piece.frame) for piece in parts()) if is_share else wanted)
        rows, urgency = np.empty(0, np.intp), np.empty((0, 2))
        for piece in parts():
            rows, urgency = np.append(rows, piece.frame.index), np.vstack([urgency, piece.urgency])
            first = np.lexsort(-urgency.T[::-1])[:count]
            rows, urgency = rows[first], urgency[first]
        for piece in parts():
            labels = model.schema.labels.decode(np.isin(piece.frame.index, rows))
            yield piece._replace(frame=piece.frame.assign(prediction=labels))
