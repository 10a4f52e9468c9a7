"""Sets rows aside to vouch for a floor: neither the study nor the model may see them."""

import numpy as np

from imbtk.core.errors import InputError
from imbtk.data.schema import Rows
from imbtk.metrics import Objective, effective_count, successes_needed
from imbtk.training.validation import copy_sets, split_holdout

#: A third of 800 positives bounds a recall to within 0.03. Beyond 2,000, more add little.
_LEAST_FRACTION, _USUAL_FRACTION, _PLENTY = 0.1, 1 / 3, 2000
#: Two for each of five folds.
_TO_LEARN_FROM = 10


def independent_units(rows: Rows) -> np.ndarray:
    """Each row's group or, without groups, its set of copies."""
    if rows.groups is not None:
        return rows.groups
    return np.arange(len(rows)) if rows.hashes is None else copy_sets(rows.hashes, rows.y)


def certification_split(
    objective: Objective, all_rows: Rows, subset: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows to learn from and of those to set the threshold on, chosen as a holdout is."""
    position = np.arange(len(all_rows)) if subset is None else subset
    rows, needed = all_rows.take(position, features=False), successes_needed(objective)
    assert rows.hashes is not None
    units, positive = independent_units(rows), rows.y == 1
    time = rows.time if rows.time is not None and np.ptp(rows.time) else None  # one period has no latest rows

    def worth(part: np.ndarray) -> float:
        part = part[positive[part]]
        return effective_count(None if rows.weight is None else rows.weight[part], units[part])

    count = len(np.unique(units[positive]))
    if count >= needed + _TO_LEARN_FROM:
        first = max(needed / count, np.clip(_PLENTY / count, _LEAST_FRACTION, _USUAL_FRACTION))
        first = min(first, 1 - _TO_LEARN_FROM / count)
        for fraction in (*np.arange(first, 1, 0.01), *np.arange(first, 0, -0.01)):
            learned, certifying = split_holdout(
                rows.hashes, rows.y, float(fraction), rows.groups, time, rows.known
            )
            if (
                len(np.unique(units[learned[positive[learned]]])) >= _TO_LEARN_FROM
                and worth(certifying) >= needed
            ):
                return position[learned], position[certifying]
    noun = "distinct positives" if rows.groups is None else "groups with positives"
    effective = int(worth(np.arange(len(rows))))
    unequal = f", which count as {effective:,} for their unequal sizes or weights" * (effective < count)
    unequal += ", and those in the gap for `label_delay=` serve neither part" * (rows.known is not None)
    unequal = unequal or ", but no cut leaves enough on both sides" * (count >= needed + _TO_LEARN_FROM)
    raise InputError(
        f"{objective.text} needs at least {needed:,} {noun} to set the threshold on, and {_TO_LEARN_FROM} others "
        f"to learn from. The rows to train on have {count:,}{unequal}. Give more rows, lower the floor or its "
        f"confidence, or do without the guarantee: `objective={objective.text.partition('@')[0]!r}`."
    )
