"""Opens text files, plain or compressed, and enforces the limits on their size."""

import codecs
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from fsspec.compression import compr
from fsspec.utils import infer_compression

from imbtk.core.errors import InputError
from imbtk.data.cells import listing
from imbtk.data.io._limits import MAX_LINE_BYTES, check_expansion
from imbtk.data.io._options import ReadOptions
from imbtk.data.io._remote import Location, size_of

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

_READ_BYTES = 2**20
_SAMPLE_BYTES = 2**22


class _Bounded(io.RawIOBase):
    """Passes on the content of a file until a line is too long, or it has expanded too far."""

    def __init__(self, name: str, size: int, file: BinaryIO, content: BinaryIO) -> None:
        self._name, self._size, self._file, self._content = name, size, file, content
        self._n_bytes = self._line_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._content.read(min(len(buffer), _READ_BYTES))
        self._n_bytes += len(data)
        line_start = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        self._line_bytes = len(data) - line_start + (0 if line_start else self._line_bytes)
        if self._line_bytes > MAX_LINE_BYTES:
            raise InputError(f"{self._name} has a line of over {MAX_LINE_BYTES:,} bytes, which is the limit.")
        if self._content is not self._file and self._n_bytes > _SAMPLE_BYTES and self._size:
            # The full size is estimated from the rate so far, so that such a file is refused early.
            expected = self._n_bytes * self._size // self._file.tell()
            check_expansion(self._name, self._size, expected, "unpack it first")
        buffer[: len(data)] = data
        return len(data)


def _content(name: str, file: BinaryIO, format: str | None) -> Any:
    compression = infer_compression(f"{name}.{format}") or infer_compression(name)
    if compression != "zip":
        return compr[compression](file, mode="rb")
    # fsspec would read the first of several files, and say nothing of the others.
    archive = zipfile.ZipFile(file)
    members = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX/")]
    if len(members) != 1:
        raise InputError(f"{name} must hold one file, not {len(members)}: {listing(members)}.")
    return archive.open(members[0])


@contextmanager
def open_text(path: Location, options: ReadOptions) -> Iterator[io.TextIOWrapper]:
    encoding = options.encoding
    is_utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
    try:
        with path.open("rb") as file, _content(path.name, file, options.format) as content:
            buffered = io.BufferedReader(_Bounded(path.name, size_of(path), file, content), _READ_BYTES)
            yield io.TextIOWrapper(buffered, "utf-8-sig" if is_utf8 else encoding, newline="")
    except UnicodeError as error:
        start = getattr(error, "object", b"")
        # UTF-16 has zero bytes too, but it begins with its mark or with a letter.
        if b"\0" in start and not re.match(rb"\xff\xfe|\xfe\xff|\0.|.\0", start):
            raise InputError(
                f"{path.name} is not text. Name its format with `format=`, such as parquet, xlsx or csv.gz."
            ) from error
        raise InputError(
            f"{path.name} is not {encoding or 'UTF-8'} text. Name its encoding with `encoding=`, such as "
            "cp1252 or utf-16, or save it as UTF-8."
        ) from error
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, ZstdError) as error:
        raise InputError(f"{path.name} is damaged or cut short: {error}.") from error


def numbered_lines(path: Location, options: ReadOptions) -> Iterator[tuple[int, str]]:
    """Each line with its number, except those that are blank or in `skip_lines`."""
    skipped = set(options.skip_lines)
    with open_text(path, options) as file:
        yield from ((line, text) for line, text in enumerate(file, 1) if line not in skipped and text.strip())


def faulty_line(name: str, line: int, problem: str) -> InputError:
    return InputError(f"Line {line} of {name} {problem}. Correct it or pass `skip_lines=[{line}]`.")
