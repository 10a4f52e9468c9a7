"""`imbtk retrain`."""

from dataclasses import fields
from inspect import signature
from typing import Any

from imbtk.api._options import Origin, show_options
from imbtk.api._outcome import TrainResult
from imbtk.api.loading import load_model
from imbtk.api.train import train
from imbtk.core.errors import InputError
from imbtk.data.cells import listing
from imbtk.data.io import ReadOptions, Table, as_tuple, is_database, read_table
from imbtk.runtime.model import Model
from imbtk.training.out_of_core import Resources, Scan, open_source

#: These name several columns, and what the user gives is added to the model's.
_LISTS = ("drop", "categorical", "keep_case", "text")


def retrain(model: Any, data: Any, *, trials: int = 0, **given: Any) -> TrainResult:
    """Train a model's recipe on new rows, with its roles and reading options.

    The threshold and the calibration are set anew. Any argument of `train` but `config` overrides the model's.

    Parameters
    ----------
    model : str or model
        A model's URI, or a loaded model.
    data : path or data frame
    trials : int, default=0
        0 keeps the parameters that the model's study found; more tunes again, starting from them.
    register : str, optional
        The registered model that gets the result as its challenger.

    Returns
    -------
    TrainResult

    Examples
    --------
    >>> import imbtk
    >>> first = imbtk.train(imbtk.demo_table(), target="fraud", objective="f2", trials=0)
    >>> imbtk.retrain(first.model_uri, imbtk.demo_table(seed=1)).objective
    'f2'
    """
    if "config" in given:
        raise InputError("retrain takes the model's own recipe. For another, use train with `config=`.")
    source = model if isinstance(model, Model) else load_model(model)
    given = {name: value for name, value in given.items() if value is not None}
    reading = signature(ReadOptions).parameters
    settings = {name: value for name, value in source.settings.items() if name not in given}
    if {"query", "table"} & set(given) or not is_database(data):
        settings = {name: value for name, value in settings.items() if name not in ("query", "table")}
    options = ReadOptions(**{k: v for k, v in (settings | given).items() if k in reading})
    resources = Resources(**{item.name: given[item.name] for item in fields(Resources) if item.name in given})
    data = open_source(data, options, resources)
    table = data.head if isinstance(data, Scan) else read_table(data, options)

    arguments = settings | _roles(source)
    # Naming the classes anew replaces the model's way of making them.
    if given.get("multiclass"):
        arguments |= {"positive": None, "negative": None}
    elif "positive" in given:
        arguments["multiclass"] = False
    arguments |= given
    notes, warnings = [], []
    known = {table.find(column.name) for column in source.schema.columns}
    named = [arguments.get(role) for role in ("target", "id", "group", "time", "weight")]
    named += [*as_tuple(given.get("categorical")), *as_tuple(given.get("text"))]
    known |= {table.find(name) for name in named if name is not None}
    by_name = not (source.schema.sparse or source.schema.by_position)
    if arguments.get("target") is None:
        known.add(table.n_columns - 1)
    new = [name for at, name in enumerate(table.columns) if at not in known] if by_name else []
    if new:
        notes.append(
            f"Left out, as the model's own table did not have them: {listing(new, 30)}. To learn from them, "
            "use train with the model as its `config=`."
        )
    if by_name and (gone := [name for name in source.schema.inputs if table.find(name) is None]):
        warnings.append(f"{table.name} lacks {listing(gone, 30)}, so the new model does without.")
    for name, own in _lists(source, table).items():
        arguments[name] = (*own, *as_tuple(given.get(name)), *(new if name == "drop" else ()))
    if carried := [f"`{name}={value!r}`" for name, value in settings.items() if name in reading]:
        notes.append(f"Read as the model's own table was, with {', '.join(carried)}.")
    origin = Origin(source.recipe, None if source is model else str(model), notes, warnings)
    return train(data if isinstance(data, Scan) else table, config=origin, trials=trials, **arguments)


show_options(retrain)


def _roles(model: Model) -> dict[str, Any]:
    """The positive label is named, as the other one may be the rarer by now."""
    schema, labels = model.schema, model.schema.labels
    stated = {name: getattr(schema.options, name) for name in ("decimal", "date_order")}
    roles = {name: value for name, value in vars(schema.roles).items() if name not in _LISTS}
    return stated | roles | {"positive": labels.merged or labels.positive, "multiclass": bool(labels.classes)}


def _lists(model: Model, table: Table) -> dict[str, list[str]]:
    """A column of categories stays one, even if its codes look like numbers in the new file."""
    schema = model.schema
    categories = [c.name for c in schema.columns if c.kind == "category" and c.width]
    texts = [c.name for c in schema.columns if c.kind == "text" and c.width]
    lists = (schema.roles.drop, categories, schema.options.keep_case, texts)
    return {
        option: [name for name in names if table.find(name) is not None]
        for option, names in zip(_LISTS, lists, strict=True)
    }
