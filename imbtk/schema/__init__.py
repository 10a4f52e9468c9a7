"""Raw columns to typed ones: what each holds, the labels, and each row's identity."""

from imbtk.schema._classes import ClassLabels, against_commonest, against_rest, class_counts
from imbtk.schema._columns import DURATION, ENCODING, Column
from imbtk.schema._costs import with_costs
from imbtk.schema._derived import LOG_STEPS, SPREAD, Derived, Inputs
from imbtk.schema._incoming import Incoming, identifiers, left_out, named_column, quantities
from imbtk.schema._keys import Keys, label_name
from imbtk.schema._labels import Labels
from imbtk.schema._record import RecordReader
from imbtk.schema._roles import Roles
from imbtk.schema._rows import Rows
from imbtk.schema._schema import Labelled, Schema
from imbtk.schema._training import from_arrays, read_training
from imbtk.schema._typed import Block, Columns
