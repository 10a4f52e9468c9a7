"""The commands that use a logged model: `predict`, `evaluate` and `rethreshold`."""

import argparse
import sys
from typing import Any

from imbtk.cli._options import add_command, add_flag, add_read_options, add_scheduler, arguments
from imbtk.cli._output import RowCounter, figure, say, show_table
from imbtk.cli._summary import show_evaluation, show_model, show_remarks


def add_commands(commands: Any) -> None:
    uri: dict[str, Any] = {
        "metavar": "MODEL_URI",
        "help": "such as models:/NAME@champion, or a model's folder",
    }
    predict = commands.add_parser("predict", help="score a table with a model")
    predict.set_defaults(run=_predict)
    predict.add_argument("model", **uri)
    predict.add_argument("data", metavar="DATA")
    predict.add_argument(
        "--output",
        metavar="FILE",
        default="-",
        help="or FOLDER/, for Parquet parts; default: CSV on standard output",
    )
    predict.add_argument(
        "--keep", metavar="COL", action="append", help="carry it into the result; repeatable, or A,B"
    )
    add = predict.add_mutually_exclusive_group().add_argument
    add("--score-threshold", type=float, metavar="X", help="flag rows with a higher score")
    add("--probability-threshold", type=float, metavar="P", help="flag rows with a higher probability")
    add("--top", metavar="N", help="flag the N rows, or a share such as 5%%, that are most urgent")
    predict.add_argument(
        "--reasons", type=int, metavar="N", help="add the N columns that raise each row's probability most"
    )
    add_flag(predict, "--worklist", "only the flagged rows, most urgent first, with their rank and 3 reasons")
    add_scheduler(predict)
    add_read_options(predict)

    evaluate = add_command(
        commands, "evaluate", "measure a model on labelled rows", "evaluate:evaluate", _show_evaluated
    )
    evaluate.add_argument("model", **uri)
    evaluate.add_argument("data", metavar="DATA")
    evaluate.add_argument("--memory", metavar="SIZE", help="such as 2GB; a larger table is read in passes")
    add_scheduler(evaluate)
    add_read_options(evaluate)

    summary = "set a model's threshold for another objective"
    rethreshold = add_command(commands, "rethreshold", summary, "rethreshold:rethreshold", _show_threshold)
    rethreshold.add_argument("model_uri", **uri)
    rethreshold.add_argument("--objective", metavar="O", required=True)
    rethreshold.add_argument(
        "--register", metavar="NAME", help="default: the registered model that MODEL_URI names"
    )
    rethreshold.add_argument("--experiment", metavar="NAME", help="the MLflow experiment")


def _predict(args: argparse.Namespace) -> None:
    from imbtk.api.predict import predict
    from imbtk.data.cells import percent

    with RowCounter() as counter:
        predict(**arguments(args), progress=counter)
    n, n_rows = counter.last
    flagged = f"{counter.stage} {n:,} of {n_rows:,} row{'s' * (n_rows != 1)} ({percent(n / max(n_rows, 1))})."
    if args.output == "-":
        sys.stdout.flush()
        print(flagged, file=sys.stderr)
    else:
        say(f"{flagged}\nWrote {args.output}.")


def _show_evaluated(result: Any) -> None:
    show_evaluation(result, result.stored)
    names = {"precision": "precision", "average_precision": "average precision", "top": "recall at the top"}
    names |= {key: key.replace("_", " ") for key in ("balanced_accuracy", "macro_average_precision")}
    if lifts := [
        f"{value:.1f} times in {names[key]}" for key, value in result.lift.items() if value == value
    ]:
        say(f"Lift over chance: {', '.join(lifts)}.")
    show_remarks(result)


def _show_threshold(result: Any) -> None:
    say(
        f"The threshold for {result.objective} is {result.threshold:.4g}; it was {result.previous_threshold:.4g}."
    )
    names = "recall", "precision", "specificity", "flagged_rate"
    show_table(
        ("metric", "out of fold (optimistic)"), [(n, figure(result.out_of_fold_metrics[n])) for n in names]
    )
    show_remarks(result)
    show_model(result)
