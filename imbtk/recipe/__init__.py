"""The recipe as data, fitting it on folds, the fitted model and its file format."""

from imbtk.recipe._backend import Backend, open_backend
from imbtk.recipe._folds import Fold, make_folds
from imbtk.recipe._holdout import split_holdout
from imbtk.recipe._model import Lineage, Model, check_thresholds
from imbtk.recipe._model_file import MODEL_FORMAT, environment, probe_rows, read_model, write_model
from imbtk.recipe._pipeline import Blend, FoldScores, Pipeline, Workspace, check_fit
from imbtk.recipe._recipe import THRESHOLD, Recipe
from imbtk.recipe._resolve import default_splitter, resolve_recipe
from imbtk.recipe._spec import RECIPE_FORMAT, Spec, dump_recipe

__all__ = [
    "MODEL_FORMAT",
    "RECIPE_FORMAT",
    "THRESHOLD",
    "Backend",
    "Blend",
    "Fold",
    "FoldScores",
    "Lineage",
    "Model",
    "Pipeline",
    "Recipe",
    "Spec",
    "Workspace",
    "check_fit",
    "check_thresholds",
    "default_splitter",
    "dump_recipe",
    "environment",
    "make_folds",
    "open_backend",
    "probe_rows",
    "read_model",
    "resolve_recipe",
    "split_holdout",
    "write_model",
]
