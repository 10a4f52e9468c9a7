"""Labels that arrive late: the gap that they need before scored rows."""

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.schema import Labelled
from imbtk.runtime.tasks import Task, task_of


def check_gap(scored: str, y: np.ndarray, task: Task, way_out: str) -> None:
    """Refuse a split if a class is not among `y`, the labels that are known when the `scored` rows begin."""
    for label in task.absent_class(y, learned_from=True) if len(y) else [None]:
        missing = "no label" if label is None else f"no label of the class {label!r}"
        raise InputError(
            f"With this `label_delay=`, {missing} is known yet when {scored} begins, so there is too little to "
            f"train on. Give rows from a longer time, or use {way_out}. Check the delay's unit too."
        )


def holdout_gap(data: Labelled, training: np.ndarray, held: np.ndarray) -> list[Note]:
    """A note on the rows that the label delay keeps out of training. It refuses a gap that leaves too few."""
    rows = data.rows
    if rows.known is None or rows.time is None or not len(held):
        return []
    start = rows.time[held].min()
    waiting = (rows.time < start) & (rows.known >= start)
    if not waiting.any():
        return []
    check_gap("the holdout", rows.y[training], task_of(data.schema.labels), "a smaller `holdout=`")
    count = waiting.sum() if rows.sampling_weight is None else rows.sampling_weight[waiting].sum()
    text = (
        f"The labels of {count:,.0f} rows were not yet known when the holdout began, so the evaluated model does not "
        "learn from them. The folds leave such a gap too. `refit=` adds these rows and the holdout's to the model."
    )
    return [Note("label-delay-gap", text)]
