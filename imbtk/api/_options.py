"""The options that `train` and `compare` share, as a few records that are built once."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from imbtk.api._result import Progress, no_progress
from imbtk.api.loading import is_uri, load_model
from imbtk.core.errors import InputError
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Roles
from imbtk.runtime.model import Model
from imbtk.tracking import check_model_name
from imbtk.training.out_of_core import Resources
from imbtk.training.recipe import Spec, chosen_slots
from imbtk.training.tuning import Budget


@dataclass(frozen=True)
class Choices:
    """What the user says about the recipe."""

    ensembler: Any = None
    learner: Any = None
    sampler: Any = None
    extractor: Any = None
    splitter: Any = None
    encoders: Mapping[str, Any] | None = None
    #: The same, under the name of the flag.
    encoder: Mapping[str, Any] | None = None
    pinned: Mapping[str, Any] | None = None
    search: Mapping[str, Any] | None = None
    objective: str | None = None

    def over(self, spec: Spec) -> Spec:
        return spec.overridden(
            chosen_slots(self, self.encoders or self.encoder), self.objective, self.pinned, self.search
        )


@dataclass(frozen=True)
class Running:
    """Which rows stay unseen, and where and for how long the work runs."""

    holdout: float | None = None
    test_data: Any = None
    refit: bool = False
    timeout: float | None = None
    seed: int = 0
    jobs: int = -1
    scheduler: str | None = None
    memory: str | float | None = None
    progress: Progress = no_progress

    @property
    def resources(self) -> Resources:
        return Resources(self.memory, self.jobs, self.scheduler, self.progress)


@dataclass(frozen=True)
class Recording:
    """What is logged, and where."""

    register: str | None = None
    experiment: str | None = None
    report: bool = True
    real_example: bool = True


_RECORDS: tuple[Any, ...] = (Roles, Choices, Running, Recording)


@dataclass(frozen=True)
class Options:
    roles: Roles
    choices: Choices
    running: Running
    recording: Recording
    reading: ReadOptions
    budget: Budget
    #: Whether the job is `compare`, where `outer_folds` does not replace the holdout.
    comparing: bool = False

    @property
    def every_row(self) -> str:
        """The option that does without a holdout."""
        return "`holdout=False`" if self.comparing else "`outer_folds=5`"

    @classmethod
    def of(cls, trials: int, **given: Any) -> "Options":
        roles, choices, running, recording = (
            record(**{item.name: given.pop(item.name) for item in fields(record) if item.name in given})
            for record in _RECORDS
        )
        if recording.register is not None:
            if roles.target is None:
                raise InputError(
                    "`register=` needs `target=`: a model must not be registered on a guessed label."
                )
            check_model_name(recording.register)
        return cls(roles, choices, running, recording, ReadOptions(**given), Budget(trials, running.timeout))


@dataclass(frozen=True)
class Origin:
    """Where a job's recipe comes from."""

    #: As `Spec.read` takes it.
    recipe: Any
    #: The model whose recipe it is.
    uri: str | None = None
    #: What the user should hear about the rest that was taken from that model.
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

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


def show_options(function: Any) -> None:
    """List the records' fields in the signature of a function that takes them as keywords, for `help` and editors."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    shared = [
        inspect.Parameter(
            item.name, inspect.Parameter.KEYWORD_ONLY, default=item.default, annotation=item.type
        )
        for record in _RECORDS
        for item in fields(record)
        if item.name not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=[*own, *shared, rest.replace(name="read_options")])
