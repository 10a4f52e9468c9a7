"""What a model is held against on the unseen rows: plain LightGBM, and its own recipe without the study."""

from dataclasses import replace

from imbtk.api._training_data import TrainingData
from imbtk.data.schema import Rows
from imbtk.metrics import Scored, bootstrap_values, interval
from imbtk.report import Control
from imbtk.training.execution import Backend
from imbtk.training.recipe import Recipe, Spec, resolve_recipe
from imbtk.training.selection import Selection, nested_scores, select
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


def against_untuned(
    rival: Recipe, training: TrainingData, own: Scored, value: float, backend: Backend
) -> Control:
    """`own` may be a sample of the rows on which the model has that `value`. The difference is taken on it."""
    objective = rival.objective
    if training.unseen is None:
        theirs = nested_scores(rival, backend, UNTUNED, training.outer).by_fold()
    else:
        theirs = select(rival, backend, UNTUNED).model(backend).scored(training.unseen)
    values = bootstrap_values(objective, [own, theirs])
    bounds = interval(values[:, 0] - values[:, 1])
    other = theirs.value(objective) + (value - own.value(objective))
    return Control(
        objective.measure, value, other, bounds, int((own.strata() < own.strata().max(initial=1)).sum())
    )


def tuning_gain(
    selection: Selection, training: TrainingData, own: Scored, value: float, backend: Backend
) -> list[str]:
    """A note on what the study was worth. The winner's own lead, out of fold, would overstate it."""
    recipe = selection.asked
    if len(selection.tuned.trials) < 2 or recipe.declaration.selects:
        return []
    if training.unseen is not None and selection.tuned.params == recipe.start():
        return ["No trial led the untuned settings steadily, so they were kept."]
    return [against_untuned(recipe, training, own, value, backend).as_gain_from_tuning()]
