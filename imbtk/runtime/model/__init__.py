"""The fitted model, which scores."""

from imbtk.runtime.model._adapter import MAX_ONE_HOT, Adapter
from imbtk.runtime.model._changes import Watch, largest_move, span
from imbtk.runtime.model._deferred import Deferred
from imbtk.runtime.model._encoding import Encoding, fit_and_transform, gives_own_output
from imbtk.runtime.model._mixture import Joint, Mixture, OneVsRest
from imbtk.runtime.model._model import FEW_ROWS, Lineage, Model, check_reasons, check_thresholds
from imbtk.runtime.model._multiclass import MulticlassModel
from imbtk.runtime.model._one_row import Outline
from imbtk.runtime.model._pipeline import Blend, Pipeline
from imbtk.runtime.model._profile import (
    GAP,
    N_BINS,
    N_CUTS,
    N_VALUES,
    NEW,
    Profile,
    bins,
    column_values,
    watched,
)
