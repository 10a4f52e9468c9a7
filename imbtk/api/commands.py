"""Every command and every option, declared once.

The flags, `--help`, the documentation of the functions' parameters and the switches of `mlflow run` are made from
these tables. Tests hold the functions' signatures, MLproject and docs/commands.md to them. This module imports
no library, so that `imbtk --help` is quick.
"""

from dataclasses import dataclass, replace
from typing import Any

#: The default of an option that must be given.
REQUIRED: Any = object()


@dataclass(frozen=True)
class Option:
    """A parameter of a command's function, and its flag."""

    name: str
    #: As the documentation gives it. "int" and "float" convert the flag's text, and "bool" makes a switch.
    type: str
    #: What `--help` calls the value. "A..." takes several values at once, and "{a,b}" only those two.
    metavar: str
    #: It names other options as messages do. That of a switch that is on by default starts with an imperative.
    help: str
    default: Any = None
    #: The flag's name, where it is not the parameter's. None for a parameter that only Python has.
    spelling: str | None = ""

    @property
    def flag(self) -> str | None:
        name = self.spelling or ("no-" if self.default is True else "") + self.name.replace("_", "-")
        return None if self.spelling is None else f"--{name}"

    @property
    def repeatable(self) -> bool:
        return "list" in self.type or self.type == "dict"


@dataclass(frozen=True)
class Command:
    """What a command does, its positional arguments, and its options under the headings of `--help`."""

    summary: str
    arguments: list[Option]
    groups: dict[str, list[Option]]

    @property
    def options(self) -> list[Option]:
        return [*self.arguments, *(option for group in self.groups.values() for option in group)]


_NAMES, _TABLE = "str or list of str", "path or data frame"

# fmt: off
_DATA = Option("data", _TABLE, "DATA",
               "The table: CSV, Parquet, Excel, JSON Lines, ARFF, KEEL, LIBSVM, .npz, or a database's URL.", REQUIRED)
_MODEL = Option("model", "str or model", "MODEL_URI",
                "A model's URI, such as models:/NAME@champion, or its folder. In Python, also a model.", REQUIRED)
_NAME = Option("name", "str", "NAME", "The name of the registered model.", REQUIRED)
_TRIALS = Option("trials", "int", "N", "How many sets of parameters to try. With 0, nothing is tuned.", 30)
_RETRIALS = replace(_TRIALS, default=0, help="With 0, the model's parameters are kept. Otherwise tuning starts there.")
_SEED = Option("seed", "int", "N", "The random seed. The same seed gives the same result.", 0)
_MEMORY = Option("memory", "str or float", "SIZE",
                 "The memory for one process, such as 2GB. The default is 80% of the machine's. A larger table is "
                 "read piece by piece.")
_SCHEDULER = Option("scheduler", "str", "ADDRESS", "The address of a Dask scheduler, whose workers do the work.")
_REGISTER = Option("register", "str", "NAME",
                   "Add the model to MLflow's registry under this name. The new version gets the alias challenger.")
_EXPERIMENT = Option("experiment", "str", "NAME", "The MLflow experiment in which the run is logged.")
_REPORT = Option("report", "bool", "", "Write the HTML report.", True)
_PURPOSE = Option("purpose", "str", "TEXT", "What the model is for, in your words. The validation report shows it.")
_BASELINE = Option("control", "bool", "", "Fit untuned LightGBM as a baseline.", True)
_RESUME = Option("resume", "str", "RUN_ID", "Continue an interrupted run. Give the same data and options.")
_PROGRESS = Option("progress", "callable", "",
                   "Called with the stage, the steps done in it, and their total (0 while unknown).", spelling=None)

