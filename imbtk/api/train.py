"""`imbtk train`, and `imbtk log` for a result that the store could not take."""

import json
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from imbtk import tracking
from imbtk.api._fingerprint import encoding_to_use, fingerprint
from imbtk.api._many_classes import check_class_job
from imbtk.api._options import Options, Origin, show_options
from imbtk.api._outcome import TrainResult, finish
from imbtk.api._result import Result
from imbtk.api._training_data import read_training_data
from imbtk.core.errors import InputError, TrackingError
from imbtk.metrics import Objective
from imbtk.tracking import Run
from imbtk.training.recipe import Spec, default_objective, resolve_recipe
from imbtk.training.selection import select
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
    spec, progress = options.choices.over(Spec.read(origin.recipe)), options.running.progress
    objective = Objective.parse(spec.objective or default_objective(options.roles.multiclass))
    check_class_job(options, objective, shared=bool(storage))
    if storage:
        tracking.open_store()  # first, so that a new database that both name is refused as MLflow's
    begun = Run.settings(tracking.open_store(), resume) if resume else None
    if begun is None and storage and study and (stored := SharedStudy.fingerprint(storage, study)):
        begun = json.loads(stored)
    training = read_training_data(data, options, encoding_to_use(begun), objective, [spec], outer_folds)
    training.notes += origin.notes
    training.warnings += origin.warnings
    recipe = resolve_recipe(spec, training.data)
    training.check(recipe)

    store = tracking.open_store()
    settings = fingerprint(training, recipe, spec.slots)
    shared = None
    if storage and study:
        shared = SharedStudy(storage, study, json.dumps(settings), takes_over=bool(resume))

    def start() -> Run:
        run = Run.start(
            store,
            f"{recipe.label} on {training.data.table.name}",
            options.recording.experiment or spec.experiment,
            options.recording.register,
        )
        with run.ending():
            run.remember(settings)
            run.log(training.run_params(recipe) | ({"run.source": origin.uri} if origin.uri else {}))
        return run

    n_trials = trials * (len(training.data.schema.labels.classes) or 1)
    training.workspace.keeps_encodings = control and training.unseen is not None

    def open_run() -> Run:
        if resume:
            return Run.resume(store, resume, settings)
        return Run.of(store, shared.run_id(lambda: start().id)) if shared else start()

    with training.backend() as backend, tracking.running(open_run) as run:

        def on_trial(trial: Trial) -> None:
            run.log_trial(asdict(trial))
            progress("Tuning", trial.number + 1, n_trials)

        try:
            earlier = [Trial(**stored) for stored in run.trials()] if resume else []
            progress("Tuning" if trials else "Fitting", len(earlier), n_trials or 1)
            selection = select(
                recipe,
                backend,
                options.budget,
                observer=Observer(on_trial, earlier, shared),
                fresh=training.fresh,
            )
            return finish(run, training, selection, backend, control)
        except SharedStudy.LeftToAnother:
            run.flush()
            note = "The study's trials are done. Another process fits and logs the final model."
            return replace(TrainResult.begun(run, training, recipe), notes=[note])
        except BaseException as stop:
            if not isinstance(stop, InputError | TrackingError):
                stop.add_note(f"The finished trials are stored. To go on, add: `resume={run.id!r}`")
            raise


show_options(train)


@dataclass
class LogResult(Result):
    run_id: str
    model_uri: str
    version: int | None


def log_saved(folder: str | PathLike[str]) -> LogResult:
    """Log a result that was saved on disk because the store could not take it."""
    return LogResult(**asdict(tracking.publish_folder(tracking.open_store(), Path(folder))))
