"""From scored rows and their table to a `Breakdown`, and from that to MLflow's metrics."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from imbtk.data.io import Table
from imbtk.data.schema import Column
from imbtk.lifecycle.segments._columns import SegmentColumns, read_numbers
from imbtk.lifecycle.segments._metrics import measure_segments
from imbtk.lifecycle.segments._results import Breakdown
from imbtk.lifecycle.segments._slices import find_weak_slices
from imbtk.metrics import Objective, Scored
from imbtk.runtime.model import Model

#: The search for weak slices reads at most this many negatives and positives, and this many input columns.
_MOST_ROWS, _MOST_COLUMNS = (30_000, 10_000), 60


def break_down(
    model: Model,
    columns: SegmentColumns,
    scored: Scored,
    table: Table,
    objective: Objective | None = None,
    searched: tuple[Scored, Table] | None = None,
) -> Breakdown:
    """The segments and weak slices of `scored`, whose rows are those of `table`.

    If the `objective` is a budget, the top of each period is flagged before the rows are divided. `searched` gives
    other rows in which to look for weak slices.
    """
    found = Breakdown()
    if columns.edges:
        alerts, rows = ranked_rows(scored, objective)
        found = measure_segments(model, columns, alerts, columns.read(table.take(rows)))
    found.weak_slices = find_weak_slices(*sample_for_slices(model, columns, *(searched or (scored, table))))
    return found


def ranked_rows(scored: Scored, objective: Objective | None) -> tuple[Scored, np.ndarray]:
    """The decisions that the objective judges, as `Scored.alerts` gives them, and the position of a row for each."""
    if objective and objective.period:
        return scored.under_budget(objective)[:2]
    return scored, np.arange(len(scored.y))


def sample_for_slices(
    model: Model, segments: SegmentColumns, scored: Scored, table: Table
) -> tuple[Scored, list[Column], pd.DataFrame]:
    """The arguments of `find_weak_slices`. A large class is sampled, and its rows then stand for the others."""
    binary, parts = model.as_binary(scored), []
    for label, most in enumerate(_MOST_ROWS):
        rows = np.flatnonzero(binary.y == label)
        step = 1 + len(rows) // most
        parts.append(rows if step == 1 else rows[np.argsort(binary.score[rows], kind="stable")[::step]])
    factors = np.array([np.sum(binary.y == label) / max(len(own), 1) for label, own in enumerate(parts)])
    sample, table = binary.take(np.concatenate(parts)), table.take(np.concatenate(parts))
    sample = replace(sample.with_class_weights(factors), count=factors[sample.y])
    columns = _searched_columns(model, segments, table)
    values = {
        c.name: read_numbers(table, c, segments.options)
        if c.kind in ("number", "date")
        else table.column(c.name)
        for c in columns
    }
    return sample, columns, pd.DataFrame(values)


def _searched_columns(model: Model, segments: SegmentColumns, table: Table) -> list[Column]:
    """The segment columns and the user's inputs. Of too many, categories and the most relied on come first."""
    inputs = model.schema.input_columns
    ranks = {int(place): rank for rank, place in enumerate(model.profile.places if model.profile else ())}
    usable = [
        place
        for place, column in enumerate(inputs)
        if column.kind != "text" and not column.derived and table.find(column.name) is not None
    ]
    usable.sort(key=lambda place: (inputs[place].kind != "category", ranks.get(place, len(inputs))))
    columns = [*(inputs[place] for place in sorted(usable[:_MOST_COLUMNS])), *segments.edges]
    return list({table.find(column.name): column for column in columns}.values())


def logged_metrics(found: Breakdown) -> dict[str, float]:
    """The metrics of the segments and their gaps, under names that MLflow accepts."""
    logged, numbers = dict[str, float](), dict[str, dict[str, int]]()

    def safe(text: str) -> str:
        """Texts that would get the same name are numbered."""
        name = re.sub(r"[^\w.-]+", "_", text)[:150]
        number = numbers.setdefault(name.lower(), {}).setdefault(text, len(numbers[name.lower()]))
        return f"{name}_{number + 1}" if number else name

    for each in found.segments:
        prefix = safe(f"segment.{each['column']}.{each['value']}")
        logged |= {f"{prefix}.{name}": value for name, value in each["metrics"].items()}
    return logged | {
        f"{safe('gap.' + gap['column'])}.{gap['metric']}": gap["difference"] for gap in found.segment_gaps
    }
