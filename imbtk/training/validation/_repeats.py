"""Tells rows that are equal by chance, as in a table of a few categories, from copies of one record.

Copies must stay on one side of a split. Rows that are equal by chance must not: new rows will equal training rows
too, so a holdout of only unseen combinations would be unlike them.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from imbtk.core.errors import Note
from imbtk.data.schema import Labelled, Rows
from imbtk.runtime.model import column_values, occurrences
from imbtk.training.validation._holdout import ALWAYS_TOGETHER

#: Rows are judged in bands of how many equal rows chance would give them. The first band is for none at all.
_BANDS = [1e-300, 1e-3, 0.03, 1]
#: The columns are taken to be independent, so chance may give this many times what is expected.
_TOLERANCE = 2


def with_repeats_told_apart(data: Labelled) -> Labelled:
    """Give each row that could equal another by chance an identity of its own, as an id would."""
    rows, schema = data.rows, data.schema
    if schema.encoding < 3 or schema.roles.id or rows.groups is not None or rows.hashes is None:
        return data
    if not (by_chance := _chance_repeats(rows, rows.hashes)).any():
        return data
    key = pd.util.hash_array(rows.hashes) + rows.y.astype(np.uint64)
    own = pd.util.hash_array(pd.util.hash_array(key) + occurrences(key).astype(np.uint64))
    text = (
        "Equal rows in this table look like chance and not like copies of one record, so they are split like any others. "
        "If equal rows are one record, name a column that says so with `id=` or `group=`."
    )
    rows = replace(rows, hashes=np.where(by_chance, own, rows.hashes), value_hashes=rows.hashes)
    return replace(data, rows=rows, notes=[*data.notes, Note("equal-rows-split", text)])


def _chance_repeats(rows: Rows, hashes: np.ndarray) -> np.ndarray:
    """Mark the rows of each band whose repeats look like chance. If none of those rows repeats, mark none."""
    by_chance, same = np.zeros(len(rows), bool), pd.factorize(hashes)[0]
    if same.max() + 1 == len(rows):
        return by_chance
    weight = np.ones(len(rows)) if rows.sampling_weight is None else rows.sampling_weight
    pattern, expected = _patterns(rows, same, weight)
    band = np.digitize(expected, _BANDS)
    # A weight that follows the label adds nothing to the features. A left-out column may, and its odds are unknown.
    if _crossed(same, rows.y).max() == _crossed(pattern, rows.y).max():
        same = pattern
    else:
        expected = np.zeros(len(rows))
    rare = rows.y != np.bincount(rows.y, weight).argmax()
    for members in (np.flatnonzero(band == number) for number in np.unique(band)):
        by_chance[members] = _by_chance(*(each[members] for each in (same, rows.y, rare, weight, expected)))
    return by_chance & (np.bincount(same[by_chance], minlength=1).max() > 1)


def _patterns(rows: Rows, same: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows of features, and give each row the number of equal ones that chance would give.

    That is the number of rows times the product of its values' frequencies, in which its own repeats do not count.
    """
    first, sizes = np.unique(same, return_index=True)[1], np.bincount(same, weight)
    pattern, expected = np.zeros(len(first), int), np.full(len(first), 0.0 if rows.X.sparse else sizes.sum())
    places = [] if rows.X.sparse else [p for b in rows.X.blocks if b.kind != "text" for p in b.places]
    variety = [len(pd.unique(values)) for _, _, values in column_values(rows.X[first[:2000]], places)]
    for place in np.take(places, np.argsort(np.negative(variety), kind="stable")):
        if pattern.max() + 1 == len(first):
            break
        level = pd.factorize(next(column_values(rows.X, [place]))[2][first], use_na_sentinel=False)[0]
        # A column that the earlier ones determine, such as a shop's region, makes no row less likely.
        if (finer := _crossed(pattern, level)).max() > pattern.max():
            pattern = finer
            expected *= (np.bincount(level, sizes)[level] - sizes) / (sizes.sum() - sizes)
    return pattern[same], expected[same]


def _by_chance(
    same: np.ndarray, y: np.ndarray, rare: np.ndarray, weight: np.ndarray, expected: np.ndarray
) -> bool:
    """Whether equal rows often differ in their label, which copies never do, or are no more frequent than expected."""
    alike = _crossed(same, y)
    if _has_favoured_size(same) or _has_favoured_size(alike[rare]):
        return False
    others, agreeing = (np.bincount(sets, weight)[sets] - weight for sets in (same, alike))
    # Rows of large sets count for less, so that no single set decides.
    vote = 1 / np.maximum(1, np.bincount(same)[same] / ALWAYS_TOGETHER)
    mixed = rare & (others > agreeing + 0.5)
    if (
        len(np.unique(same[mixed])) >= 3
        and (vote * weight.max())[mixed].sum() >= 0.05 * vote[rare].sum()
        and vote[rare] @ others[rare] >= 2 * vote[rare] @ agreeing[rare]
    ):
        return True
    totals = [(vote[part] @ others[part], vote[part] @ expected[part]) for part in (rare, ~rare)]
    return expected.min() >= _BANDS[1] and all(n <= _TOLERANCE * m + 3 * np.sqrt(2 * m) for n, m in totals)


def _has_favoured_size(sets: np.ndarray) -> bool:
    """Whether far more sets have one size than its neighbours allow, as when a file is appended to itself.

    Chance gives a mixture of Poisson counts, in which the numbers of sets of each size have N(k)² ≤ 1.5 N(k-1) N(k+1).
    """
    n = np.bincount(np.bincount(sets), minlength=ALWAYS_TOGETHER + 2)[1 : ALWAYS_TOGETHER + 2]
    least, most = n - 3 * np.sqrt(n), n + 3 * np.sqrt(n) + 3
    return bool((least[1:-1] > np.sqrt(1.5 * most[:-2] * most[2:])).any())


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the distinct pairs."""
    return pd.factorize(first * (int(second.max()) + 1) + second)[0]
