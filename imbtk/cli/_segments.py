"""The tables of segments and weak slices that several commands print."""

from itertools import groupby
from typing import Any

from imbtk.cli._output import figure, say, show_table

#: The heading of each metric that is shown. The false alarm rate is 1 minus the specificity.
_TWO_CLASSES = {
    "recall": "recall",
    "specificity": "false alarm rate",
    "precision": "precision",
    "roc_auc": "roc_auc",
}


def show_segments(result: Any) -> None:
    for column, own in groupby(result.segments, lambda each: each["column"]):
        _show_column(
            column, list(own), {gap["metric"]: gap for gap in result.segment_gaps if gap["column"] == column}
        )
    if result.weak_slices:
        say("\nWeak slices, in which the model ranks the rows clearly worse than elsewhere:")
        show_table(
            ("slice", "rows", "positives", "roc_auc", "elsewhere", "recall", "elsewhere"),
            [
                (
                    each["description"],
                    f"{each['n_rows']:,}",
                    f"{each['n_positive']:,}",
                    *(
                        figure(each[side][name])
                        for name in ("roc_auc", "recall")
                        for side in ("metrics", "elsewhere")
                    ),
                )
                for each in result.weak_slices
            ],
        )


def _show_column(column: str, segments: list[Any], gaps: dict[str, Any]) -> None:
    metrics, labelled = segments[0]["metrics"], segments[0]["n_positive"] is not None
    shown = _TWO_CLASSES if "recall" in metrics else {name: name for name in list(metrics)[:2]}
    rows = []
    for each in segments:
        sizes = [f"{each[name]:,}" for name in ("n_rows", "n_positive")[: 1 + labelled]]
        cells = (_cell(name, each["metrics"][name], *each["intervals"].get(name, ())) for name in shown)
        rows.append([each["value"], *sizes, *cells, "too small" * each["too_small"]])
        if champion := each.get("champion"):
            rows.append(["(champion)", "", "", *(_cell(name, champion[name]) for name in shown)])
    if gaps:
        cells = (
            _cell("gap", gaps[name]["difference"], *gaps[name]["interval"]) if name in gaps else ""
            for name in shown
        )
        rows.append(["largest gap", "", "", *cells])
    say(f"\nSegments of {column}{', with 95% intervals' * labelled}:")
    show_table(("value", "rows", *["positives"] * labelled, *shown.values(), ""), rows)


def _cell(name: str, value: float, *ends: float) -> str:
    if name == "specificity":
        value, ends = 1 - value, tuple(1 - end for end in reversed(ends))
    if not ends or ends[0] != ends[0]:
        return figure(value)
    low, high = (f"{end:.2f}" if ends[1] > 0.02 else figure(end) for end in ends)
    return f"{figure(value)} ({low} to {high})"
