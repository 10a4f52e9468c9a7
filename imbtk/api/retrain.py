"""`imbtk retrain`."""

from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from functools import wraps
from typing import Any

from imbtk.api._command import P, R, command, record_of
from imbtk.api._options import Origin
from imbtk.api._outcome import TrainResult
from imbtk.api._result import Progress
from imbtk.api.loading import load_model
from imbtk.api.train import train
from imbtk.core.errors import InputError, Note
from imbtk.data.cells import listing
from imbtk.data.history import check_related, related_tables, unit_of
from imbtk.data.io import ReadOptions, Table, as_tuple, is_database, read_table
from imbtk.runtime.model import Model
from imbtk.training.out_of_core import Resources, Scan, open_source
from imbtk.training.recipe import DIRECTIONS

#: These name several columns, and what the user gives is added to the model's.
_LISTS = ("drop", "categorical", "keep_case", "text")


def _none_unless_given(function: Callable[P, R]) -> Callable[P, R]:
    """The signature has `train`'s defaults. Those that a model can replace reach the function as None instead."""
    absent: Any = dict.fromkeys(("multiclass", "seed", "real_example", "skip_lines"))
    return wraps(function)(lambda *args, **given: function(*args, **absent | given))


@command
@_none_unless_given
def retrain(
    model: Any,
    data: Any,
    *,
    target: str | None = None,
    trials: int = 0,
    outer_folds: int | None = None,
    control: bool = True,
    resume: str | None = None,
    storage: str | None = None,
    study: str | None = None,
    positive: Any = None,
    negative: Any = None,
    multiclass: bool | None = False,
    drop: str | Iterable[str] = (),
    text: str | Iterable[str] = (),
    id: str | None = None,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    segment: str | Iterable[str] = (),
    prevalence: str | float | None = None,
    entity: str | Iterable[str] = (),
    label_delay: str | float | None = None,
    as_of: Any = None,
    age: str | None = None,
    related: Any = (),
    outcomes: Any = None,
    horizon: str | float | None = None,
    past: Any = None,
    ensembler: Any = None,
    learner: Any = None,
    sampler: Any = None,
    extractor: Any = None,
    splitter: Any = None,
    encoders: Mapping[str, Any] | None = None,
    encoder: Mapping[str, Any] | None = None,
    increasing: str | Iterable[str] = (),
    decreasing: str | Iterable[str] = (),
    pinned: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
    objective: str | None = None,
    timeout: float | None = None,
    holdout: float | None = None,
    test_data: Any = None,
    refit: bool = False,
    seed: int | None = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    memory: str | float | None = None,
    progress: Progress | None = None,
    register: str | None = None,
    experiment: str | None = None,
    report: bool = True,
    purpose: str | None = None,
    real_example: bool | None = True,
    table: str | None = None,
    query: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    date_format: Any = None,
    time_zone: str | None = None,
    missing: str | Iterable[str] | None = None,
    header_line: int | None = None,
    no_header: bool | None = None,
    header: bool | None = None,
    skip_lines: int | Iterable[int] | None = (),
    sheet: str | None = None,
    keep_case: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
) -> TrainResult:
    """Train a model's recipe again, on new rows.

    The threshold and the calibration are set anew. The columns' roles, the recipe, the seed and the options for
    reading come from the model unless they are given, whatever default is stated below. A list of columns that you
    give is added to the model's own list.

    Returns
    -------
    TrainResult
        The same fields as the result of `train`.

    Examples
    --------
    >>> import imbtk
    >>> first = imbtk.train(imbtk.demo_table(), target="fraud", objective="f2", trials=0)
    >>> imbtk.retrain(first.model_uri, imbtk.demo_table(seed=1)).objective
    'f2'
    """
    given = {
        name: value for name, value in locals().items() if value is not None and name not in ("model", "data")
    }
    given = {name: value for name, value in given.items() if name != "entity" or as_tuple(value)}
    source = model if isinstance(model, Model) else load_model(model)
    settings = _stored_settings(source, data, given)
    reading = record_of(ReadOptions, settings | given)
    opened = open_source(data, reading, record_of(Resources, given))
    rows = opened.head if isinstance(opened, Scan) else read_table(opened, reading)

    arguments = settings | _roles(source, given) | _events(source, rows, given) | given
    new, gone = _changed_columns(source, rows, arguments)
    for name, own in _lists(source, rows).items():
        arguments[name] = (*own, *as_tuple(given.get(name)), *(new if name == "drop" else ()))
    stored = source.schema.options
    formats = [pair for pair in stored.date_format if pair[0] not in gone]
    arguments |= {
        "missing": stored.missing + reading.missing,
        "date_format": (*formats, *reading.date_format),
    }
    notes, warnings = _remarks(rows, new, gone, {k: v for k, v in settings.items() if k in vars(reading)})
    made = source.history.names if source.history else ()
    recipe = source.recipe | {
        option: [
            name for name in source.recipe.get(option, ()) if name in made or rows.find(name) is not None
        ]
        for option in DIRECTIONS
    }
    origin = Origin(recipe, None if source is model else str(model), notes, warnings, [source])
    # With history, a table that fits now may yet have to be read in passes.
    data = opened if isinstance(opened, Scan) else data if source.history else rows
    return train(data, config=origin, **arguments)


