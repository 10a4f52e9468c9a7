"""Fills an empty Numba cache from a second process, while a command imports its libraries and reads its table."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from imbtk.core.kernel_sources import kernel_digest

_compiler: Any = None


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Whatever the second process fails to do is compiled on first use, as it would be without it."""
    global _compiler
    if (os.cpu_count() or 1) < 2 or not _cache_is_empty():
        yield
        return
    import subprocess  # `--help` does not wait for it

    with subprocess.Popen(
        [sys.executable, "-P", "-m", "imbtk.kernels"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        _compiler = process
        try:
            yield
        finally:
            process.kill()  # Numba renames a file into its cache only when it is whole
            _compiler = None


def wait_for_boosting() -> None:
    """Return once the second process, if there is one, has compiled the boosting loop or has ended."""
    if _compiler:
        _compiler.stdout.peek()  # it leaves the sign there for other threads


def _cache_is_empty() -> bool:
    """Found without importing Numba. A read-only install has its cache elsewhere, and counts as filled."""
    given, package = os.environ.get("NUMBA_CACHE_DIR"), Path(__file__).parent / "ensemblers"
    if not given and not os.access(package, os.W_OK):
        return False
    return not any(Path(given or package).glob(f"*/_boosting._run_rounds_{kernel_digest()}-*.nbi"))
