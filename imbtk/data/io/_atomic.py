"""Makes a file or a folder appear whole or not at all. Of two processes that write it at once, one is refused."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from imbtk.core.errors import InputError
from imbtk.core.interrupts import interrupts_deferred
from imbtk.data.io._remote import Location, Remote, as_input_error, bare_path, is_remote

#: The prefix of unfinished files. Readers of Parquet ignore names that begin with a dot.
UNFINISHED = ".imbtk-"


def is_filled(folder: Location) -> bool:
    return folder.is_dir() and any(not path.name.startswith(UNFINISHED) for path in folder.iterdir())


def taken(shown: object) -> InputError:
    return InputError(f"Another process is writing {shown}, or has just done so. Choose another output.")


@contextmanager
def atomic_path(path: str | os.PathLike) -> Iterator[Path]:
    """Give a temporary path with the same suffix. If the block succeeds, what it wrote there becomes `path`."""
    if is_remote(path):
        with tempfile.TemporaryDirectory() as folder:
            yield (temporary := Path(folder, bare_path(path).name))
            with as_input_error(f"{path} cannot be written"):
                Remote.of(str(path)).upload(temporary)
        return
    final = Path(path).expanduser().resolve()
    # An empty folder is filled from inside, since it may be a mounted volume, which cannot be replaced.
    home = final if final.is_dir() else final.parent
    stem = UNFINISHED + sha256(os.fsencode(final.name)).hexdigest()[:12]
    temporary = home / f"{stem}-{secrets.token_hex(4)}-{final.name[-30:]}"
    try:
        with _alone(home, stem, path):
            if is_filled(final):
                raise taken(path)
            yield temporary
            _put_in_place(temporary, final)
    except OSError as error:
        if UNFINISHED not in str(error.filename or UNFINISHED):  # The error is about another file.
            raise
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno or errno.EIO, reason, os.fspath(path)) from error


@contextmanager
def _alone(home: Path, stem: str, shown: object) -> Iterator[None]:
    """Hold a lock that ends with the process, and remove the files with this `stem` that a killed writer left."""
    from filelock import FileLock, Timeout  # It is slow to import, and many commands write no file.

    def clear() -> None:
        for left in home.glob(f"{stem}-*"):
            if left.is_dir():
                shutil.rmtree(left, ignore_errors=True)
            else:
                left.unlink(missing_ok=True)

    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(home / f"{stem}.lock", timeout=0))
        except Timeout:
            raise taken(shown) from None
        except NotImplementedError:  # On a file system without locks, `clear` makes the earlier writer fail.
            pass
        try:
            clear()
            yield
        finally:
            with suppress(OSError):
                clear()
                (home / f"{stem}.lock").unlink()


def _put_in_place(temporary: Path, final: Path) -> None:
    for written in [*temporary.rglob("*"), temporary]:
        if not written.is_dir():
            with written.open("r+b") as file:
                os.fsync(file.fileno())  # Otherwise a power cut could leave the new name on an empty file.
    if temporary.parent != final:
        if final.exists():
            temporary.chmod(final.stat().st_mode)
        temporary.replace(final)
        return
    with interrupts_deferred():
        for entry in sorted(temporary.iterdir(), key=lambda entry: entry.name == "_SUCCESS"):
            entry.rename(final / entry.name)
