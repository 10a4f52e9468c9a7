"""Fits a recipe's stages on rows."""

from imbtk.training.fitting._fold_fitter import FoldFitter, FoldScores, blaming
from imbtk.training.fitting._stages import check_fit
from imbtk.training.fitting._tuned_recipe import Member, TunedRecipe, blended
