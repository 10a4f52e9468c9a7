"""`imbtk train`, and `imbtk log` for a result that the store could not take."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imbtk import tracking
from imbtk.api._command import command
from imbtk.api._options import Origin, Recording, check_loggable, overridden, run_params, training_options
from imbtk.api._outcome import TrainResult, finish
from imbtk.api._result import Progress, Result
from imbtk.core.errors import InputError, Note, TrackingError
from imbtk.lifecycle.segments import SegmentColumns
from imbtk.metrics import Objective
from imbtk.runtime.tasks import task_type
from imbtk.tracking import Run, Store
from imbtk.training.datasets import TrainingJob, encoding_to_use, fingerprint
from imbtk.training.out_of_core import refusal
from imbtk.training.recipe import Recipe, RecipeConfig, resolve_recipe
from imbtk.training.tuning import LeftToAnother, Observer, Trial

if TYPE_CHECKING:  # it imports Optuna, which an untuned run does not need
    from imbtk.training.tuning.shared import SharedStudy


@command
def train(
    data: Any,
    target: str | None = None,
    *,
    config: Any = None,
    trials: int = 30,
    outer_folds: int | None = None,
    control: bool = True,
    resume: str | None = None,
    storage: str | None = None,
    study: str | None = None,
    positive: Any = None,
    negative: Any = None,
    multiclass: bool = False,
    drop: str | Iterable[str] = (),
    text: str | Iterable[str] = (),
    id: str | None = None,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    segment: str | Iterable[str] = (),
    prevalence: str | float | None = None,
    entity: str | Iterable[str] = (),
    label_delay: str | float | None = None,
    as_of: Any = None,
    age: str | None = None,
    related: Any = (),
    outcomes: Any = None,
    horizon: str | float | None = None,
    past: Any = None,
    ensembler: Any = None,
    learner: Any = None,
    sampler: Any = None,
    extractor: Any = None,
    splitter: Any = None,
    encoders: Mapping[str, Any] | None = None,
    encoder: Mapping[str, Any] | None = None,
    increasing: str | Iterable[str] = (),
    decreasing: str | Iterable[str] = (),
    pinned: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
    objective: str | None = None,
    timeout: float | None = None,
    holdout: float | None = None,
    test_data: Any = None,
    refit: bool = False,
    seed: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    memory: str | float | None = None,
    progress: Progress | None = None,
    register: str | None = None,
    experiment: str | None = None,
    report: bool = True,
    purpose: str | None = None,
    real_example: bool = True,
    table: str | None = None,
    query: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    date_format: Any = None,
    time_zone: str | None = None,
    missing: str | Iterable[str] | None = None,
    header_line: int | None = None,
    no_header: bool | None = None,
    header: bool | None = None,
    skip_lines: int | Iterable[int] = (),
    sheet: str | None = None,
    keep_case: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
) -> TrainResult:
    """Tune a recipe on a table, score it on unseen rows, and log the run and the model to MLflow.

    Returns
    -------
    TrainResult
        The trained `model`, its `model_uri`, its `metrics` on unseen rows, and the other fields that
        docs/reference.md lists.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.train(imbtk.demo_table(), target="fraud", trials=2)
    >>> result.positive_label, result.evaluation["kind"]
    ('yes', 'holdout')
    """
    arguments = dict(locals())
    options, recording = training_options(arguments), Recording.of(arguments)
    if (storage is None) != (study is None) or (storage and not trials):
        raise InputError("A shared study needs both `storage=` and `study=`, and at least one trial.")
    origin = Origin.of(config)
    recipe_config = overridden(RecipeConfig.read(origin.recipe), arguments)
    task = task_type(multiclass)
    task.check_objective(goal := Objective.parse(recipe_config.objective or task.default_objective))
    if storage and "shared study" in task.unsupported:
        raise InputError(task.unsupported["shared study"])
    rules = encoding_to_use(_earlier_fingerprint(resume, storage, study))
    job = TrainingJob.read(
        data, options, rules, goal, lambda: refusal(resolve_recipe(recipe_config)), [recipe_config]
    )
    job.notes += origin.notes
    job.warnings += origin.warnings
    recipe = resolve_recipe(recipe_config, job.dataset.labelled)
    check_loggable(job, recipe)

    rows = job.dataset.labelled
    segments = SegmentColumns.of(segment, rows.table, options.reading, rows.schema, origin.retrained)
    job.scheme.written.names(
        [column.name for column in segments.edges], "segment"
    )  # the test data needs them too
    recording = replace(recording, experiment=experiment or recipe_config.experiment, segments=segments)
    store, settings = tracking.open_store(for_models=True), fingerprint(job, recipe, recipe_config.slots)
    shared = None
    if storage and study:
        from imbtk.training.tuning.shared import SharedStudy

        shared = SharedStudy(storage, study, json.dumps(settings), takes_over=bool(resume))
    return _TrainingRun(job, recipe, store, recording, settings, origin.uri, resume, shared).train(control)


def _earlier_fingerprint(resume: str | None, storage: str | None, study: str | None) -> dict[str, str] | None:
    """The fingerprint of the run that is resumed, or of the shared study if it has been begun."""
    if storage:
        tracking.open_store()  # first, so that a new database that both name is refused as MLflow's
    if resume and (settings := Run.settings(tracking.open_store(), resume)) is not None:
        return settings
    if not (storage and study):
        return None
    from imbtk.training.tuning.shared import SharedStudy

    return json.loads(SharedStudy.fingerprint(storage, study) or "null")


@dataclass
class _TrainingRun:
    """The MLflow run of one job: begun, resumed or joined, and told of each trial."""

    job: TrainingJob
    recipe: Recipe
    store: Store
    recording: Recording
    #: The job's fingerprint, and the model that the recipe was taken from.
    settings: dict[str, str]
    source: str | None
    resume: str | None
    shared: "SharedStudy | None"

    def train(self, control: bool) -> TrainResult:
        job = self.job
        # The control is fitted on the same folds, unless outer folds come between.
        job.fitter.keeps_encodings = control and not job.scheme.folds
        with job.backend() as backend, tracking.running(self._open) as run:
            try:
                fitted = job.fit(self.recipe, backend, job.options.budget, self._observer(run))
                return finish(run, job, fitted, backend, self.recording, control)
            except LeftToAnother:
                run.flush()
                text = "The study's trials are done. Another process fits and logs the final model."
                return replace(
                    TrainResult.begun(run, job, self.recipe), notes=[Note("final-fit-elsewhere", text)]
                )
            except BaseException as stop:
                if not isinstance(stop, InputError | TrackingError):
                    stop.add_note(f"The finished trials are stored. To go on, add: `resume={run.id!r}`")
                raise

    def _open(self) -> Run:
        if self.resume:
            return Run.resume(self.store, self.resume, self.settings)
        if self.shared:
            return Run.of(self.store, self.shared.run_id(lambda: self._start().id))
        return self._start()

    def _start(self) -> Run:
        name = f"{self.recipe.label} on {self.job.dataset.name}"
        run = Run.start(self.store, name, self.recording.experiment, self.recording.register)
        with run.ending():
            run.remember(self.settings)
            run.log(run_params(self.job, self.recipe) | ({"run.source": self.source} if self.source else {}))
        return run

    def _observer(self, run: Run) -> Observer:
        n_trials = self.job.options.budget.n_trials * len(self.job.fitter.problems)
        earlier = [Trial(**stored) for stored in run.trials()] if self.resume else []
        self.job.progress("Tuning" if n_trials else "Fitting", len(earlier), n_trials or 1)

        def on_trial(trial: Trial) -> None:
            run.log_trial(asdict(trial))
            self.job.progress("Tuning", trial.number + 1, n_trials)

        return Observer(on_trial, earlier, self.shared, partial(self.job.progress, "Fitting"))


@dataclass
class LogResult(Result):
    run_id: str
    model_uri: str
    version: int | None


def log_saved(folder: str | PathLike[str]) -> LogResult:
    """Log a result that was saved on disk because the store could not take it."""
    return LogResult(**asdict(tracking.publish_folder(tracking.open_store(for_models=True), Path(folder))))
