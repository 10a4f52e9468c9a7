"""What `predict`, `demo`, `log`, `evaluate`, `rethreshold` and `export` print."""

import sys
from typing import Any

import imbtk
from imbtk.cli._output import RowCounter, figure, say, show_table
from imbtk.cli._segments import show_segments
from imbtk.cli._summary import show_evaluation, show_model, show_remarks

_MOST_SHOWN = 40


def predict(output: str = "-", **given: Any) -> None:
    from imbtk.data.cells import percent

    with RowCounter() as counter:
        imbtk.predict(**given, output=output, progress=counter)
    n, n_rows = counter.last
    flagged = f"{counter.stage} {n:,} of {n_rows:,} row{'s' * (n_rows != 1)} ({percent(n / max(n_rows, 1))})."
    if output == "-":
        sys.stdout.flush()
        print(flagged, file=sys.stderr)
    else:
        say(f"{flagged}\nWrote {output}.")


def demo(output: str, rows: int = 2000, **given: Any) -> None:
    from imbtk.data.io import write_table

    write_table([imbtk.demo_table(rows, **given)], output)
    say(f"Wrote {rows:,} synthetic rows to {output}.")


def log(folder: str) -> Any:
    from imbtk.api.train import log_saved

    return log_saved(folder)


def show_logged(result: Any) -> None:
    say(f"Logged {result.model_uri} in the run {result.run_id}. The folder is no longer needed.")


def show_evaluated(result: Any) -> None:
    show_evaluation(result, result.stored)
    names = {key: key.replace("_", " ") for key in result.lift} | {"top": "recall at the top"}
    if lifts := [
        f"{names[key]} is {value:.1f} times as high" for key, value in result.lift.items() if value == value
    ]:
        say(f"Compared with choosing rows at random, {', and '.join(lifts)}.")
    show_segments(result)
    show_remarks(result)
    if result.report:
        say(f"Wrote {result.report}.")


def show_threshold(result: Any) -> None:
    say(
        f"The threshold for {result.objective} is {result.threshold:.4g}; it was {result.previous_threshold:.4g}."
    )
    names = "recall", "precision", "specificity", "flagged_rate"
    show_table(
        ("metric", "on the rows that set the threshold (optimistic)"),
        [(n, figure(result.out_of_fold_metrics[n])) for n in names],
    )
    show_remarks(result)
    show_model(result)


def show_exported(result: Any) -> None:
    if not result.inputs:
        say(
            f"Wrote the scorecard {result.path}. Add up the points of the intercept and of one row for each column."
        )
        if result.cutoff is not None:
            say(f"The model flags a total above {result.cutoff:.4f}.")
        return
    shown = result.inputs[:_MOST_SHOWN]
    show_table(("input", "type", "content"), [(each["name"], each["type"], each["holds"]) for each in shown])
    if more := len(result.inputs) - len(shown):
        say(f"And {more:,} more, which --json lists.")
    say(
        "Each input has the shape [N, 1]. Send a missing number as NaN, and a missing category as an empty string."
    )
    say("Outputs: " + ", ".join(f"{each['name']} ({each['type']})" for each in result.outputs) + ".")
    show_remarks(result)
    say(
        f"Wrote {result.path} ({result.n_bytes / 1e6:.2f} MB). On {result.n_checked} synthetic rows, ONNX Runtime "
        f"differs from the model by at most {result.largest_difference:.1g}."
    )
