"""Delimited text and JSON Lines, plain or compressed."""

import bz2
import codecs
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa

from imbtk.cells import listing
from imbtk.errors import InputError
from imbtk.io._grid import HEAD_LINES, Grid, Line
from imbtk.io._limits import check_size
from imbtk.io._options import ReadOptions
from imbtk.io._table import Table

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
# A comma is last, so that it loses a tie with the separator of a file that has decimal commas.
_SEPARATORS = "\t;|,"
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_BATCH_CELLS = 2**18


def _open_bytes(path: Path, stack: ExitStack) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        archive = stack.enter_context(zipfile.ZipFile(path))
        members = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX/")]
        if len(members) != 1:
            raise InputError(f"{path.name} must hold one file, not {len(members)}: {listing(members)}.")
        return archive.open(members[0])
    if suffix == ".zst":
        return pa.input_stream(str(path), compression="zstd")
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
    return openers.get(suffix, open)(path, "rb")


@contextmanager
def _open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    try:
        is_utf8 = encoding is None or codecs.lookup(encoding).name == "utf-8"
        "".encode(encoding or "utf-8")  # Refuses codecs such as "hex", which are not for text.
    except LookupError:
        raise InputError(f"`encoding={encoding!r}` is not a known encoding; try cp1252 or utf-16.") from None
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(_open_bytes(path, stack))
            yield io.TextIOWrapper(raw, "utf-8-sig" if is_utf8 else encoding, newline="")
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {encoding or 'UTF-8'} text. Name its encoding with `encoding=`, such as "
            "cp1252 or utf-16, or save it as UTF-8."
        ) from error
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} is damaged or cut short: {error}.") from error


def _find_separator(head: list[str]) -> str:
    """The separator that splits the most lines into one and the same number of cells."""

    def agreement(separator: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        try:
            for row in csv.reader(head, delimiter=separator, skipinitialspace=True):
                widths[len(row)] += len(row) > 1
        except csv.Error:
            pass  # The full read reports it, with its line.
        n_lines, width = max(((n, width) for width, n in widths.items()), default=(0, 0))
        return n_lines, width

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(_SEPARATORS, key=lambda separator: scores[separator])
    # A stray tab in a file of one column is no separator.
    return best if scores[best][0] >= min(2, sum(1 for line in head if line.strip())) else ","


def _records(name: str, text: Iterable[str], separator: str) -> Iterator[Line]:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    line, width = 1, 2
    try:
        for row in reader:
            if reader.line_num == line:
                width = len(row) or width
            elif any(_holds_rows(cell, separator, width) for cell in row):
                raise csv.Error("it takes in the lines below")
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"A quote on line {line} of {name} seems never to be closed ({error}). Correct that line."
        ) from error


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether the lines within one cell are as wide as the table's rows."""
    counts = [part.count(separator) for part in cell.splitlines()]
    if len(counts) < 2 or width < 3:
        return False
    return all(count >= width - 1 for count in counts[1:-1]) and sum(counts) >= width - 1


def read_delimited(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    """Tables of up to `rows` rows, or one table. Cells stay text, so chunks cannot differ in type."""
    with _open_text(path, options.encoding) as text:
        start = (options.header_line or 1) - 1
        head = list(islice(text, start + HEAD_LINES))
        if head and "\0" in head[0][:2] + head[0][-1:]:
            raise InputError(f"{path.name} is not UTF-8 text. If it is UTF-16, pass `encoding='utf-16-le'`.")
        separator = options.separator
        if head and (declared := _EXCEL_SEPARATOR_LINE.fullmatch(head[0])):
            separator, head[0] = separator or declared[1], "\n"
        separator = separator or _find_separator(head[start:])
        grid = Grid(path.name, _records(path.name, chain(head, text), separator), options, ragged=False)
        body = iter(grid)
        table = _collect(grid, islice(body, rows), separator)
        while True:
            # Reading ahead lets a fault in the last line surface before the last chunk is used.
            following = next(body, None)
            table.notes += grid.notes
            grid.notes.clear()
            yield table
            if following is None:
                return
            table = _collect(grid, islice(chain([following], body), rows), separator)


def _collect(grid: Grid, body: Iterator[Line], separator: str) -> Table:
    width = len(grid.header)
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines = [np.empty(0, np.int64)]
    n_rows = 0
    while True:
        numbers, cells = [], []
        for line, row in islice(body, max(256, _BATCH_CELLS // width)):
            numbers.append(line)
            cells += row
        if not numbers:
            break
        n_rows += len(numbers)
        check_size(grid.name, n_rows, width)
        lines.append(np.array(numbers))
        flat = pa.array(cells, pa.large_string())
        by_column = flat.take(np.arange(len(cells)).reshape(-1, width).T.ravel())
        for i, parts in enumerate(chunks):
            parts.append(by_column.slice(i * len(numbers), len(numbers)))
    arrays = [pa.chunked_array(parts, pa.large_string()) for parts in chunks]
    kept = [i for i, array in enumerate(arrays) if grid.used(i, _distinct(array))]
    frame = pd.DataFrame({i: pd.array(arrays[i], dtype="str") for i in kept}, copy=False)
    header = [grid.header[i] for i in kept]
    return Table(grid.name, frame, header=header, lines=np.concatenate(lines), separator=separator)


def _distinct(array: pa.ChunkedArray) -> Iterator[str | None]:
    for chunk in array.chunks:
        yield from chunk.unique().to_pylist()


def read_json_lines(path: Path, options: ReadOptions) -> Table:
    records, lines = [], []
    skipped = set(options.skip_lines)
    with _open_text(path, options.encoding) as text:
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