_READING = {"reading the data": [
    Option("table", "str", "NAME", "The table to read, where the data is a database's URL."),
    Option("query", "str", "SQL", "The query that gives the rows, where the data is a database's URL."),
    Option("format", "str", "NAME", "The format of a file whose suffix does not tell it, such as csv or parquet."),
    Option("encoding", "str", "NAME", "The encoding of a text file that is not UTF-8, such as cp1252."),
    Option("separator", "str", "CHAR", "The character between the fields, or 'tab'. It is inferred unless given."),
    Option("decimal", "str", "CHAR", "The decimal mark, '.' or ',', where the numbers could have either."),
    Option("date_order", "str", "{dmy,mdy,ymd}", "The order of day, month and year, where the dates are ambiguous."),
    Option("date_format", "list of str, or a dict of formats", "COL=FORMAT",
           "How a column's dates are written, in the codes of Python's strptime, such as born=%Y%m%d."),
    Option("time_zone", "str", "ZONE", "The local time zone, such as Asia/Tokyo. Times without a zone are in it."),
    Option("missing", _NAMES, "WORD", "A word or a number that stands for a missing value, such as -999."),
    Option("header_line", "int", "N", "The line with the column names. Lines count from 1."),
    Option("no_header", "bool", "", "The first line is data, and the columns have no names."),
    Option("header", "bool", "", "False is the same as `no_header=True`.", spelling=None),
    Option("skip_lines", "int or list of int", "N", "Lines to leave out, such as totals.", (), "skip-line"),
    Option("sheet", "str or int", "NAME", "The sheet to read from an Excel workbook."),
    Option("keep_case", _NAMES, "COL", "Columns in which values that differ only in case stay distinct.", ()),
    Option("categorical", _NAMES, "COL", "Columns to read as categories, even if they look like numbers or ids.", ()),
]}
_COLUMNS = [
    Option("target", "str", "COL", "The column with the labels. The default is the last column."),
    Option("positive", "label or list", "LABEL", "The label of the rare class, or several labels to treat as one. "
           "The default is the rarer label."),
    Option("negative", "label", "LABEL", "The negative class among more than two labels, or 'rest' for all others."),
    Option("multiclass", "bool", "", "Predict every label as a class of its own, in place of two classes.", False),
    Option("drop", _NAMES, "COL", "Columns to leave out.", ()),
    Option("text", _NAMES, "COL", "Columns to read as free text, even if they do not look like it.", ()),
    Option("id", "str", "COL", "The column that identifies a row. It is not a feature."),
    Option("group", "str", "COL", "Rows with the same value in this column stay on one side of every split."),
    Option("time", "str", "COL", "The column with each row's time. Each split then tests on the later rows."),
    Option("weight", "str", "COL", "The column with each row's weight."),
    Option("prevalence", "str or float", "SHARE",
           "The true fraction of positives, such as 0.1% or 0.001, for a table that was sampled by class."),
]
_RELATED = Option("related", "list of paths, or a dict of tables", "[NAME=]FILE",
                  "Another table about the same entities, such as an error log. A row's features use only what "
                  "that table held at the row's time.", ())
_PAST = Option("past", _TABLE, "FILE", "Earlier events, from which the history is computed. They are not scored.")
_OUTCOMES = Option("outcomes", _TABLE, "FILE",
                   "A table of events, such as failures, from which the label is made. A row is positive if its "
                   "entity has such an event within the horizon.")
_HISTORY = {"for a model with history": [_PAST, _RELATED]}
_EVENTS = [
    Option("entity", _NAMES, "COL",
           "The column that identifies a card, machine or patient. Each row gets features from the earlier events "
           "of its entity. A,B names several columns.", ()),
    Option("label_delay", "str or float", "DELAY",
           "How long after an event its label is known, such as 7d. With a numeric time, give a number."),
    Option("as_of", "str or float", "DATE",
           "When the table was exported, which decides whose labels have arrived. "
           "The default is the latest time in the table or its outcomes."),
    Option("age", "str", "COL",
           "Use this in place of `time=` if time is counted separately for each entity, as in an engine's cycles. "
           "Each entity then stays on one side of every split."),
    _RELATED,
    _OUTCOMES,
    Option("horizon", "str or float", "PERIOD", "How far ahead an outcome makes a row positive, such as 7d."),
    _PAST,
]
_WEIGHT = Option("weight", "str", "COL",
                 "The column that says how many rows each labelled row counts for, such as audit_weight.")
_SEGMENT = Option("segment", _NAMES, "COL",
                  "Also give the metrics for each value of this column, or for each quartile if it has over 10 "
                  "distinct numbers. A model remembers the segments that it was trained with.", ())
