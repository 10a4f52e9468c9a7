"""Tuned, calibrated and tracked classifiers for tables in which one class is rare."""

from importlib import import_module
from typing import Any

# Names resolve on first use, so that `import imbtk` loads no heavy library.
_HOMES = {
    "ImbalancedClassifier": "imbtk.api.estimator",
    "compare": "imbtk.api.compare",
    "create": "imbtk.core.registry",
    "demo_table": "imbtk.data.demo",
    "evaluate": "imbtk.api.evaluate",
    "export": "imbtk.api.export",
    "history": "imbtk.api.promote",
    "load_model": "imbtk.api.loading",
    "log_model": "imbtk.api.log_model",
    "monitor": "imbtk.api.monitor",
    "predict": "imbtk.api.predict",
    "promote": "imbtk.api.promote",
    "register": "imbtk.core.registry",
    "rethreshold": "imbtk.api.rethreshold",
    "retrain": "imbtk.api.retrain",
    "rollback": "imbtk.api.promote",
    "train": "imbtk.api.train",
}
_MODULES = ("encoders", "ensemblers", "errors", "extractors", "learners", "splitters", "testing")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _MODULES:
        return import_module(f"imbtk.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("imbtk")
    raise AttributeError(f"module 'imbtk' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES])
