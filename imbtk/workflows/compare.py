"""`imbtk compare`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from imbtk import tracking
from imbtk.errors import FitError, ImbtkError
from imbtk.execution import Backend
from imbtk.io import check_output, write_table
from imbtk.passes import Scan, check_passes, open_source, refusal
from imbtk.recipe import Spec
from imbtk.selection import (
    CONTROL,
    Placing,
    candidates,
    check_recipe,
    common_objective,
    make_outer_folds,
    nested_scores,
    ranked,
    select,
)
from imbtk.storage import NOT_IN_JSON
from imbtk.tracking import Run
from imbtk.tuning import Budget
from imbtk.validation import Fold
from imbtk.workflows._options import Options, Origin, show_options
from imbtk.workflows._outcome import UNTUNED, TrainResult, control_recipe, finish
from imbtk.workflows._result import Progress, Result
from imbtk.workflows._training_data import read_training_data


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
    trials: int = 5,
    outer_folds: int = 5,
    **given: Any,
) -> CompareResult:
    """Rank several recipes on the same folds, then train the best one and score it on the holdout.

    Each recipe is tuned inside every outer fold, so it is ranked on rows that its tuning and threshold
    never saw. The other arguments are those of `train`; `trials` and `timeout` are for each study.

    Parameters
    ----------
    vary : dict, optional
        Components to try in a slot, such as ``{"sampler": ["none", "smote"]}``.
    config : path or list of paths
        Recipe files, or models' URIs. With neither this nor `vary`, a default list is compared.
    export : path, optional
        Where to write the scores of each fold.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.compare(imbtk.demo_table(), "fraud", vary={"sampler": ["smote"]}, trials=0, outer_folds=2)
    >>> sorted(entry.name for entry in result.leaderboard)
    ['control', 'smote + single(lightgbm)']
    """
    options = Options.of(trials, target=target, **given)
    check_output(export, [data, options.running.test_data])
    origins = map(Origin.of, [config] if isinstance(config, str | PathLike | Mapping) else config or ())
    configs = [(origin.name, Spec.read(origin.recipe)) for origin in origins]
    asked, budget, progress = options.choices.over(Spec()), options.budget, options.running.progress
    # All recipes share one reading of the rows, and an older one cannot take newer rules.
    encodings = {spec.encoding for _, spec in configs} or {Spec().encoding}
    objective = common_objective(asked, configs)
    data = open_source(data, options.reading, options.running.resources)
    if isinstance(data, Scan):
        named = candidates(asked, configs, vary or {}, None)
        reasons = [reason for entry in named if entry.recipe and (reason := refusal(entry.recipe))]
        # Of the default list, only what cannot work is left out.
        if reasons and (configs or vary or "sampler" in asked.slots or len(reasons) == len(named)):
            check_passes(data, reasons[0])
    training = read_training_data(data, options, min(encodings), objective, [])
    if len(encodings) > 1:
        training.notes.append(
            f"One of the recipes has encoding {min(encodings)}, so all of them are given it."
        )
    entries = candidates(asked, configs, vary or {}, training.data)
    if training.sample is not None:
        unfit = [entry.name for entry in entries if entry.recipe and refusal(entry.recipe)]
        entries = [entry for entry in entries if entry.name not in unfit]
        training.notes.append(
            "The recipes were ranked on the sample, weighted to stand for the table."
            + f" Left out, as they cannot work in passes: {', '.join(unfit)}." * bool(unfit)
        )
    control = control_recipe(next(entry.recipe for entry in entries if entry.recipe))
    entries.append(Placing(CONTROL, recipe=control))
    outer = make_outer_folds(training.workspace, outer_folds, or_fewer=True)
    if len(outer) < outer_folds:
        training.notes.append(f"The periods allow only {len(outer)} of the {outer_folds} outer folds.")
    for fold in outer:
        check_recipe(control, training.workspace, fold.train)

    store = tracking.open_store()
    with training.backend() as backend:
        run = Run.start(
            store,
            f"compare on {training.data.table.name}",
            options.recording.experiment,
            options.recording.register,
        )
        with run.ending():
            run.log(training.run_params(control))
            _score_all(entries, backend, budget, outer, progress)
            if not any(entry.nested for entry in entries):
                raise FitError(f"Every recipe failed. The first: {entries[0].error}")
            entries = ranked(entries, control.objective)
            folds = _log_entries(run, entries)
            if export is not None:
                write_table([folds], export)

            best = entries[0]
            assert best.recipe is not None
            training.check(best.recipe)
            progress("Training the winner", 0, 1)
            training.notes.append(_standing(entries))
            selection = select(best.recipe, backend, _budget_of(best, budget))
            winner = finish(run, training, selection, backend, with_control=False)
    return CompareResult(run.id, control.objective.measure, entries, winner, folds)


show_options(compare)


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
        def advance(n_folds: int, total: int) -> None:
            done[entry.name] = n_folds
            progress("Comparing", sum(done.values()), len(entries) * total)

        try:
            if entry.recipe is not None:
                entry.nested = nested_scores(entry.recipe, backend, _budget_of(entry, budget), outer, advance)
        except ImbtkError as error:
            entry.error = str(error)
        advance(len(outer), len(outer))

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
            figures |= {f"nested_cv_{name}": value for name, value in entry.metrics.items()}
            child.log(params | dict(entry.recipe.pinned), figures)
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
