"""A folder of Parquet files, which several processes can write side by side."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from imbtk.core.errors import InputError, redacted
from imbtk.data.io._output import check_apart, write_table
from imbtk.data.io._remote import Location, Remote, bare_path, is_remote, refusing

_PART_ROWS = 1_000_000
#: Spark's name for the mark of a complete folder. Readers of Parquet pass over it.
_DONE = "_SUCCESS"


def names_folder(output: str | os.PathLike) -> bool:
    """It ends in a slash, has no suffix, or is a folder already."""
    text, path = os.fspath(output), bare_path(output)
    return bool(text) and (text.endswith(("/", os.sep)) or not path.suffix or path.is_dir())


@dataclass(frozen=True)
class Parts:
    #: An absolute path or a URI, which each process opens with its own credentials.
    address: str

    @classmethod
    def checked(cls, output: str | os.PathLike, inputs: Iterable[Any]) -> "Parts":
        """Refuse, before any work is done, a folder that is not new or empty."""
        check_apart(output, inputs)
        parts = cls(str(output) if is_remote(output) else str(Path(output).expanduser().absolute()))
        with parts._writing():
            if (folder := parts._folder()).is_file() or (folder.is_dir() and parts._names()):
                raise InputError(
                    f"The output {redacted(os.fspath(output))} exists and is not an empty folder. For parts, name a "
                    "new folder; for one file, give it a suffix such as .csv."
                )
        if isinstance(folder, Path) and not folder.parent.is_dir():
            raise InputError(
                f"The folder {folder.parent} does not exist. Create it, or choose another output."
            )
        return parts

    @contextmanager
    def filling(self) -> Iterator[None]:
        """The folder is marked as complete if the block succeeds. If not, its parts are removed."""
        folder = self._folder()
        is_new = isinstance(folder, Path) and not folder.exists()
        try:
            with self._writing():
                if isinstance(folder, Path):
                    folder.mkdir(exist_ok=True)
            yield
            with self._writing():
                self._file(_DONE).touch()
        except BaseException:
            with suppress(OSError):
                for name in self._names():
                    if name.startswith("part-"):
                        self._file(name).unlink()
                if is_new and isinstance(folder, Path):
                    folder.rmdir()
            raise

    def write(self, number: int, frames: Iterable[pd.DataFrame]) -> None:
        """One part, whole or not at all. Writing it again replaces it."""
        if isinstance(folder := self._folder(), Path) and not folder.is_dir():
            raise InputError(
                f"A worker cannot see the folder {folder}. Write to a file system that all machines share, or to S3."
            )
        place, mark, options = (
            self.address.partition("?") if is_remote(self.address) else (self.address, "", "")
        )
        write_table(frames, f"{place.rstrip('/')}/part-{number:06}.parquet{mark}{options}")

    def write_all(self, frames: Iterable[pd.DataFrame]) -> None:
        """In parts of about a million rows."""
        n_rows = 0

        def part_of(frame: pd.DataFrame) -> int:
            nonlocal n_rows
            n_rows += len(frame)
            return (n_rows - len(frame)) // _PART_ROWS

        for number, (_, own) in enumerate(groupby(frames, part_of)):
            self.write(number, own)

    def _folder(self) -> Location:
        return Remote.of(self.address) if is_remote(self.address) else Path(self.address)

    def _file(self, name: str) -> Location:
        return self._folder() / name

    def _names(self) -> list[str]:
        return [path.name for path in self._folder().iterdir()]

    def _writing(self) -> AbstractContextManager[None]:
        return refusing(f"{self.address} cannot be written")
