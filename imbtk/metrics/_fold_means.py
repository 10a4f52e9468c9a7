"""A cross-validated figure: taken in each fold, then averaged. Scores of different models never meet."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from imbtk.metrics._intervals import resamples
from imbtk.metrics._objectives import Objective
from imbtk.metrics._scored import Scored


def mean_metrics(folds: Sequence[Scored]) -> dict[str, float]:
    metrics = [fold.metrics() for fold in folds]
    return {name: float(np.mean([own[name] for own in metrics])) for name in metrics[0]}


def bootstrap_fold_means(
    objective: Objective, models: Sequence[Sequence[Scored]], tested: Sequence[np.ndarray]
) -> np.ndarray:
    """(resamples, models): the objective's mean over the folds, on the same resamples of the rows.

    `tested` has each fold's row numbers. A row that is scored in several repeats is drawn once for all of
    them, so repeats do not pass for more rows. A fold that a resample leaves without a class is passed over.
    """
    folds = models[0]
    _, first, row = np.unique(np.concatenate(tested), return_index=True, return_inverse=True)
    places = np.split(row, np.cumsum([len(part) for part in tested])[:-1])
    y = np.concatenate([fold.y for fold in folds])[first]
    groups = [fold.groups for fold in folds if fold.groups is not None]
    # Only the labels and the groups decide what is drawn.
    rows = replace(folds[0], y=y, groups=np.concatenate(groups)[first] if groups else None)
    n_classes = [len(np.unique(fold.y)) for fold in folds]

    samples = []
    for counts in _reweightings(rows) if rows.reweighted else resamples(rows):
        drawn = [counts[place] for place in places]
        whole = [k for k, fold in enumerate(folds) if len(np.unique(fold.y[drawn[k] > 0])) == n_classes[k]]
        if whole:
            samples.append(
                [sum(own[k].value(objective, drawn[k]) for k in whole) / len(whole) for own in models]
            )
    return np.array(samples)


def _reweightings(rows: Scored) -> Iterator[np.ndarray]:
    """Rubin's Bayesian bootstrap. Of many classes, nearly every resample would leave a fold without one."""
    rng = np.random.default_rng(0)
    unit = rows.units()
    for _ in range(int(np.clip(5_000_000 // len(unit), 200, 1000))):
        yield rng.exponential(size=unit.max() + 1)[unit]
