"""Runs, logged models and the registry. This is the only code that imports mlflow."""

from imbtk.tracking._models import load_model
from imbtk.tracking._record import Published, Record, publish, publish_folder
from imbtk.tracking._registry import check_model_name
from imbtk.tracking._requirements import portability_warnings
from imbtk.tracking._runs import Run, launched_run_id
from imbtk.tracking._store import Store, open_store

__all__ = [
    "Published",
    "Record",
    "Run",
    "Store",
    "check_model_name",
    "launched_run_id",
    "load_model",
    "open_store",
    "portability_warnings",
    "publish",
    "publish_folder",
]
