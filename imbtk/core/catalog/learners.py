"""The built-in learners."""

TREE = {
    "class": "imbtk.learners:HistogramTreeClassifier",
    "summary": "A fast decision tree on binned columns.",
    "monotone": "monotonic_cst",
    "accepts": ["missing", "unscaled"],
    "search_space": {"min_leaf_weight": {"low": 0.5, "high": 20.0, "log": True}},
}
LIGHTGBM = {
    "class": "lightgbm:LGBMClassifier",
    "nodes": "imbtk.components.libraries:lightgbm_nodes",
    "monotone": "imbtk.components.libraries:monotone_lightgbm",
    "summary": "LightGBM's gradient-boosted trees.",
    # Where a class is rare, a leaf's Newton step is about 1 / prevalence unless it is capped, and a few such steps
    # ruin the ranking. The last two make the model the same for any number of threads.
    "defaults": {"max_delta_step": 2.0, "verbose": -1, "deterministic": True, "force_col_wise": True},
    "accepts": ["missing", "sparse", "unscaled"],
    "search_space": {
        "learning_rate": {"low": 0.02, "high": 0.2, "log": True},
        "num_leaves": {"low": 4, "high": 64, "log": True},
        "min_child_samples": {"low": 3, "high": 60, "log": True},
        "colsample_bytree": {"low": 0.3, "high": 1.0},
    },
}
WEIGHTED_KNN = {
    "class": "imbtk.learners:ClassWeightedKNeighborsClassifier",
    "summary": "Nearest neighbours in which a rare class's vote counts for more.",
    "search_space": {
        "n_neighbors": {"low": 3, "high": 50, "log": True},
        "weights": {"choices": ["inverse_distance", "uniform"]},
    },
}
KERNEL_SVM = {
    "class": "imbtk.learners:KernelSVMClassifier",
    "summary": "A support vector machine on random Fourier features, for smooth decision boundaries.",
    "search_space": {
        "C": {"low": 0.3, "high": 100.0, "log": True},
        "width": {"low": 0.25, "high": 4.0, "log": True},
        "balance": {"low": 0.0, "high": 1.0},
    },
}
XGBOOST = {
    "class": "xgboost:XGBClassifier",
    "nodes": "imbtk.components.libraries:xgboost_nodes",
    "monotone": "imbtk.components.libraries:monotone_xgboost",
    "summary": "XGBoost's gradient-boosted trees.",
    # XGBoost leaves these as None, which a study could not start from.
    "defaults": {"learning_rate": 0.1, "max_depth": 6, "min_child_weight": 1.0, "colsample_bytree": 1.0},
    "accepts": ["missing", "sparse", "unscaled"],
    "requires": ["xgboost"],
    "extra": "xgboost",
    "search_space": {
        "learning_rate": {"low": 0.02, "high": 0.3, "log": True},
        "max_depth": {"low": 2, "high": 8},
        "min_child_weight": {"low": 0.1, "high": 10.0, "log": True},
        "colsample_bytree": {"low": 0.3, "high": 1.0},
    },
}
_FOREST = {
    "nodes": "imbtk.components.libraries:forest_nodes",
    "defaults": {"n_estimators": 200},
    # Not "missing": these trees refuse missing values in a sparse matrix, and imputing costs the least.
    "accepts": ["sparse", "unscaled"],
    "search_space": {
        "min_samples_leaf": {"low": 1, "high": 10, "log": True},
        "max_features": {"choices": ["sqrt", 0.3, 0.6]},
        "criterion": {"choices": ["gini", "entropy"]},
    },
}
RANDOM_FOREST = {
    "nodes": "imbtk.components.libraries:forest_nodes",
    "class": "sklearn.ensemble:RandomForestClassifier",
    "summary": "scikit-learn's random forest.",
    **_FOREST,
}
EXTRA_TREES = {
    "class": "sklearn.ensemble:ExtraTreesClassifier",
    "summary": "scikit-learn's extremely randomised trees.",
    **_FOREST,
}
LOGISTIC = {
    "class": "sklearn.linear_model:LogisticRegression",
    "nodes": "imbtk.components.libraries:logistic_nodes",
    "monotone": "imbtk.components.libraries:monotone_logistic",
    "summary": "Logistic regression with an L2 penalty.",
    "defaults": {"max_iter": 1000},
    "accepts": ["sparse"],
    "search_space": {"C": {"low": 0.001, "high": 100.0, "log": True}},
}
#: Classes that have no name of their own, but are found inside ensembles or given as objects, and their describers.
PARTS = {
    "sklearn:DecisionTreeClassifier": "imbtk.components.libraries:tree_nodes",
    "sklearn:ExtraTreeClassifier": "imbtk.components.libraries:tree_nodes",
    "sklearn:AdaBoostClassifier": "imbtk.components.libraries:adaboost_nodes",
}
