"""Decides between folds whether a trial is worth going on with."""

from statistics import median

import optuna
from optuna.trial import FrozenTrial, TrialState

#: With fewer positives than this, one fold says too little, and two are awaited.
_TELLING_POSITIVES = 50
#: With this many, little is lost by trusting one fold's order of the trials, and fits are at their dearest.
_DECISIVE_POSITIVES = 500
_LEAST_RIVALS = 3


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
