"""`imbtk backtest`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imbtk.api._command import command
from imbtk.api._options import Origin, overridden, training_options
from imbtk.api._outcome import end_run, evaluated
from imbtk.api._result import Progress, Result
from imbtk.core.errors import InputError, Note
from imbtk.data.cells import Period
from imbtk.lifecycle.backtest import MOST_AGE, Replay, ScoredPeriod
from imbtk.lifecycle.segments import Breakdown, SegmentColumns, add_breakdown, break_down
from imbtk.metrics import Objective, Scored, bootstrap_values, interval
from imbtk.report import decay_summary, render_backtest, summary
from imbtk.runtime.tasks import Task, task_type
from imbtk.tracking import Run, open_store, running
from imbtk.training.recipe import RecipeConfig


@dataclass
class BacktestResult(Breakdown, Result):
    run_id: str
    store: str
    viewer: str
    #: The table's `name`, and the `recipe`.
    data: dict[str, Any]
    #: None for many classes.
    positive_label: Any
    objective: str
    #: Measured on all the scored rows together, each scored by the model of its own period.
    metrics: dict[str, float]
    evaluation: dict[str, Any]
    #: Each has its `period`, `n_training_rows`, `metrics`, the fields of `evaluation`, and `not_retrained`.
    periods: list[dict[str, Any]]
    #: For each `age` in periods: the objective's `value`, what it is when `retrained`, and the `interval` of the loss.
    decay: list[dict[str, Any]]
    summary: str
    notes: list[Note]
    warnings: list[Note]


@command
def backtest(
    data: Any,
    target: str | None = None,
    *,
    every: str | float,
    start: Any = None,
    config: Any = None,
    trials: int = 0,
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
    seed: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    memory: str | float | None = None,
    progress: Progress | None = None,
    experiment: str | None = None,
    report: bool = True,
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
) -> BacktestResult:
    """Retrain at each period on what was known then, score that period, and log a run with a report.

    Returns
    -------
    BacktestResult
        The fields of the command's JSON. No model is kept.

    Examples
    --------
    >>> import imbtk
    >>> events = imbtk.demo_table(events=True)
    >>> result = imbtk.backtest(events, "fraud", every="1m", time="time", entity="terminal", label_delay="7d")
    >>> [period["period"] for period in result.periods]
    ['2025-03', '2025-04']
    """
    arguments = dict(locals())
    if time is None or age is not None:
        instead = " With `age=` each entity has its own clock, so there are no common periods." * bool(age)
        raise InputError(f"A backtest needs `time=`, the column that `every=` divides into periods.{instead}")
    length, origin, kind = Period.parse(every), Origin.of(config), task_type(multiclass)
    recipe_config = overridden(RecipeConfig.read(origin.recipe), arguments)
    kind.check_objective(goal := Objective.parse(recipe_config.objective or kind.default_objective))
    replay, store = Replay(data, training_options(arguments), recipe_config, goal), open_store()
    name = (rows := replay.data.table).name
    columns = SegmentColumns.of(segment, rows, replay.options.reading, replay.data.schema)
    with running(
        lambda: Run.start(store, f"backtest on {name}", experiment or recipe_config.experiment)
    ) as run:
        periods, last = replay.run(length, start)
        # The last model may not know every class.
        model = replace(last.final, schema=replace(last.final.schema, labels=replay.data.schema.labels))
        pooled = Scored.joined([period.by_age[0] for period in periods])
        evaluation, decay = evaluated(model, "backtest", pooled), _decay(periods, goal)
        label = model.positive_label
        result = BacktestResult(
            run.id,
            store.shown,
            store.viewer,
            {"name": name, "recipe": last.selection.asked.label},
            label,
            goal.text,
            evaluation.metrics,
            evaluation.summary(),
            [_period_result(period, model.task, goal) for period in periods],
            decay,
            f"{summary(evaluation, label)} {decay_summary(decay, goal.measure)}".strip(),
            [*origin.notes, *replay.notes, *(note for note in last.notes if note.code == "columns-left-out")],
            [*origin.warnings, *replay.warnings, *last.warnings, *evaluation.warnings()],
        )
        rows = rows.take(np.concatenate([period.rows for period in periods]))
        add_breakdown(result, break_down(model, columns, pooled, rows, goal), columns)
        params = {"run.every": every, "run.objective": goal.text, "run.trials": trials, "run.seed": seed}
        params |= {"data.name": name, "run.start": periods[0].name, "run.recipe": result.data["recipe"]}
        steps = {
            f"period_{name}": [each["metrics"][name] for each in result.periods] for name in result.metrics
        }
        run.log(params, {f"backtest_{name}": value for name, value in result.metrics.items()} | steps)
        end_run(run, result, render_backtest if report else None)
    return result


def _period_result(period: ScoredPeriod, task: Task, objective: Objective) -> dict[str, Any]:
    first = period.by_age[max(period.by_age)]
    return {
        "period": period.name,
        "n_training_rows": period.n_training_rows,
        **vars(task.evaluate("backtest", period.by_age[0], objective)),
        "not_retrained": {
            name: value for name, value in first.metrics().items() if "average_precision" in name
        }
        | {objective.measure: first.value(objective)},
    }


def _decay(periods: list[ScoredPeriod], objective: Objective) -> list[dict[str, Any]]:
    """Older models are compared with new ones on the same rows, since some periods are harder than others."""
    found = []
    for age in range(1, MOST_AGE + 1):
        if both := [period.by_age for period in periods if age in period.by_age]:
            new, old = (Scored.joined([scores[each] for scores in both]) for each in (0, age))
            losses = -np.diff(bootstrap_values(objective, [new, old]))
            values = {
                "value": old.value(objective),
                "retrained": new.value(objective),
                "interval": interval(losses),
            }
            found.append({"age": age, "n_periods": len(both), **values})
    return found
