"""The fitted model, which scores."""

from imbtk.model._adapter import Adapter
from imbtk.model._model import Lineage, Model, check_thresholds
from imbtk.model._pipeline import Blend, Pipeline
