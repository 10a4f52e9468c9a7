"""The recipe that every other is held against."""

from dataclasses import replace

from imbtk.data.schema import Rows
from imbtk.training.recipe import Recipe, Spec, resolve_recipe
from imbtk.training.tuning import Budget

UNTUNED = Budget(n_trials=0)
#: With more values than this in a row, LightGBM's 255 bins would make the control most of a run.
_WIDE = 300


def control_recipe(recipe: Recipe, rows: Rows) -> Recipe:
    """Plain LightGBM, with the same encoders, folds and objective."""
    wide = rows.X.row_cells > _WIDE
    slots = {"ensembler": "imbtk:single", "learner": "imbtk:lightgbm"}
    plain = resolve_recipe(recipe.encoding_spec(Spec(slots, pinned={"learner.max_bin": 31} if wide else {})))
    of_splitter = {key: value for key, value in recipe.pinned.items() if key.startswith("splitter.")}
    return replace(
        plain,
        slots={**plain.slots, "splitter": recipe.slots["splitter"]},
        objective=recipe.objective,
        pinned={**plain.pinned, **of_splitter},
    )
