"""Scores rows with imbtk's stored trees. Few rows go through NumPy, so that they wait for no compiler."""

import sys
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

Trees = Mapping[str, np.ndarray]
_LARGEST = np.finfo(np.float32).max
#: NumPy gets through this many pairs of a row and a tree in about the time that loading the kernel takes.
_pairs_left = 10_000_000
#: What laying out a tree costs, in rows.
_SETUP_ROWS = 250


class Forest:
    """Several weighted sets of trees, laid out so that a row moves down all of them at once."""

    def __init__(self, sets: Sequence[tuple[Trees, np.ndarray]]) -> None:
        column, threshold, missing_left, left, share = (
            np.concatenate([trees[name] for trees, _ in sets])
            for name in ("column", "threshold", "missing_left", "left", "share")
        )
        sizes = np.concatenate([np.diff(trees["start"]) for trees, _ in sets])
        starts, leaf = np.cumsum(sizes) - sizes, column < 0
        # Many nodes ask the same question, so each is asked once. A leaf's is never answered with yes.
        questions = np.zeros((len(leaf), 2), np.int32)
        questions[:, 0] = np.where(leaf, 1, 2 * column.astype(np.int32) + missing_left)
        questions[:, 1] = np.where(leaf, np.float32(np.inf), threshold).view(np.int32)
        distinct, asked = np.unique(questions.view(np.int64).ravel(), return_inverse=True)
        questions = distinct.view(np.int32).reshape(-1, 2)
        self._column, self._threshold = (
            questions[:, 0].astype(np.intp) // 2,
            questions[:, 1].copy().view("f4"),
        )
        self._missing_right = questions[:, 0] % 2 == 0
        # One more node, which is worth nothing, pads the shorter sets.
        own = np.arange(len(leaf) + 1)
        self._left = np.append(np.where(leaf, own[:-1], left + np.repeat(starts, sizes)), own[-1])
        self._asked = np.append(asked, asked[leaf.argmax()])
        self._value = np.append(np.repeat(np.concatenate([w for _, w in sets]), sizes) * share, 0)
        counts = np.array([len(weights) for _, weights in sets])
        self._roots = np.full((len(sets), counts.max()), own[-1])
        self._roots[np.arange(counts.max()) < counts[:, None]] = starts
        self._depth, level = 0, starts
        while len(level := self._left[level[~leaf[level]]]):
            self._depth, level = self._depth + 1, np.concatenate([level, level + 1])

    def shares(self, X: np.ndarray) -> np.ndarray:
        """Σ weight · p(x) of each set, for one row or a matrix of finite float32 values and NaN."""
        values = X.take(self._column, -1)
        right = ((values > self._threshold) | (np.isnan(values) & self._missing_right)).astype(np.intp)
        at, offsets = (
            self._roots,
            None if X.ndim == 1 else np.arange(len(X))[:, None, None] * len(self._column),
        )
        for _ in range(max(self._depth, 1)):
            asked = self._asked.take(at)
            at = self._left.take(at) + right.take(asked if offsets is None else asked + offsets)
        # Added in order, as the kernel does, so that both give the same bits.
        return np.add.accumulate(self._value.take(at), -1)[..., -1]


def weighted_shares(trees: Trees, weights: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Σ weight · p(x) over the trees, for each row. A process turns to the kernel once NumPy has cost as much."""
    global _pairs_left
    _pairs_left -= (len(X) + _SETUP_ROWS) * len(weights)
    if _pairs_left < 0 or "imbtk.components.trees" in sys.modules:
        from imbtk.components.trees import compiled_shares

        return compiled_shares(trees, weights, X)
    forest, step = Forest([(trees, weights)]), 1 + 2**15 // len(weights)
    with np.errstate(over="ignore"):
        X = np.clip(np.asarray(X, np.float32), -_LARGEST, _LARGEST)
    return np.concatenate([forest.shares(X[i : i + step])[:, 0] for i in range(0, len(X), step)])


def as_vote(share: np.ndarray) -> np.ndarray:
    """h = 2p − 1."""
    return _within_one(2 * share - 1)


def bag_vote(votes: Iterable[np.ndarray], weights: Iterable[float], voting: str) -> np.ndarray:
    """Σ η · H over the members' votes H, or over their signs if `voting` is "hard"."""
    total = 0.0
    for weight, vote in zip(weights, votes, strict=True):
        total = total + weight * (np.sign(vote) if voting == "hard" else vote)
    return _within_one(total)


def _within_one(values: np.ndarray | float) -> np.ndarray:
    return np.minimum(np.maximum(values, -1.0), 1.0)
