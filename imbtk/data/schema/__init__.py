"""Raw columns to typed ones: what each holds, the labels, and each row's identity."""

from imbtk.data.schema._cell_parser import CellParser
from imbtk.data.schema._classes import ClassLabels
from imbtk.data.schema._columns import DURATION, ENCODING, Column
from imbtk.data.schema._identity import value_hashes
from imbtk.data.schema._incoming import Incoming, identifiers, left_out, named_column, quantities
from imbtk.data.schema._keys import Keys, label_name
from imbtk.data.schema._labels import Labels
from imbtk.data.schema._record import RecordReader
from imbtk.data.schema._roles import Roles
from imbtk.data.schema._rows import Rows
from imbtk.data.schema._schema import Labelled, Schema
from imbtk.data.schema._training import from_arrays, read_training, with_costs
from imbtk.data.schema._typed import Block, Columns
