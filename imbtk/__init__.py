"""Tuned, calibrated and tracked classifiers for tables in which one class is rare."""

from importlib import import_module
from typing import Any

# Names resolve on first use, so that `import imbtk` loads no heavy library.
_HOMES = {
    "ImbalancedClassifier": "imbtk.estimator",
    "compare": "imbtk.workflows.compare",
    "create": "imbtk.registry",
    "demo_table": "imbtk.demo",
    "evaluate": "imbtk.workflows.evaluate",
    "export": "imbtk.workflows.export",
    "history": "imbtk.workflows.promote",
    "load_model": "imbtk.loading",
    "log_model": "imbtk.workflows.log_model",
    "monitor": "imbtk.workflows.monitor",
    "predict": "imbtk.workflows.predict",
    "promote": "imbtk.workflows.promote",
    "register": "imbtk.registry",
    "rethreshold": "imbtk.workflows.rethreshold",
    "retrain": "imbtk.workflows.retrain",
    "rollback": "imbtk.workflows.promote",
    "train": "imbtk.workflows.train",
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
