"""`imbtk compare`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import Any

import pandas as pd

from imbtk import tracking
from imbtk.api._contest import Contest, Rules
from imbtk.api._exports import checked_exports, run_files, write_export
from imbtk.api._options import Options, Origin, show_options
from imbtk.api._outcome import TrainResult, finish
from imbtk.api._result import Result
from imbtk.api._tables import prepare, settings, sources
from imbtk.comparison import CONTROL, Pair, Placing, ranked_across
from imbtk.components.base import check_number
from imbtk.core.errors import InputError
from imbtk.runtime.storage import NOT_IN_JSON, OPTIONAL
from imbtk.tracking import Contenders, Run
from imbtk.training.recipe import Spec
from imbtk.training.selection import select


@dataclass
class TableResult:
    """One of the tables, and how the recipes did on it."""

    name: str
    digest: str
    target: str
    positive_label: Any
    n_rows: int
    #: None for many classes, as is the positive label.
    n_positive: int | None
    #: Of all repeats.
    n_folds: int
    leaderboard: list[Placing]
    pairs: list[Pair]
    n_classes: int | None = field(default=None, metadata=OPTIONAL)


@dataclass
class CompareResult(Result):
    run_id: str
    #: What the leaderboard's values are.
    measure: str
    #: Of the one table, or across the tables.
    leaderboard: list[Placing]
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
    **given: Any,
) -> CompareResult:
    """Rank several recipes on the same folds of one table, or across several tables.

    Each recipe is tuned inside every outer fold, so it is ranked on rows that its tuning and threshold
    never saw. Its value is the mean over those folds. On one table, the best recipe is then trained and
    scored on the holdout. The other arguments are those of `train`; `trials` and `timeout` are for each study.

    Parameters
    ----------
    data : path or data frame, or a list of them, or a dict of them by name
        Several tables have no holdout and no final fit.
    vary : dict, optional
        Components to try in a slot, such as ``{"sampler": ["none", "smote"]}``.
    config : path or list of paths
        Recipe files, or models' URIs. With neither this nor `vary`, a default list is compared.
    export : path or list of paths, optional
        By its ending: LaTeX tables (.tex), the critical-difference plot (.png, .pdf, .svg), or each fold's figures.
    repeats : int, default=1
        How often the outer folds are drawn.
    control, final_fit : bool, default=True
        Whether untuned LightGBM takes part, and whether the winner is trained.
    holdout : float or False, optional
        False ranks on every row.
    resume : str, optional
        The run of an interrupted comparison with the same arguments.

    Examples
    --------
    >>> import imbtk
    >>> result = imbtk.compare(imbtk.demo_table(), "fraud", vary={"sampler": ["smote"]}, trials=0, outer_folds=2)
    >>> sorted(entry.name for entry in result.leaderboard)
    ['control', 'smote + single(lightgbm)']
    """
    options, tables = replace(Options.of(trials, target=target, **given), comparing=True), sources(data)
    check_number("`repeats=`", repeats, 1, whole=True)
    _check_wishes(options, len(tables), final_fit)
    running = options.running
    exports = checked_exports(export, [*(source for _, source in tables), running.test_data], len(tables))
    origins = map(Origin.of, [config] if isinstance(config, str | PathLike | Mapping) else config or ())
    configs = [(origin.name, Spec.read(origin.recipe)) for origin in origins]
    holdout = len(tables) == 1 if running.holdout is None else running.holdout != 0
    rules = Rules(configs, vary or {}, control, holdout, outer_folds, repeats)
    options = replace(options, running=replace(running, holdout=running.holdout or None))
    contests = prepare(tables, options, rules)

    with ExitStack() as stack:
        contenders = None
        for contest in contests:
            with contest.training.backend() as backend:
                # No run is begun until a back end has answered.
                contenders = contenders or stack.enter_context(_recording(contests, rules, resume))
                contest.run(backend, contenders, partial(_advance, contests, contest))
        assert contenders is not None
        run = contenders.parent
        result = _result(run, contests, final_fit)
        fields = result.to_dict()
        for path in exports:
            write_export(path, fields, result.folds)
        run.log_files(run_files(fields, result.folds, options.recording.report))
        if final_fit and len(contests) == 1:
            result.winner = _winner(run, contests[0])
        else:
            figures = {f"friedman_{name}": value for name, value in (result.friedman or {}).items()}
            run.log(metrics=figures, tags={"imbtk.best": result.leaderboard[0].name})
            run.end()
    return result


show_options(compare)


def _check_wishes(options: Options, n_tables: int, final_fit: bool) -> None:
    """Refuse an option that would have no effect."""
    running = options.running
    wishes = {"register": options.recording.register, "test_data": running.test_data}
    asked = [name for name, value in wishes.items() if value is not None] + ["refit"] * running.refit
    if asked and (n_tables > 1 or not final_fit):
        reason = "several tables have none" if n_tables > 1 else "`final_fit=False` leaves that out"
        raise InputError(f"`{asked[0]}=` is for the final fit of the winner, and {reason}.")
    if running.holdout == 0 and running.refit:
        raise InputError("With `holdout=False` the winner learns from every row, so leave out `refit=`.")
    if running.holdout == 0 and running.test_data is not None:
        raise InputError("`test_data=` already takes the holdout's place, so leave out `holdout=False`.")


def _advance(contests: Sequence[Contest], current: Contest, done: int) -> None:
    steps = [contest.n_steps for contest in contests]
    current.training.options.running.progress("Comparing", sum(steps[: current.number]) + done, sum(steps))


@contextmanager
def _recording(contests: Sequence[Contest], rules: Rules, resume: str | None) -> Iterator[Contenders]:
    store, first, same = tracking.open_store(), contests[0], settings(contests, rules)
    recording = first.training.options.recording
    name = f"compare on {first.name if first.alone else f'{len(contests)} tables'}"

    def open_run() -> Run:
        if resume:
            return Run.resume(store, resume, same)
        return Run.start(store, name, recording.experiment, recording.register)

    with tracking.running(open_run) as run:
        try:
            if not resume:
                params = first.training.run_params(first.control)
                if not first.alone:
                    params = {key: value for key, value in params.items() if not key.startswith("data.")}
                    params["data.tables"] = ", ".join(contest.name for contest in contests)
                run.remember(same)
                run.log(params | {"run.outer_folds": rules.outer_folds, "run.repeats": rules.repeats})
            yield Contenders(run, resumed=bool(resume))
        except BaseException as stop:
            if not isinstance(stop, InputError):
                stop.add_note(f"The finished recipes are stored. To go on, add: `resume={run.id!r}`")
            raise


def _result(run: Run, contests: Sequence[Contest], final_fit: bool) -> CompareResult:
    first, folds = contests[0], pd.DataFrame([row for contest in contests for row in contest.fold_rows()])
    measure, tables, store = first.control.objective.measure, [*map(_table, contests)], run.store
    result = CompareResult(
        run.id, measure, first.entries, None, folds, first.pairs, tables, store.shown, store.viewer
    )
    if first.alone:
        first.training.notes.append(_standing(first))
        if not final_fit and first.training.kind == "holdout":
            first.training.notes.append("The holdout is still unseen. `holdout=False` ranks on its rows too.")
        return replace(result, notes=[*first.training.notes], warnings=[*first.training.warnings])
    for contest in contests:
        failed = [entry for entry in contest.entries if entry.error]
        contest.training.warnings += [
            f"{entry.name} failed, and ranks last: {entry.error}" for entry in failed
        ]
    across = ranked_across([contest.entries for contest in contests])
    across.notes[:0] = _by_table({contest.name: contest.training.notes for contest in contests})
    warnings = _by_table({contest.name: contest.training.warnings for contest in contests})
    return replace(result, warnings=warnings, **vars(across))


def _by_table(remarks: Mapping[str, Sequence[str]]) -> list[str]:
    """Each remark once, after the tables that it is about."""
    about: dict[str, list[str]] = {}
    for name, texts in remarks.items():
        for text in dict.fromkeys(texts):
            about.setdefault(text, []).append(name)
    return [
        f"{'Every table' if len(names) == len(remarks) else ', '.join(names)}: {text}"
        for text, names in about.items()
    ]


def _table(contest: Contest) -> TableResult:
    facts = contest.training.describe()
    return TableResult(
        name=contest.name,
        positive_label=contest.training.data.schema.labels.positive,
        n_folds=len(contest.outer),
        leaderboard=contest.entries,
        pairs=contest.pairs,
        n_positive=facts.get("n_positive"),
        n_classes=len(facts.get("classes", ())) or None,
        **{name: facts[name] for name in ("digest", "target", "n_rows")},
    )


def _standing(contest: Contest) -> str:
    best, ending = contest.entries[0], "."
    for entry in contest.entries[1:]:
        if entry.name == CONTROL and entry.rank:
            ending = (
                ", within noise of the control." if entry.within_noise else ", clearly ahead of the control."
            )
    return f"Of {len(contest.entries)} recipes, {best.name} ranked first on the outer folds{ending}"


def _winner(run: Run, contest: Contest) -> TrainResult:
    best, training = contest.entries[0], contest.training
    assert best.recipe is not None and best.nested is not None
    training.check(best.recipe)
    training.options.running.progress("Training the winner", 0, 1)
    if training.unseen is None:
        # One repeat, so that each row is counted once.
        training.nested = best.nested.by_fold(len(contest.outer) // contest.n_repeats)
        training.notes.append(
            "The winner's figures are from the folds that chose it, so they are a little optimistic."
        )
    with training.backend() as backend:
        selection = select(best.recipe, backend, contest.budget(best), fresh=contest.training.fresh)
        return finish(run, training, selection, backend, with_control=False)
