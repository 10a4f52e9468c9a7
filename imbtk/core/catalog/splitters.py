"""The built-in splitters."""

STRATIFIED = {
    "class": "sklearn.model_selection:StratifiedKFold",
    "summary": "Shuffled folds that each have the table's class ratio.",
    "defaults": {"n_splits": 5, "shuffle": True},
}
REPEATED_STRATIFIED = {
    "class": "sklearn.model_selection:RepeatedStratifiedKFold",
    "summary": "Stratified folds, drawn several times, for steadier scores on few positives.",
    "defaults": {"n_splits": 5, "n_repeats": 3},
}
GROUP = {
    "class": "imbtk.splitters:BalancedGroupKFold",
    "summary": "Stratified folds that never split a group.",
}
TIME = {
    "class": "imbtk.splitters:ExpandingWindowSplit",
    "summary": "Trains on the past and scores the period that follows.",
}
UNDER_BAGGING = {
    "class": "imbtk.splitters:UnderBaggingKFold",
    "summary": "Folds that each have a balanced sample. They serve for training, not for estimating a metric.",
}
