"""The command `monitor`."""

from typing import Any

from imbtk.cli._classes import show_monitored_classes
from imbtk.cli._options import add_command, add_read_options, add_scheduler
from imbtk.cli._output import figure, say, show_table
from imbtk.cli._summary import show_remarks

_MOST_COLUMNS, _MOST_PERIODS = 10, 12


def add_commands(commands: Any) -> None:
    summary = "look for drift in new rows; exits with 3 on an alert"
    parser = add_command(commands, "monitor", summary, "monitor:monitor", _show)
    add = parser.add_argument
    add("model", metavar="MODEL_URI", help="such as models:/NAME@champion, or a model's folder")
    add("data", metavar="DATA")
    add("--labels", metavar="FILE", help="ids with the labels that have come in")
    add("--id", metavar="COL", help="joins the labels; default: the model's id column")
    add("--every", metavar="PERIOD", help="also judge each period: 6h, 1d, 1w, 1m, 1q, 1y, or a number")
    add("--time", metavar="COL", help="for --every; default: the model's time column")
    add("--reference", metavar="FILE", help="rows to compare with; default: the model's profile")
    add("--ignore", metavar="COL", action="append", help="raise no alert for it; repeatable")
    add("--experiment", metavar="NAME", help="the MLflow experiment")
    add("--no-report", action="store_false", dest="report", help="do not write the HTML report")
    add_scheduler(parser)
    add_read_options(parser)


def _show(result: Any) -> None:
    say(result.summary)
    for alert in result.alerts:
        say(f"Alert: {alert['message']}")
    say()
    _show_columns(result)
    say()
    _show_figures(result)
    if result.classes:
        say()
        show_monitored_classes(result.classes)
    if result.periods:
        say()
        _show_periods(result.periods)
    say()
    say(result.assumption)
    show_remarks(result)
    say()
    say(f"Run       {result.run_id} in {result.store}")
    say(f"UI        {result.viewer}")


def _show_columns(result: Any) -> None:
    alerted = {alert["column"] for alert in result.alerts}
    shown = [c for i, c in enumerate(result.columns) if i < _MOST_COLUMNS or c["name"] in alerted]
    names = "reliance", "drift", "gaps", "usual_gaps", "new"
    show_table(
        ("column", "reliance", "drift (PSI)", "gaps", "before", "new categories", ""),
        [(c["name"], *(figure(c[name]) for name in names), "alert" * (c["name"] in alerted)) for c in shown],
    )
    if rest := len(result.columns) - len(shown):
        say(f"  and {rest:,} more, without an alert")


def _show_figures(result: Any) -> None:
    sides = {"in training": result.expected, "estimated": result.estimated}
    if result.metrics:
        sides["on labelled rows"] = result.metrics
    show_table(
        ("metric", *sides),
        [
            (name, *(_figure(side, name) for side in sides.values()))
            for name in ("flagged_rate", "precision", "recall")
        ],
    )
    if result.metrics:
        say(
            f"  {result.data['n_labelled']:,} rows have a label, and {result.data['unlabelled_share']:.1%} have none yet."
        )


def _show_periods(periods: list[dict[str, Any]]) -> None:
    header = (
        "period",
        "rows",
        "flagged",
        "est. precision",
        "est. recall",
        "precision",
        "recall",
        "unlabelled",
        "alerts",
    )
    rows = [
        (
            period["period"],
            f"{period['n_rows']:,}",
            *(_figure(period["estimated"], name) for name in ("flagged_rate", "precision", "recall")),
            *(_figure(period["metrics"], name) for name in ("precision", "recall")),
            f"{period['unlabelled_share']:.0%}",
            len(period["alerts"]),
        )
        for period in periods[-_MOST_PERIODS:]
    ]
    show_table(header, rows)
    if len(periods) > _MOST_PERIODS:
        say(f"  These are the last {_MOST_PERIODS} of {len(periods):,} periods.")


def _figure(figures: dict[str, float] | None, name: str) -> str:
    return figure((figures or {}).get(name, float("nan")))
