"""Fits a recipe's stages on rows."""

from imbtk.fitting._workspace import FoldScores, Workspace, check_fit
