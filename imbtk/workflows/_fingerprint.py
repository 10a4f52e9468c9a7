"""Tells whether two runs have the same data and settings. Runs store it, so the same job must give the same one for good."""

import hashlib

from imbtk.recipe import Recipe
from imbtk.storage import describe_schema
from imbtk.workflows._training_data import TrainingData

_FIRST_OPTIONS = "encoding separator decimal header_line skip_lines sheet date_order keep_case categorical"


def fingerprint(training: TrainingData, recipe: Recipe) -> dict[str, str]:
    # The digest covers whatever else decides which rows are read.
    lines = ", ".join(
        f"{name}={getattr(training.options.reading, name)!r}" for name in _FIRST_OPTIONS.split()
    )
    settings = {
        "data": training.digest,
        "columns": {"format": 1, **describe_schema(training.data.schema)},
        "seed": training.workspace.seed,
        "evaluation": training.setting,
        "recipe": recipe.to_dict(),
        "trials": training.options.budget.n_trials,
    }
    texts = {name: repr(value) for name, value in settings.items()} | {"lines": f"ReadOptions({lines})"}
    order = ("data", "columns", "lines", "seed", "evaluation", "recipe", "trials")
    return {name: hashlib.sha256(texts[name].encode()).hexdigest()[:12] for name in order}
