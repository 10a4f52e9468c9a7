"""Fits a recipe's stages on rows."""

from imbtk.fitting._blueprint import Blueprint, Member, blended
from imbtk.fitting._classes import ClassWorkspace
from imbtk.fitting._stages import check_fit
from imbtk.fitting._workspace import FoldScores, Workspace
