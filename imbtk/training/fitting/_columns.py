"""Relates the columns of a learner's matrix to the user's, for directions and for parameters that go by position."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imbtk.components.base import direction_of
from imbtk.components.ensemblers import VotingBooster
from imbtk.core.errors import InputError
from imbtk.data.schema import Rows, Schema
from imbtk.runtime.nodes import Input, Node, matrix_features
from imbtk.training.recipe import Recipe

#: A fitted model's directions are checked on so many rows, each with so many values in the column.
_CHECKED_ROWS, _CHECKED_VALUES = 64, 17


def matrix_directions(recipe: Recipe, schema: Schema, steps: Sequence[Node]) -> np.ndarray:
    """-1, 0 or 1 for each column that the fitted steps give."""
    by_place = recipe.directions.by_place
    return np.array([(each and direction_of(each, by_place)) or 0 for each in matrix_features(schema, steps)])


def constrain(ensembler: Any, recipe: Recipe, schema: Schema, steps: Sequence[Node], rows: Rows) -> Any:
    """The unfitted ensembler with the recipe's directions, once its parameters by position are known to be right."""
    for key in recipe.by_position():
        _check_positions(key, recipe, schema, steps)
    if not recipe.directions.by_place:
        return ensembler
    directions = matrix_directions(recipe, schema, steps)
    if recipe.declaration.monotone is not True:
        return recipe.constrained("ensembler", ensembler, tuple(directions.tolist()))
    y = rows.y if rows.weight is None else rows.y[rows.weight > 0]
    if isinstance(ensembler, VotingBooster) and 2 * y.sum() > len(y):  # its learners predict the rarer class
        directions = -directions
    learner = recipe.constrained("learner", ensembler.estimator, tuple(directions.tolist()))
    return ensembler.set_params(estimator=learner)


def _check_positions(key: str, recipe: Recipe, schema: Schema, steps: Sequence[Node]) -> None:
    if key.startswith("sampler.") and "extractor" not in recipe.slots:
        steps = steps[: 1 + next(at for at, step in enumerate(steps) if hasattr(step, "sources"))]
    given = [c.name for c in schema.columns if c.role in ("feature", "id-like", "copy", "constant", "empty")]
    if "extractor" not in recipe.slots:
        found = [
            schema.inputs[f.place] if isinstance(f, Input) else None for f in matrix_features(schema, steps)
        ]
        if found == (given or schema.inputs):
            return
    way_out = "Leave it out, or give a table of numbers only, so that no column is moved."
    if "monoton" in key or key.endswith(".mc"):
        way_out = "Name the columns with `increasing=` and `decreasing=` instead."
    elif ".cat" in key:
        way_out = "Name the columns with `categorical=` instead."
    raise InputError(
        f"{key} refers to columns by position, but the {key.partition('.')[0]} does not get the table's columns in "
        f"their order: some are left out, encoded or added on the way. {way_out}"
    )


def check_kept(scorer: Node, directions: np.ndarray, X: np.ndarray) -> None:
    """Move each column that has a direction in some of the rows, since a learner's setting may undo its promise."""
    rows = X[:: 1 + len(X) // _CHECKED_ROWS]
    for j in np.flatnonzero(directions):
        if len(present := X[~np.isnan(X[:, j]), j]):
            moved = rows.repeat(_CHECKED_VALUES, axis=0)
            moved[:, j] = np.tile(np.quantile(present, np.linspace(0, 1, _CHECKED_VALUES)), len(rows))
            if (directions[j] * np.diff(scorer(moved).reshape(len(rows), -1)) < -1e-6).any():
                raise InputError(
                    "The fitted model does not keep the directions of `increasing=` and `decreasing=`. Leave out "
                    "the learner's unusual parameters, or use another learner."
                )
