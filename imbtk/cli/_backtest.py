"""What `backtest` prints."""

from typing import Any

from imbtk.cli._output import figure, say, show_table
from imbtk.cli._segments import show_segments
from imbtk.cli._summary import show_evaluation, show_remarks, show_run

_MOST_PERIODS = 26


def show_backtest(result: Any) -> None:
    measure = result.evaluation["objective"]["measure"]
    usual = (
        ("macro_average_precision",)
        if "classes" in result.evaluation
        else ("precision", "recall", "average_precision")
    )
    names = [name for name in usual if name != measure]
    rows = [
        (
            period["period"],
            *(f"{period[name]:,}" for name in ("n_training_rows", "n_rows")),
            *map(figure, (period["objective"]["value"], period["not_retrained"][measure])),
            *(figure(period["metrics"][name]) for name in names),
        )
        for period in result.periods
    ]
    show_table(("period", "trained on", "scored", measure, "if not retrained", *names), rows[-_MOST_PERIODS:])
    if len(rows) > _MOST_PERIODS:
        say(f"  These are the last {_MOST_PERIODS} of {len(rows):,} periods.")
    say()
    show_evaluation(result)
    show_segments(result)
    show_remarks(result)
    say()
    show_run(result)
