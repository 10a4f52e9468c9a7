"""The methods of the published comparison, and how each is fitted and scored."""

from typing import Any, NamedTuple

import numpy as np
from published_experiments import Experiment, Split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import imbtk
from imbtk.ensemblers import BaggingRUSBoostClassifier
from imbtk.extractors import DivergenceAutoencoder

PAPER_DELTA = 0.1
#: Chosen with --validation. At the default rate, reweighting overfits a handful of minority images.
IMAGE_LEARNING_RATE = 0.03
FULL = "full"
TITLES = {
    FULL: "Bagging-RUSBoost",
    "no_autoencoder": "… without the autoencoder",
    "no_history": "… without the history",
    "no_lambda": "… without λ",
    "no_member_weights": "… without member weights",
    "paper_rules": "… with hard votes, uniform draws, ε on drawn rows",
    "xgboost": "XGBoost",
    "rusboost": "RUSBoost",
    "adaboost_rs": "AdaBoostRS",
    "focalboost": "FocalBoost",
}
_CHANGES: dict[str, dict[str, Any]] = {
    FULL: {},
    "no_autoencoder": {"extractor": None},
    "no_history": {"history": False},
    "no_lambda": {"sensitivity": 0.0},
    "no_member_weights": {"member_weights": False},
    "paper_rules": {"voting": "hard", "draw": "uniform", "error_on": "drawn"},
}
#: Scoring with ten encoders is slow, so these run only where the paper quotes figures.
_QUOTED_ONLY = ("no_history", "no_lambda", "no_member_weights", "paper_rules")


class Scores(NamedTuple):
    y_test: np.ndarray
    test: np.ndarray
    reserved: np.ndarray
    #: The method's own threshold: δ on a vote, or ½ on a probability.
    threshold: float
    #: The method found no model, and its scores are constant.
    failed: bool


def applies(method: str, experiment: Experiment) -> bool:
    return experiment.quoted or method not in _QUOTED_ONLY


def build(method: str, experiment: Experiment, seed: int) -> Any:
    """An unfitted model on one thread. Every booster has trees of depth 3."""
    if method in _CHANGES:
        extractor = DivergenceAutoencoder(image_shape=experiment.image_shape)
        model = BaggingRUSBoostClassifier(
            n_estimators=10, sensitivity=0.2, threshold=PAPER_DELTA, max_depth=3, extractor=extractor
        )
        if experiment.image_shape:
            model.set_params(learning_rate=IMAGE_LEARNING_RATE)
        return model.set_params(random_state=seed, n_jobs=1, **_CHANGES[method])
    if method == "xgboost":
        return imbtk.create("learner", "xgboost", max_depth=3, random_state=seed, n_jobs=1)
    if method == "rusboost":
        tree = DecisionTreeClassifier(max_depth=3)
        return imbtk.create("ensembler", "classic_rusboost", estimator=tree, random_state=seed)
    model = imbtk.create("ensembler", method, max_depth=3, random_state=seed)
    # SMOTE measures distances, and an assay's columns are in unlike units.
    scaled = method == "adaboost_rs" and experiment.image_shape is None
    return make_pipeline(StandardScaler(), model) if scaled else model


def fit_and_score(model: Any, split: Split, cache: dict) -> Scores:
    """`cache` belongs to this split. It lets the variants of Bagging-RUSBoost share their autoencoders."""
    rows, n_test = np.concatenate([split.X_test, split.X_reserved]), len(split.X_test)
    threshold, failed = 0.5, False
    if isinstance(model, BaggingRUSBoostClassifier):
        threshold = model.threshold
        scores = model.fit(split.X_train, split.y_train, cache=cache).decision_function(rows) + threshold
    else:
        try:
            scores = model.fit(split.X_train, split.y_train).predict_proba(rows)[:, 1]
        except ValueError as error:
            # imbalanced-learn's RUSBoost gives up when its first round is no better than chance.
            if "worse than random" not in str(error):
                raise
            scores, failed = np.zeros(len(rows)), True
    return Scores(split.y_test, scores[:n_test], scores[n_test:], threshold, failed)
