"""`imbtk compare`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import pandas as pd

from imbtk.api._command import command
from imbtk.api._comparison_runs import checked_exports, run_files, scored_in_run, write_export
from imbtk.api._options import Origin, Recording, check_loggable, overridden, training_options
from imbtk.api._outcome import TrainResult, finish
from imbtk.api._result import Progress, Result
from imbtk.comparison import (
    LeaderboardRow,
    Pair,
    Rules,
    TableComparison,
    TableResult,
    prepare,
    sources,
    standings,
)
from imbtk.components.base import check_number
from imbtk.core.errors import InputError
from imbtk.runtime.storage import NOT_IN_JSON
from imbtk.runtime.tasks import task_type
from imbtk.tracking import Run, open_store
from imbtk.training.datasets import TrainingOptions, encoding_to_use
from imbtk.training.recipe import RecipeConfig


@dataclass
class CompareResult(Result):
    run_id: str
    #: What the leaderboard's values are.
    measure: str
    #: Of the one table, or across the tables.
    leaderboard: list[LeaderboardRow]
    #: The best recipe, fitted on all training rows and scored on the holdout; None without the final fit.
    winner: TrainResult | None
    #: One row for each table, recipe and outer fold.
    folds: pd.DataFrame = field(repr=False, metadata=NOT_IN_JSON)
    pairs: list[Pair]
    tables: list[TableResult]
    #: The tracking store, and how to open MLflow's UI on it.
    store: str
    viewer: str
    #: Across tables: the test's `statistic` and `p_value`, given three recipes; and Nemenyi's CD.
    friedman: dict[str, float] | None = None
    critical_difference: float | None = None
    #: A winner has these too, beside its own.
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@command
def compare(
    data: Any,
    target: str | None = None,
    *,
    vary: Mapping[str, Sequence[Any]] | None = None,
    config: Any = (),
    export: Any = None,
    trials: int = 5,
    outer_folds: int = 5,
    repeats: int = 1,
    control: bool = True,
    final_fit: bool = True,
    resume: str | None = None,
    positive: Any = None,
    negative: Any = None,
    multiclass: bool = False,
    drop: str | Iterable[str] = (),
    text: str | Iterable[str] = (),
    id: str | None = None,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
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
) -> CompareResult:
    """Rank several recipes on the same folds of one table, or across several tables.

    Each recipe is tuned inside every outer fold, so it is ranked on rows that its tuning and its threshold never saw.
    Its value is the mean over those folds. On one table, the best recipe is then trained, and scored on the holdout.
    With `holdout=False`, every row counts in the ranking instead. `trials` and `timeout` apply each time that a
    recipe is tuned.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.compare(imbtk.demo_table(), "fraud", vary={"sampler": ["smote"]}, trials=0, outer_folds=2)
    >>> sorted(entry.name for entry in result.leaderboard)
    ['control', 'smote + single(lightgbm)']
    """
    arguments = dict(locals())
    options, recording, tables = training_options(arguments), Recording.of(arguments), sources(data)
    check_number("`repeats=`", repeats, 1, whole=True)
    _check_wishes(options, register, len(tables), final_fit)
    inputs = [*(source for _, source in tables), test_data]
    exports = checked_exports(export, inputs, len(tables))
    asked, default = overridden(RecipeConfig(), arguments), task_type(multiclass).default_objective
    row_encoding = encoding_to_use(Run.settings(open_store(), resume) if resume else None)
    rules = Rules(asked, _configs(config), vary or {}, default, control, outer_folds, repeats, row_encoding)
    task_type(multiclass).check_objective(rules.objective)
    comparisons = prepare(tables, _table_options(options, len(tables)), rules)

    open_store(for_models=final_fit and len(comparisons) == 1)
    with scored_in_run(comparisons, rules, recording, resume) as run:
        result = _result(run, comparisons, final_fit)
        fields = result.to_dict()
        for path in exports:
            write_export(path, fields, result.folds)
        run.log_files(run_files(fields, result.folds, report))
        if final_fit and len(comparisons) == 1:
            result.winner = _train_winner(run, comparisons[0], recording)
        else:
            figures = {f"friedman_{name}": value for name, value in (result.friedman or {}).items()}
            run.log(metrics=figures, tags={"imbtk.best": result.leaderboard[0].name})
            run.end()
    return result


def _check_wishes(options: TrainingOptions, register: str | None, n_tables: int, final_fit: bool) -> None:
    """Refuse an option that would have no effect."""
    wishes = {"register": register, "test_data": options.test_data}
    asked = [name for name, value in wishes.items() if value is not None] + ["refit"] * options.refit
    if asked and (n_tables > 1 or not final_fit):
        reason = "several tables have none" if n_tables > 1 else "`final_fit=False` leaves that out"
        raise InputError(f"`{asked[0]}=` is for the final fit of the winner, and {reason}.")
    if options.holdout == 0 and options.refit:
        raise InputError("With `holdout=False` the winner learns from every row, so leave out `refit=`.")
    if options.holdout == 0 and options.test_data is not None:
        raise InputError("`test_data=` already takes the holdout's place, so leave out `holdout=False`.")


def _configs(config: Any) -> list[tuple[str, RecipeConfig]]:
    origins = map(Origin.of, [config] if isinstance(config, str | PathLike | Mapping) else config or ())
    return [(origin.name, RecipeConfig.read(origin.recipe)) for origin in origins]


def _table_options(options: TrainingOptions, n_tables: int) -> TrainingOptions:
    """Unless the user says otherwise, one table has a holdout, and several are ranked on every row."""
    every_row = n_tables > 1 if options.holdout is None else options.holdout == 0
    folds = options.outer_folds if every_row else None
    return replace(options, holdout=options.holdout or None, outer_folds=folds, comparing=True)


def _result(run: Run, comparisons: Sequence[TableComparison], final_fit: bool) -> CompareResult:
    return CompareResult(
        run_id=run.id,
        measure=comparisons[0].baseline.objective.measure,
        winner=None,
        folds=pd.DataFrame([row for comparison in comparisons for row in comparison.fold_rows()]),
        tables=[comparison.result() for comparison in comparisons],
        store=run.store.shown,
        viewer=run.store.viewer,
        **vars(standings(comparisons, final_fit)),
    )


def _train_winner(run: Run, comparison: TableComparison, recording: Recording) -> TrainResult:
    job, (recipe, budget) = comparison.job, comparison.choose_winner()
    check_loggable(job, recipe)
    job.progress("Training the winner", 0, 1)
    with job.backend() as backend:
        return finish(run, job, job.fit(recipe, backend, budget), backend, recording, with_baseline=False)
