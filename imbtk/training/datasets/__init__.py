"""Labelled tables, in memory or streamed; the ways of evaluating on them; and the steps from rows to a model."""

from imbtk.training.datasets._dataset import Dataset, InMemoryDataset
from imbtk.training.datasets._fingerprint import describe_recipe, encoding_to_use, fingerprint
from imbtk.training.datasets._history import with_history
from imbtk.training.datasets._job import Fitted, TrainingJob
from imbtk.training.datasets._open import scoring_dataset
from imbtk.training.datasets._options import TrainingOptions
from imbtk.training.datasets._prevalence import at_prevalence, parse_prevalence
from imbtk.training.datasets._schemes import NestedCV
from imbtk.training.datasets._splitter_table import for_splitter
from imbtk.training.datasets._streamed import StreamedDataset
