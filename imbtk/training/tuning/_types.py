"""What a study is given, and what it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from imbtk.components.base import check_number
from imbtk.core.errors import InputError
from imbtk.training.tuning._trial import Trial

if TYPE_CHECKING:
    from optuna import Study


class LeftToAnother(Exception):
    """The trials of a shared study are done, and another process fits the final model."""


@dataclass(frozen=True)
class Budget:
    n_trials: int = 30
    #: Seconds. No trial starts or goes on that would likely end later, but the first always runs.
    timeout: float | None = None

    def __post_init__(self) -> None:
        check_number("The number of trials", self.n_trials, 0, whole=True)
        if self.timeout is not None and not self.timeout > 0:
            raise InputError(f"The timeout must be a number of seconds above 0; got {self.timeout!r}.")


@dataclass
class Observer:
    """How a caller follows a study, and hands it the trials of an interrupted one."""

    on_trial: Callable[[Trial], None] = lambda trial: None
    earlier: Sequence[Trial] = ()
    #: A `SharedStudy`, if several processes work on one study.
    shared: Any = None
    #: Called with the fits that are done and their number: one for each fold, and then the final one.
    on_fit: Callable[[int, int], None] = lambda done, total: None


@dataclass
class Tuned:
    #: The best parameters, without the threshold.
    params: dict[str, Any]
    #: Their scores for each problem, as `FoldScores.joined` gives them.
    scores: list[np.ndarray]
    trials: list[Trial] = field(default_factory=list)
    study: "Study | None" = None

    def study_with(self, threshold: float | None) -> "Study | None":
        """The study, with the best trial's threshold as it is on the final model's scale."""
        if self.study is None or threshold is None:
            return self.study
        from imbtk.training.tuning._views import with_threshold

        return with_threshold(self.study, threshold)

    def importances(self) -> dict[str, float]:
        """How much each parameter mattered. It is empty if the trials are too few to tell."""
        if self.study is None:
            return {}
        from imbtk.training.tuning._views import importances

        return importances(self.study)
