"""Why a row got its probability, in the user's own columns (see docs/reasons.md)."""

from imbtk.explaining._background import background_of
from imbtk.explaining._classes import ClassExplainer, class_background
from imbtk.explaining._explainer import Explainer
from imbtk.explaining._forests import own_forest
