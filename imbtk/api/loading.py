"""Loads a model from a folder, or through MLflow from a URI."""

import os
from pathlib import Path
from typing import Any

from imbtk.core.errors import InputError
from imbtk.core.parameters import check_types, checks_names
from imbtk.runtime.model import Model
from imbtk.runtime.storage import load_folder


@checks_names
def load_model(uri: str | os.PathLike[str]) -> Model:
    """Load a model that imbtk logged.

    Parameters
    ----------
    uri : str or path
        ``models:/NAME@ALIAS``, ``models:/NAME/VERSION``, ``models:/m-ID``, ``runs:/RUN_ID/model``, any other
        URI from which MLflow downloads artifacts, or a model's folder.

    Returns
    -------
    model
        Its `predict_frame`, `predict` and `predict_proba` take raw rows.

    Raises
    ------
    imbtk.errors.InputError
        There is no imbtk model at `uri`.
    imbtk.errors.ModelError
        The model has a newer format, or would predict differently in this environment.

    Notes
    -----
    Loading imports the classes that the model names. Load only models that you trust.

    Examples
    --------
    >>> import imbtk
    >>> table = imbtk.demo_table()
    >>> result = imbtk.train(table, target="fraud", trials=0)
    >>> list(imbtk.load_model(result.model_uri).predict_frame(table).columns)
    ['prediction', 'probability', 'score']
    """
    check_types({"uri": uri}, {"uri": "str or path"})
    uri = os.fspath(uri)
    if not is_uri(uri):
        return load_folder(Path(uri).expanduser(), uri)
    from imbtk.tracking import load_logged  # importing MLflow takes seconds

    return load_logged(uri)


def is_uri(text: str) -> bool:
    return "://" in text or text.startswith(("models:", "runs:", "mlflow-artifacts:", "file:", "dbfs:"))


def as_model(given: Any) -> Model:
    """The model itself, that of a fitted `ImbalancedClassifier`, or the one at a URI."""
    if isinstance(given, str | os.PathLike):
        return load_model(given)
    if not isinstance(model := getattr(given, "model_", given), Model):
        raise InputError(
            "The model must be a URI, a loaded model or an ImbalancedClassifier that has been fitted; "
            f"got {type(given).__name__}."
        )
    return model
