"""What a model is held against on the unseen rows: plain LightGBM, and its own recipe without the study."""

from imbtk.comparison import UNTUNED
from imbtk.core.errors import Note
from imbtk.metrics import bootstrap_values, interval
from imbtk.report import Baseline
from imbtk.training.datasets import Fitted, TrainingJob
from imbtk.training.execution import Backend
from imbtk.training.recipe import Recipe


def against_untuned(rival: Recipe, job: TrainingJob, fitted: Fitted, backend: Backend) -> Baseline:
    """The difference is measured on the unseen rows that are in memory, and applied to the value on all of them."""
    objective, own = rival.objective, fitted.sampled
    theirs, value = job.scheme.score_recipe(rival, backend, UNTUNED), fitted.scored.value(objective)
    values = bootstrap_values(objective, [own, theirs])
    other = theirs.value(objective) + (value - own.value(objective))
    n_positive = int((own.strata() < own.strata().max(initial=1)).sum())
    return Baseline(objective.measure, value, other, interval(values[:, 0] - values[:, 1]), n_positive)


def tuning_gain(job: TrainingJob, fitted: Fitted, backend: Backend) -> list[Note]:
    """A note on what the study was worth. The winner's own lead, out of fold, would overstate it."""
    recipe, tuned = fitted.selection.asked, fitted.selection.tuned
    if len(tuned.trials) < 2 or recipe.declaration.selects:
        return []
    # Each outer fold has a study of its own, which may have found other settings.
    if not job.scheme.folds and tuned.params == recipe.start():
        return [
            Note(
                "tuning-gain",
                "No trial was consistently better than the untuned parameters, so they were kept.",
            )
        ]
    return [against_untuned(recipe, job, fitted, backend).as_gain_from_tuning()]
