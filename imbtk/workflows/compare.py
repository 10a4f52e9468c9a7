"""`imbtk compare`."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from imbtk import tracking
from imbtk.errors import FitError, ImbtkError
from imbtk.execution import Backend, open_backend
from imbtk.io import ReadOptions, check_output, write_table
from imbtk.recipe import Spec
from imbtk.schema import Roles
from imbtk.selection import check_recipe, fit_model, make_outer_folds, nested_scores
from imbtk.storage import NOT_IN_JSON
from imbtk.tracking import Run
from imbtk.tuning import Budget
from imbtk.validation import Fold
from imbtk.workflows._leaderboard import CONTROL, Placing, candidates, ranked
from imbtk.workflows._outcome import UNTUNED, Extras, TrainResult, control_recipe, finish, job_params
from imbtk.workflows._result import Progress, Result, no_progress
from imbtk.workflows._training_data import load_job, names
from imbtk.workflows.train import check_registration


@dataclass
class CompareResult(Result):
    run_id: str
    #: What the leaderboard's values are.
    measure: str
    leaderboard: list[Placing]
    #: The best recipe, fitted on all training rows and scored on the holdout.
    winner: TrainResult
    #: One row for each recipe and outer fold.
    folds: pd.DataFrame = field(repr=False, metadata=NOT_IN_JSON)


def compare(
    data: Any,
    target: str | None = None,
    *,
    vary: Mapping[str, Sequence[Any]] | None = None,
    config: Any = (),
    export: str | PathLike[str] | None = None,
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
    objective: str | None = None,
    trials: int = 5,
    timeout: float | None = None,
    holdout: float | None = None,
    test_data: Any = None,
    outer_folds: int = 5,
    seed: int = 0,
    jobs: int = -1,
    register: str | None = None,
    experiment: str | None = None,
    report: bool = True,
    real_example: bool = True,
    scheduler: str | None = None,
    progress: Progress = no_progress,
    **read_options: Any,
) -> CompareResult:
    """Rank several recipes on the same folds, then train the best one and score it on the holdout.

    Each recipe is tuned inside every outer fold, so it is ranked on rows that its tuning and threshold
    never saw. The other arguments are those of `train`; `trials` and `timeout` are for each study.

    Parameters
    ----------
    vary : dict, optional
        Components to try in a slot, such as ``{"sampler": ["none", "smote"]}``.
    config : path or list of paths
        Recipe files. With neither this nor `vary`, a default list is compared.
    export : path, optional
        Where to write the scores of each fold.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.compare(imbtk.demo_table(), "fraud", vary={"sampler": ["smote"]}, trials=0, outer_folds=2)
    >>> sorted(entry.name for entry in result.leaderboard)
    ['control', 'smote + single(lightgbm)']
    """
    budget = Budget(trials, timeout)
    check_registration(register, target)
    if export is not None:
        check_output(export, [source for source in (data, test_data) if isinstance(source, str | PathLike)])
    slots = {
        "ensembler": ensembler,
        "learner": learner,
        "sampler": sampler,
        "extractor": extractor,
        "splitter": splitter,
    }
    configs = [config] if isinstance(config, str | PathLike | Mapping) else list(config or ())
    roles = Roles(target, positive, negative, names(drop), id, group, time, weight)
    job = load_job(data, roles, ReadOptions(**read_options), seed, holdout, test_data)
    entries = candidates(Spec().overridden(slots, objective, pinned, search), configs, vary or {}, job.data)
    control = control_recipe(next(entry.recipe for entry in entries if entry.recipe))
    entries.append(Placing(CONTROL, recipe=control))
    outer = make_outer_folds(job.workspace, outer_folds)
    for fold in outer:
        check_recipe(control, job.workspace, fold.train)

    store = tracking.open_store()
    with open_backend(job.workspace, jobs, scheduler) as backend:
        run = Run.start(store, f"compare on {job.data.table.name}", experiment)
        with run.ending():
            run.log(job_params(job, control.objective.text, budget))
            _score_all(entries, backend, budget, outer, progress)
            if not any(entry.nested for entry in entries):
                raise FitError(f"Every recipe failed. The first: {entries[0].error}")
            entries = ranked(entries, control.objective)
            folds = _log_entries(run, entries)
            if export is not None:
                write_table([folds], export)

            best = entries[0]
            assert best.recipe is not None
            for warning in tracking.portability_warnings(best.recipe):
                job.warn_now(warning)
            progress("Training the winner", 0, 1)
            job.notes.append(_standing(entries))
            fit = fit_model(best.recipe, backend, _budget_of(best, budget))
            extras = Extras(control=False, report=report, real_example=real_example, register=register)
            winner = finish(run, job, best.recipe, fit, backend, budget, [], extras, progress)
    return CompareResult(run.id, control.objective.measure, entries, winner, folds)


def _standing(entries: Sequence[Placing]) -> str:
    best, control = entries[0], next(entry for entry in entries if entry.name == CONTROL)
    verdict = "within noise of the control" if control.within_noise else "clearly ahead of the control"
    ending = "." if best is control or control.error else f", {verdict}."
    return f"Of {len(entries)} recipes, {best.name} ranked first on the outer folds{ending}"


def _budget_of(entry: Placing, budget: Budget) -> Budget:
    return UNTUNED if entry.name == CONTROL else budget


def _score_all(
    entries: list[Placing], backend: Backend, budget: Budget, outer: Sequence[Fold], progress: Progress
) -> None:
    done = dict.fromkeys((entry.name for entry in entries), 0)

    def score(entry: Placing) -> None:
        def advance(n_folds: int) -> None:
            done[entry.name] = n_folds
            progress("Comparing", sum(done.values()), len(entries) * len(outer))

        try:
            if entry.recipe is not None:
                entry.nested = nested_scores(entry.recipe, backend, _budget_of(entry, budget), outer, advance)
        except ImbtkError as error:
            entry.error = str(error)
        advance(len(outer))

    if backend.studies_at_once == 1:
        for entry in entries:
            score(entry)
    else:
        with ThreadPoolExecutor(backend.studies_at_once) as pool:
            list(pool.map(score, entries))


def _log_entries(run: Run, entries: Sequence[Placing]) -> pd.DataFrame:
    """A child run for each recipe. Gives the scores of each fold, which are logged too."""
    rows = []
    for entry in entries:
        child = run.child(entry.name)
        entry.run_id = child.id
        with child.ending():
            if entry.recipe is None or entry.nested is None:
                child.log(tags={"imbtk.reason": entry.error})
                child.end("FAILED")
                continue
            figures = {name: getattr(entry, name) for name in ("rank", "fit_seconds", "predict_seconds")}
            figures |= {"objective": entry.value, "fold_objective": entry.fold_values}
            params = {kind: slot.component.qualified_name for kind, slot in entry.recipe.slots.items()}
            child.log(
                params | dict(entry.recipe.pinned),
                figures | {f"nested_cv_{k}": v for k, v in entry.metrics.items()},
            )
            child.end()
        for fold in np.unique(entry.nested.fold):
            metrics = entry.nested.scored.take(entry.nested.fold == fold).metrics()
            rows.append(
                {"recipe": entry.name, "fold": int(fold) + 1, "objective": entry.fold_values[fold], **metrics}
            )
    folds = pd.DataFrame(rows)
    with run.writing():
        run.store.client.log_text(run.id, folds.to_json(orient="records", indent=1), "folds.json")
    return folds
