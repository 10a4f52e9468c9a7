"""Trials and ranges in Optuna's form."""

from collections.abc import Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from imbtk.core.contract import Range
from imbtk.training.recipe import THRESHOLD
from imbtk.training.tuning._trial import Trial, label

_STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


def from_frozen(frozen: FrozenTrial) -> Trial:
    notes = frozen.user_attrs
    maximised = frozen.value if frozen.state == TrialState.COMPLETE else None
    has_selection_score = maximised is not None and notes.get("objective") is not None
    return Trial(
        frozen.number,
        _STATES[frozen.state],
        frozen.params | notes.get("params", {}),
        notes["objective"] if has_selection_score else maximised,
        notes.get("fold_scores", []),
        notes.get("seconds", 0.0),
        notes.get("reason"),
        maximised if has_selection_score else None,
    )


def as_frozen(trial: Trial, space: Mapping[str, Range]) -> FrozenTrial:
    """For a study that goes on where an earlier one stopped."""
    ranges = dict(space)
    if THRESHOLD in trial.params:
        ranges[THRESHOLD] = Range(float(trial.params[THRESHOLD]), float(trial.params[THRESHOLD]))
    params = {key: value for key, value in trial.params.items() if key in ranges and value in ranges[key]}
    return create_trial(
        state=next(state for state, name in _STATES.items() if name == trial.state),
        value=trial.maximised,
        params={key: label(value) for key, value in params.items()},
        distributions={key: _distribution(ranges[key]) for key in params},
        intermediate_values=dict(enumerate(running_means(trial.fold_scores))),
        user_attrs={name: getattr(trial, name) for name in ("params", "fold_scores", "seconds", "reason")}
        | ({} if trial.merit is None else {"objective": trial.value}),
    )


def running_means(fold_scores: list[float]) -> list[float]:
    return [sum(fold_scores[:n]) / n for n in range(1, len(fold_scores) + 1)]


def suggest(trial: Any, key: str, values: Range) -> Any:
    if values.choices:
        labels = [label(choice) for choice in values.choices]
        return values.choices[labels.index(trial.suggest_categorical(key, labels))]
    method = trial.suggest_int if values.whole else trial.suggest_float
    return method(key, values.low, values.high, log=values.log)


def _distribution(values: Range) -> BaseDistribution:
    if values.choices:
        return CategoricalDistribution([label(choice) for choice in values.choices])
    if values.whole:
        return IntDistribution(int(values.low), int(values.high), log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)
