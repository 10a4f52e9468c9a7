"""Samples of bounded size."""

import numpy as np

from imbtk.data.schema import Rows


def class_sample(rows: Rows, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Choose at most `size` rows, up to half from the rarer class. Return their positions and sampling weights."""
    rng = np.random.default_rng(0)
    rare, common = sorted((np.flatnonzero(rows.y == 1), np.flatnonzero(rows.y != 1)), key=len)
    n_rare = min(len(rare), size // 2)
    positions, sampling_weight = [], []
    for members, n in ((rare, n_rare), (common, min(len(common), size - n_rare))):
        positions.append(np.sort(rng.choice(members, n, replace=False)))
        total = len(members) if rows.sampling_weight is None else rows.sampling_weight[members].sum()
        sampling_weight.append(np.full(n, total / max(n, 1)))
    return np.concatenate(positions), np.concatenate(sampling_weight)


def even_sample(rows: Rows, size: int) -> np.ndarray:
    """At most `size` positions, evenly spaced by hash, so that the rows' order does not matter."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(rows)) if rows.hashes is None else np.argsort(rows.hashes, kind="stable")
    return order[np.linspace(0, len(rows) - 1, min(size, len(rows))).astype(np.intp)]


def unweighted_sample(rows: Rows) -> np.ndarray:
    """Thin a weighted sample so that its classes have the table's ratio without weights. Return the positions."""
    if rows.sampling_weight is None:
        return np.arange(len(rows))
    chance = rows.sampling_weight / rows.sampling_weight.max()
    kept = sum(np.floor(np.cumsum(chance * side) + 0.5) for side in (rows.y == 1, rows.y != 1))
    return np.flatnonzero(np.diff(kept, prepend=0))
