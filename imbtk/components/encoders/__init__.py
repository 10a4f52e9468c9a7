"""imbtk's own encoders: transformers that turn the columns of one type into numbers."""

from imbtk.components.base import publish
from imbtk.components.encoders._dates import DatePartsEncoder
from imbtk.components.encoders._derived import Derived
from imbtk.components.encoders._encoding import Encoding, StatelessFits, fit_and_transform, gives_own_output
from imbtk.components.encoders._few_positives import with_encoder_scores
from imbtk.components.encoders._numbers import RecentringEncoder
from imbtk.components.encoders._pairs import Pairs
from imbtk.components.encoders._target import FEW_VALUES, TargetRateEncoder
from imbtk.components.encoders._text import NgramEncoder

publish("imbtk.encoders", DatePartsEncoder, NgramEncoder, RecentringEncoder, TargetRateEncoder)
