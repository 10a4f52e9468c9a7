"""Turns nodes, records and components into JSON and arrays, and back. What has no such form is left to skops."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Self
from zipfile import ZIP_DEFLATED

import numpy as np
from scipy import sparse

from imbtk.core.errors import ModelError
from imbtk.data.schema import Schema
from imbtk.metrics import Calibration, ClassCalibration, Ranking
from imbtk.runtime.model import Profile, TrainingRowIndex
from imbtk.runtime.nodes import KINDS, Node

#: Dataclasses that are not nodes, by their stored name. Renaming one of their fields needs a migration.
RECORDS: dict[str, type] = {
    "lineage": TrainingRowIndex,
    "profile": Profile,
    "calibration": Calibration,
    "class_calibration": ClassCalibration,
    "ranking": Ranking,
}
_ARRAYS, _FOREIGN = "arrays.npz", "objects.skops"


class Packer:
    """Encodes objects as JSON. Arrays go into `arrays` and other libraries' objects into `foreign`, for JSON to refer to."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self.foreign: list[Any] = []
        self._names = {cls: name for name, cls in (KINDS | RECORDS).items()}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or type(value) in (bool, int, float) or isinstance(value, str):
            return value
        if type(value) is list:
            return [self.encode(item) for item in value]
        if type(value) is tuple:
            return {"type": "tuple", "items": self.encode(list(value))}
        if type(value) is dict:
            return {"type": "dict", "items": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, np.ndarray) and value.dtype != object:
            self.arrays[key := str(len(self.arrays))] = value
            return {"type": "array", "key": key}
        if isinstance(value, np.ndarray) and all(type(item) is str for item in value.flat):
            return {"type": "texts", "items": value.tolist()}
        if sparse.issparse(value):
            rows = value.tocsr()
            parts = self.encode([rows.data, rows.indices, rows.indptr])
            return {"type": "csr", "parts": parts, "shape": rows.shape}
        cls = type(value)
        if isinstance(value, Node):
            return {"type": self._names[cls], "state": self._named(value.to_state())}
        if cls in self._names:
            params = {item.name: getattr(value, item.name) for item in fields(value)}
            return {"type": self._names[cls], "params": self._named(params)}
        if _is_own_component(cls):
            learned = {key: item for key, item in vars(value).items() if key[-1] == "_" and key[0] != "_"}
            stored = {"params": self._named(value.get_params(deep=False)), "state": self._named(learned)}
            return {"type": "estimator", "class": f"{cls.__module__}:{cls.__name__}", **stored}
        self.foreign.append(value)
        return {"type": "skops", "index": len(self.foreign) - 1}

    def _named(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def write(self, folder: Path) -> set[str]:
        """Write the arrays and the foreign objects. Return the top-level modules that loading them will import."""
        np.savez_compressed(folder / _ARRAYS, **self.arrays)
        if not self.foreign:
            return set()
        import skops.io

        try:
            skops.io.dump(self.foreign, folder / _FOREIGN, compression=ZIP_DEFLATED, compresslevel=1)
        except OSError:
            raise
        except Exception as error:
            names = sorted({type(item).__name__ for item in self.foreign})
            raise ModelError(
                f"{', '.join(names)} cannot be stored with skops: {error}. "
                "A component must keep what it learned as arrays, plain values and estimators."
            ) from error
        types = skops.io.get_untrusted_types(file=folder / _FOREIGN)
        modules = [type(item).__module__ for item in self.foreign]
        return {name.partition(".")[0] for name in ("skops", *types, *modules)}


class Unpacker:
    """Rebuilds what a `Packer` encoded."""

    def __init__(self, arrays: Mapping[str, Any], foreign: Sequence[Any]) -> None:
        self.arrays, self.foreign = arrays, foreign

    @classmethod
    def read(cls, folder: Path) -> Self:
        foreign = []
        if (path := folder / _FOREIGN).exists():
            import skops.io

            foreign = skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
        with np.load(folder / _ARRAYS, allow_pickle=False) as arrays:
            return cls(dict(arrays), foreign)

    def scorer(self, stored: Any, schema: Schema, probes: dict[str, Any]) -> Any:
        """Decode the scorer. The subclass for older formats needs the schema and the probe rows to turn it into nodes."""
        return self.decode(stored)

    def decode(self, stored: Any) -> Any:
        if isinstance(stored, list):
            return [self.decode(item) for item in stored]
        if not isinstance(stored, dict):
            return stored
        match stored["type"]:
            case "tuple":
                return tuple(self.decode(stored["items"]))
            case "dict":
                return dict(self.decode(stored["items"]))
            case "array":
                return self.arrays[stored["key"]]
            case "texts":
                return np.array(stored["items"], object)
            case "csr":
                return sparse.csr_matrix(tuple(self.decode(stored["parts"])), shape=stored["shape"])
            case "skops":
                return self.foreign[stored["index"]]
        parts = ({k: self.decode(v) for k, v in stored.get(part, {}).items()} for part in ("params", "state"))
        return self.build(stored, *parts)

    def build(self, stored: dict[str, Any], params: dict[str, Any], state: dict[str, Any]) -> Any:
        if stored["type"] in KINDS:
            return KINDS[stored["type"]].from_state(state)
        if stored["type"] in RECORDS:
            return RECORDS[stored["type"]](**params)
        cls = pkgutil.resolve_name(stored["class"]) if stored["class"].startswith("imbtk.") else None
        if cls is None or not _is_own_component(cls):  # any other class must come through skops
            raise ModelError(f"{stored['class']} is not one of imbtk's own components.")
        estimator = cls(**params)
        vars(estimator).update(state)
        return estimator


def _is_own_component(cls: Any) -> bool:
    return isinstance(cls, type) and cls.__module__.startswith("imbtk.") and hasattr(cls, "set_params")
