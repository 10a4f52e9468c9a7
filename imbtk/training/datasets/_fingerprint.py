"""Tells whether two runs have the same data and settings. Runs store the fingerprint, so it must never change."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from imbtk.data.cells import tidy
from imbtk.data.schema import ENCODING
from imbtk.runtime.storage import describe_schema
from imbtk.training.datasets._job import TrainingJob
from imbtk.training.recipe import ENCODER_SLOTS, Recipe

_FIRST_OPTIONS = "encoding separator decimal header_line skip_lines sheet date_order keep_case categorical"
_FIRST_SCHEMA = "columns labels roles options sparse_width by_position"
_FIRST_COLUMN = "name kind role categories keep_case decimal date_order parts typical"
_SEARCHED_LATER = {"imbtk:bagging_rusboost": ("ensembler.n_rounds", "ensembler.learning_rate")}


def encoding_to_use(begun: Mapping[str, str] | None) -> int:
    """Choose the rules for reading and splitting rows. A job that is resumed keeps those in its fingerprint, `begun`."""
    stated = str(ENCODING) if begun is None else begun.get("encoding", "1")
    is_digest = len(stated) == 12  # a comparison of 0.2 stored only a digest of it
    return 2 if is_digest else min(ENCODING, int(stated))


def describe_recipe(recipe: Recipe) -> dict[str, Any]:
    """Describe a recipe for a fingerprint. A new number of the recipe's format must not change the digest."""
    return recipe.to_dict() | {"format": 2}


def fingerprint(job: TrainingJob, recipe: Recipe, stated: Collection[str] = ()) -> dict[str, str]:
    """A digest of each setting. `stated` names the slots of the recipe that the user filled."""
    # The digest covers whatever else decides which rows are read.
    lines = ", ".join(f"{name}={getattr(job.options.reading, name)!r}" for name in _FIRST_OPTIONS.split())
    encoding = job.dataset.schema.encoding
    columns, content = describe_schema(job.dataset.schema), describe_recipe(recipe)
    columns = _tidied(columns) if encoding < 3 else columns
    if encoding == 1:
        columns, content = _first_schema(columns), _first_recipe(recipe, stated)
    prevalence = job.options.true_prevalence
    settings = {
        "data": job.dataset.digest,
        "columns": {"format": 1, **columns},
        "seed": job.fitter.seed,
        "evaluation": job.scheme.setting if prevalence is None else (job.scheme.setting, prevalence),
        "recipe": content,
        "trials": job.options.budget.n_trials,
    }
    texts = {name: repr(value) for name, value in settings.items()} | {"lines": f"ReadOptions({lines})"}
    order = ("data", "columns", "lines", "seed", "evaluation", "recipe", "trials")
    digests = {name: hashlib.sha256(texts[name].encode()).hexdigest()[:12] for name in order}
    return digests if encoding == 1 else digests | {"encoding": str(encoding)}


def _tidied(value: Any) -> Any:
    """Normalise names, categories and labels, as imbtk 0.1 and 0.2 did."""
    if isinstance(value, dict):
        return {name: _tidied(each) for name, each in value.items()}
    if isinstance(value, list):
        return [*map(_tidied, value)]
    return tidy(value) if isinstance(value, str) else value


def _first_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema with only the fields that imbtk 0.1 had."""
    columns = [{k: v for k, v in each.items() if k in _FIRST_COLUMN.split()} for each in schema["columns"]]
    return {name: schema[name] for name in _FIRST_SCHEMA.split()} | {"columns": columns}


def _first_recipe(recipe: Recipe, stated: Collection[str]) -> dict[str, Any]:
    """The recipe without the defaults that were added after imbtk 0.1."""
    slots = {kind: slot for kind, slot in recipe.slots.items() if kind in stated or kind not in ENCODER_SLOTS}
    pinned = {key: value for key, value in recipe.pinned.items() if (key, value) != ("pairs", 0)}
    content = replace(recipe, slots=slots, pinned=pinned).to_dict()
    for key in set(_SEARCHED_LATER.get(content["ensembler"], ())) - recipe.search.keys():
        content["search"].pop(key, None)
    return content | {"format": 1}
