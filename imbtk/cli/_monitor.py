"""What `monitor` prints."""

from typing import Any

from imbtk.cli._classes import show_monitored_classes
from imbtk.cli._output import figure, say, show_periods, show_table
from imbtk.cli._summary import show_ending

_MOST_COLUMNS, _MOST_PERIODS = 10, 12


def show_monitoring(result: Any) -> None:
    say(result.summary)
    for alert in result.alerts:
        say(f"Alert: {alert['message']}")
    say()
    _show_columns(result)
    say()
    _show_metrics(result)
    if result.classes:
        say()
        show_monitored_classes(result.classes)
    if result.periods:
        say()
        _show_periods(result.periods)
    say()
    say(result.assumption)
    show_ending(result)


def _show_columns(result: Any) -> None:
    alerted = {alert["column"] for alert in result.alerts}
    shown = [c for i, c in enumerate(result.columns) if i < _MOST_COLUMNS or c["name"] in alerted]
    names = "reliance", "drift", "gaps", "usual_gaps", "new"
    show_table(
        ("column", "reliance", "drift (PSI)", "missing", "missing in training", "new categories", ""),
        [(c["name"], *(figure(c[name]) for name in names), "alert" * (c["name"] in alerted)) for c in shown],
    )
    if rest := len(result.columns) - len(shown):
        say(f"  and {rest:,} more, without an alert")


def _show_metrics(result: Any) -> None:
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
    header = [
        "period",
        "rows",
        "flagged",
        "est. precision",
        "est. recall",
        "precision",
        "recall",
        "unlabelled",
    ]
    rows = [
        (
            period["period"],
            f"{period['n_rows']:,}",
            *(_figure(period["estimated"], name) for name in ("flagged_rate", "precision", "recall")),
            *(_figure(period["metrics"], name) for name in ("precision", "recall")),
            f"{period['unlabelled_share']:.0%}",
            len(period["alerts"]),
        )
        for period in periods
    ]
    show_periods([*header, "alerts"], rows, _MOST_PERIODS)


def _figure(figures: dict[str, float] | None, name: str) -> str:
    return figure((figures or {}).get(name))
