"""The commands that use a logged model: `predict`, `evaluate` and `rethreshold`."""

import argparse
from typing import Any

from imbtk.cli._options import add_flag, add_read_options, given, read_options
from imbtk.cli._output import print_json, say, show_table, warn
from imbtk.cli._summary import figure, show_evaluation, show_remarks


def add_commands(commands: Any) -> None:
    predict = _command(commands, "predict", "score a table with a model", _predict)
    predict.add_argument("data", metavar="DATA")
    predict.add_argument("--output", metavar="FILE", default="-", help="default: CSV on standard output")
    predict.add_argument(
        "--keep", metavar="COL", action="append", help="carry it into the result; repeatable"
    )
    add = predict.add_mutually_exclusive_group().add_argument
    add("--score-threshold", type=float, metavar="X", help="flag rows with a higher score")
    add("--probability-threshold", type=float, metavar="P", help="flag rows with a higher probability")
    add("--top", type=int, metavar="N", help="flag the N rows with the highest scores")
    add_read_options(predict)

    evaluate = _command(commands, "evaluate", "measure a model on labelled rows", _evaluate)
    evaluate.add_argument("data", metavar="DATA")
    add_flag(evaluate, "--json", "print one JSON object")
    add_read_options(evaluate)

    rethreshold = _command(
        commands, "rethreshold", "set a model's threshold for another objective", _rethreshold
    )
    rethreshold.add_argument("--objective", metavar="O", required=True)
    rethreshold.add_argument(
        "--register", metavar="NAME", help="default: the registered model that MODEL_URI names"
    )
    rethreshold.add_argument("--experiment", metavar="NAME", help="the MLflow experiment")
    add_flag(rethreshold, "--json", "print one JSON object")


def _command(commands: Any, name: str, help: str, run: Any) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=help)
    parser.add_argument(
        "model", metavar="MODEL_URI", help="such as models:/NAME@champion, or a model's folder"
    )
    parser.set_defaults(run=run)
    return parser


def _predict(args: argparse.Namespace) -> None:
    from imbtk.workflows.predict import predict

    options = given(args, "output", "keep", "score_threshold", "probability_threshold", "top")
    predict(args.model, args.data, **options, **read_options(args))
    if args.output != "-":
        say(f"Wrote {args.output}.")


def _evaluate(args: argparse.Namespace) -> None:
    from imbtk.workflows.evaluate import evaluate

    result = evaluate(args.model, args.data, **read_options(args))
    if args.json:
        print_json(result.to_dict())
    else:
        show_evaluation(result)
        show_remarks(result)


def _rethreshold(args: argparse.Namespace) -> None:
    from imbtk.workflows.rethreshold import rethreshold

    result = rethreshold(args.model, args.objective, **given(args, "register", "experiment"))
    if args.json:
        print_json(result.to_dict())
        return
    say(
        f"The threshold for {result.objective} is {result.threshold:.4g}; it was {result.previous_threshold:.4g}."
    )
    names = "recall", "precision", "specificity", "flagged_rate"
    show_table(
        ("metric", "out of fold (optimistic)"), [(n, figure(result.out_of_fold_metrics[n])) for n in names]
    )
    for warning in result.warnings:
        warn(warning)
    say(
        f"Model  {result.model_uri}" + (f", registered as version {result.version}" if result.version else "")
    )
