"""A finished trial as plain data, which is how trials are stored, and its Optuna form."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from imbtk.core.contract import Range
from imbtk.runtime.storage import plain
from imbtk.training.recipe import THRESHOLD, Recipe

_STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


@dataclass(frozen=True)
class Trial:
    number: int
    #: "complete", "pruned" or "failed".
    state: str
    #: With the threshold, unless it failed.
    params: dict[str, Any]
    #: The objective on its out-of-fold scores, as the folds' mean if it judges the ranking; None unless it is complete.
    value: float | None
    #: The ranking quality of each fold that it reached.
    fold_scores: list[float]
    seconds: float
    #: Why it failed.
    reason: str | None = None
    #: What it is judged by, where that is not `value`.
    merit: float | None = None

    @property
    def maximised(self) -> float | None:
        return self.value if self.merit is None else self.merit

    @classmethod
    def of(cls, frozen: FrozenTrial) -> "Trial":
        notes = frozen.user_attrs
        maximised = frozen.value if frozen.state == TrialState.COMPLETE else None
        has_selection_score = maximised is not None and notes.get("objective") is not None
        return cls(
            frozen.number,
            _STATES[frozen.state],
            frozen.params | notes.get("params", {}),
            notes["objective"] if has_selection_score else maximised,
            notes.get("fold_scores", []),
            notes.get("seconds", 0.0),
            notes.get("reason"),
            maximised if has_selection_score else None,
        )

    def restored(self, recipe: Recipe) -> "Trial":
        """With the recipe's own values for those that JSON has changed, such as a dict with numbers as keys."""
        start, space = recipe.start(), recipe.space()

        def own(key: str, stored: Any) -> Any:
            known = [*(space[key].choices if key in space else ()), start.get(key)]
            return next((value for value in known if _in_json(value) == _in_json(stored)), stored)

        return replace(self, params={key: own(key, value) for key, value in self.params.items()})

    def frozen(self, space: Mapping[str, Range]) -> FrozenTrial:
        """For a study that goes on where an earlier one stopped."""
        ranges = dict(space)
        if THRESHOLD in self.params:
            ranges[THRESHOLD] = Range(float(self.params[THRESHOLD]), float(self.params[THRESHOLD]))
        params = {key: value for key, value in self.params.items() if key in ranges and value in ranges[key]}
        return create_trial(
            state=next(state for state, name in _STATES.items() if name == self.state),
            value=self.maximised,
            params={key: label(value) for key, value in params.items()},
            distributions={key: _distribution(ranges[key]) for key in params},
            intermediate_values=dict(enumerate(running_means(self.fold_scores))),
            user_attrs={name: getattr(self, name) for name in ("params", "fold_scores", "seconds", "reason")}
            | ({} if self.merit is None else {"objective": self.value}),
        )


def running_means(fold_scores: list[float]) -> list[float]:
    return [sum(fold_scores[:n]) / n for n in range(1, len(fold_scores) + 1)]


def label(value: Any) -> Any:
    """What stands for a value in Optuna, which stores only numbers and text faithfully."""
    return value if value is None or isinstance(value, bool | int | float | str) else _in_json(value)


def _in_json(value: Any) -> str:
    return json.dumps(plain(value))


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
