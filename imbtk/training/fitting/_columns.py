"""Relates the columns of a learner's matrix to the user's, for directions and for parameters that go by position."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imbtk.components.base import direction_of
from imbtk.components.ensemblers import VotingBooster
from imbtk.core.errors import InputError
from imbtk.data.schema import Rows, Schema
from imbtk.runtime.nodes import Encoded, Input, Node, matrix_features
from imbtk.training.recipe import Recipe

#: A fitted model's directions are checked on so many rows, each with so many values in the column.
_CHECKED_ROWS, _CHECKED_VALUES = 64, 17
#: The user would count these columns, although imbtk leaves all but the first kind out.
_WITHOUT_A_ROLE = ("feature", "id-like", "copy", "constant", "empty")


def matrix_directions(recipe: Recipe, schema: Schema, steps: Sequence[Node]) -> np.ndarray:
    """-1, 0 or 1 for each column that the fitted steps give."""
    by_place = recipe.directions.by_place
    return np.array([(each and direction_of(each, by_place)) or 0 for each in matrix_features(schema, steps)])


def constrain(ensembler: Any, recipe: Recipe, schema: Schema, steps: Sequence[Node], rows: Rows) -> Any:
    """The unfitted ensembler with the recipe's directions, once its parameters by position are known to be right."""
    check_positions(recipe, schema, steps)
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


def check_positions(recipe: Recipe, schema: Schema, steps: Sequence[Node]) -> None:
    """Refuse a parameter that refers to columns by position, unless its component gets the user's columns in their order."""
    for key in recipe.by_position():
        kind = key.partition(".")[0]
        first_matrix = 1 + sum(isinstance(step, Encoded) for step in steps)
        features = matrix_features(schema, steps[:first_matrix] if kind == "sampler" else steps)
        found = [schema.inputs[each.place] if isinstance(each, Input) else None for each in features]
        given = [column.name for column in schema.columns if column.role in _WITHOUT_A_ROLE] or schema.inputs
        if found != given or "extractor" in recipe.slots:
            way_out = "Leave it out, or give a table that has only numbers."
            if "monoton" in key:
                way_out = "Name the columns with `increasing=` and `decreasing=` instead."
            raise InputError(
                f"{key} refers to columns by position, but the {kind} does not get the table's columns in their "
                f"order, because some are left out, encoded or added on the way. {way_out}"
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
