"""Permutation importance of the user's columns, within a fixed amount of work."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.decision import Ranking
from imbtk.model import Model
from imbtk.report._findings import Findings
from imbtk.report._sample import class_sample
from imbtk.schema import Rows, Schema

#: The rows that the model scores in all, and their cells.
_MOST_SCORED, _MOST_CELLS = 60_000, 30_000_000
#: For a model that compares a row with every training row: scored rows times training cells.
_MOST_COMPARISONS = 3_000_000_000
_MOST_SAMPLED, _FEWEST_SAMPLED = 2_000, 300
_MOST_REPEATS, _FEWEST_COLUMNS = 5, 3
_CELLS_AT_ONCE = 2_000_000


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
    allowed, n_columns = _scoring_budget(model, findings.training), len(model.schema.inputs)
    size = min(_MOST_SAMPLED, max(_FEWEST_SAMPLED, allowed // (n_columns + 1)), len(rows))
    if not _has_both_classes(rows) or (n_shuffles := allowed // size - 1) < min(n_columns, _FEWEST_COLUMNS):
        return None

    chosen, _ = class_sample(rows, size)
    sample = rows.take(chosen)
    columns = _shortlist(findings.training, model.schema, n_shuffles)
    repeats = min(_MOST_REPEATS, n_shuffles // len(columns))
    rng = np.random.default_rng(0)
    # Values come from rows drawn evenly, or the sample's surplus of positives would be in them too.
    donors = [rows.X[rng.choice(len(rows), size, replace=False)] for _ in range(repeats)]
    tasks = [(place, donor) for place in columns.values() for donor in donors]

    def quality(score: np.ndarray) -> float:
        return Ranking.of(sample.y, score, sample.weight).roc_auc()

    shuffled: list[float] = []
    step = max(1, _CELLS_AT_ONCE // (size * sample.X.shape[1]))
    for start in range(0, len(tasks), step):
        X = sample.X.swapped(tasks[start : start + step])
        shuffled += map(quality, model.scorer.score(X).reshape(-1, size))
    drops = np.nan_to_num(
        (quality(model.scorer.score(sample.X)) - np.reshape(shuffled, (-1, repeats))).mean(axis=1)
    )
    ranked = sorted(zip(columns, drops.tolist(), strict=True), key=lambda item: -item[1])
    return Importance(dict(ranked), "unseen" if rows is unseen else "training", size, n_columns)


def _has_both_classes(rows: Rows) -> bool:
    return bool(0 < (rows.y == 1).sum() < len(rows))


def _scoring_budget(model: Model, training: Rows) -> int:
    """How many rows the model may score. It follows the recipe, not the clock, so a seed gives one report."""
    allowed = min(_MOST_SCORED, _MOST_CELLS // training.X.row_cells)
    scoring = [c for c in model.components if c["kind"] in ("extractor", "learner", "ensembler")]
    # Nothing is known of a plugin's cost, so it counts as the costliest built-in.
    if any(c["name"] == "weighted_knn" or c["distribution"] != "imbtk" for c in scoring):
        allowed = min(allowed, _MOST_COMPARISONS // (len(training) * training.X.row_cells))
    return allowed // 3 if any(c["kind"] == "extractor" for c in scoring) else allowed


def _shortlist(training: Rows, schema: Schema, most: int) -> dict[str, int]:
    """The places of the user's columns; of too many, those in which the classes differ most."""
    places = {name: place for place, name in enumerate(schema.inputs)}
    if len(places) <= most:
        return places
    names = schema.inputs if schema.sparse else [feature.source for feature in training.X.features]
    ranked = dict.fromkeys(names[position] for position in np.argsort(-_class_gaps(training), kind="stable"))
    return {name: places[name] for name in list(ranked)[:most]}


def _class_gaps(training: Rows) -> np.ndarray:
    """How far apart the classes lie in each feature, in standard deviations."""
    size = min(_MOST_SAMPLED, max(_FEWEST_SAMPLED, _CELLS_AT_ONCE // training.X.row_cells))
    chosen, _ = class_sample(training, size)
    X, y = training.X[chosen].matrix(float), training.y[chosen] == 1
    if sparse.issparse(X):
        X.data = np.nan_to_num(X.data)
        return _standard_gap(sparse.csr_array(X), y)
    missing = ~np.isfinite(X)
    for position, feature in enumerate(training.X.features):
        if feature.n_categories:
            # Codes have no order, so each becomes the share of positives among its other rows.
            level = np.unique(X[:, position], return_inverse=True)[1]
            X[:, position] = (np.bincount(level, y)[level] - y + y.mean()) / np.bincount(level)[level]
    means = np.where(missing, 0, X).sum(axis=0) / np.maximum(1, (~missing).sum(axis=0))
    return np.maximum(_standard_gap(np.where(missing, 0, X - means), y), _standard_gap(1.0 * missing, y))


def _standard_gap(X: Any, y: np.ndarray) -> np.ndarray:
    spread = np.sqrt(np.maximum((X * X).mean(axis=0) - X.mean(axis=0) ** 2, 0))
    return np.abs(X[y].mean(axis=0) - X[~y].mean(axis=0)) / (spread + 1e-12)
