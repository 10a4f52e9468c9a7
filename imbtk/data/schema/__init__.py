"""Converts raw columns to typed ones. It infers what each column holds and what the classes are, and hashes rows."""

from imbtk.data.schema._cell_parser import CellParser, Unreadable
from imbtk.data.schema._columns import DURATION, ENCODING, Column
from imbtk.data.schema._identity import value_hash, value_hashes
from imbtk.data.schema._incoming import (
    Incoming,
    identifiers,
    left_out,
    named_column,
    quantities,
    required_times,
)
from imbtk.data.schema._infer import describe_column, infer_feature, missing_words
from imbtk.data.schema._infer_labels import infer_any_labels
from imbtk.data.schema._keys import Keys, label_name
from imbtk.data.schema._labels import ClassLabels, Labels
from imbtk.data.schema._record import RecordReader
from imbtk.data.schema._roles import Roles
from imbtk.data.schema._rows import Rows
from imbtk.data.schema._schema import LEFT_OUT, Labelled, Schema
from imbtk.data.schema._training import from_arrays, read_training, role_copies, with_costs
from imbtk.data.schema._training_parser import TrainingParser
from imbtk.data.schema._typed import Block, Columns
