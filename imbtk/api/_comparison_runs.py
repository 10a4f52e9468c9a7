"""What a comparison records: its run, a child run for each recipe, and the files that `export=` asks for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from imbtk import tracking
from imbtk.api._options import Recording, run_params
from imbtk.comparison import LeaderboardRow, Rules, TableComparison, comparison_fingerprint, csv_files
from imbtk.core.errors import InputError
from imbtk.data.io import TABLE_SUFFIXES, atomic_path, check_output, write_table
from imbtk.report import draw_ranks, render_latex
from imbtk.tracking import RecipeRuns, Run

_PLOTS = (".png", ".pdf", ".svg")


@contextmanager
def scored_in_run(
    comparisons: Sequence[TableComparison], rules: Rules, recording: Recording, resume: str | None
) -> Iterator[Run]:
    """Score and rank the recipes on every table, and yield the run, which is still open."""
    steps, progress = [comparison.n_steps for comparison in comparisons], comparisons[0].job.progress

    def advance(number: int, done: int) -> None:
        progress("Comparing", sum(steps[:number]) + done, sum(steps))

    with ExitStack() as stack:
        recipe_runs = None
        for number, comparison in enumerate(comparisons):
            where = f" on {comparison.name}" if len(comparisons) > 1 else ""
            with comparison.job.backend() as backend:
                # No run is begun until a back end has answered.
                recipe_runs = recipe_runs or stack.enter_context(
                    _begun(comparisons, rules, recording, resume)
                )
                children = _ChildRuns(recipe_runs, number, comparison.name, where)
                comparison.run(backend, children, partial(advance, number), where)
            for entry in comparison.entries:
                children.log_rank(entry)
        assert recipe_runs is not None
        yield recipe_runs.parent


@contextmanager
def _begun(
    comparisons: Sequence[TableComparison], rules: Rules, recording: Recording, resume: str | None
) -> Iterator[RecipeRuns]:
    store, first, same = tracking.open_store(), comparisons[0], comparison_fingerprint(comparisons, rules)
    name, params = first.name, run_params(first.job, first.baseline)
    if len(comparisons) > 1:
        name = f"{len(comparisons)} tables"
        params = {key: value for key, value in params.items() if not key.startswith("data.")}
        params["data.tables"] = ", ".join(comparison.name for comparison in comparisons)

    def open_run() -> Run:
        if resume:
            return Run.resume(store, resume, same)
        return Run.start(store, f"compare on {name}", recording.experiment, recording.register)

    with tracking.running(open_run) as run:
        try:
            if not resume:
                run.remember(same)
                run.log(params | {"run.outer_folds": rules.outer_folds, "run.repeats": rules.repeats})
            yield RecipeRuns(run, resumed=bool(resume))
        except BaseException as stop:
            if not isinstance(stop, InputError):
                stop.add_note(f"The finished recipes are stored. To go on, add: `resume={run.id!r}`")
            raise


@dataclass
class _ChildRuns:
    """The runs of the recipes on one table."""

    recipe_runs: RecipeRuns
    number: int
    table: str
    #: What follows a recipe's name in the name of its run.
    where: str

    def load(self, entry: LeaderboardRow) -> Mapping[str, np.ndarray] | None:
        return self.recipe_runs.scores(self.number, entry.name)

    def save(self, entry: LeaderboardRow) -> None:
        child = self._run(entry)
        with child.ending():
            if entry.recipe is None or entry.nested is None:
                child.log(tags={"imbtk.table": self.table, "imbtk.reason": entry.error})
                child.end("FAILED")
                return
            params = {kind: slot.component.qualified_name for kind, slot in entry.recipe.slots.items()}
            child.log(params | dict(entry.recipe.pinned), tags={"imbtk.table": self.table})
            RecipeRuns.finish(child, entry.nested.stored())

    def log_rank(self, entry: LeaderboardRow) -> None:
        child = self._run(entry)
        entry.run_id = child.id
        if entry.rank:
            figures = {name: getattr(entry, name) for name in ("rank", "fit_seconds", "predict_seconds")}
            figures |= {"objective": entry.value, "fold_objective": entry.fold_values}
            child.log(metrics=figures | {f"nested_cv_{k}": value for k, value in entry.metrics.items()})

    def _run(self, entry: LeaderboardRow) -> Run:
        return self.recipe_runs.run(self.number, entry.name, entry.name + self.where)


def checked_exports(export: Any, inputs: Sequence[Any], n_tables: int) -> list[Path]:
    given = [export] if isinstance(export, str | PathLike) else export or ()
    paths = [Path(path) for path in given]
    for path in paths:
        check_output(path, inputs, (*TABLE_SUFFIXES, ".tex", *_PLOTS))
        if path.suffix.lower() in _PLOTS and n_tables == 1:
            raise InputError(
                f"{path.name} would be a plot of ranks across tables, and there is only one table."
            )
    return paths


def write_export(path: Path, result: Mapping[str, Any], folds: pd.DataFrame) -> None:
    """By its ending: the LaTeX tables, the plot, or the figures of each fold."""
    suffix = path.suffix.lower()
    if suffix not in (".tex", *_PLOTS):
        write_table([folds], path)
        return
    with atomic_path(path) as temporary:
        temporary.write_bytes(
            render_latex(result).encode() if suffix == ".tex" else draw_ranks(result, suffix[1:])
        )


def run_files(result: Mapping[str, Any], folds: pd.DataFrame, with_plot: bool) -> dict[str, bytes]:
    files = csv_files(result, folds)
    files["folds.json"] = folds.to_json(orient="records", indent=1).encode()
    files["tables.tex"] = render_latex(result).encode()
    if with_plot and len(result["tables"]) > 1:
        files["critical_difference.png"] = draw_ranks(result, "png")
    return files
