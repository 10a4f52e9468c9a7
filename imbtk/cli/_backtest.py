"""What `backtest` prints."""

from typing import Any

from imbtk.cli._output import figure, measure_and_sign, say, show_periods
from imbtk.cli._summary import show_ending, show_evaluation

_MOST_PERIODS = 26


def show_backtest(result: Any) -> None:
    measure = result.evaluation["objective"]["measure"]
    title, sign = measure_and_sign(measure)
    usual = "precision", "recall", "average_precision", "macro_average_precision"
    names = [name for name in usual if name in result.metrics and name != measure]
    rows = [
        (
            period["period"],
            *(f"{period[name]:,}" for name in ("n_training_rows", "n_rows")),
            figure(period["objective"]["value"], sign),
            figure(period["not_retrained"][measure], sign),
            *(figure(period["metrics"][name]) for name in names),
        )
        for period in result.periods
    ]
    show_periods(("period", "trained on", "scored", title, "if not retrained", *names), rows, _MOST_PERIODS)
    say()
    show_evaluation(result)
    show_ending(result)
