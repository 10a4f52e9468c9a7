"""Permutation importance of the user's columns, within a fixed amount of work."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imbtk.data.schema import Rows
from imbtk.metrics import Ranking
from imbtk.report._findings import Findings
from imbtk.runtime.model import watched
from imbtk.training.validation import class_sample, scoring_budget, shortlist, shuffled_scores

_MOST_SAMPLED, _FEWEST_SAMPLED = 2_000, 300
_MOST_REPEATS, _FEWEST_COLUMNS = 5, 3


@dataclass(frozen=True)
class Importance:
    #: For each shuffled column, the fall in ROC AUC; the largest first.
    drops: dict[str, float]
    #: "unseen" or "training".
    source: str
    n_sampled: int
    n_columns: int


def column_importance(findings: Findings) -> Importance | None:
    """None when the rows lack a class, or when the model is too costly for even a few columns."""
    model, unseen = findings.model, findings.rows
    rows = unseen if unseen is not None and _has_both_classes(unseen) else findings.training
    allowed, n_columns = scoring_budget(model, findings.training), len(model.schema.inputs)
    size = min(_MOST_SAMPLED, max(_FEWEST_SAMPLED, allowed // (n_columns + 1)), len(rows))
    if not _has_both_classes(rows) or (n_shuffles := allowed // size - 1) < min(n_columns, _FEWEST_COLUMNS):
        return None

    chosen, _ = class_sample(rows, size)
    sample = rows.take(chosen)
    columns = shortlist(findings.training, model.schema, n_shuffles)
    repeats = min(_MOST_REPEATS, n_shuffles // len(columns))

    def quality(score: np.ndarray) -> float:
        return Ranking.of(sample.y, score, sample.weight).roc_auc()

    shuffled = list(map(quality, shuffled_scores(model, sample.X, rows.X, columns.values(), repeats)))
    drops = np.nan_to_num(quality(model.scores(sample.X)) - np.reshape(shuffled, (-1, repeats)).mean(axis=1))
    ranked = sorted(zip(columns, drops.tolist(), strict=True), key=lambda item: -item[1])
    return Importance(dict(ranked), "unseen" if rows is unseen else "training", size, n_columns)


def column_reliance(model: Any) -> list[tuple[str, float]]:
    """The columns whose shuffling moved the probabilities when the model's profile was made, the largest move first."""
    names = [name for name, _ in watched(model.schema, model.profile.places)]
    pairs = zip(names, model.profile.reliance.tolist(), strict=True)
    return sorted((pair for pair in pairs if pair[1] > 0), key=lambda pair: -pair[1])


def _has_both_classes(rows: Rows) -> bool:
    return bool(0 < (rows.y == 1).sum() < len(rows))
