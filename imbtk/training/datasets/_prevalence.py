"""Weights a table that was sampled by class, so that its rows represent the population."""

from dataclasses import replace

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.schema import Labelled
from imbtk.metrics import parse_fraction
from imbtk.runtime.tasks import task_of


def parse_prevalence(given: str | float) -> float:
    prevalence = parse_fraction(given)
    if not 0 < prevalence < 1:
        raise InputError(f"`prevalence=` is a fraction between 0 and 1, like 0.001 or 0.1%; got {given!r}.")
    return prevalence


def at_prevalence(data: Labelled, prevalence: float | None) -> Labelled:
    """Multiply the negatives' weights by the one factor that gives this prevalence. No learner sees that factor."""
    if prevalence is None:
        return data
    task_of(data.schema.labels).require("prevalence", "`prevalence=`")
    rows = data.rows
    negatives, positives = np.bincount(rows.y, rows.weight, 2)
    if not (negatives and positives):  # such a table is refused for the class that it lacks
        return data
    factor = positives / negatives * (1 - prevalence) / prevalence
    weight, sampling_weight = (
        np.where(rows.y == 1, 1.0, factor) * (1 if own is None else own)
        for own in (rows.weight, rows.sampling_weight)
    )
    text = (
        f"{positives / (positives + negatives):.1%} of the rows of {data.table.name} are positive. For a prevalence of "
        f"{100 * prevalence:.4g}%, each negative row counts {factor:,.{3 if factor < 10 else 0}f} times in the "
        "probabilities, the threshold and the metrics."
    )
    rows = replace(rows, weight=weight, sampling_weight=sampling_weight)
    return replace(data, rows=rows, notes=[*data.notes, Note("prevalence", text)])
