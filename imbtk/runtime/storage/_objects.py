"""Turns fitted objects into JSON, arrays and native model files, and back.

imbtk's own classes are stored under names that never change, so moving a class breaks no model.
"""

import json
import pkgutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.core.errors import ModelError
from imbtk.runtime.model import Adapter, Deferred, Outline

#: The format of each own class: its stored name, where it is now, and what is stored beside an estimator's public
#: parameters. Changing such a list needs a migration.
_OWN = {
    "bagging_rusboost": (
        "ensemblers:BaggingRUSBoostClassifier",
        "minority_ estimators_ extractors_ weights_",
    ),
    "rusboost": ("ensemblers:HistoryRUSBoostClassifier", "minority_ alphas_ trees_ estimators_"),
    "under_bagging": ("ensemblers:UnderBaggingClassifier", "estimators_ best_rounds_"),
    "self_paced": ("ensemblers:SelfPacedClassifier", "estimators_"),
    "single": ("ensemblers:SingleClassifier", "estimator_"),
    "tree": ("learners:HistogramTreeClassifier", "trees_"),
    "weighted_knn": ("learners:ClassWeightedKNeighborsClassifier", "rows_ row_classes_ class_weights_"),
    "kernel_svm": ("learners:KernelSVMClassifier", "frequencies_ phases_ amplitudes_ intercept_"),
    "divergence_autoencoder": (
        "extractors:DivergenceAutoencoder",
        "biases_ divergence_curve_ offset_ reconstruction_curve_ scale_ weights_",
    ),
    "pipeline": ("model:Pipeline", "stages ensembler scale"),
    "blend": ("model:Blend", "names members calibrations weights scale stages"),
    "encoding": ("model:Encoding", "kind encoder coded taken"),
    "ngrams": ("encoders:NgramEncoder", "alone_ alone_weight_ vocabularies_ weights_"),
    "target_rate": ("encoders:TargetRateEncoder", "levels_ figures_"),
    "date_parts": ("encoders:DatePartsEncoder", "medians_ parts_"),
    "recentre": ("encoders:RecentringEncoder", "medians_ knots_"),
    "pairs": ("encoders:Pairs", "coded_ codes_ numbers_ usual_ rates_"),
    "derived": ("schema:Derived", "first second floors within crossed"),
    "lineage": ("model:Lineage", "rows groups last_time sampled"),
    "profile": (
        "model:Profile",
        "places cuts shares reliance n_rows likeness group_size scores flagged_rate n_scores score_likeness "
        "class_shares",
    ),
    "calibration": ("decision:Calibration", "scale slopes intercept"),
    "mixture": ("model:Mixture", "names members shares"),
    "one_vs_rest": ("model:OneVsRest", "pipelines calibrations"),
    "joint": ("model:Joint", "branches columns learner"),
    "class_calibration": ("decision:ClassCalibration", "slope intercepts"),
    "ranking": ("decision:Ranking", "scores positives negatives"),
}
_OF_EVERY_ESTIMATOR = ("classes_", "n_features_in_", "feature_names_in_")
_NAME_OF_CLASS = {target.partition(":")[2]: name for name, (target, _) in _OWN.items()}
#: A scorer made of these alone can score single rows from its outline.
_OUTLINED = {"pairs", "target_rate", "date_parts", "recentre", "bagging_rusboost", "rusboost", "tree"}
_OUTLINED |= {"pipeline", "encoding", "derived", "encoder", "array", "texts", "tuple", "dict"}
_ARRAYS, _BOOSTERS, _FOREIGN = "arrays.npz", "lightgbm.json", "objects.skops"


def _home(name: str) -> str:
    package, _, cls = _OWN[name][0].partition(":")
    moved = {"model": "runtime.model", "schema": "data.schema", "decision": "metrics"}
    return f"imbtk.{moved.get(package, f'components.{package}')}:{cls}"


def _is_estimator(name: str) -> bool:
    return _OWN[name][0].partition(":")[0] in ("ensemblers", "learners", "extractors", "encoders")


def _types(node: Any) -> set[str]:
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    own = {node["type"]} if isinstance(node, dict) and isinstance(node.get("type"), str) else set()
    return own.union(*(_types(child) for child in children if isinstance(child, dict | list)))


