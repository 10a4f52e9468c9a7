"""Which files the compiled code is made from. Reading them needs no Numba."""

from functools import cache
from hashlib import sha256
from pathlib import Path

_PATTERNS = (
    "core/compiler.py",
    "data/history/_kernel.py",
    "data/history/_statistics.py",
    "data/schema/_kernel.py",
    "runtime/kernels/*.py",
    "components/trees/*.py",
    "components/ensemblers/_boosting.py",
)


def kernel_files() -> list[Path]:
    return [file for pattern in _PATTERNS for file in sorted(Path(__file__).parents[1].glob(pattern))]


@cache
def kernel_digest() -> str:
    return sha256(b"".join(file.read_bytes() for file in kernel_files())).hexdigest()[:10]
