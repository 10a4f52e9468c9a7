"""The recipe that every other is held against."""

from dataclasses import replace

from imbtk.data.schema import Rows
from imbtk.training.recipe import Recipe, Spec, resolve_recipe
from imbtk.training.tuning import Budget

UNTUNED = Budget(n_trials=0)
#: With more values than this in a row, LightGBM's 255 bins would make the control most of a run.
_WIDE = 300


def control_recipe(recipe: Recipe, rows: Rows | None = None) -> Recipe:
    """Plain LightGBM, with the same encoders, folds and objective."""
    wide = rows is not None and rows.X.row_cells > _WIDE
    slots = {"ensembler": "imbtk:single", "learner": "imbtk:lightgbm"}
    plain_lightgbm = resolve_recipe(
        recipe.encoding_spec(Spec(slots, pinned={"learner.max_bin": 31} if wide else {}))
    )
    return replace(
        plain_lightgbm,
        slots={**plain_lightgbm.slots, "splitter": recipe.slots["splitter"]},
        objective=recipe.objective,
        pinned={
            **plain_lightgbm.pinned,
            **{k: v for k, v in recipe.pinned.items() if k.startswith("splitter.")},
        },
    )
