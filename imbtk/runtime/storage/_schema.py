"""A schema's stored description. These lists are the format: a field that is not in them is not stored."""

from collections.abc import Mapping, Sequence
from typing import Any

from imbtk.data.history import History, with_tuples
from imbtk.data.io import ReadOptions
from imbtk.data.schema import ClassLabels, Column, Labels, Roles, Schema
from imbtk.runtime.storage._plain import plain

_COLUMN = ["name", "kind", "role", "categories", "keep_case", "decimal", "date_order", "parts", "typical"]
_COLUMN += ["fit_metadata", "unit", "offset", "complete", "optional", "derived"]
_COLUMN += ["date_format", "years", "zones", "zoned", "missing", "missing_code"]
_LABELS = ("positive", "negative", "others", "keep_case", "merged", "classes")
_ROLES = ["target", "positive", "negative", "drop", "id", "group", "time", "weight", "text", "entity"]
_ROLES += ["label_delay"]
_OPTIONS = ("decimal", "date_order", "keep_case", "categorical", "date_format", "time_zone", "missing")


def describe_schema(schema: Schema) -> dict[str, Any]:
    def given(record: Any, names: Sequence[str], blank: Any = None) -> dict[str, Any]:
        values = {name: getattr(record, name) for name in names}
        return plain({k: v for k, v in values.items() if v not in (None, (), getattr(blank, k, None))})

    sparse = {"sparse_offsets": plain(schema.sparse_offsets), "sparse_gaps": plain(schema.sparse_gaps)}
    return {
        "columns": [given(column, _COLUMN, Column) for column in schema.columns],
        "labels": given(schema.labels, _LABELS),
        "roles": given(schema.roles, _ROLES),
        "options": given(schema.options, _OPTIONS),
        "sparse_width": schema.sparse_width,
        "by_position": schema.by_position,
        "encoding": schema.encoding,
        **({"respelled": True} if schema.respelled else {}),
        **(sparse if schema.sparse else {}),
        **given(schema, ["cost"]),
        **({"history": schema.history.describe()} if schema.history else {}),
    }


def restore_schema(stored: Mapping[str, Any]) -> Schema:
    labels = with_tuples(stored["labels"])
    return Schema(
        tuple(Column(**with_tuples(column)) for column in stored["columns"]),
        ClassLabels(None, None, **labels) if "classes" in labels else Labels(**labels),
        Roles(**stored["roles"]),
        ReadOptions(**stored["options"]),
        stored["sparse_width"],
        stored["by_position"],
        stored["encoding"],
        tuple(map(tuple, stored.get("sparse_offsets", ()))),
        None if stored.get("sparse_gaps") is None else tuple(stored["sparse_gaps"]),
        cost=stored.get("cost"),
        respelled=stored.get("respelled", False),
        history=History.restore(stored["history"]) if "history" in stored else None,
    )
