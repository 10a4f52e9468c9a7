"""What `train` and `compare` both do before the fitting."""

from typing import Any

from imbtk.core.errors import warn
from imbtk.tracking import portability_warnings
from imbtk.training.datasets import TrainingJob
from imbtk.training.recipe import Recipe


def check_loggable(job: TrainingJob, recipe: Recipe) -> None:
    """Refuse a recipe that cannot work on the rows, and warn now if its model will not load elsewhere."""
    job.check(recipe)
    for message in portability_warnings(recipe):
        warn(message, stacklevel=4)
        job.warnings.append(message)


def run_params(job: TrainingJob, recipe: Recipe) -> dict[str, Any]:
    """Under keys of their own: `mlflow run` has logged what the user typed, and a key takes one value only."""
    return {f"data.{name}": value for name, value in job.describe().items()} | {
        "data.positive_label": job.dataset.schema.labels.positive,
        "run.seed": job.workspace.seed,
        "run.objective": recipe.objective.text,
        "run.trials": job.options.budget.n_trials,
        "run.evaluation": job.scheme.kind,
    }
