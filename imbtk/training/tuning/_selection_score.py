"""How a study judges its trials. With few positives, the objective at its best threshold mostly measures luck."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from imbtk.metrics import Objective, Ranking
from imbtk.training.recipe import Recipe
from imbtk.training.tuning._trial import Trial

#: How many standard errors a trial's lead over the first one is cut by.
_DOUBT = 0.5
#: With fewer positives than this, one fold says too little, and two are awaited.
_TELLING_POSITIVES = 50
#: With this many, little is lost by trusting one fold's order of the trials, and fits are at their dearest.
_DECISIVE_POSITIVES = 500
_LEAST_RIVALS = 3


@dataclass(frozen=True)
class SelectionScore:
    objective: Objective
    #: Whether trials are judged by how they rank rows, or else by the objective on all out-of-fold scores.
    by_ranking: bool

    @classmethod
    def of(cls, recipe: Recipe, earlier: Sequence[Trial] = ()) -> "SelectionScore":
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


class FoldPruner(optuna.pruners.BasePruner):
    """Stops a trial that has so far ranked rows worse than the complete ones did by then.

    The bar is their median or, where a fold has plenty of positives, their best. Optuna's MedianPruner
    compares a trial's best step so far, so one easy first fold would spare every trial.
    """

    def __init__(self, positives_in_fold: int) -> None:
        self._positives = positives_in_fold

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        step = trial.last_step
        if step is None or (step == 0 and self._positives < _TELLING_POSITIVES):
            return False
        score = trial.intermediate_values[step]
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        rivals = [rival.intermediate_values[step] for rival in complete]
        if self._positives >= _DECISIVE_POSITIVES:
            return any(score < rival for rival in rivals)
        return len(rivals) >= _LEAST_RIVALS and score < median(rivals)
