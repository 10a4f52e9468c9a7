"""From the arguments of `train` and `compare` to a checked job, and to the parameters of its run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike, fspath
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from imbtk.api._command import record_of
from imbtk.api.loading import is_uri, load_model
from imbtk.core.errors import InputError, Note, warn
from imbtk.data.history import EventOptions
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Roles
from imbtk.lifecycle.segments import SegmentColumns
from imbtk.runtime.model import Model
from imbtk.tracking import check_model_name, portability_warnings
from imbtk.training.datasets import TrainingJob, TrainingOptions
from imbtk.training.out_of_core import Resources
from imbtk.training.recipe import Recipe, RecipeConfig, chosen_slots
from imbtk.training.tuning import Budget


def training_options(arguments: Mapping[str, Any]) -> TrainingOptions:
    records = {
        "roles": record_of(
            Roles, {**arguments, "entity": (), "label_delay": None}
        ),  # the history step reads these
        "events": record_of(EventOptions, arguments),
        "reading": record_of(ReadOptions, arguments),
        "resources": record_of(Resources, arguments),
        "budget": Budget(arguments["trials"], arguments["timeout"]),
    }
    return record_of(TrainingOptions, {**arguments, **records})


def overridden(recipe_config: RecipeConfig, arguments: Mapping[str, Any]) -> RecipeConfig:
    """The recipe, with whatever the arguments say about it."""
    given = SimpleNamespace(**arguments)
    slots = chosen_slots(given, given.encoders or given.encoder)
    return recipe_config.overridden(slots, given.objective, given.pinned, given.search).directed(arguments)


@dataclass(frozen=True)
class Recording:
    """What is logged, and where."""

    register: str | None
    experiment: str | None
    report: bool
    real_example: bool
    purpose: str | None = None
    segments: SegmentColumns = field(default_factory=SegmentColumns)

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Recording":
        if arguments["register"] is not None:
            if arguments["target"] is None and arguments["outcomes"] is None:
                raise InputError(
                    "`register=` needs `target=`: a model must not be registered on a guessed label."
                )
            check_model_name(arguments["register"])
        return record_of(cls, arguments)


@dataclass(frozen=True)
class Origin:
    """Where a job's recipe comes from."""

    #: As `RecipeConfig.read` takes it.
    recipe: Any
    #: The model whose recipe it is.
    uri: str | None = None
    #: What the user should hear about the rest that was taken from that model.
    notes: Sequence[Note] = ()
    warnings: Sequence[Note] = ()
    #: The model that is trained again, whose segments are kept.
    retrained: Sequence[Model] = ()

    @classmethod
    def of(cls, config: Any) -> "Origin":
        """From a recipe file, the mapping that it would hold, or a model."""
        if isinstance(config, Model):
            return cls(config.recipe)
        if isinstance(config, str | PathLike) and (is_uri(fspath(config)) or Path(config).is_dir()):
            return cls(load_model(config).recipe, fspath(config))
        return config if isinstance(config, cls) else cls(config)

    @property
    def name(self) -> str:
        """Tells it from the other recipes that are compared."""
        return self.uri or (Path(self.recipe).stem if isinstance(self.recipe, str | PathLike) else "")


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
        "run.seed": job.fitter.seed,
        "run.objective": recipe.objective.text,
        "run.trials": job.options.budget.n_trials,
        "run.evaluation": job.scheme.kind,
    }
