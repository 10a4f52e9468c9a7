"""The built-in samplers: imbalanced-learn's own classes.

`sampling_strategy` is in no search space, because the ratios that are valid depend on the rows.
"""

from functools import partial
from typing import Any

_ANYTHING = ["missing", "sparse", "categories", "unscaled"]
_FEW_NEIGHBOURS = {"low": 1, "high": 7}
_SMOTE_SPACE = {"k_neighbors": {"low": 2, "high": 10}}
_DANGER_SPACE = _SMOTE_SPACE | {"m_neighbors": {"low": 5, "high": 20}}
_EDITING_SPACE = {"n_neighbors": _FEW_NEIGHBOURS, "kind_sel": {"choices": ["all", "mode"]}}


def _sampler(module: str, name: str, summary: str, **declared: Any) -> dict[str, Any]:
    # Unless it says otherwise, it measures distances, and so needs complete, scaled numbers.
    return {"class": f"imblearn.{module}:{name}", "summary": summary, "accepts": ["sparse"], **declared}


_over, _under, _both = (partial(_sampler, name) for name in ("over_sampling", "under_sampling", "combine"))

RANDOM_UNDER = _under(
    "RandomUnderSampler", "Keeps as many random majority rows as there are minority rows.", accepts=_ANYTHING
)
RANDOM_OVER = _over(
    "RandomOverSampler", "Repeats random minority rows until the classes are even.", accepts=_ANYTHING
)
SMOTE = _over(
    "SMOTE", "Adds minority rows on the lines between minority neighbours.", search_space=_SMOTE_SPACE
)
# The class has no default. A recipe gives the indices of the category columns instead.
SMOTE_NC = _over(
    "SMOTENC",
    "SMOTE for tables with both numbers and categories.",
    defaults={"categorical_features": "auto"},
    accepts=["categories"],
    search_space=_SMOTE_SPACE,
)
SMOTE_N = _over(
    "SMOTEN",
    "SMOTE for tables in which every column is a category.",
    accepts=["categories", "unscaled"],
    search_space=_SMOTE_SPACE,
)
ADASYN = _over(
    "ADASYN",
    "SMOTE that adds the most rows where the majority surrounds the minority.",
    search_space={"n_neighbors": {"low": 2, "high": 10}},
)
BORDERLINE_SMOTE = _over(
    "BorderlineSMOTE",
    "SMOTE from the minority rows near the decision boundary.",
    search_space=_DANGER_SPACE | {"kind": {"choices": ["borderline-1", "borderline-2"]}},
)
# The library's own default wants a cluster that is half minority, which a rare class seldom has.
KMEANS_SMOTE = _over(
    "KMeansSMOTE",
    "SMOTE inside the k-means clusters that hold enough of the minority.",
    defaults={"cluster_balance_threshold": 0.01},
    search_space={
        "k_neighbors": _FEW_NEIGHBOURS,
        "cluster_balance_threshold": {"low": 0.001, "high": 0.2, "log": True},
    },
)
SVM_SMOTE = _over("SVMSMOTE", "SMOTE from the minority's support vectors.", search_space=_DANGER_SPACE)
SMOTE_ENN = _both("SMOTEENN", "SMOTE, then drops the rows that their neighbours disagree with.")
SMOTE_TOMEK = _both("SMOTETomek", "SMOTE, then drops pairs of nearest neighbours with different labels.")
CLUSTER_CENTROIDS = _under(
    "ClusterCentroids", "Replaces the majority by the centres of its k-means clusters."
)
CONDENSED_NEAREST_NEIGHBOUR = _under(
    "CondensedNearestNeighbour",
    "Keeps the majority rows that a nearest-neighbour rule needs. Slow on large tables.",
)
EDITED_NEAREST_NEIGHBOURS = _under(
    "EditedNearestNeighbours",
    "Drops the majority rows that have minority neighbours.",
    search_space=_EDITING_SPACE,
)
REPEATED_EDITED_NEAREST_NEIGHBOURS = _under(
    "RepeatedEditedNearestNeighbours",
    "Edited nearest neighbours, repeated until no more rows are dropped.",
    search_space=_EDITING_SPACE,
)
ALL_KNN = _under(
    "AllKNN", "Edited nearest neighbours, with one more neighbour in each pass.", search_space=_EDITING_SPACE
)
INSTANCE_HARDNESS_THRESHOLD = _under(
    "InstanceHardnessThreshold",
    "Keeps the majority rows that a random forest is surest of.",
    accepts=["sparse", "unscaled"],
)
NEAR_MISS = _under(
    "NearMiss",
    "Keeps the majority rows that lie nearest to the minority.",
    search_space={"version": {"choices": [1, 2, 3]}, "n_neighbors": _FEW_NEIGHBOURS},
)
NEIGHBOURHOOD_CLEANING_RULE = _under(
    "NeighbourhoodCleaningRule",
    "Drops the majority rows that their neighbours misclassify, or that outvote a minority row.",
    search_space={"n_neighbors": _FEW_NEIGHBOURS},
)
ONE_SIDED_SELECTION = _under(
    "OneSidedSelection", "Drops majority rows far from the decision boundary, and then those in Tomek links."
)
TOMEK_LINKS = _under(
    "TomekLinks", "Drops the majority row of each pair of nearest neighbours with different labels."
)
