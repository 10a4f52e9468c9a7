"""Reads users' tables, infers their schema, encodes columns and identifies rows."""

from ._columns import Feature
from ._demo import demo_table
from ._encoder import Encoder
from ._labels import Labels
from ._options import ReadOptions, Roles
from ._output import atomic_path, check_output, write_table
from ._rows import Rows
from ._schema import Labelled, Schema
from ._sources import iter_tables, read_table
from ._table import Table
from ._training import from_arrays, read_training

__all__ = [
    "Encoder",
    "Feature",
    "Labelled",
    "Labels",
    "ReadOptions",
    "Roles",
    "Rows",
    "Schema",
    "Table",
    "atomic_path",
    "check_output",
    "demo_table",
    "from_arrays",
    "iter_tables",
    "read_table",
    "read_training",
    "write_table",
]
