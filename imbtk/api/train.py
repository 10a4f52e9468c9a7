"""`imbtk train`, and `imbtk log` for a result that the store could not take."""

import json
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from imbtk import tracking
from imbtk.api._job import check_loggable, run_params, training_options
from imbtk.api._many_classes import check_class_job
from imbtk.api._options import Options, Origin, Recording, show_options
from imbtk.api._outcome import TrainResult, finish
from imbtk.api._result import Result
from imbtk.core.errors import InputError, Note, TrackingError
from imbtk.metrics import Objective
from imbtk.tracking import Run, Store
from imbtk.training.datasets import TrainingJob, encoding_to_use, fingerprint
from imbtk.training.out_of_core import refusal
from imbtk.training.recipe import Recipe, Spec, default_objective, resolve_recipe
from imbtk.training.tuning import Observer, SharedStudy, Trial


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
    **given: Any,
) -> TrainResult:
    """Tune a recipe on a table, score it on unseen rows, and log the run and the model to MLflow.

    The arguments are the options of ``imbtk train`` (see docs/reference.md).

    Parameters
    ----------
    data : path or data frame
    target : str, optional
        The label's column; the last one unless given.
    positive : label or list, optional
        The rare class; several labels are merged into one.
    multiclass : bool, default=False
        Keep every label as a class (see docs/multiclass.md).
    config : path, dict or str, optional
        A recipe, or the URI of a model whose recipe is taken.
    refit : bool, default=False
        After the holdout is scored, fit the same recipe on all rows, and log that model.
    memory : str, optional
        The most that one process may hold, such as ``"2GB"``. A larger table is read in passes (see docs/scale.md).
    progress : callable, optional
        Called with the stage, the steps done in it, and their number.
    **read_options
        `table`, `query`, `no_header`, `encoding`, `separator`, `decimal`, `header_line`, `skip_lines`,
        `sheet`, `date_order`, `keep_case` and `categorical`.

    Returns
    -------
    TrainResult
        The fields of the command's JSON, and `model`.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.train(imbtk.demo_table(), target="fraud", trials=2)
    >>> result.positive_label, result.evaluation["kind"]
    ('yes', 'holdout')
    """
    options = Options.of(trials, target=target, **given)
    if (storage is None) != (study is None) or (storage and not trials):
        raise InputError("A shared study needs both `storage=` and `study=`, and at least one trial.")
    origin = Origin.of(config)
    spec = options.choices.over(Spec.read(origin.recipe))
    objective = Objective.parse(spec.objective or default_objective(options.roles.multiclass))
    check_class_job(options, objective, shared=bool(storage))

    encoding = encoding_to_use(_earlier_fingerprint(resume, storage, study))
    job_options = training_options(options, outer_folds)
    job = TrainingJob.read(data, job_options, encoding, objective, lambda: refusal(resolve_recipe(spec)))
    job.notes += origin.notes
    job.warnings += origin.warnings
    recipe = resolve_recipe(spec, job.dataset.labelled)
    check_loggable(job, recipe)

    recording = replace(options.recording, experiment=options.recording.experiment or spec.experiment)
    store, settings = tracking.open_store(), fingerprint(job, recipe, spec.slots)
    shared = None
    if storage and study:
        shared = SharedStudy(storage, study, json.dumps(settings), takes_over=bool(resume))
    return _TrainingRun(job, recipe, store, recording, settings, origin.uri, resume, shared).train(control)


show_options(train)


def _earlier_fingerprint(resume: str | None, storage: str | None, study: str | None) -> dict[str, str] | None:
    """The fingerprint of the run that is resumed, or of the shared study if it has been begun."""
    if storage:
        tracking.open_store()  # first, so that a new database that both name is refused as MLflow's
    if resume and (settings := Run.settings(tracking.open_store(), resume)) is not None:
        return settings
    stored = storage and study and SharedStudy.fingerprint(storage, study)
    return json.loads(stored) if stored else None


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
    shared: SharedStudy | None

    def train(self, control: bool) -> TrainResult:
        job = self.job
        # The control is fitted on the same folds, unless outer folds come between.
        job.workspace.keeps_encodings = control and not job.scheme.folds
        with job.backend() as backend, tracking.running(self._open) as run:
            try:
                fitted = job.fit(self.recipe, backend, job.options.budget, self._observer(run))
                return finish(run, job, fitted, backend, self.recording, control)
            except SharedStudy.LeftToAnother:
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
        n_trials = self.job.options.budget.n_trials * (len(self.job.dataset.schema.labels.classes) or 1)
        earlier = [Trial(**stored) for stored in run.trials()] if self.resume else []
        self.job.progress("Tuning" if n_trials else "Fitting", len(earlier), n_trials or 1)

        def on_trial(trial: Trial) -> None:
            run.log_trial(asdict(trial))
            self.job.progress("Tuning", trial.number + 1, n_trials)

        return Observer(on_trial, earlier, self.shared)


@dataclass
class LogResult(Result):
    run_id: str
    model_uri: str
    version: int | None


def log_saved(folder: str | PathLike[str]) -> LogResult:
    """Log a result that was saved on disk because the store could not take it."""
    return LogResult(**asdict(tracking.publish_folder(tracking.open_store(), Path(folder))))
