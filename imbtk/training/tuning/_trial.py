"""A finished trial as plain data, which is how trials are stored."""

import json
from dataclasses import dataclass, replace
from typing import Any

from imbtk.runtime.storage import plain
from imbtk.training.recipe import Recipe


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

    def restored(self, recipe: Recipe) -> "Trial":
        """With the recipe's own values for those that JSON has changed, such as a dict with numbers as keys."""
        start, space = recipe.start(), recipe.space()

        def own(key: str, stored: Any) -> Any:
            known = [*(space[key].choices if key in space else ()), start.get(key)]
            return next((value for value in known if _in_json(value) == _in_json(stored)), stored)

        return replace(self, params={key: own(key, value) for key, value in self.params.items()})


def label(value: Any) -> Any:
    """What stands for a value in Optuna, which stores only numbers and text faithfully."""
    return value if value is None or isinstance(value, bool | int | float | str) else _in_json(value)


def _in_json(value: Any) -> str:
    return json.dumps(plain(value))