_RECIPE = [
    Option("ensembler", "str or object", "NAME",
           "The method that fits and combines learners. The default is bagging_rusboost, or single with a sampler."),
    Option("learner", "str or object", "NAME",
           "The classifier that the ensembler fits. Each ensembler has its own default."),
    Option("sampler", "str or object", "NAME", "The method that resamples the training rows, such as smote."),
    Option("extractor", "str or object", "NAME", "The method that makes new features from the columns, such as pca."),
    Option("splitter", "str or object", "NAME", "How the folds are drawn. The default respects `time=` or `group=`."),
    Option("encoders", "dict", "COL=NAME",
           "The encoder for one column, or for all category, text, date or number columns.", None, "encoder"),
    Option("encoder", "dict", "", "Another name for `encoders`.", spelling=None),
    Option("increasing", _NAMES, "COL", "Columns in which a higher value must never lower the probability.", ()),
    Option("decreasing", _NAMES, "COL", "Columns in which a higher value must never raise the probability.", ()),
    Option("pinned", "dict", "KEY=VALUE", "Fix a parameter, such as ensembler.n_estimators=5.", None, "set"),
    Option("search", "dict", "KEY=LOW..HIGH",
           "The values to try for a parameter: a range, or choices (KEY=A,B,C). In Python, (low, high) or a list."),
    Option("objective", "str", "O",
           "What to optimise. Give a metric: g_mean, f1, f2, balanced_accuracy, mcc, average_precision or roc_auc. "
           "Or a minimum: 'recall>=0.9' or 'precision>=0.5', with an optional confidence as in 'recall>=0.9@95%'. "
           "Or the costs of a miss and a false alarm: cost=50:1 or cost=COL:5. "
           "Or how many rows to flag: top=2%, or top=100/1d for 100 a day. With `multiclass=True`: "
           "balanced_accuracy, macro_f1 or g_mean. The default is g_mean, or balanced_accuracy with `multiclass=True`."),
]
_RUNNING = [
    Option("timeout", "float", "S", "The seconds allowed for tuning or, with the ensembler auto, for the whole fit."),
    Option("holdout", "float", "SHARE", "The fraction of rows that is kept back for evaluation. The default is 0.2."),
    Option("test_data", _TABLE, "FILE", "A table on which to evaluate the model, in place of a holdout."),
    Option("refit", "bool", "", "After scoring the holdout, fit the same recipe on all rows and log that model.", False),
    Option("jobs", "int", "N", "The number of threads. With -1, every core is used.", -1),
    _SEED, _SCHEDULER, _MEMORY, _BASELINE, _RESUME, _PROGRESS,
]
_LOGGING = [
    _REGISTER, _EXPERIMENT, _REPORT, _PURPOSE,
    Option("real_example", "bool", "", "Show real rows in the model's input example and in the report.", True),
]
_JOB = {"columns": _COLUMNS, "events over time": _EVENTS, "recipe (see imbtk plugins list)": _RECIPE,
        "running": _RUNNING, "logging": _LOGGING}
_STUDY = [
    Option("outer_folds", "int", "N", "Evaluate by nested cross-validation with this many folds, not on a holdout."),
    Option("storage", "str", "URL", "The database of an Optuna study, through which several processes tune together."),
    Option("study", "str", "NAME", "The name of that shared study."),
]

