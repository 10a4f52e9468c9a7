"""Why a row got its probability, in the user's own columns (see docs/reasons.md)."""

from imbtk.explain._background import background_of
from imbtk.explain._explainer import Explainer
from imbtk.explain._parts import FeatureGroups, TreesPart
from imbtk.explain._shapes import shapes_of
