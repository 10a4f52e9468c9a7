"""The declarations. Each names its class as text, so that listing components imports no library."""

JITTER = {
    "contract": 1,
    "class": "imbtk_example.sampler:JitterSampler",
    "summary": "Adds noisy copies of positive rows.",
    "accepts": ["unscaled"],
    "search_space": {"noise": {"low": 0.02, "high": 1.0, "log": True}, "ratio": {"low": 0.2, "high": 1.0}},
}
BLOCKED = {
    "contract": 1,
    "class": "imbtk_example.splitter:BlockedKFold",
    "summary": "Scores runs of consecutive rows, with a gap around each.",
}
PROTOTYPE_DISTANCES = {
    "contract": 1,
    "class": "imbtk_example.extractor:PrototypeDistances",
    "summary": "Appends the distances to cluster centres of each class.",
    "search_space": {"n_prototypes": {"low": 1, "high": 10}},
}
SVM = {
    "contract": 1,
    "class": "sklearn.svm:SVC",
    "summary": "A support vector machine with balanced class weights.",
    "defaults": {"class_weight": "balanced"},
    "search_space": {"C": {"low": 0.03, "high": 30.0, "log": True}},
}
HIST_BOOSTING = {
    "contract": 2,
    "class": "sklearn.ensemble:HistGradientBoostingClassifier",
    "nodes": "imbtk_example.boosting:boosting_nodes",
    "summary": "scikit-learn's histogram gradient boosting, described as nodes.",
    "accepts": ["missing", "unscaled"],
    "search_space": {
        "learning_rate": {"low": 0.02, "high": 0.3, "log": True},
        "max_leaf_nodes": {"low": 4, "high": 63, "log": True},
        "min_samples_leaf": {"low": 5, "high": 100, "log": True},
    },
}
ROUGHLY_BALANCED = {
    "contract": 1,
    "class": "imbtk_example.ensembler:RoughlyBalancedBagging",
    "summary": "Bagging on draws that are balanced only on average.",
    "accepts": ["missing", "sparse", "categories", "unscaled"],
    "learner": "imbtk:tree",
    "search_space": {"n_estimators": {"low": 10, "high": 60, "log": True}},
}
