"""Writes a folder of Parquet files, on which several processes can work at once."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from imbtk.core.errors import InputError, redacted
from imbtk.data.io._atomic import UNFINISHED, atomic_path, is_filled, taken
from imbtk.data.io._output import check_apart, write_table
from imbtk.data.io._remote import Location, Remote, as_input_error, bare_path, is_remote

_PART_ROWS = 1_000_000
#: Spark's marker of a complete folder. Readers of Parquet ignore it.
_DONE = "_SUCCESS"


def names_folder(output: str | os.PathLike) -> bool:
    """Whether the output is a folder: it ends in a slash, has no suffix, or is an existing folder."""
    text, path = os.fspath(output), bare_path(output)
    return bool(text) and (text.endswith(("/", os.sep)) or not path.suffix or path.is_dir())


@dataclass
class Parts:
    #: An absolute path or a URI, which each process opens with its own credentials.
    address: str
    #: The hidden folder in which the parts wait until all are written.
    unfinished: str = ""

    @classmethod
    def checked(cls, output: str | os.PathLike, inputs: Iterable[Any]) -> "Parts":
        """Refuse, before any work is done, a folder that is not new or empty."""
        check_apart(output, inputs)
        parts = cls(str(output) if is_remote(output) else str(Path(output).expanduser().absolute()))
        with parts._writing():
            if (folder := parts._folder()).is_file() or is_filled(folder):
                raise InputError(
                    f"The output {redacted(os.fspath(output))} exists and is not an empty folder. For parts, name a "
                    "new folder; for one file, give it a suffix such as .csv."
                )
        if isinstance(folder, Path) and not folder.parent.is_dir():
            raise InputError(f"The folder {folder.parent} does not exist. Create it first.")
        return parts

    @contextmanager
    def filling(self) -> Iterator[None]:
        """Parts written in this block appear, with the file `_SUCCESS`, only if the block succeeds."""
        if is_remote(self.address):
            with self._filling_remote(Remote.of(self.address)):
                yield
            return
        with atomic_path(self.address) as temporary:
            temporary.mkdir()
            self.unfinished = str(temporary)
            yield
            (temporary / _DONE).touch()

    @contextmanager
    def _filling_remote(self, folder: Remote) -> Iterator[None]:
        """Object storage has no locks. So a writer leaves a claim, and gives up if it then finds another."""
        own = folder / (UNFINISHED + secrets.token_hex(8))
        claim, copied = folder / f"{own.name}.claim", list[Remote]()
        self.unfinished = _inside(self.address, own.name)
        try:
            yield
            with self._writing():
                claim.touch()
                found = folder.iterdir()
                if any(p.name != claim.name and p.is_file() for p in found):
                    raise taken(redacted(self.address))
                for part in own.iterdir():
                    copied.append(folder / part.name)
                    folder.system.copy_file(part.path, copied[-1].path)
                (folder / _DONE).touch()
            copied = []
            for left in found:  # This includes what killed writers have left.
                with suppress(OSError):
                    if left.name.startswith(UNFINISHED):
                        folder.system.delete_dir(left.path)
        finally:
            for file in [*copied, claim]:
                with suppress(OSError):
                    file.unlink()
            with suppress(OSError):
                folder.system.delete_dir(own.path)

    def write(self, number: int, frames: Iterable[pd.DataFrame]) -> None:
        """Write one part, whole or not at all. Writing it again replaces it."""
        if not is_remote(self.address) and not Path(self.unfinished).is_dir():
            raise InputError(
                f"A worker cannot see the folder {self.address}. Write to a file system that all machines share, or to S3."
            )
        write_table(frames, _inside(self.unfinished, f"part-{number:06}.parquet"))

    def write_all(self, frames: Iterable[pd.DataFrame]) -> None:
        """Write all frames, in parts of about a million rows."""
        n_rows = 0

        def part_of(frame: pd.DataFrame) -> int:
            nonlocal n_rows
            n_rows += len(frame)
            return (n_rows - len(frame)) // _PART_ROWS

        for number, (_, own) in enumerate(groupby(frames, part_of)):
            self.write(number, own)

    def _folder(self) -> Location:
        return Remote.of(self.address) if is_remote(self.address) else Path(self.address)

    def _writing(self) -> AbstractContextManager[None]:
        return as_input_error(f"{self.address} cannot be written")


def _inside(address: str, name: str) -> str:
    place, mark, options = address.partition("?") if is_remote(address) else (address, "", "")
    return f"{place.rstrip('/')}/{name}{mark}{options}"
