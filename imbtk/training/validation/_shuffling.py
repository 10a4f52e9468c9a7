"""Scores rows with one column shuffled at a time, within a fixed amount of work."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.data.schema import Columns, Rows, Schema
from imbtk.runtime.model import Model
from imbtk.training.validation._sample import class_sample

#: The most rows that the model scores in all, and the most cells.
_MOST_SCORED, _MOST_CELLS = 60_000, 30_000_000
#: For a model that compares a row with every training row: scored rows times training cells.
_MOST_COMPARISONS = 3_000_000_000
_CELLS_AT_ONCE = 2_000_000


def shuffled_scores(
    model: Model, sample: Columns, population: Columns, places: Iterable[int], repeats: int = 1
) -> Iterator[np.ndarray]:
    """The sample's scores, `repeats` times for each place, with that column taken from other rows."""
    rng, size = np.random.default_rng(0), len(sample)
    # Values come from rows drawn evenly, or a sample's surplus of positives would be in them too.
    donors = [population[rng.choice(len(population), size, replace=False)] for _ in range(repeats)]
    tasks = [(place, donor) for place in places for donor in donors]
    step = max(1, _CELLS_AT_ONCE // (size * sample.row_cells))
    for start in range(0, len(tasks), step):
        scores = model.scores(sample.swapped(tasks[start : start + step]))
        yield from scores.reshape(-1, size, *scores.shape[1:])


def scoring_budget(model: Model, training: Rows) -> int:
    """How many rows the model may score. That depends on the recipe and not on timings, so one seed gives one report."""
    allowed = min(_MOST_SCORED, _MOST_CELLS // training.X.row_cells)
    scoring = [c for c in model.components if c["kind"] in ("extractor", "learner", "ensembler")]
    # Nothing is known of a plugin's cost, so it counts as the costliest built-in.
    if any(c["name"] == "weighted_knn" or c["distribution"] != "imbtk" for c in scoring):
        allowed = min(allowed, _MOST_COMPARISONS // (len(training) * training.X.row_cells))
    return allowed // 3 if any(c["kind"] == "extractor" for c in scoring) else allowed


def shortlist(training: Rows, schema: Schema, most: int, or_up_to: int = 0) -> dict[str, int]:
    """Return the places of the user's columns, by name.

    If there are more than `most`, return the `max(most, or_up_to)` in which the classes differ most.
    """
    places = {name: place for place, name in enumerate(schema.inputs)}
    if len(places) <= most:
        return places
    names = schema.inputs if schema.sparse else [feature.source for feature in training.X.features]
    # Free text is not in the matrix and cannot be ranked, so it comes first.
    ranked = dict.fromkeys(sorted(places.keys() - set(names), key=places.__getitem__))
    distances = _class_distances(training) if 0 < training.y.sum() < len(training) else np.zeros(len(names))
    ranked |= dict.fromkeys(names[position] for position in np.argsort(-distances, kind="stable"))
    return {name: places[name] for name in list(ranked)[: max(most, or_up_to)]}


def _class_distances(training: Rows) -> np.ndarray:
    """How far apart the classes lie in each feature, in standard deviations."""
    size = int(np.clip(_CELLS_AT_ONCE // training.X.row_cells, 300, 2_000))
    chosen, _ = class_sample(training, size)
    X, y = training.X[chosen].matrix(float), training.y[chosen] == 1
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        X.data = np.nan_to_num(X.data)
        return _distance(X, y)
    missing = ~np.isfinite(X)
    for position, feature in enumerate(training.X.features):
        if feature.n_categories:
            # Categories have no order, so each becomes the fraction of positives among its other rows.
            level = np.unique(X[:, position], return_inverse=True)[1]
            X[:, position] = (np.bincount(level, y)[level] - y + y.mean()) / np.bincount(level)[level]
    means = np.where(missing, 0, X).sum(axis=0) / np.maximum(1, (~missing).sum(axis=0))
    return np.maximum(_distance(np.where(missing, 0, X - means), y), _distance(1.0 * missing, y))


def _distance(X: Any, y: np.ndarray) -> np.ndarray:
    spread = np.sqrt(np.maximum((X * X).mean(axis=0) - X.mean(axis=0) ** 2, 0))
    return np.abs(X[y].mean(axis=0) - X[~y].mean(axis=0)) / (spread + 1e-12)
