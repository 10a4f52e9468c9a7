"""Text files, plain or compressed, and JSON Lines."""

import codecs
import io
import json
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import fsspec
import numpy as np
import pandas as pd

from imbtk.cells import listing
from imbtk.errors import InputError
from imbtk.io._limits import check_size
from imbtk.io._options import ReadOptions
from imbtk.io._table import Table

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

_FILES = fsspec.filesystem("file")


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        members = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX/")]
        if len(members) != 1:
            raise InputError(f"{path.name} must hold one file, not {len(members)}: {listing(members)}.")
        return archive.open(members[0])


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    is_utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
    is_zip = path.suffix.lower() == ".zip"
    try:
        with _only_member(path) if is_zip else _FILES.open(path, compression="infer") as raw:
            yield io.TextIOWrapper(raw, "utf-8-sig" if is_utf8 else encoding, newline="")
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {encoding or 'UTF-8'} text. Name its encoding with `encoding=`, such as "
            "cp1252 or utf-16, or save it as UTF-8."
        ) from error
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, ZstdError) as error:
        raise InputError(f"{path.name} is damaged or cut short: {error}.") from error


def read_json_lines(path: Path, options: ReadOptions) -> Table:
    records, lines = [], []
    skipped = set(options.skip_lines)
    with open_text(path, options.encoding) as text:
        for line, content in enumerate(text, 1):
            if line in skipped or not content.strip():
                continue
            try:
                record = json.loads(content)
            except ValueError:
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"Line {line} of {path.name} is not one JSON object, as JSON Lines requires. "
                    f"Correct it or pass `skip_lines=[{line}]`."
                )
            records.append(record)
            lines.append(line)
    if not records:
        raise InputError(f"{path.name} is empty.")
    check_size(path.name, len(records), len(set().union(*records)))
    # As objects, whole numbers beside a null keep all their digits.
    return Table(path.name, pd.DataFrame(records, dtype=object), lines=np.array(lines))
