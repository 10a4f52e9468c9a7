"""`imbtk.log_model`."""

from dataclasses import replace
from typing import Any

from imbtk import tracking
from imbtk.api._outcome import best_as_logged, model_record
from imbtk.api.estimator import ImbalancedClassifier
from imbtk.api.train import LogResult
from imbtk.core.errors import InputError
from imbtk.core.parameters import check_types, checks_names


@checks_names
def log_model(
    classifier: Any, register: str | None = None, *, target: str | None = None, experiment: str | None = None
) -> LogResult:
    """Log a fitted `ImbalancedClassifier` as `train` would, ready for `promote`.

    If `fit` was given groups, times or weights, later tables for `evaluate`, `promote` and `retrain` need them as
    columns. Each has the name of the series that `fit` got, or else ``groups``, ``time`` or ``sample_weight``.

    Parameters
    ----------
    classifier : ImbalancedClassifier
        A classifier on which `fit` was called.
    register : str, optional
        Add the model to the registry under this name, as the challenger.
    target : str, optional
        The label's column in later tables. The default is y's name, or else their last column.
    experiment : str, optional
        The MLflow experiment in which the run is logged.

    Returns
    -------
    result
        `run_id`, `model_uri` and `version`.

    Examples
    --------
    >>> import imbtk
    >>> table = imbtk.demo_table()
    >>> classifier = imbtk.ImbalancedClassifier(n_trials=0).fit(table.drop(columns="fraud"), table["fraud"])
    >>> imbtk.log_model(classifier, register="fraud").version
    1
    """
    check_types(locals(), dict.fromkeys(["register", "target", "experiment"], "str"))
    if not isinstance(classifier, ImbalancedClassifier) or not hasattr(classifier, "model_"):
        raise InputError(
            f"log_model takes an ImbalancedClassifier on which fit was called; got {repr(classifier)[:80]}."
        )
    if register is not None:
        tracking.check_model_name(register)
    if (own := classifier.model_.schema.roles.target) is not None:
        if target not in (None, own):
            raise InputError(
                f"This classifier knows its label as {own!r}. To change that, rename y and fit again."
            )
        target = None
    model = replace(
        classifier.model_, schema=classifier.model_.schema.with_fit_metadata(classifier.beside_, target)
    )
    record, objective = model_record(model, register), model.recipe["objective"]
    record.params = best_as_logged(classifier.best_params_, model)
    record.params |= {"run.objective": objective, "run.seed": model.settings.get("seed")}
    record.params |= {"data.target": model.schema.roles.target, "data.positive_label": model.positive_label}
    record.metrics = {f"out_of_fold_{name}": value for name, value in classifier.out_of_fold_metrics_.items()}
    published = tracking.publish_in_new_run(record, f"ImbalancedClassifier for {objective}", experiment)
    return LogResult(published.run_id, published.model_uri, published.version)
