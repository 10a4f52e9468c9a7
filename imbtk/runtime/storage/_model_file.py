"""A model as a folder: `model.json`, and the files to which it points (see docs/architecture.md)."""

import copyreg
import json
import os
import platform
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from imbtk.core.errors import InputError, ModelError, redacted
from imbtk.data.schema import Schema
from imbtk.runtime.model import Model
from imbtk.runtime.storage._formats import MODEL
from imbtk.runtime.storage._objects import Packer, Unpacker
from imbtk.runtime.storage._plain import plain
from imbtk.runtime.storage._schema import describe_schema, restore_schema
from imbtk.runtime.storage._yaml import dump_recipe, load_yaml

_MANIFEST = "model.json"
_AS_JSON = ("threshold", "components", "evaluation", "guarantee", "settings", "card")
_AS_OBJECTS = ["calibration", "offsets", "out_of_fold", "timeline", "training_rows", "probes", "profile"]
_AS_OBJECTS += ["background"]
_LIBRARIES = ["imbtk", "numpy", "scipy", "pandas", "numba", "scikit-learn", "imbalanced-learn", "skops"]
_LIBRARIES += ["lightgbm", "xgboost", "xgboost-cpu", "torch", "optuna", "mlflow"]
#: How far a probe row's score may move. Another processor can change the last digits of a float32 sum.
_TOLERANCE = 1e-4
_URI_FORMS = "models:/NAME@ALIAS, models:/NAME/VERSION, models:/m-ID, runs:/RUN_ID/model, or a model's folder"


def write_model(model: Model, folder: Path) -> set[str]:
    """Write a model into a new folder. Return the top-level modules that its stored components need."""
    folder.mkdir(parents=True)
    manifest, packer = _described(model)
    modules = packer.write(folder)
    (folder / _MANIFEST).write_text(manifest, "utf-8")
    return modules


def read_model(folder: Path) -> Model:
    """Load a model, and check that it still scores its probe rows as it did."""
    try:
        manifest = MODEL.current(json.loads((folder / _MANIFEST).read_text("utf-8")), "This model")
        holds_components = manifest["objects"]["scorer"]["type"] == "components"
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise ModelError(f"{folder} holds no readable imbtk model: {error}") from error
    if holds_components:  # as models did before format 3
        from imbtk.components.migration import ComponentUnpacker

        return _restored(manifest, partial(ComponentUnpacker.read, folder))
    return _restored(manifest, partial(Unpacker.read, folder))


def _pickled(model: Model) -> tuple[Any, ...]:
    """A pickle holds the stored format. Other libraries' objects are left to pickle itself."""
    manifest, packer = _described(model)
    return unpickle_model, (manifest, packer.arrays, packer.foreign)


def unpickle_model(manifest: str, arrays: dict[str, Any], foreign: list[Any]) -> Model:
    return _restored(MODEL.current(json.loads(manifest), "This model"), partial(Unpacker, arrays, foreign))


# Every pickle names this function, so it is found under a path that never moves.
unpickle_model.__module__ = "imbtk.compat"
copyreg.pickle(Model, _pickled)


def _described(model: Model) -> tuple[str, Packer]:
    packer = Packer()
    manifest = {
        "environment": environment(component["distribution"] for component in model.components),
        **{name: plain(getattr(model, name)) for name in _AS_JSON},
        "recipe": dump_recipe(model.recipe),
        "schema": describe_schema(model.schema),
        "objects": {name: packer.encode(getattr(model, name)) for name in ("scorer", *_AS_OBJECTS)},
        "probe_scores": model.probe_scores().tolist(),
    }
    return json.dumps(MODEL.stamped(manifest)), packer


def _restored(manifest: dict[str, Any], open_objects: Callable[[], Unpacker]) -> Model:
    try:
        unpacker, schema = open_objects(), restore_schema(manifest["schema"])
        objects = {name: unpacker.decode(manifest["objects"].get(name)) for name in _AS_OBJECTS}
        model = Model(
            schema=schema,
            scorer=unpacker.scorer(manifest["objects"]["scorer"], schema, objects["probes"]),
            recipe=load_yaml(manifest["recipe"], limited=False),
            **{name: manifest[name] for name in _AS_JSON if name in manifest},
            **objects,
        )
        if "offsets" in manifest:  # where format 2 had them
            model.offsets = np.array(manifest["offsets"])
        if "matrix" in model.probes:
            model.schema = _with_known_missing(model)
        drift = np.abs(model.probe_scores() - manifest["probe_scores"]).max()
    except Exception as error:
        raise ModelError(f"The model cannot be loaded here: {error!r}. {_made_with(manifest)}") from error
    if not drift <= _TOLERANCE:
        raise ModelError(
            f"The model would predict differently here: its probe scores moved by {drift:.2g}. {_made_with(manifest)}"
        )
    return model


def _with_known_missing(model: Model) -> Schema:
    """Format 1 did not list the columns with missing values, so take them from the stage that imputed those."""
    schema, pipelines = model.schema, model.scorer.pipelines()[1]
    found = [known for pipeline in pipelines if (known := pipeline.steps[0].known_missing()) is not None]
    if schema.sparse:
        return schema.with_missing(max(found, key=len)) if found else schema
    places = [place for place, c in enumerate(c for c in schema.columns if c.width) for _ in range(c.width)]
    return schema.with_missing(
        {places[feature]: has_missing for known in found for feature, has_missing in known.items()}
    )


def environment(distributions: Iterable[str] = ()) -> dict[str, str]:
    """The versions of Python, and of those libraries and `distributions` that are installed."""
    versions = {"python": platform.python_version()}
    for name in (*_LIBRARIES, *distributions):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def _made_with(manifest: dict[str, Any]) -> str:
    then = manifest.get("environment", {})
    now = environment(name for name in then if name != "python")
    listed = (
        f"{name} {was}" + ("" if now.get(name) == was else f" (here: {now.get(name, 'absent')})")
        for name, was in then.items()
    )
    return f"It was made with {', '.join(listed)}."


def load_folder(folder: Path, uri: str) -> Model:
    """Load the model in a folder of imbtk's or of MLflow's. `uri` is what the user gave, and is used in messages."""
    own = folder / "data" / "imbtk_model" if (folder / "MLmodel").is_file() else folder
    if not (own / "model.json").is_file():
        raise no_model(f"at {uri!r}" if own == folder else f"that imbtk logged at {uri!r}")
    forbidden = os.environ.get("MLFLOW_ALLOW_MODEL_CODE_EXECUTION", "").lower() in ("false", "0")
    if forbidden and any(own.glob("*.skops")):
        raise ModelError(
            "This model names classes for the loader to import, and MLFLOW_ALLOW_MODEL_CODE_EXECUTION "
            "forbids that. If you trust the model, unset the variable."
        )
    return read_model(own)


def no_model(where: str) -> InputError:
    return InputError(redacted(f"There is no model {where}. Give {_URI_FORMS}."))
