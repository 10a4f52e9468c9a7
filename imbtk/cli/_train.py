"""`train`, `retrain`, `compare`, `log` and `demo`."""

import argparse
from typing import Any

from imbtk.cli._comparison import show_comparison
from imbtk.cli._options import add_command, add_flag, add_read_options, choices, pairs, ranges, settings
from imbtk.cli._output import say
from imbtk.cli._summary import show_training


def add_commands(commands: Any) -> None:
    train = add_command(
        commands, "train", "tune a model on a table, and log it", "train:train", show_training
    )
    _add_train_options(train, default_trials=30)
    train.add_argument(
        "--config", metavar="RECIPE", help="a file or a model's URI; other options override it"
    )

    summary = "train a model's recipe on new rows, with its roles and reading options"
    retrain = add_command(commands, "retrain", summary, "retrain:retrain", show_training)
    retrain.description = f"{summary.capitalize()}. Options override the model's."
    retrain.add_argument("model", metavar="MODEL_URI", help="such as models:/NAME@champion")
    _add_train_options(retrain, default_trials=0)

    compare = add_command(
        commands, "compare", "rank recipes on one table or across several", "compare:compare", show_comparison
    )
    _add_job_options(compare, default_trials=5, n_tables="+")
    add = compare.add_argument_group("compare only").add_argument
    add("--vary", type=choices, action="append", metavar="KIND=A,B", help="components to try; repeatable")
    add("--config", metavar="RECIPE", action="extend", nargs="+", help="files or models' URIs to compare")
    add("--outer-folds", type=int, metavar="N", help="the folds that rank the recipes (default 5)")
    add("--repeats", type=int, metavar="N", help="how often those folds are drawn (default 1)")
    add("--no-control", action="store_false", dest="control", help="leave out untuned LightGBM")
    add("--no-holdout", action="store_const", const=False, dest="holdout", help="rank on every row")
    add("--no-final-fit", action="store_false", dest="final_fit", help="do not train the winner")
    exports = (
        "each fold's figures (.csv and the like), LaTeX tables (.tex) or the plot of ranks (.png, .pdf, .svg)"
    )
    add("--export", metavar="FILE", action="append", help=f"{exports}; repeatable")
    add("--resume", metavar="RUN_ID", help="go on with an interrupted run; give the same data and options")

    log = add_command(
        commands, "log", "log a result that the store could not take", "train:log_saved", _show_logged
    )
    log.add_argument("folder", metavar="FOLDER")

    demo = commands.add_parser("demo", help="write a synthetic table to try imbtk on; its label is `fraud`")
    demo.add_argument("output", metavar="FILE")
    demo.add_argument("--rows", type=int, default=2000, metavar="N")
    demo.add_argument("--seed", type=int, default=0, metavar="N")
    add_flag(demo, "--raw", "add a code with many values, and free text")
    demo.set_defaults(run=_demo)


def _add_train_options(parser: argparse.ArgumentParser, default_trials: int) -> None:
    _add_job_options(parser, default_trials)
    add = parser.add_argument_group("train and retrain only").add_argument
    add("--outer-folds", type=int, metavar="N", help="nested cross-validation in place of a holdout")
    add("--no-control", action="store_false", dest="control", help="do not compare with plain LightGBM")
    add("--resume", metavar="RUN_ID", help="go on with an interrupted run; give the same data and options")
    add("--storage", metavar="URL", help="the database of a study that several processes share")
    add("--study", metavar="NAME", help="that study's name")


def _add_job_options(parser: argparse.ArgumentParser, default_trials: int, n_tables: Any = None) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs=n_tables,
        help="CSV, Parquet, Excel, JSON Lines, ARFF, KEEL, LIBSVM, .npz, or a database's URL",
    )

    add = parser.add_argument_group("columns").add_argument
    add("--target", metavar="COL", help="the label (default: the last column)")
    add(
        "--positive",
        metavar="LABEL",
        action="append",
        help="default: the rarer label; repeat it to merge labels",
    )
    add("--negative", metavar="LABEL", help="where there are more than two labels: one of them, or 'rest'")
    add("--multiclass", action="store_true", default=None, help="keep every label as a class")
    add("--drop", metavar="COL", action="append", help="leave it out; repeatable")
    add("--text", metavar="COL", action="append", help="read as free text, if that is not plain to see")
    add("--id", metavar="COL", help="identifies a row")
    add("--group", metavar="COL", help="no split parts the rows of a group")
    add("--time", metavar="COL", help="every split trains on the past")
    add("--weight", metavar="COL", help="row weights")

    add = parser.add_argument_group("recipe (see imbtk plugins list)").add_argument
    for kind in ("ensembler", "learner", "sampler", "extractor", "splitter"):
        add(f"--{kind}", metavar="NAME")
    add(
        "--encoder",
        type=pairs,
        action="append",
        dest="encoders",
        metavar="TYPE=NAME",
        help="for category, text, date or number columns",
    )
    add("--set", type=settings, action="append", dest="pinned", metavar="KEY=VALUE", help="pin a parameter")
    add("--search", type=ranges, action="append", metavar="KEY=LOW..HIGH", help="a range, or KEY=A,B,C")
    objectives = "g_mean (default), f1, f2, balanced_accuracy, mcc, average_precision, roc_auc, "
    objectives += "'recall>=0.9', 'precision>=0.5', either with a confidence as in 'recall>=0.9@95%%', "
    add(
        "--objective",
        metavar="O",
        help=objectives + "cost=50:1, cost=COL:5 or top=2%%; with --multiclass, "
        "balanced_accuracy (default), macro_f1 or g_mean",
    )

    add = parser.add_argument_group("running").add_argument
    add("--trials", type=int, metavar="N", help=f"default {default_trials}; 0 skips the study")
    add("--timeout", type=float, metavar="S", help="seconds for a study, or for all of auto's fit")
    add("--holdout", type=float, metavar="SHARE", help="of the rows, scored once at the end (default 0.2)")
    add("--test-data", metavar="FILE", help="score this file in place of a holdout")
    add("--refit", action="store_true", help="after scoring the holdout, fit on all rows and log that")
    add("--seed", type=int, metavar="N", help="default 0")
    add("--jobs", type=int, metavar="N", help="threads (default: all cores)")
    add("--scheduler", metavar="ADDRESS", help="work on a Dask cluster")
    add("--memory", metavar="SIZE", help="for one process, such as 2GB; a larger table is read in passes")

    add = parser.add_argument_group("logging").add_argument
    add("--register", metavar="NAME", help="add the model to the registry, as the challenger")
    add("--experiment", metavar="NAME", help="the MLflow experiment")
    add("--no-report", action="store_false", dest="report", help="do not write the HTML report")
    add(
        "--no-real-example",
        action="store_false",
        dest="real_example",
        default=None,
        help="make up the input example, and show no rows in the report",
    )
    add_read_options(parser)


def _show_logged(result: Any) -> None:
    say(f"Logged {result.model_uri} in the run {result.run_id}. The folder is no longer needed.")


def _demo(args: argparse.Namespace) -> None:
    from imbtk.data.demo import demo_table
    from imbtk.data.io import write_table

    write_table([demo_table(args.rows, args.seed, raw=args.raw)], args.output)
    say(f"Wrote {args.rows:,} synthetic rows to {args.output}.")
