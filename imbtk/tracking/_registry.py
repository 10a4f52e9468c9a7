"""Adds versions to MLflow's model registry."""

import re

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from imbtk.errors import InputError
from imbtk.tracking._store import every_page

CHALLENGER = "challenger"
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


def register_model(client: MlflowClient, name: str, model_uri: str, run_id: str) -> int:
    """Add a version of `name`, make it the challenger and return its number.

    Several processes may do so at once: each gets its own number, and the highest ends as challenger.
    """
    check_model_name(name)
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    model_id = model_uri.removeprefix("models:/") if model_uri.startswith("models:/m-") else None
    if model_id and client.tracking_uri != mlflow.get_tracking_uri():
        # A registry in a database would look for the model in MLflow's global store.
        model_uri, model_id = client.get_logged_model(model_id).artifact_location, None
    created = client.create_model_version(name, model_uri, run_id, model_id=model_id)
    challenge_with(client, name, int(created.version))
    return int(created.version)


def challenge_with(client: MlflowClient, name: str, version: int) -> None:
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
    quoted = f'"{name}"' if "'" in name else f"'{name}'"
    return {int(v.version) for v in every_page(client.search_model_versions, f"name = {quoted}")}
