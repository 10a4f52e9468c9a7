"""The built-in ensemblers. One with an `estimator` parameter accepts only what its learner accepts too."""

_ANYTHING = ["missing", "sparse", "categories", "unscaled"]
_BOOSTING = {"accepts": ["missing", "categories", "unscaled"], "learner": "tree", "votes": True}
_BOOSTING_SPACE = {
    "sensitivity": {"low": 0.0, "high": 0.5},
    "max_depth": {"low": 2, "high": 8, "learner": "tree"},
}

BAGGING_RUSBOOST = {
    "class": "imbtk.ensemblers:BaggingRUSBoostClassifier",
    "summary": "A weighted bag of history-weighted RUSBoost members.",
    "search_space": _BOOSTING_SPACE | {"n_estimators": {"low": 5, "high": 20}},
    "threads": True,
    **_BOOSTING,
}
RUSBOOST = {
    "class": "imbtk.ensemblers:HistoryRUSBoostClassifier",
    "summary": "RUSBoost in which a row's weight follows its record over all rounds.",
    "search_space": _BOOSTING_SPACE | {"n_rounds": {"low": 25, "high": 300, "log": True}},
    **_BOOSTING,
}
SINGLE = {
    "class": "imbtk.ensemblers:SingleClassifier",
    "summary": "The learner by itself, with no rebalancing.",
    "accepts": _ANYTHING,
    "learner": "lightgbm",
}
AUTO = {
    "class": "imbtk.estimator:ImbalancedClassifier",
    "summary": "Blends a portfolio of unlike recipes by their out-of-fold scores.",
    "defaults": {"ensembler": "auto"},
    "accepts": _ANYTHING,
    "refuses": dict.fromkeys(["learner", "sampler", "extractor"], "it picks its own components"),
}
