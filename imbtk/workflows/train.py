"""`imbtk train`, and `imbtk log` for a result that the store could not take."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from imbtk import tracking
from imbtk.errors import InputError
from imbtk.execution import open_backend
from imbtk.io import ReadOptions
from imbtk.recipe import Spec, resolve_recipe
from imbtk.schema import Roles
from imbtk.selection import check_recipe, fit_model, make_outer_folds
from imbtk.tracking import Run
from imbtk.tuning import Budget, Observer, SharedStudy, Trial
from imbtk.workflows._outcome import Extras, TrainResult, finish, job_params
from imbtk.workflows._result import Progress, Result, no_progress
from imbtk.workflows._training_data import load_job, names


def train(
    data: Any,
    target: str | None = None,
    *,
    positive: Any = None,
    negative: Any = None,
    drop: str | Iterable[str] = (),
    id: str | None = None,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    ensembler: Any = None,
    learner: Any = None,
    sampler: Any = None,
    extractor: Any = None,
    splitter: Any = None,
    pinned: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
    config: Any = None,
    objective: str | None = None,
    trials: int = 30,
    timeout: float | None = None,
    holdout: float | None = None,
    test_data: Any = None,
    outer_folds: int | None = None,
    seed: int = 0,
    jobs: int = -1,
    register: str | None = None,
    experiment: str | None = None,
    control: bool = True,
    report: bool = True,
    real_example: bool = True,
    resume: str | None = None,
    scheduler: str | None = None,
    storage: str | None = None,
    study: str | None = None,
    progress: Progress = no_progress,
    **read_options: Any,
) -> TrainResult:
    """Tune a recipe on a table, score it on unseen rows, and log the run and the model to MLflow.

    The arguments are the options of ``imbtk train`` (see docs/reference.md).

    Parameters
    ----------
    data : path or data frame
    target : str, optional
        The label's column; the last one unless given.
    progress : callable, optional
        Called with the stage, the steps done in it, and their number.
    **read_options
        `encoding`, `separator`, `decimal`, `header_line`, `skip_lines`, `sheet`, `date_order`,
        `keep_case` and `categorical`.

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
    budget, extras = Budget(trials, timeout), Extras(control, report, real_example, register)
    check_registration(register, target)
    if (storage is None) != (study is None) or (storage and not trials):
        raise InputError("A shared study needs both `storage=` and `study=`, and at least one trial.")
    slots = {
        "ensembler": ensembler,
        "learner": learner,
        "sampler": sampler,
        "extractor": extractor,
        "splitter": splitter,
    }
    spec = Spec.read(config).overridden(slots, objective, pinned, search)
    roles = Roles(target, positive, negative, names(drop), id, group, time, weight)
    job = load_job(data, roles, ReadOptions(**read_options), seed, holdout, test_data, outer_folds)
    recipe = resolve_recipe(spec, job.data)
    check_recipe(recipe, job.workspace)
    outer = [] if outer_folds is None else make_outer_folds(job.workspace, outer_folds)
    for fold in outer:
        check_recipe(recipe, job.workspace, fold.train)
    for warning in tracking.portability_warnings(recipe):
        job.warn_now(warning)

    store = tracking.open_store()
    settings = job.fingerprint(recipe=recipe.to_dict(), trials=trials)
    shared = (
        SharedStudy(storage, study, json.dumps(settings), takes_over=bool(resume))
        if storage and study
        else None
    )

    def start() -> Run:
        run = Run.start(store, f"{recipe.label} on {job.data.table.name}", experiment or spec.experiment)
        with run.ending():
            run.remember(settings)
            run.log(job_params(job, recipe.objective.text, budget))
        return run

    with open_backend(job.workspace, jobs, scheduler) as backend:
        if resume:
            run = Run.resume(store, resume, settings)
        else:
            run = Run.of(store, shared.run_id(lambda: start().id)) if shared else start()

        def on_trial(trial: Trial) -> None:
            run.log_trial(asdict(trial))
            progress("Tuning", trial.number + 1, trials)

        try:
            with run.ending(unless=SharedStudy.LeftToAnother):
                earlier = [Trial(**stored) for stored in run.trials()] if resume else []
                progress("Tuning" if trials else "Fitting", len(earlier), trials or 1)
                fit = fit_model(recipe, backend, budget, observer=Observer(on_trial, earlier, shared))
                return finish(run, job, recipe, fit, backend, budget, outer, extras, progress)
        except SharedStudy.LeftToAnother:
            run.flush()
            note = "The study's trials are done. Another process fits and logs the final model."
            return replace(TrainResult.begun(run, job, recipe), notes=[note])
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"The finished trials are stored. To go on, add: `resume={run.id!r}`")
            raise


def check_registration(name: str | None, target: str | None) -> None:
    if name is not None:
        if target is None:
            raise InputError(
                "`register=` needs `target=`: a model must not be registered on a guessed label."
            )
        tracking.check_model_name(name)


@dataclass
class LogResult(Result):
    run_id: str
    model_uri: str
    version: int | None


def log_saved(folder: str | PathLike[str]) -> LogResult:
    """Log a result that was saved on disk because the store could not take it."""
    return LogResult(**asdict(tracking.publish_folder(tracking.open_store(), Path(folder))))
