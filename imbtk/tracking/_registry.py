"""Adds versions to MLflow's model registry."""

import re
from typing import Any
from urllib.parse import urlsplit

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from imbtk.core.errors import InputError
from imbtk.runtime.storage import no_model
from imbtk.tracking._store import CATALOGS, Store, every_page, failures_explained, open_registry, registry_uri

CHALLENGER = "challenger"
NOT_FOUND = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE", "NOT_FOUND")
# MLflow refuses "/" and ":". It accepts the others, but `models:/NAME@champion` would not find the model.
_UNUSABLE = re.compile(r"[/\\:@?#%\x00-\x1f]|^\s|\s$|^\.$|^\.\.")
_LONGEST_NAME = 256


def check_model_name(name: str) -> None:
    """Refuse a name that cannot be registered, or cannot be loaded again by its URI."""
    if not isinstance(name, str) or not 0 < len(name) <= _LONGEST_NAME or _UNUSABLE.search(name):
        raise InputError(
            f"{name!r} cannot name a registered model. A name has 1 to {_LONGEST_NAME} characters, none of "
            "/ \\ : @ ? # %, no space at either end and no '..' at the start. Give the bare name, such as "
            "'fraud', not a URI."
        )


def check_registry(store: Store, experiment_id: str) -> None:
    """Refuse, before anything is fitted, a registry that cannot take a model of this experiment."""
    registry, experiment = open_registry(create=True), store.client.get_experiment(experiment_id)
    held_by_store = urlsplit(experiment.artifact_location).scheme in ("", "file", "mlflow-artifacts")
    if registry.uri.startswith("http") and held_by_store and not _tracks(registry, experiment):
        raise InputError(
            f"The registry {registry.shown} takes no model whose files are kept by another store, here "
            f"{store.shown}. Set MLFLOW_TRACKING_URI to the registry's server too, or give `experiment=` one "
            "whose artifacts are in object storage."
        )


def register_logged(store: Store, name: str, model_uri: str) -> int:
    """Register a model that was logged to `store`, in whichever registry is set."""
    with failures_explained(f"The registry {registry_uri()} did not take a version of {name!r}"):
        registry = open_registry(create=True)
        logged = store.client.get_logged_model(model_uri.removeprefix("models:/"))
        if registry.uri.startswith("http"):
            knows_it = _tracks(registry, store.client.get_experiment(logged.experiment_id))
        else:  # a registry in a database looks for the model in MLflow's global store
            knows_it = registry.uri.startswith(CATALOGS) or store.uri == mlflow.get_tracking_uri()
        source = model_uri if knows_it else logged.artifact_location
        return register_model(registry.client, name, source, logged.source_run_id)


def _tracks(server: Store, experiment: Any) -> bool:
    """Whether this experiment is in the store behind a server, which may have another address."""
    try:
        found = server.client.get_experiment(experiment.experiment_id)
    except MlflowException:
        return False
    return found.creation_time == experiment.creation_time


def register_model(client: MlflowClient, name: str, model_uri: str, run_id: str) -> int:
    """Add a version of `name`, make it the challenger and return its number.

    Several processes may do so at once: each gets its own number, and the highest ends as challenger.
    """
    check_model_name(name)
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
            raise
    model_id = model_uri.removeprefix("models:/") if model_uri.startswith("models:/m-") else None
    created = client.create_model_version(name, model_uri, run_id, model_id=model_id)
    set_challenger(client, name, int(created.version))
    return int(created.version)


def set_challenger(client: MlflowClient, name: str, version: int) -> None:
    # The last write of an alias wins, so a slow process must put back any newer version that it overwrote.
    while True:
        try:
            client.set_registered_model_alias(name, CHALLENGER, str(version))
        except MlflowException:
            # Of processes that create the alias at once, all but one break a unique key. It now exists.
            client.set_registered_model_alias(name, CHALLENGER, str(version))
        if (newest := max(versions(client, name), default=0)) <= version:
            return
        version = newest


def versions(client: MlflowClient, name: str) -> set[int]:
    """The numbers of a model's versions. They are searched for, since Unity Catalog leaves `latest_versions` empty."""
    # MLflow's filters have no way to escape a quote, so there any character stands in for it.
    wanted = "name LIKE '{}'".format(name.replace("'", "_")) if "'" in name else f"name = '{name}'"
    found = every_page(client.search_model_versions, wanted)
    return {int(each.version) for each in found if each.name == name}


def aliased_version(name: str, alias: str) -> int:
    """The number of the version that has an alias now."""
    registry = open_registry()
    with failures_explained(f"The registry {registry.shown} failed"):
        try:
            return int(registry.client.get_model_version_by_alias(name, alias).version)
        except MlflowException as error:
            if error.error_code not in NOT_FOUND:
                raise
            raise no_model(f"models:/{name}@{alias} in {registry.shown}: {str(error).rstrip('.')}") from error
