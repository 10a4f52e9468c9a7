"""What the workflows do otherwise for a model of many classes, and what they refuse."""

from collections.abc import Mapping
from typing import Any

from imbtk.core.errors import InputError
from imbtk.metrics import ClassEvaluation, ClassScores, Evaluation, Objective, Scored, check_class_objective
from imbtk.runtime.model import Model
from imbtk.training.datasets import TrainingOptions
from imbtk.training.recipe import OF_CLASS


def check_class_job(options: TrainingOptions, objective: Objective, shared: bool = False) -> None:
    """Before any row is read."""
    if not options.roles.multiclass:
        return
    check_class_objective(objective)
    if options.resources.scheduler is not None:
        raise InputError("With `multiclass=True`, training runs in this process. Leave out `scheduler=`.")
    if shared:
        raise InputError(
            "With `multiclass=True`, each class has a study of its own, which cannot be shared. Leave out "
            "`storage=` and `study=`."
        )


def evaluation_of(kind: str, scored: Scored, model: Model) -> Any:
    """An `Evaluation` or a `ClassEvaluation`."""
    if classes := model.schema.labels.classes:
        return ClassEvaluation.of(kind, ClassScores.of(scored), classes, model.objective)
    return Evaluation.of(kind, scored, model.objective)


def best_as_logged(best_params: Mapping[str, Any], model: Model) -> dict[str, Any]:
    """A label may hold what MLflow refuses in a key, so a class goes by its number there."""
    logged = {key: value for key, value in best_params.items() if not key.startswith(OF_CLASS)}
    for code, (label, offset) in enumerate(offsets_by_label(model).items()):
        prefix = f"{OF_CLASS}{label}]."
        own = {
            key.removeprefix(prefix): value for key, value in best_params.items() if key.startswith(prefix)
        }
        logged |= {
            f"class_{code}.{key}": value for key, value in (own | {"label": label, "offset": offset}).items()
        }
    return {f"best.{key}": value for key, value in logged.items()}


def offsets_by_label(model: Model) -> dict[Any, float]:
    """Empty for two classes."""
    return dict(zip(model.schema.labels.classes, map(float, getattr(model, "offsets", ())), strict=True))
