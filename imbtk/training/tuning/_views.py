"""A finished study as callers see it."""

from contextlib import suppress

import optuna
from optuna.distributions import FloatDistribution
from optuna.importance import get_param_importances
from optuna.trial import TrialState, create_trial

from imbtk.training.recipe import THRESHOLD
from imbtk.training.tuning._quiet import quiet

_FEWEST_TRIALS = 8


def by_objective(study: optuna.Study, best_score: float) -> optuna.Study:
    """A copy in which a trial's value is the objective. Only the trial with the best selection score is feasible."""
    with quiet():
        shown = optuna.create_study(direction="maximize")
    for trial in study.trials:
        if trial.state == TrialState.COMPLETE and trial.value is not None:
            trial = create_trial(
                value=trial.user_attrs["objective"],
                params=trial.params,
                distributions=trial.distributions,
                user_attrs=trial.user_attrs | {"merit": trial.value},
                intermediate_values=trial.intermediate_values,
                constraints={"merit_short_of_the_best": best_score - trial.value},
            )
        shown.add_trial(trial)
    return shown


def with_threshold(study: optuna.Study, threshold: float) -> optuna.Study:
    """A copy in which the best trial has this threshold."""
    trials, best = study.trials, study.best_trial.number
    trials[best].params |= {THRESHOLD: threshold}
    trials[best].distributions |= {THRESHOLD: FloatDistribution(threshold, threshold)}
    with quiet():
        copy = optuna.create_study(direction="maximize", pruner=optuna.pruners.NopPruner())
    copy.add_trials(trials)
    return copy


def importances(study: optuna.Study) -> dict[str, float]:
    """Pruned trials say the most about what is bad, so all are judged on the steps that all reached."""
    scored = study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED])
    if len(scored) < _FEWEST_TRIALS:
        return {}
    step = min(len(trial.intermediate_values) for trial in scored) - 1
    with quiet(), suppress(ValueError, RuntimeError):
        copy = optuna.create_study(direction="maximize")
        for trial in scored:
            ranges = {key: values for key, values in trial.distributions.items() if key != THRESHOLD}
            params = {key: trial.params[key] for key in ranges}
            copy.add_trial(
                create_trial(params=params, distributions=ranges, value=trial.intermediate_values[step])
            )
        return {key: float(fraction) for key, fraction in get_param_importances(copy).items()}
    return {}
