"""The limits on a table's size."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

from imbtk.core.errors import InputError

MAX_COLUMNS = 200_000
MAX_CATEGORIES = 500_000
MAX_CELL_CHARACTERS = 131_072
MAX_LINE_BYTES = 2**24
MAX_DEPTH = 100
#: A compressed table expands about tenfold. Beyond `FREE_EXPANSION_BYTES`, a higher factor than this is refused.
MAX_EXPANSION = 100
FREE_EXPANSION_BYTES = 2**27
GIB = 2**30
_PIECE_BYTES = 2**24


def _cgroup_limits(root: Path) -> Iterator[Path]:
    """The files that may limit the process's control group, or any above it, in cgroup v2 and v1."""
    groups, of_memory = ["/"], r"(?m)^\d+:(?:[^:]*\bmemory\b[^:]*)?:(/.*)"
    with suppress(OSError):
        groups += re.findall(of_memory, (root / "proc/self/cgroup").read_text())
    for group in {str(each)[1:] for own in map(PurePosixPath, groups) for each in (own, *own.parents)}:
        yield root / "sys/fs/cgroup" / group / "memory.max"
        yield root / "sys/fs/cgroup/memory" / group / "memory.limit_in_bytes"


@cache
def memory_bytes(root: Path = Path("/")) -> int:
    """The memory that may be used: the least of the machine's, the container's or job's, and the process's limit."""
    bounds = [psutil.virtual_memory().total]
    for file in _cgroup_limits(root):
        with suppress(ValueError, OSError):
            bounds.append(int(file.read_bytes()))
    with suppress(AttributeError):  # Not every system has this limit.
        # The libraries and their threads take about half of a small address space.
        bounds.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0] // 2)
    return min(bound for bound in bounds if bound > 0)


def piece_bytes(n_columns: int) -> int:
    """The most bytes in one piece of a source. Each piece costs time per column, so wide tables get more."""
    return _PIECE_BYTES * min(1 + n_columns // 1000, 8)


def check_size(name: str, n_rows: int, n_columns: int) -> None:
    """Refuse a dense table that cannot be held twice, as read and as float32."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Pass wider data as a LIBSVM file or a SciPy sparse matrix."
        )
    check_bytes(name, 8 * n_rows * n_columns, f"{n_rows:,} rows of {n_columns:,} columns")


def check_bytes(name: str, needed: int, what: str) -> None:
    if needed > memory_bytes():
        raise InputError(
            f"{name} needs at least {needed / GIB:.1f} GiB for {what}, and the limit here is "
            f"{memory_bytes() / GIB:.1f} GiB of memory. Use fewer rows or columns."
        )


def check_held(name: str, n_bytes: int, n_rows: int) -> None:
    """Refuse a table while it is being read, once its values leave no room to convert them."""
    check_bytes(name, 2 * n_bytes, f"its first {n_rows:,} rows")


def check_expansion(name: str, packed: int, unpacked: int, remedy: str) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"{name} would expand to {unpacked >> 20:,} MiB. Past {FREE_EXPANSION_BYTES >> 20} MiB, the "
            f"limit is {MAX_EXPANSION} times the compressed size. If it is a real table, {remedy}."
        )
