"""The user's options for a training job, apart from the recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from imbtk.components.base import check_number
from imbtk.core.errors import InputError
from imbtk.data.history import EventOptions
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Roles
from imbtk.metrics import Objective
from imbtk.training.datasets._prevalence import parse_prevalence
from imbtk.training.out_of_core import Resources
from imbtk.training.recipe import RecipeConfig, column_encoders, table_splitter
from imbtk.training.tuning import Budget

DEFAULT_HOLDOUT = 0.2


@dataclass(frozen=True)
class TrainingOptions:
    roles: Roles
    reading: ReadOptions
    resources: Resources
    budget: Budget
    seed: int
    holdout: float | None = None
    test_data: Any = None
    outer_folds: int | None = None
    refit: bool = False
    #: The population's fraction of positives, as the user wrote it.
    prevalence: str | float | None = None
    #: Whether the job is part of `compare`, where `outer_folds=` does not replace the holdout.
    comparing: bool = False
    #: Whether the job scores unseen rows itself. A backtest's jobs do not, and so hold none out.
    evaluated: bool = True
    #: A splitter that must see the table before the holdout is chosen.
    table_splitter: Any = None
    events: EventOptions = field(default_factory=EventOptions)

    def for_recipes(self, configs: Sequence[RecipeConfig]) -> "TrainingOptions":
        """Add what the encoders and splitters of these recipes need from the table."""
        roles = replace(self.roles, encoded=column_encoders(configs))
        return replace(self, roles=roles, table_splitter=table_splitter(configs))

    @property
    def fraction(self) -> float | None:
        """The fraction of the rows that is held out, if any are."""
        if self.evaluated and self.outer_folds is None and self.test_data is None:
            return self.holdout or DEFAULT_HOLDOUT
        return None

    @property
    def true_prevalence(self) -> float | None:
        return None if self.prevalence is None else parse_prevalence(self.prevalence)

    @property
    def every_row(self) -> str:
        """The option that turns the holdout off, for messages."""
        return "`holdout=False`" if self.comparing else "`outer_folds=5`"

    def check(self, objective: Objective) -> None:
        if sum(choice is not None for choice in (self.holdout, self.test_data, self.outer_folds)) > 1:
            raise InputError("Give only one of `holdout=`, `test_data=` and `outer_folds=`.")
        if self.refit and self.fraction is None:
            raise InputError(
                "`refit=` adds the holdout's rows to the model, and there is no holdout: with `test_data=` or "
                "`outer_folds=`, the model already learns from the whole table."
            )
        if self.refit and objective.confidence:
            raise InputError(
                f"`refit=` would fit on the certification rows of {objective.text}, which would void its guarantee. "
                f"To do without a holdout, use {self.every_row}."
            )
        if self.prevalence is not None:
            parse_prevalence(self.prevalence)
        check_number("`seed=`", self.seed, 0, 2**31 - 1, whole=True)
        if self.holdout is not None and not 0 < self.holdout < 1:
            raise InputError(
                f"`holdout=` must be a fraction between 0 and 1; got {self.holdout}. "
                f"To train on all rows, use {self.every_row}."
            )
