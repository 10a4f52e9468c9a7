"""What a study maximises. With few positives, the objective at its best threshold mostly measures luck."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imbtk.metrics import Objective, Ranking
from imbtk.training.recipe import Recipe
from imbtk.training.tuning._trial import Trial

#: How many standard errors a trial's lead over the first one is cut by.
_DOUBT = 0.5


@dataclass(frozen=True)
class Merit:
    objective: Objective
    #: Whether trials are judged by how they rank rows, or else by the objective on all out-of-fold scores.
    by_ranking: bool

    @classmethod
    def of(cls, recipe: Recipe, earlier: Sequence[Trial] = ()) -> "Merit":
        """A threshold that is held in place makes the scores' level matter.

        If the `earlier` trials of a resumed study were judged by the objective, so are the rest.
        """
        by_objective = any(trial.value is not None and trial.merit is None for trial in earlier)
        return cls(recipe.objective, recipe.threshold_is_free and not by_objective)

    def of_fold(self, ranking: Ranking) -> float:
        quality = self.objective.ranking_quality(ranking)
        if not self.by_ranking or self.objective.kind == "roc_auc":
            return quality
        # ROC AUC alone would trade the top of the list for its bottom.
        return (quality + ranking.average_precision()) / 2


def discounted(fold_scores: Sequence[float], first: Sequence[float]) -> float:
    """The mean of the folds, less a share of the standard error of their differences from the first trial's."""
    mean = float(np.mean(fold_scores))
    if not len(fold_scores) == len(first) > 1:
        return mean
    return mean - _DOUBT * float(np.std(np.subtract(fold_scores, first), ddof=1) / np.sqrt(len(first)))
