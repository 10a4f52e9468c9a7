"""Samples of bounded size."""

from dataclasses import replace

import numpy as np

from imbtk.data.schema import Rows


def class_sample(rows: Rows, size: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` positions, up to half of them of the rarer class, and how many rows each stands for."""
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
    order = (
        np.random.default_rng(0).permutation(len(rows))
        if rows.hashes is None
        else np.argsort(rows.hashes, kind="stable")
    )
    return order[np.linspace(0, len(rows) - 1, min(size, len(rows))).astype(np.intp)]


def true_to_table(rows: Rows) -> np.ndarray:
    """The positions of a sample's rows that have the classes in their table's ratio."""
    if rows.sampling_weight is None:
        return np.arange(len(rows))
    reached = np.floor(np.cumsum(rows.sampling_weight / rows.sampling_weight.max() * (rows.y == 1)) + 0.5)
    others = np.floor(np.cumsum(rows.sampling_weight / rows.sampling_weight.max() * (rows.y != 1)) + 0.5)
    return np.flatnonzero(np.diff(reached + others, prepend=0))


def true_rows(rows: Rows) -> Rows:
    """Rows that need no weights to stand for their table."""
    return (
        rows
        if rows.sampling_weight is None
        else replace(rows.take(true_to_table(rows)), sampling_weight=None)
    )