@dataclass
class StoredLightGBM:
    """Predicts as the LGBMClassifier did whose booster it holds; LightGBM cannot load into that class."""

    booster_: Any
    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        second = self.booster_.predict(X, num_threads=1)
        return second if second.ndim > 1 else np.column_stack([1 - second, second])

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class Packer:
    """`encode` gives JSON for any number of objects; `close` writes the files to which it points."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._arrays: dict[str, Any] = {}
        self._boosters: list[str] = []
        self._foreign: list[Any] = []
        self._n_xgboost = 0
        #: The top-level modules that loading will import.
        self.modules: set[str] = set()

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is list:
            return [self.encode(item) for item in value]
        if type(value) is tuple:
            return {"type": "tuple", "items": self.encode(list(value))}
        if type(value) is dict:
            return {"type": "dict", "items": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, np.ndarray) and value.dtype != object:
            self._arrays[key := str(len(self._arrays))] = value
            return {"type": "array", "key": key}
        if isinstance(value, np.ndarray) and all(type(item) is str for item in value.flat):
            return {"type": "texts", "items": value.tolist()}
        if sparse.issparse(value):
            rows = value.tocsr()
            return {
                "type": "csr",
                "parts": self.encode([rows.data, rows.indices, rows.indptr]),
                "shape": rows.shape,
            }
        return self._encode_object(value)

    def _encode_object(self, value: Any) -> dict[str, Any]:
        package, name = type(value).__module__.partition(".")[0], type(value).__name__
        if isinstance(value, Adapter):
            return {"type": "encoder", "state": self._named(value.to_state())}
        if package == "imbtk" and name in _NAME_OF_CLASS:
            return self._encode_own(_NAME_OF_CLASS[name], value)
        if isinstance(value, StoredLightGBM) or (package, name) == ("lightgbm", "LGBMClassifier"):
            self.modules.add("lightgbm")
            if not hasattr(value, "booster_"):
                return {"type": "lightgbm", "params": self._named(value.get_params())}
            self._boosters.append(value.booster_.model_to_string())
            return {
                "type": "lightgbm",
                "booster": len(self._boosters) - 1,
                "classes": self.encode(value.classes_),
            }
        if (package, name) == ("xgboost", "XGBClassifier"):
            self.modules.add("xgboost")
            stored: dict[str, Any] = {"type": "xgboost", "params": self._named(value.get_params())}
            if hasattr(value, "n_classes_"):
                stored["file"], self._n_xgboost = f"xgboost-{self._n_xgboost}.ubj", self._n_xgboost + 1
                value.save_model(self._folder / stored["file"])
            return stored
        self._foreign.append(value)
        return {"type": "skops", "index": len(self._foreign) - 1}

    def _encode_own(self, name: str, value: Any) -> dict[str, Any]:
        listed = [*_OWN[name][1].split(), *_OF_EVERY_ESTIMATOR]
        held = {key: item for key, item in vars(value).items() if key in listed}
        if unlisted := {key for key in vars(value) if key[-1] == "_" and key[0] != "_"} - set(held):
            raise ModelError(f"The stored form of {name} has no place for {sorted(unlisted)}.")
        params, state = (value.get_params(deep=False), held) if _is_estimator(name) else (held, {})
        return {"type": name, "params": self._named(params), "state": self._named(state)}

    def _named(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def close(self) -> None:
        np.savez_compressed(self._folder / _ARRAYS, **self._arrays)
        if self._boosters:
            (self._folder / _BOOSTERS).write_text(json.dumps(self._boosters), "utf-8")
        if self._foreign:
            from zipfile import ZIP_DEFLATED

            import skops.io

            try:
                skops.io.dump(
                    self._foreign, self._folder / _FOREIGN, compression=ZIP_DEFLATED, compresslevel=1
                )
            except OSError:
                raise
            except Exception as error:
                names = sorted({type(item).__name__ for item in self._foreign})
                raise ModelError(
                    f"{', '.join(names)} cannot be stored with skops: {error}. "
                    "A component must keep what it learned as arrays, plain values and estimators."
                ) from error
            types = skops.io.get_untrusted_types(file=self._folder / _FOREIGN)
            self.modules |= {"skops", *(name.partition(".")[0] for name in types)}
            self.modules |= {type(item).__module__.partition(".")[0] for item in self._foreign}


class Unpacker:
    """Rebuilds what a `Packer` wrote to the folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with np.load(folder / _ARRAYS, allow_pickle=False) as arrays:
            self._arrays = dict(arrays)
        boosters, foreign = folder / _BOOSTERS, folder / _FOREIGN
        self._boosters = json.loads(boosters.read_text("utf-8")) if boosters.exists() else []
        self._foreign = []
        if foreign.exists():
            import skops.io

            self._foreign = skops.io.load(foreign, trusted=skops.io.get_untrusted_types(file=foreign))

    def scorer(self, node: Any) -> Any:
        """A pipeline or a blend, deferred where it can be."""
        if _types(node) <= _OUTLINED:
            return Deferred(self.decode(node, outline=True), partial(self.decode, node))
        return self.decode(node)

    def decode(self, node: Any, outline: bool = False) -> Any:
        if isinstance(node, list):
            return [self.decode(item, outline) for item in node]
        if not isinstance(node, dict):
            return node
        params, state = (
            {k: self.decode(v, outline) for k, v in node.get(part, {}).items()}
            for part in ("params", "state")
        )
        match node["type"]:
            case "tuple":
                return tuple(self.decode(node["items"], outline))
            case "dict":
                return dict(self.decode(node["items"]))
            case "array":
                return self._arrays[node["key"]]
            case "texts":
                return np.array(node["items"], object)
            case "csr":
                return sparse.csr_matrix(tuple(self.decode(node["parts"])), shape=node["shape"])
            case "skops":
                return self._foreign[node["index"]]
            case "encoder":
                return Adapter.from_state(state)
            case "lightgbm":
                import lightgbm

                if "booster" not in node:
                    return lightgbm.LGBMClassifier(**params)
                booster = lightgbm.Booster(model_str=self._boosters[node["booster"]])
                return StoredLightGBM(booster, self.decode(node["classes"]))
            case "xgboost":
                import xgboost

                classifier = xgboost.XGBClassifier(**params)
                if "file" in node:
                    classifier.load_model(self._folder / node["file"])
                return classifier
        if outline and _is_estimator(node["type"]):
            return Outline(class_name=_OWN[node["type"]][0].partition(":")[2], **params, **state)
        own = pkgutil.resolve_name(_home(node["type"]))(**params)
        vars(own).update(state)
        return own
