"""Opens what the releases 0.1 and 0.2 pickled. Those pickles name modules that have since moved.

Each old module is registered as a stand-in that finds a class by its name. Nothing heavy is imported until then.
"""

import copy
import pkgutil
import sys
from collections import namedtuple
from types import ModuleType
from typing import Any

_OLD_MODULES = {
    "decision": "calibration class_fitting metrics",
    "encoders": "dates numbers pairs target text",
    "ensemblers": "bagging rusboost self_paced single under_bagging",
    "estimator": "classifier",
    "extractors": "autoencoder",
    "io": "options",
    "learners": "kernel_svm tree weighted_knn",
    "model": "adapter deferred encoding mixture model multiclass one_row pipeline profile",
    "recipe": "model pipeline",
    "schema": "classes columns derived labels roles schema",
    "splitters": "group time under_bagging",
    "storage": "objects",
    "tables": "columns encoder labels options schema",
    "tuning": "pruner",
}
#: Classes that still take their old state, by where they are now. A component is in its public module.
_MOVED = {
    "components.encoders": "Derived Pairs",
    "components.migration": "StoredLightGBM",
    "data.io": "ReadOptions",
    "data.schema": "ClassLabels Labels Roles Schema",
    "metrics": "Calibration ClassCalibration Ranking",
    "runtime.model": "Profile",
    "runtime.storage": "unpickle_model",
}
_PUBLIC = ("encoders", "ensemblers", "extractors", "learners", "splitters")


class _Record:
    """An old object's fields, and nothing more."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def become(self, new: Any) -> None:
        """Other objects in the pickle may point to this one already."""
        self.__dict__, self.__class__ = vars(new), type(new)


class _Pipeline(_Record):
    def __setstate__(self, state: dict[str, Any]) -> None:
        in_0_1 = [
            stage for name in ("encoder", "extractor", "recoder") if (stage := state.get(name)) is not None
        ]
        super().__setstate__({"stages": in_0_1} | state)


class _Adapter(_Record):
    def __setstate__(self, state: dict[str, Any]) -> None:
        levels = state["_levels"]
        stored = {name.strip("_"): value for name, value in state.items()} | {
            "category_columns": [each.column for each in levels],
            "category_had_missing": [each.had_missing for each in levels],
            "category_sizes": [len(each.codes) for each in levels],
            "category_codes": [code for each in levels for code in each.codes],
        }
        self.become(_today("runtime.nodes:MatrixPreprocessor").from_state(stored))


class _Column(_Record):
    def __setstate__(self, state: dict[str, Any]) -> None:
        column = _today("data.schema:Column")
        kept = {name: value for name, value in state.items() if name in column.__annotations__}
        self.become(column(**kept, fit_metadata=state.get("beside", False)))


class _Unpacker(_Record):
    def decode(self, stored: Any) -> Any:
        return _today("components.migration:ComponentUnpacker")(vars(self)["_arrays"], []).decode(stored)


class _Model(_Record):
    def __setstate__(self, state: dict[str, Any]) -> None:
        # A loaded model may have put off building its scorer, and holds the function that does it.
        scorer = state["scorer"][1]() if isinstance(state["scorer"], tuple) else state["scorer"]
        if not isinstance(state["probes"], dict):  # 0.1
            state = state | {"probes": {"matrix": state["probes"]}}
            vars(state["schema"])["encoding"] = 1
        nodes = _today("components.migration:scorer_nodes")(scorer, state["schema"], state["probes"])
        rows = _today("runtime.model:TrainingRowIndex")(**vars(state.pop("lineage")))
        model = _today("runtime.model:Model")(**state | {"scorer": nodes, "training_rows": rows})
        self.become(copy.copy(model))  # a copy passes through the stored format


class _Classifier(_Record):
    def __setstate__(self, state: dict[str, Any]) -> None:
        from dataclasses import asdict

        classifier = _today("api.estimator:ImbalancedClassifier")()
        if "model_" in state:
            state = state | {"beside_": [asdict(column) for column in state.get("beside_", ())]}
        classifier.__setstate__(state)
        self.become(classifier)


_STAND_INS: dict[str, Any] = {
    "Adapter": _Adapter,
    "Encoder": _Adapter,
    "Column": _Column,
    "Deferred": namedtuple("Deferred", "outline build"),
    "ImbalancedClassifier": _Classifier,
    "Model": _Model,
    "MulticlassModel": _Model,
    "Pipeline": _Pipeline,
    "Unpacker": _Unpacker,
    **dict.fromkeys(
        ["Blend", "Encoding", "Feature", "Joint", "Lineage", "Mixture", "OneVsRest", "Outline", "_Levels"],
        _Record,
    ),
}


def _today(name: str) -> Any:
    return pkgutil.resolve_name(f"imbtk.{name}")


def __getattr__(name: str) -> Any:
    if name in _STAND_INS:
        return _STAND_INS[name]
    if name == "FoldPruner":  # the study is over
        return pkgutil.resolve_name("optuna.pruners:NopPruner")
    for module, names in _MOVED.items():
        if name in names.split():
            return _today(f"{module}:{name}")
    raise AttributeError(name)


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        package = self.__name__.split(".")[1]
        if package in _PUBLIC and name[0].isupper() and name != "Pairs":
            return _today(f"{package}:{name}")
        return __getattr__(name)


def register_old_modules() -> None:
    for package, modules in _OLD_MODULES.items():
        names = [f"{package}._{module}" for module in modules.split()] + [package] * (package not in _PUBLIC)
        sys.modules.update({f"imbtk.{name}": _OldModule(f"imbtk.{name}") for name in names})
