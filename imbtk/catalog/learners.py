"""The built-in learners."""

TREE = {
    "class": "imbtk.learners:HistogramTreeClassifier",
    "summary": "A fast decision tree on binned columns.",
    "accepts": ["missing", "unscaled"],
    "search_space": {"min_leaf_weight": {"low": 0.5, "high": 20.0, "log": True}},
}
LIGHTGBM = {
    "class": "lightgbm:LGBMClassifier",
    "summary": "LightGBM's gradient-boosted trees.",
    # The last two make the model the same for any number of threads.
    "defaults": {"verbose": -1, "deterministic": True, "force_col_wise": True},
    "accepts": ["missing", "sparse", "unscaled"],
    "search_space": {
        "learning_rate": {"low": 0.02, "high": 0.2, "log": True},
        "num_leaves": {"low": 4, "high": 64, "log": True},
        "min_child_samples": {"low": 3, "high": 60, "log": True},
        "colsample_bytree": {"low": 0.3, "high": 1.0},
    },
}
