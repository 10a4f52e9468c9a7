"""The rows that nested cross-validation scored, which several models share among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from imbtk.metrics._objectives import Objective
from imbtk.metrics._scored import Scored


@dataclass(frozen=True)
class Folded(Scored):
    """The rows of several folds, in order. Decisions are counted together, and a ranking is judged in each fold."""

    parts: Sequence[Scored] = ()

    @classmethod
    def of(cls, joined: Scored, parts: Sequence[Scored]) -> "Folded":
        return cls(**_arrays(joined), parts=parts)

    def take(self, rows: np.ndarray) -> Scored:
        return Scored(**_arrays(self)).take(rows)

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
        """Over the folds that have the figures: a resample can leave one without a class."""
        ends = np.cumsum([len(part.y) for part in self.parts])[:-1]
        drawn = np.split(np.ones(len(self.y)) if counts is None else counts, ends)
        values = np.array([figures(part, own) for part, own in zip(self.parts, drawn, strict=True)])
        known = values[~np.isnan(values).any(axis=1)]
        return (known if len(known) else values).mean(axis=0).tolist()


def _arrays(scored: Scored) -> dict[str, Any]:
    return {item.name: getattr(scored, item.name) for item in fields(Scored)}
