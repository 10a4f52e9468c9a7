"""Tells whether two runs have the same data and settings. Runs store it, so the same job must give the same one for good."""

import hashlib
from collections.abc import Mapping
from typing import Any

from imbtk.api._training_data import TrainingData
from imbtk.runtime.storage import describe_schema
from imbtk.training.recipe import Recipe, Spec

_FIRST_OPTIONS = "encoding separator decimal header_line skip_lines sheet date_order keep_case categorical"
_FIRST_SCHEMA = "columns labels roles options sparse_width by_position"
_FIRST_COLUMN = "name kind role categories keep_case decimal date_order parts typical"


def encoding_to_use(spec: Spec, begun: Mapping[str, str] | None) -> int:
    """A job that was `begun` earlier, with that fingerprint, goes on under its rules."""
    return spec.encoding if begun is None else min(spec.encoding, int(begun.get("encoding", 1)))


def fingerprint(training: TrainingData, recipe: Recipe) -> dict[str, str]:
    # The digest covers whatever else decides which rows are read.
    lines = ", ".join(
        f"{name}={getattr(training.options.reading, name)!r}" for name in _FIRST_OPTIONS.split()
    )
    columns, content = describe_schema(training.data.schema), recipe.to_dict()
    if recipe.encoding == 1:
        columns, content = _as_first_stored(columns, content)
    settings = {
        "data": training.digest,
        "columns": {"format": 1, **columns},
        "seed": training.workspace.seed,
        "evaluation": training.setting,
        "recipe": content,
        "trials": training.options.budget.n_trials,
    }
    texts = {name: repr(value) for name, value in settings.items()} | {"lines": f"ReadOptions({lines})"}
    order = ("data", "columns", "lines", "seed", "evaluation", "recipe", "trials")
    digests = {name: hashlib.sha256(texts[name].encode()).hexdigest()[:12] for name in order}
    return digests if recipe.encoding == 1 else digests | {"encoding": str(recipe.encoding)}


def _as_first_stored(schema: dict[str, Any], recipe: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    columns = [
        {k: v for k, v in column.items() if k in _FIRST_COLUMN.split()} for column in schema["columns"]
    ]
    return (
        {name: schema[name] for name in _FIRST_SCHEMA.split()} | {"columns": columns},
        {name: value for name, value in recipe.items() if name != "encoding"} | {"format": 1},
    )
