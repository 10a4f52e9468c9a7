"""Runs, logged models and the registry. This is the only code that imports mlflow."""

from imbtk.tracking._champion import RegisteredModel
from imbtk.tracking._decisions import Decision, former_champions
from imbtk.tracking._models import download_data, load_logged
from imbtk.tracking._recipe_runs import RecipeRuns
from imbtk.tracking._record import Record, publish, publish_folder, publish_in_new_run
from imbtk.tracking._registry import aliased_version, check_model_name
from imbtk.tracking._requirements import portability_warnings
from imbtk.tracking._runs import Run, launched_run_id, running
from imbtk.tracking._store import Store, open_registry, open_store
