"""Describes other libraries' fitted classes as nodes, and gives them directions. The catalogue names these functions."""

from imbtk.components.libraries._boosters import lightgbm_nodes, xgboost_nodes
from imbtk.components.libraries._monotone import monotone_lightgbm, monotone_logistic, monotone_xgboost
from imbtk.components.libraries._sklearn import (
    adaboost_nodes,
    easy_ensemble_nodes,
    forest_nodes,
    logistic_nodes,
    one_hot_nodes,
    pca_nodes,
    tree_nodes,
)
