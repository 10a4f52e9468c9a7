"""The built-in samplers: imbalanced-learn's own classes.

`sampling_strategy` is in no search space, because the ratios that are valid depend on the rows.
"""

_ANYTHING = ["missing", "sparse", "categories", "unscaled"]
#: A sampler that measures distances needs complete, scaled numbers.
_NUMBERS = ["sparse"]
_FEW_NEIGHBOURS = {"low": 1, "high": 7}
_SMOTE_SPACE = {"k_neighbors": {"low": 2, "high": 10}}
_DANGER_SPACE = _SMOTE_SPACE | {"m_neighbors": {"low": 5, "high": 20}}
_EDITING_SPACE = {"n_neighbors": _FEW_NEIGHBOURS, "kind_sel": {"choices": ["all", "mode"]}}

RANDOM_UNDER = {
    "class": "imblearn.under_sampling:RandomUnderSampler",
    "summary": "Keeps as many random majority rows as there are minority rows.",
    "accepts": _ANYTHING,
}
RANDOM_OVER = {
    "class": "imblearn.over_sampling:RandomOverSampler",
    "summary": "Repeats random minority rows until the classes are even.",
    "accepts": _ANYTHING,
}
SMOTE = {
    "class": "imblearn.over_sampling:SMOTE",
    "summary": "Adds minority rows on the lines between minority neighbours.",
    "accepts": _NUMBERS,
    "search_space": _SMOTE_SPACE,
}
SMOTE_NC = {
    "class": "imblearn.over_sampling:SMOTENC",
    "summary": "SMOTE for tables with both numbers and categories.",
    # The class has no default. A recipe gives the indices of the category columns instead.
    "defaults": {"categorical_features": "auto"},
    "accepts": ["categories"],
    "search_space": _SMOTE_SPACE,
}
SMOTE_N = {
    "class": "imblearn.over_sampling:SMOTEN",
    "summary": "SMOTE for tables in which every column is a category.",
    "accepts": ["categories", "unscaled"],
    "search_space": _SMOTE_SPACE,
}
ADASYN = {
    "class": "imblearn.over_sampling:ADASYN",
    "summary": "SMOTE that adds the most rows where the majority surrounds the minority.",
    "accepts": _NUMBERS,
    "search_space": {"n_neighbors": {"low": 2, "high": 10}},
}
BORDERLINE_SMOTE = {
    "class": "imblearn.over_sampling:BorderlineSMOTE",
    "summary": "SMOTE from the minority rows at the border between the classes.",
    "accepts": _NUMBERS,
    "search_space": _DANGER_SPACE | {"kind": {"choices": ["borderline-1", "borderline-2"]}},
}
KMEANS_SMOTE = {
    "class": "imblearn.over_sampling:KMeansSMOTE",
    "summary": "SMOTE inside the k-means clusters that hold enough of the minority.",
    # The library's own default wants a cluster that is half minority, which a rare class seldom has.
    "defaults": {"cluster_balance_threshold": 0.01},
    "accepts": _NUMBERS,
    "search_space": {
        "k_neighbors": _FEW_NEIGHBOURS,
        "cluster_balance_threshold": {"low": 0.001, "high": 0.2, "log": True},
    },
}
SVM_SMOTE = {
    "class": "imblearn.over_sampling:SVMSMOTE",
    "summary": "SMOTE from the minority's support vectors.",
    "accepts": _NUMBERS,
    "search_space": _DANGER_SPACE,
}
SMOTE_ENN = {
    "class": "imblearn.combine:SMOTEENN",
    "summary": "SMOTE, then drops the rows that their neighbours disagree with.",
    "accepts": _NUMBERS,
}
SMOTE_TOMEK = {
    "class": "imblearn.combine:SMOTETomek",
    "summary": "SMOTE, then drops pairs of nearest neighbours with unlike labels.",
    "accepts": _NUMBERS,
}
CLUSTER_CENTROIDS = {
    "class": "imblearn.under_sampling:ClusterCentroids",
    "summary": "Replaces the majority by the centres of its k-means clusters.",
    "accepts": _NUMBERS,
}
CONDENSED_NEAREST_NEIGHBOUR = {
    "class": "imblearn.under_sampling:CondensedNearestNeighbour",
    "summary": "Keeps the majority rows that a nearest-neighbour rule needs. Slow on large tables.",
    "accepts": _NUMBERS,
}
EDITED_NEAREST_NEIGHBOURS = {
    "class": "imblearn.under_sampling:EditedNearestNeighbours",
    "summary": "Drops the majority rows that have minority neighbours.",
    "accepts": _NUMBERS,
    "search_space": _EDITING_SPACE,
}
REPEATED_EDITED_NEAREST_NEIGHBOURS = {
    "class": "imblearn.under_sampling:RepeatedEditedNearestNeighbours",
    "summary": "Edited nearest neighbours, repeated until no more rows are dropped.",
    "accepts": _NUMBERS,
    "search_space": _EDITING_SPACE,
}
ALL_KNN = {
    "class": "imblearn.under_sampling:AllKNN",
    "summary": "Edited nearest neighbours, with one more neighbour in each pass.",
    "accepts": _NUMBERS,
    "search_space": _EDITING_SPACE,
}
INSTANCE_HARDNESS_THRESHOLD = {
    "class": "imblearn.under_sampling:InstanceHardnessThreshold",
    "summary": "Keeps the majority rows that a random forest is surest of.",
    "accepts": ["sparse", "unscaled"],
}
NEAR_MISS = {
    "class": "imblearn.under_sampling:NearMiss",
    "summary": "Keeps the majority rows that lie nearest to the minority.",
    "accepts": _NUMBERS,
    "search_space": {"version": {"choices": [1, 2, 3]}, "n_neighbors": _FEW_NEIGHBOURS},
}
NEIGHBOURHOOD_CLEANING_RULE = {
    "class": "imblearn.under_sampling:NeighbourhoodCleaningRule",
    "summary": "Drops the majority rows that are misjudged, or that outvote a minority row.",
    "accepts": _NUMBERS,
    "search_space": {"n_neighbors": _FEW_NEIGHBOURS},
}
ONE_SIDED_SELECTION = {
    "class": "imblearn.under_sampling:OneSidedSelection",
    "summary": "Drops majority rows far from the border, and then those in Tomek links.",
    "accepts": _NUMBERS,
}
TOMEK_LINKS = {
    "class": "imblearn.under_sampling:TomekLinks",
    "summary": "Drops the majority row of each pair of nearest neighbours with unlike labels.",
    "accepts": _NUMBERS,
}
