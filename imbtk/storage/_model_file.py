"""A model as a folder: `model.json`, and the files to which it points (see docs/architecture.md)."""

import json
import platform
from collections.abc import Iterable
from dataclasses import fields
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.errors import ModelError
from imbtk.model import Model
from imbtk.schema import Schema
from imbtk.storage._objects import Packer, Unpacker

MODEL_FORMAT = 1
_MANIFEST = "model.json"
_AS_JSON = ("threshold", "recipe", "components", "evaluation")
_LIBRARIES = ["imbtk", "numpy", "scipy", "pandas", "numba", "scikit-learn", "imbalanced-learn", "skops"]
_LIBRARIES += ["lightgbm", "xgboost", "xgboost-cpu", "torch", "optuna", "mlflow"]
_N_PROBES = 16
#: Another processor may change the last digits of a float32 sum, and nothing more.
_TOLERANCE = 1e-4


def write_model(model: Model, folder: Path) -> set[str]:
    """Write into a new folder. Gives the top-level modules that the stored components need."""
    folder.mkdir(parents=True)
    writer = Packer(folder)
    names = [item.name for item in fields(model) if item.name not in ("schema", *_AS_JSON)]
    manifest = {
        "format": MODEL_FORMAT,
        "environment": environment(component["distribution"] for component in model.components),
        **{name: getattr(model, name) for name in _AS_JSON},
        "schema": model.schema.to_dict(),
        "objects": {name: writer.encode(getattr(model, name)) for name in names},
        "probe_scores": model.scorer.score(model.probes).tolist(),
    }
    writer.close()
    (folder / _MANIFEST).write_text(json.dumps(manifest, default=repr), "utf-8")
    return writer.modules


def read_model(folder: Path) -> Model:
    """Load a model, and check that it still scores its probe rows as it did."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_text("utf-8"))
        stored_format = manifest["format"]
    except (OSError, ValueError, KeyError) as error:
        raise ModelError(f"{folder} holds no readable imbtk model: {error}") from error
    if stored_format > MODEL_FORMAT:
        raise ModelError(
            f"This model has format {stored_format}, and this imbtk reads formats up to {MODEL_FORMAT}. Upgrade imbtk."
        )
    try:
        reader = Unpacker(folder)
        model = Model(
            schema=Schema.from_dict(manifest["schema"]),
            **{name: manifest[name] for name in _AS_JSON},
            **{name: reader.decode(node) for name, node in manifest["objects"].items()},
        )
        drift = np.abs(model.scorer.score(model.probes) - manifest["probe_scores"]).max()
    except Exception as error:
        raise ModelError(f"The model cannot be loaded here: {error!r}. {_made_with(manifest)}") from error
    if not drift <= _TOLERANCE:
        raise ModelError(
            f"The model would predict differently here: its probe scores moved by {drift:.2g}. {_made_with(manifest)}"
        )
    return model


def environment(distributions: Iterable[str] = ()) -> dict[str, str]:
    """The versions of Python, and of those libraries and `distributions` that are installed."""
    versions = {"python": platform.python_version()}
    for name in (*_LIBRARIES, *distributions):
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            continue
    return versions


def probe_rows(X: Any, schema: Schema) -> Any:
    """Made-up encoded rows in the range of the real ones."""
    rng = np.random.default_rng(0)
    if sparse.issparse(X):
        return sparse.random(_N_PROBES, X.shape[1], min(0.5, 200 / X.shape[1]), "csr", np.float32, rng)
    sample = np.ma.masked_invalid(X[:: 1 + len(X) // 1000].astype(np.float64))
    probes = rng.normal(sample.mean(axis=0).filled(0), sample.std(axis=0).filled(0), (_N_PROBES, X.shape[1]))
    for j, feature in enumerate(schema.features):
        if feature.n_categories:
            probes[:, j] = rng.integers(feature.n_categories, size=_N_PROBES)
    return np.clip(probes, -3e38, 3e38).astype(np.float32)


def _made_with(manifest: dict[str, Any]) -> str:
    then = manifest.get("environment", {})
    now = environment(name for name in then if name != "python")
    listed = (
        f"{name} {was}" + ("" if now.get(name) == was else f" (here: {now.get(name, 'absent')})")
        for name, was in then.items()
    )
    return f"It was made with {', '.join(listed)}."
