"""Files and other sources to tables of raw values, and back."""

from imbtk.io._limits import GIB, MAX_CATEGORIES, check_size
from imbtk.io._options import DEFAULT_OPTIONS, ReadOptions, as_tuple
from imbtk.io._output import check_output, spooled, write_table
from imbtk.io._sources import is_database, iter_tables, options_beside, read_table
from imbtk.io._table import Table, is_index_name, row_blocks
