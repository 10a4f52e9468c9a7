"""The sizes past which a table is refused."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from imbtk.errors import InputError

MAX_COLUMNS = 200_000
MAX_CATEGORIES = 500_000
GIB = 2**30


@cache
def memory_bytes() -> int:
    """The memory of this machine or, since psutil does not look into them, of this container."""
    with suppress(ValueError, OSError):
        return min(psutil.virtual_memory().total, int(Path("/sys/fs/cgroup/memory.max").read_bytes()))
    return psutil.virtual_memory().total


def check_size(name: str, n_rows: int, n_columns: int) -> None:
    """Refuse a dense table that cannot be held twice, as read and as float32."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Pass wider data as a SciPy sparse matrix."
        )
    needed = 8 * n_rows * n_columns
    if needed > memory_bytes():
        raise InputError(
            f"{name} needs at least {needed / GIB:.1f} GiB for {n_rows:,} rows of {n_columns:,} columns, and "
            f"this machine has {memory_bytes() / GIB:.1f} GiB. Use fewer rows or columns."
        )