COMMANDS = {
    "train": Command("tune a model on a table, and log it", [_DATA], _JOB | {"columns": [*_COLUMNS, _SEGMENT], "tuning": [
        Option("config", "path, dict or model", "RECIPE", "A recipe file or a model's URI. Other options override it."),
        _TRIALS, *_STUDY,
    ]} | _READING),
    "retrain": Command("train a model's recipe on new rows, with its settings as the defaults", [_MODEL, _DATA],
                       _JOB | {"columns": [*_COLUMNS, _SEGMENT], "tuning": [_RETRIALS, *_STUDY]} | _READING),
    "compare": Command("rank recipes on one table or across several", [
        replace(_DATA, type=f"{_TABLE}, or a list or a dict of them", metavar="DATA...",
                help="One table, or several. Several have no holdout and no final fit."),
    ], _JOB | {"comparing": [
        Option("vary", "dict", "KIND=A,B", "Components of one kind to compare, such as sampler=none,smote."),
        Option("config", "path, dict or model, or a list of them", "RECIPE...",
               "Recipe files or models' URIs. With neither this nor `vary=`, a default list is compared.", ()),
        replace(_TRIALS, default=5),
        Option("outer_folds", "int", "N", "The number of folds that rank the recipes.", 5),
        Option("repeats", "int", "N", "How many times those folds are drawn anew.", 1),
        Option("holdout", "bool", "", "Keep a holdout, on which the winner is evaluated.", True),
        Option("final_fit", "bool", "", "Train the winner.", True),
        Option("export", "path or list of paths", "FILE",
               "Files for each fold's metrics (.csv), LaTeX tables (.tex) or the plot of ranks (.png, .pdf, .svg)."),
    ]} | _READING),
    "backtest": Command("simulate regular retraining on past data, and measure each period", [_DATA], {"periods": [
        Option("every", "str or float", "PERIOD", "How often to retrain: 6h, 1d, 1w, 1m, 1q, 1y, or a number.", REQUIRED),
        Option("start", "str or float", "DATE",
               "Where the first scored period starts. The default is the first with enough positives before it."),
    ], "columns": [*_COLUMNS, _SEGMENT], "events over time": _EVENTS,
       "recipe (see imbtk plugins list)": _RECIPE, "running": [
        Option("config", "path, dict or model", "RECIPE", "A recipe file or a model's URI. Other options override it."),
        replace(_TRIALS, default=0, help="How many sets of parameters to try in each period. 0 tunes nothing."),
        *(option for option in _RUNNING if option.name in ("timeout", "jobs", "seed", "scheduler", "memory", "progress")),
    ], "logging": [_EXPERIMENT, _REPORT]} | _READING),
    "log": Command("log a result that was saved in a folder because MLflow could not be reached", [
        Option("folder", "path", "FOLDER", "The folder in which the result was saved.", REQUIRED),
    ], {}),
    "demo": Command("write a synthetic table to try imbtk on; its label is `fraud`", [
        Option("output", "path", "FILE", "The file to write.", REQUIRED),
    ], {"the table": [
        Option("rows", "int", "N", "The number of rows.", 2000), _SEED,
        Option("raw", "bool", "", "Add a category with many values, and free text.", False),
        Option("events", "bool", "", "Write payments over time, each with a card and a terminal.", False),
    ]}),
    "predict": Command("score a table with a model", [_MODEL, _DATA], {"scoring": [
        Option("output", "path", "FILE",
               "Write the result to this file, to FOLDER/ as Parquet parts, or with '-' to standard output. Unless "
               "it is given, the command prints CSV and the function returns a data frame."),
        Option("keep", _NAMES, "COL", "Input columns to copy into the result, such as an id. A,B names several.", ()),
        Option("score_threshold", "float", "X", "Flag rows with a higher score, in place of the model's threshold."),
        Option("probability_threshold", "float", "P", "Flag rows with a higher probability than this instead."),
        Option("top", "int or str", "N",
               "Flag just this many rows, or a percentage such as 5%, rounded up. They are those with the highest "
               "score or, under cost=COLUMN:5, the highest expected loss. In a tie, the earlier row is flagged. "
               "100/1d flags 100 rows, or entities, in each day."),
        Option("reasons", "int", "N",
               "Give this many reasons for each row. A reason is a column that raised the row's probability. They "
               "appear as reason_1, reason_1_value, reason_1_effect and so on. A worklist has up to 3 unless this "
               "is given."),
        Option("worklist", "bool", "",
               "Give only the flagged rows, the most urgent first, with their rank and their reasons. Without "
               "`keep=`, each also gets its row number.", False),
        Option("audit", "int", "N",
               "Add this many unflagged rows, drawn at random, to the worklist, and a column audit_weight."),
        _SCHEDULER, _PROGRESS,
    ]} | _HISTORY | _READING),
    "serve": Command("score rows over HTTP, and switch to each new champion", [_MODEL], {"listening": [
        Option("port", "int", "N", "The port to listen on.", 8000),
        Option("host", "str", "ADDRESS",
               "The address to listen on. If other machines can reach it, you must set the environment variable "
               "IMBTK_SERVE_TOKEN to a bearer token.", "127.0.0.1"),
        Option("allow_anonymous", "bool", "", "Let other machines connect without a token.", False),
        Option("log", "path", "FOLDER", "Keep the inputs, scores and labels in this folder, as Parquet parts."),
        Option("poll", "float", "S", "How many seconds to wait between checks for a new version.", 5.0),
    ], "for a model with history": [
        Option("state", "str", "PATH_OR_URL", "Where the entities' history is kept: a SQLite file, or a redis:// URL."),
        _PAST, _RELATED,
    ]}),
    "evaluate": Command("measure a model on labelled rows", [_MODEL, _DATA],
                        {"columns": [_WEIGHT, _SEGMENT], "for a model with history": [_PAST, _RELATED, _OUTCOMES],
                         "running": [_MEMORY, _SCHEDULER], "the validation report": [
        Option("report", "path or bool", "FILE.html",
               "Write the validation report to this file. In Python, True logs it with a new run instead."),
        replace(_PURPOSE, help="What the model is for, as the report should state it. The default is the purpose "
                               "that was given in training."),
    ]} | _READING),
    "rethreshold": Command("set a model's threshold for another objective or another population", [
        Option("model_uri", "str", "MODEL_URI", "A model's URI, such as models:/NAME@champion, or its folder.", REQUIRED),
    ], {"the new model": [
        Option("objective", "str", "O", "What the threshold optimises, such as f2. The default is the model's objective."),
        Option("data", _TABLE, "FILE",
               "Labelled rows of the new population, on which the calibration and the threshold are set."),
        Option("prevalence", "str or float", "SHARE", "The fraction of positives in the new population, such as 0.1%."),
        _WEIGHT,
        replace(_REGISTER, help="The registered model that gets the copy. The default is the one that the URI names."),
        _EXPERIMENT,
    ], "for a model with history": [_PAST, _RELATED, _OUTCOMES]} | _READING),
    "export": Command("write a model as one ONNX file, or an additive model as a scorecard", [
        _MODEL, Option("path", "path", "FILE", "The file to write: FILE.onnx, or FILE.csv for a scorecard.", REQUIRED),
    ], {}),
    "monitor": Command("look for drift in new rows; exits with 3 on an alert", [_MODEL, _DATA], {"monitoring": [
        Option("labels", _TABLE, "FILE", "A table of ids and their labels. By default, labels in the data are used."),
        Option("id", "str", "COL", "The column that joins `labels=` to the rows. The default is the model's id column."),
        Option("every", "str or float", "PERIOD", "Also check each period: 6h, 1d, 1w, 1m, 1q, 1y, or a number."),
        Option("time", "str", "COL", "The column that `every=` divides. The default is the model's time column."),
        Option("reference", _TABLE, "FILE", "Rows to compare with, in place of the model's summary of its training data."),
        Option("ignore", _NAMES, "COL", "Columns that raise no alert.", ()),
        _WEIGHT, _SEGMENT, _EXPERIMENT, _REPORT, _SCHEDULER,
    ]} | _HISTORY | _READING),
    "promote": Command("make a version the champion, if it is better", [_NAME], {"the decision": [
        Option("version", "int or str", "V", "The candidate: a number, an alias such as challenger, or latest.", REQUIRED),
        replace(_DATA, help="Labelled rows. Rows and groups that either model was trained on are left out."),
        _WEIGHT, _SEGMENT,
        Option("force", "str", "REASON", "Promote even if checks fail. This reason is recorded."),
        Option("dry_run", "bool", "", "Show the decision, but change and record nothing.", False),
    ], "gates": [
        Option("objective", "str", "O", "What the models are compared by. The default is the champion's objective."),
        Option("require", _NAMES, "BOUND",
               "A bound that the candidate must meet, such as 'recall>=0.8'. If there is no champion yet, you must "
               "give at least one.", ()),
        Option("confidence", "float", "C", "How sure the test must be that the candidate is better.", 0.95),
        Option("margin", "float", "M", "Also accept a candidate whose objective is worse by less than this.", 0.0),
        Option("min_positives", "int", "N", "With fewer positives among the scored rows, the candidate is refused.", 30),
        Option("allow_new_columns", "bool", "", "Accept a candidate that needs columns that the champion does not.", False),
        Option("keep_seen_rows", "bool", "", "Also score the rows and groups that a model was trained on.", False),
    ], "for a model with history": [_PAST, _RELATED, _OUTCOMES]} | _READING),
    "rollback": Command("restore the previous champion", [_NAME], {"the decision": [
        Option("reason", "str", "TEXT", "Why it is restored. This is recorded with the decision."),
    ]}),
    "history": Command("list promotions, refusals and rollbacks", [_NAME], {}),
}
# fmt: on
