"""How much memory there is, and how much a table would take."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from sys import getsizeof

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtk.core.errors import InputError
from imbtk.data.io import Table, memory_bytes

#: What the process holds before it reads a row.
LIBRARY_BYTES = 600_000_000
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) ?(?:([kmgt])(i?))?b?")
_FRACTION_OF_MACHINE = 0.8
_OBJECT_BYTES = 64
#: For each byte of long text: its further copies, and two folds' n-grams, which take no more than a fixed amount.
_TEXT_COPIES, _NGRAM_BYTES, _MOST_NGRAM_BYTES = 6, 64, 1_300_000_000


def parse_memory(given: str | float) -> int:
    """Convert a number, or text such as 2GB or 512MiB, to bytes."""
    found = _SIZE.fullmatch(f"{given:f}" if type(given) in (int, float) else str(given).strip().lower())
    size = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ") if found else 0
    if size < 1000:
        raise InputError(f"`memory=` must be a size with its unit, such as '2GB' or '512MiB'; got {given!r}.")
    return int(size)


def machine_memory() -> int:
    """The default limit. It depends on the machine's total memory, not its free memory, so that a run can be repeated."""
    return int(_FRACTION_OF_MACHINE * memory_bytes())


def room(memory: int) -> int:
    """The part of the memory that is left for rows once the libraries are loaded."""
    return max(memory - LIBRARY_BYTES, memory // 3)


def reading_room(memory: int) -> int:
    """The memory that a file's reader may use in addition to the rows."""
    return max(room(memory) // 8, 2**25)


def release_memory() -> None:
    """Make Arrow return the memory that it has freed, so that NumPy can use it."""
    pa.default_memory_pool().release_unused()


def row_bytes(table: Table, measured: Mapping[str, float] | None = None) -> int:
    """Estimate a row's memory in training: as read, as typed, in copies for two folds, and with its hashes and scores.

    `measured` has, for some columns, the bytes of an average value in the whole source.
    """
    n_rows = max(len(table), 1)
    sizes = {name: n_rows * n for name, n in (measured or {}).items()}
    sizes |= column_bytes(table, (name for name in table.columns if name not in sizes))
    return 150 + 24 * table.n_columns + int(5 * sum(sizes.values())) // (2 * n_rows)


def rows_that_fit(memory: int, head: Table, measured: Mapping[str, float] | None) -> int:
    long_text = sum(max(0, n - _OBJECT_BYTES) for n in (measured or {}).values())
    row = row_bytes(head, measured) + _TEXT_COPIES * long_text
    return int(max(room(memory) / (row + _NGRAM_BYTES * long_text), (room(memory) - _MOST_NGRAM_BYTES) / row))


def of_any_length(table: Table) -> list[str]:
    """The columns whose first values do not show how long the others are."""
    return [name for name, dtype in zip(table.columns, table.dtypes, strict=True) if dtype.kind in "OUS"]


def column_bytes(table: Table, names: Iterable[str]) -> Counter[str]:
    return Counter({name: _bytes(table.values(table.position(name))) for name in names})


def _bytes(values: pd.Series) -> int:
    """Measure the values themselves, because the size of their buffers depends on how the source is cut."""
    if isinstance(values.dtype, pd.StringDtype):
        return 8 * len(values) + (pc.sum(pc.binary_length(pa.array(values))).as_py() or 0)
    if values.dtype == object:
        return sum(max(_OBJECT_BYTES, getattr(value, "nbytes", 0), getsizeof(value)) for value in values)
    return len(values) * getattr(values.dtype, "itemsize", 4)


def in_words(n_bytes: float) -> str:
    unit, size = next((u for u in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)) if n_bytes >= u[1]), ("kB", 1e3))
    return f"{n_bytes / size:.3g} {unit}"
