"""Blends a learner with the encoders' own scores, where it has too few positives to learn how to use them.

A text score or a lift already rises with the chance of a positive. A learner must find that out from the rows, and
among a dozen positives, one with a low score can make its trees rank the lowest scores first.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from imbtk.components.encoders._crossfit import rare_class_sample
from imbtk.data.schema import Rows
from imbtk.runtime.nodes import Encoded, MatrixPreprocessor, Node, Sum, Trees

#: From this many rows of the rarer class, the learner stands alone.
_ENOUGH = 100
_N_STEPS, _SAMPLE_ROWS = 64, 2000


def with_encoder_scores(learner: Node, steps: Sequence[Any], rows: Rows, n_rare: int, scale: str) -> Node:
    """Given the fitted stages and the training rows as they leave them. See docs/methods.md for the weights."""
    if n_rare >= _ENOUGH or sparse.issparse(rows.X) or 0 not in (outputs := _score_outputs(steps)):
        return learner
    columns, sample = np.flatnonzero(outputs == 0), rare_class_sample(rows.y == 1, _SAMPLE_ROWS, 0)
    X, y = rows.X[sample], rows.y[sample] == 1
    ranks = pd.DataFrame(X).rank(na_option="top").to_numpy()
    rising, banded = (_z_scores(each, y) for each in (ranks, np.abs(ranks - ranks.mean())))
    own = np.maximum(np.maximum(rising[columns], 0) ** 2 - 1, 0) + 1 / len(columns)
    others = (np.maximum(rising**2, banded**2) - 1)[outputs < 0].max(initial=0)
    weights = (1 - n_rare / _ENOUGH) ** 2 * own / (own.sum() + others)
    kept = np.flatnonzero((weights > 0.01) & (X[:, columns].std(axis=0) > 0))
    if not len(kept):
        return learner
    curves = Trees.joined([_sigmoid(X, y, j) for j in columns[kept]], weights[kept].tolist())
    total, is_vote = float(weights[kept].sum()), scale == "vote"
    return Sum([learner, curves], [1 - total, 1.0 + is_vote], -total * is_vote)


def _score_outputs(steps: Sequence[Any]) -> np.ndarray:
    """For each of the learner's columns: 0 for a score, 1 for the frequency beside a lift, and -1 for any other."""
    made = [f for step in steps if isinstance(step, Encoded) for f in step.features]
    outputs = np.array([i if f.gives_log_odds else -1 for f in made for i in range(f.n_outputs)])
    rest = [step for step in steps if not isinstance(step, Encoded)]
    if 0 not in outputs or not all(
        isinstance(step, MatrixPreprocessor) for step in rest
    ):  # such as an extractor
        return np.empty(0)
    outputs = np.append(np.full(rest[0].n_features_in_ - len(outputs), -1), outputs)
    for preprocessor in rest:
        outputs = outputs[preprocessor.sources()]
    return outputs


def _z_scores(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of each column's correlation with the label."""
    return (
        (X[y].mean(axis=0) - X.mean(axis=0)) / (X.std(axis=0) + 1e-9) * np.sqrt(len(y) * y.sum() / (~y).sum())
    )


def _sigmoid(X: np.ndarray, y: np.ndarray, j: int) -> Trees:
    """Rises from 0 to 1 with column j, and is ½ midway between the classes. As stumps, it ignores other columns' gaps."""
    cuts = (X[y, j].mean() + X[~y, j].mean()) / 2 + X[:, j].std() * logit(
        (np.arange(_N_STEPS) + 0.5) / _N_STEPS
    )
    column, right, value = (np.tile(each, _N_STEPS) for each in ([j, -1, -1], [2, 0, 0], [0.5, 0, 1]))
    return Trees(np.full(_N_STEPS, 3), column, cuts.repeat(3), right > 0, right // 2, right, value / _N_STEPS)
