"""The built-in ensemblers. One with an `estimator` parameter accepts only what its learner accepts too."""

_ANYTHING = ["missing", "sparse", "categories", "unscaled"]
_BOOSTING = {
    "accepts": ["missing", "categories", "unscaled"],
    "learner": "tree",
    "votes": True,
    "monotone": True,
}
_BOOSTING_SPACE = {
    "sensitivity": {"low": 0.0, "high": 0.5},
    "max_depth": {"low": 2, "high": 12, "learner": "tree"},
}

BAGGING_RUSBOOST = {
    "class": "imbtk.ensemblers:BaggingRUSBoostClassifier",
    "summary": "A weighted bag of history-weighted RUSBoost members.",
    "search_space": _BOOSTING_SPACE
    | {
        "n_estimators": {"low": 5, "high": 20, "log": True},
        "n_rounds": {"low": 50, "high": 100, "learner": "tree"},
        "learning_rate": {"low": 0.15, "high": 0.5, "log": True, "learner": "tree"},
    },
    "threads": True,
    **_BOOSTING,
}
RUSBOOST = {
    "class": "imbtk.ensemblers:HistoryRUSBoostClassifier",
    "summary": "RUSBoost in which a row's weight depends on its errors in all earlier rounds.",
    "search_space": _BOOSTING_SPACE | {"n_rounds": {"low": 25, "high": 300, "log": True}},
    **_BOOSTING,
}
SINGLE = {
    "class": "imbtk.ensemblers:SingleClassifier",
    "summary": "The learner by itself, with no rebalancing.",
    "accepts": _ANYTHING,
    "monotone": True,
    "learner": "lightgbm",
}
AUTO = {
    "class": "imbtk.api.estimator:ImbalancedClassifier",
    "summary": "Blends several different recipes by their out-of-fold scores.",
    "defaults": {"ensembler": "auto"},
    "selects": True,
    "accepts": _ANYTHING,
    "monotone": True,
    "refuses": dict.fromkeys(["learner", "sampler", "extractor"], "it picks its own components"),
}
UNDER_BAGGING = {
    "class": "imbtk.ensemblers:UnderBaggingClassifier",
    "summary": "The mean of members on balanced samples, with early stopping for LightGBM and XGBoost.",
    "accepts": _ANYTHING,
    "monotone": True,
    "learner": "lightgbm",
    "search_space": {"n_estimators": {"low": 5, "high": 20}},
    "threads": True,
    "refuses": {"sampler": "it undersamples by itself, and the rows that it stops early on must be real"},
}
SELF_PACED = {
    "class": "imbtk.ensemblers:SelfPacedClassifier",
    "summary": "Members on balanced samples that move from easy majority rows to hard ones.",
    "accepts": _ANYTHING,
    "monotone": True,
    "learner": "tree",
    "search_space": {"n_bins": {"low": 2, "high": 20, "log": True}},
}
ADDITIVE = {
    "class": "imbtk.ensemblers:AdditiveClassifier",
    "summary": "A sum of one step function for each column, which can be read as a table of points.",
    "accepts": ["missing", "categories", "unscaled"],
    "monotone": "monotonic_cst",
    "by_column": True,
    "refuses": {
        "learner": "it boosts its own step functions",
        "sampler": "it undersamples by itself, and the rows that it stops early on must be real",
        "extractor": "its functions are of the table's own columns",
    },
}
EASY_ENSEMBLE = {
    "class": "imblearn.ensemble:EasyEnsembleClassifier",
    "nodes": "imbtk.components.libraries:easy_ensemble_nodes",
    "summary": "imbalanced-learn's bag of AdaBoost members on balanced samples.",
    "accepts": ["sparse", "unscaled"],
    "search_space": {"n_estimators": {"low": 5, "high": 20}},
}
BALANCED_RANDOM_FOREST = {
    "class": "imblearn.ensemble:BalancedRandomForestClassifier",
    "nodes": "imbtk.components.libraries:forest_nodes",
    "summary": "imbalanced-learn's random forest, with a balanced sample for each tree.",
    "accepts": ["sparse", "unscaled"],
    "search_space": {
        "min_samples_leaf": {"low": 1, "high": 10, "log": True},
        "max_features": {"choices": ["sqrt", 0.3, 0.6]},
    },
    "refuses": {"learner": "it grows its own trees"},
}
CLASSIC_RUSBOOST = {
    "class": "imblearn.ensemble:RUSBoostClassifier",
    "nodes": "imbtk.components.libraries:adaboost_nodes",
    "summary": "imbalanced-learn's RUSBoost, which stops at the first round that is no better than chance.",
    "accepts": ["sparse", "unscaled"],
    "search_space": {
        "n_estimators": {"low": 25, "high": 200, "log": True},
        "learning_rate": {"low": 0.05, "high": 1.0, "log": True},
    },
}
