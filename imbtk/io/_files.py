"""Chooses the reader for a file or folder."""

import os
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from imbtk.cells import listing
from imbtk.errors import InputError
from imbtk.io._arff import read_arff
from imbtk.io._delimited import read_delimited
from imbtk.io._frames import from_array
from imbtk.io._json_lines import read_json_lines
from imbtk.io._libsvm import read_libsvm
from imbtk.io._limits import check_bytes
from imbtk.io._options import ReadOptions
from imbtk.io._parquet import read_parquet
from imbtk.io._table import Table
from imbtk.io._text import open_text

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_OTHER_FORMATS = frozenset(
    {".xls", ".xlsb", ".ods", ".numbers", ".pkl", ".pickle", ".joblib", ".npy", ".feather", ".arrow", ".h5"}
    | {".sav", ".dta", ".sas7bdat", ".rds", ".pdf", ".docx", ".tar", ".7z"}
)
_LIBSVM_SUFFIXES = (".libsvm", ".svm", ".svmlight")
_LIBSVM_LINE = re.compile(r"[+-]?\d[\d.eE+-]*+(?:[ \t]++(?:\d++|qid):[\w.+-]++)++\s*(?:#|$)")


def _format_of_content(path: Path, options: ReadOptions) -> str:
    """KEEL and LIBSVM files have no suffix of their own: .dat, .txt, .t or none."""
    with open_text(path, options.encoding) as text:
        for line in map(str.strip, islice(text, 1000)):
            if line.lower().startswith(("@relation", "@attribute")):
                return ".arff"
            if _LIBSVM_LINE.match(line):
                return ".libsvm"
            # A LIBSVM row of zeros is its label alone.
            if not re.fullmatch(r"[%#].*|[\d.+-]*", line):
                break
    return ".csv"


def read_path(source: str | os.PathLike, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    inner = path.with_suffix("").suffix.lower() if suffix in _COMPRESSIONS else suffix
    try:
        if not os.fspath(source) or not path.exists():
            raise InputError(f"There is no file or folder {os.fspath(source)!r} (looked in {Path.cwd()}).")
        if path.is_dir() or inner in (".parquet", ".pq", ".parq"):
            yield from read_parquet(path, rows)
        elif suffix in (".xlsx", ".xlsm"):
            from imbtk.io._workbook import read_workbook  # Slow to import, and most runs read no workbook.

            yield read_workbook(path, options)
        elif suffix == ".npz":
            yield _read_npz(path)
        elif inner in (".jsonl", ".ndjson", ".json"):
            yield read_json_lines(path, options)
        elif inner in _OTHER_FORMATS:
            raise InputError(
                f"{path.name}: {inner} files cannot be read. Save it as CSV, Parquet, .xlsx, JSON Lines or .npz."
            )
        else:
            yield from _read_text(path, inner, options, rows)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error


def _read_text(path: Path, kind: str, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    # A pipe can be read only once.
    if kind not in (".csv", ".tsv", ".arff", *_LIBSVM_SUFFIXES) and path.is_file() and not options.separator:
        kind = _format_of_content(path, options)
    if kind == ".arff":
        yield read_arff(path, options)
    elif kind in _LIBSVM_SUFFIXES:
        yield read_libsvm(path, options)
    else:
        yield from read_delimited(path, options, rows)


def _read_npz(path: Path) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            check_bytes(path.name, sum(part.file_size for part in archive.infolist()), "its arrays")
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            names = {name.lower(): name for name in arrays.files}
            X = arrays[names["x"]] if "x" in names else None
            y = arrays[names["y"]] if "y" in names else None
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name} is not an .npz file of numbers or text; pickled objects are never loaded ({error})."
        ) from error
    if X is None:
        raise InputError(
            f"{path.name} must hold an array X, and may hold y. It has {listing(names.values())}."
        )
    return from_array(path.name, X, y)
