"""Reads files, databases and frames as tables of raw values, and writes tables."""

from imbtk.data.io._atomic import atomic_path, is_filled
from imbtk.data.io._limits import GIB, MAX_CATEGORIES, check_size, memory_bytes
from imbtk.data.io._options import DEFAULT_OPTIONS, ReadOptions, as_tuple
from imbtk.data.io._output import TABLE_SUFFIXES, check_output, spooled, table_bytes, write_table
from imbtk.data.io._own_options import VALUE_OPTIONS, advising_own_options, own_options
from imbtk.data.io._partitions import Partition, Partitions, source_changed
from imbtk.data.io._parts import Parts, names_folder
from imbtk.data.io._picked import Picked, joined
from imbtk.data.io._remote import Remote, is_remote
from imbtk.data.io._sources import is_database, iter_tables, options_beside, read_table
from imbtk.data.io._table import Table, is_index_name, row_blocks
