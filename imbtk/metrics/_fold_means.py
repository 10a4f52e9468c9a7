"""Cross-validated metrics: taken in each fold, then averaged. Scores of different models never meet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from imbtk.metrics._objectives import Objective
from imbtk.metrics._resampling import resamples
from imbtk.metrics._scored import Scored


@dataclass(frozen=True)
class Folded(Scored):
    """The rows of several folds, in order. Decisions are counted together, and a ranking is judged in each fold."""

    parts: Sequence[Scored] = ()

    @classmethod
    def of(cls, joined: Scored, parts: Sequence[Scored]) -> "Folded":
        return cls(**_arrays(joined), parts=parts)

    def take(self, rows: np.ndarray) -> Scored:
        return self.resampled().take(rows)

    def resampled(self) -> Scored:
        return Scored(**_arrays(self))

    def metrics(self, counts: np.ndarray | None = None) -> dict[str, float]:
        area, precision = self._mean(lambda part, own: part.ranking_metrics(own), counts)
        return super().metrics(counts) | {"roc_auc": area, "average_precision": precision}

    def value(self, objective: Objective, counts: np.ndarray | None = None) -> float:
        if not objective.ranks:
            return super().value(objective, counts)
        return self._mean(lambda part, own: [part.value(objective, own)], counts)[0]

    def _mean(
        self, figures: Callable[[Scored, Any], Sequence[float]], counts: np.ndarray | None
    ) -> list[float]:
        """The mean over the folds that have the metrics. A resample can leave one without a class."""
        ends = np.cumsum([len(part.y) for part in self.parts])[:-1]
        drawn = np.split(np.ones(len(self.y)) if counts is None else counts, ends)
        values = np.array([figures(part, own) for part, own in zip(self.parts, drawn, strict=True)])
        known = values[~np.isnan(values).any(axis=1)]
        return (known if len(known) else values).mean(axis=0).tolist()


def _arrays(scored: Scored) -> dict[str, Any]:
    return {item.name: getattr(scored, item.name) for item in fields(Scored)}


def mean_metrics(folds: Sequence[Scored]) -> dict[str, float]:
    metrics = [fold.metrics() for fold in folds]
    return {name: float(np.mean([own[name] for own in metrics])) for name in metrics[0]}


def bootstrap_fold_means(
    objective: Objective, models: Sequence[Sequence[Scored]], tested: Sequence[np.ndarray]
) -> np.ndarray:
    """(resamples, models): the objective's mean over the folds, on the same resamples of the rows.

    `tested` has each fold's row numbers. A row that is scored in several repeats is drawn once for all of
    them, so repeats do not count as more rows. A fold that a resample leaves without a class is skipped.
    """
    folds = models[0]
    _, first, row = np.unique(np.concatenate(tested), return_index=True, return_inverse=True)
    places = np.split(row, np.cumsum([len(part) for part in tested])[:-1])
    y = np.concatenate([fold.y for fold in folds])[first]
    groups = [fold.groups for fold in folds if fold.groups is not None]
    # Only the labels and the groups decide what is drawn.
    rows = replace(folds[0], y=y, groups=np.concatenate(groups)[first] if groups else None, count=None)
    n_classes = [len(np.unique(fold.y)) for fold in folds]

    samples = []
    for counts in resamples(rows, objective):
        drawn = [counts[place] for place in places]
        whole = [k for k, fold in enumerate(folds) if len(np.unique(fold.y[drawn[k] > 0])) == n_classes[k]]
        if whole:
            samples.append(
                [sum(own[k].value(objective, drawn[k]) for k in whole) / len(whole) for own in models]
            )
    return np.array(samples)