def _stored_settings(model: Model, data: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The model's settings that still apply. Its query does only if a database is read, and no other is named."""
    replaced = {"segments", *given}
    if {"query", "table"} & replaced or not is_database(data):
        replaced |= {"query", "table"}
    return {name: value for name, value in model.settings.items() if name not in replaced}


def _changed_columns(model: Model, table: Table, arguments: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The table's columns that neither the model nor an argument names, and the model's inputs that it lacks."""
    schema = model.schema
    if schema.sparse or schema.by_position:
        return [], []
    named = [column.name for column in schema.columns]
    named += [
        arguments[r]
        for r in ("target", "id", "group", "time", "age", "weight")
        if arguments.get(r) is not None
    ]
    named += [*as_tuple(arguments.get("categorical")), *as_tuple(arguments.get("text"))]
    named += table.names(as_tuple(arguments.get("entity")), "entity")
    known = {table.find(name) for name in named}
    if arguments.get("target") is None:
        known.add(table.n_columns - 1)
    new = [name for at, name in enumerate(table.columns) if at not in known]
    return new, [name for name in schema.raw_inputs if table.find(name) is None]


def _remarks(
    table: Table, new: list[str], gone: list[str], reading: dict[str, Any]
) -> tuple[list[Note], list[Note]]:
    """The notes and the warnings on what was taken over from the model."""
    notes = []
    if new:
        text = (
            f"Left out, as the model's own table did not have them: {listing(new, 30)}. To learn from them, "
            "use train with the model as its `config=`."
        )
        notes.append(Note("new-columns-left-out", text))
    if carried := ", ".join(f"`{name}={value!r}`" for name, value in reading.items()):
        notes.append(Note("read-as-before", f"Read as the model's own table was, with {carried}."))
    lacks = f"{table.name} lacks {listing(gone, 30)}, so the new model does without."
    return notes, [Note("columns-gone", lacks)] if gone else []


def _roles(model: Model, given: dict[str, Any]) -> dict[str, Any]:
    """The positive label is named, as the other one may be the rarer by now."""
    schema, labels = model.schema, model.schema.labels
    stated = {name: getattr(schema.options, name) for name in ("decimal", "date_order", "time_zone")}
    roles = {
        name: value
        for name, value in vars(schema.roles).items()
        if name not in (*_LISTS, "encoded", "derived")
    }
    roles |= {"positive": labels.merged or labels.positive, "multiclass": bool(labels.classes)}
    # Naming the classes anew replaces the model's way of making them.
    if given.get("multiclass"):
        roles |= {"positive": None, "negative": None}
    elif "positive" in given:
        roles["multiclass"] = False
    return stated | roles


def _events(model: Model, table: Table, given: dict[str, Any]) -> dict[str, Any]:
    """The model's clock, label delay and horizon. Its other tables must be given again."""
    history, schema = model.history, model.schema
    clock = history.clock if history else schema.time_column

    def length(value: float | None) -> Any:
        return timedelta(value) if value is not None and clock and clock.kind == "date" else value

    if history is None:
        return {"label_delay": length(schema.roles.label_delay)}
    related, unit = related_tables(given.get("related")), unit_of(history.clock)
    check_related(history, related)
    has_delay = history.labels is not None or history.outcomes is not None
    events = {"label_delay": length(history.label_delay / unit if has_delay else None)}
    events["age"] = history.clock.name if history.own_clocks and "time" not in given else None
    if history.outcomes and ("outcomes" in given or table.find(given.get("target", history.target)) is None):
        if (outcomes := given.get("outcomes", related.get(history.outcomes.name))) is None:
            raise InputError(
                f"This model's label was made from {history.outcomes.name!r}. Give them with `outcomes=`."
            )
        events |= {"outcomes": outcomes, "horizon": length(history.outcomes.horizon / unit)}
    return events


def _lists(model: Model, table: Table) -> dict[str, list[str]]:
    """A column of categories stays one, even if its codes look like numbers in the new file."""
    schema = model.schema
    categories = [c.name for c in schema.columns if c.kind == "category" and c.width]
    # Whether an entity helps as a category is decided anew.
    categories = [n for n in categories if n not in schema.roles.entity or n in schema.options.categorical]
    texts = [c.name for c in schema.columns if c.kind == "text" and c.width]
    lists = (schema.roles.drop, categories, schema.options.keep_case, texts)
    return {
        option: [name for name in names if table.find(name) is not None]
        for option, names in zip(_LISTS, lists, strict=True)
    }
