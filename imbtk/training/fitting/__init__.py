"""Fits a recipe's stages on rows."""

from imbtk.training.fitting._blueprint import Blueprint, Member, blended
from imbtk.training.fitting._stages import check_fit
from imbtk.training.fitting._workspace import FoldScores, Workspace
