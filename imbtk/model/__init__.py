"""The fitted model, which scores."""

from imbtk.model._adapter import MAX_ONE_HOT, Adapter
from imbtk.model._changes import Watch, largest_move, span
from imbtk.model._deferred import Deferred
from imbtk.model._encoding import Encoding, fit_and_transform, gives_own_output
from imbtk.model._mixture import Joint, Mixture, OneVsRest
from imbtk.model._model import FEW_ROWS, Lineage, Model, check_reasons, check_thresholds
from imbtk.model._multiclass import MulticlassModel
from imbtk.model._one_row import Outline
from imbtk.model._pipeline import Blend, Pipeline
from imbtk.model._profile import GAP, N_BINS, N_CUTS, N_VALUES, NEW, Profile, bins, column_values, watched
