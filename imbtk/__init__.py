"""Tuned, calibrated and tracked classifiers for tables in which one class is rare."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Editors and type checkers read these imports. At run time a name is imported on first use, so that
# `import imbtk` loads no heavy library.
from imbtk.compat import register_old_modules as _register_old_modules

if TYPE_CHECKING:
    from imbtk import encoders, ensemblers, errors, extractors, learners, nodes, splitters, testing  # noqa: F401
    from imbtk.api.backtest import backtest
    from imbtk.api.compare import compare
    from imbtk.api.estimator import HistoryFeatures, ImbalancedClassifier
    from imbtk.api.evaluate import evaluate
    from imbtk.api.export import export
    from imbtk.api.loading import load_model
    from imbtk.api.log_model import log_model
    from imbtk.api.monitor import monitor
    from imbtk.api.predict import predict
    from imbtk.api.promote import history, promote, rollback
    from imbtk.api.rethreshold import rethreshold
    from imbtk.api.retrain import retrain
    from imbtk.api.serve import serve
    from imbtk.api.train import train
    from imbtk.core.registry import create, register
    from imbtk.data.demo import demo_table

    __version__: str

__all__ = [
    "HistoryFeatures",
    "ImbalancedClassifier",
    "backtest",
    "compare",
    "create",
    "demo_table",
    "evaluate",
    "export",
    "history",
    "load_model",
    "log_model",
    "monitor",
    "predict",
    "promote",
    "register",
    "rethreshold",
    "retrain",
    "rollback",
    "serve",
    "train",
]
#: Any other name is in the module of that name in `imbtk.api`.
_HOMES = {
    "HistoryFeatures": "api.estimator",
    "ImbalancedClassifier": "api.estimator",
    "create": "core.registry",
    "demo_table": "data.demo",
    "history": "api.promote",
    "load_model": "api.loading",
    "register": "core.registry",
    "rollback": "api.promote",
}
_MODULES = ("encoders", "ensemblers", "errors", "extractors", "learners", "nodes", "splitters", "testing")

if not TYPE_CHECKING:  # or a type checker would accept any attribute

    def __getattr__(name: str) -> Any:
        if name in __all__:
            return getattr(import_module("imbtk." + _HOMES.get(name, f"api.{name}")), name)
        if name in _MODULES:
            return import_module(f"imbtk.{name}")
        if name == "__version__":
            return import_module("importlib.metadata").version("imbtk")
        raise AttributeError(f"module 'imbtk' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES])


_register_old_modules()
