"""Delimited text. Arrow splits the cells; this file knows which line each row is on."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, tee
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from imbtk.errors import InputError
from imbtk.io._grid import HEAD_LINES, Grid, Line
from imbtk.io._limits import check_size
from imbtk.io._options import ReadOptions
from imbtk.io._table import Table
from imbtk.io._text import open_text

# A comma is last, so that it loses a tie with the separator of a file that has decimal commas.
_SEPARATORS = "\t;|,"
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_BLOCK_CHARACTERS = 2**22
_LINE_BREAK = r"\r\n?|\n"


def _find_separator(head: list[str]) -> str:
    """The separator that splits the most lines into one and the same number of cells."""

    def agreement(separator: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):  # The full read reports it, with its line.
            for row in csv.reader(head, delimiter=separator, skipinitialspace=True):
                widths[len(row)] += len(row) > 1
        n_lines, width = max(((n, width) for width, n in widths.items()), default=(0, 0))
        return n_lines, width

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(_SEPARATORS, key=lambda separator: scores[separator])
    # A stray tab in a file of one column is no separator.
    return best if scores[best][0] >= min(2, sum(1 for line in head if line.strip())) else ","


def _count_lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _blocks(name: str, start: str, text: TextIO, separator: str) -> Iterator[tuple[int, str]]:
    """Runs of whole records, each with the number of its first line, and without spaces before cells.

    Arrow would let a stray quote take in the lines below it. Such a cell shows by not ending at a separator.
    """
    inside = rf"[^{re.escape(separator)}\r\n]"
    quoted = r'"(?:[^"]++|"")*+"'
    padding = re.compile(rf"(?<!{inside})(?: *({quoted}?)| +)")
    piece = rf'[^"\r\n]++|(?<={inside})"|"(?:[^"\r\n]++|"")*+"|{quoted}(?= *(?!{inside}))'
    records = re.compile(rf"(?:(?:{piece})*+(?:\r?\n|\r(?!\Z)))*+")
    # Each block costs time for every column, so long lines get long blocks.
    size = max(_BLOCK_CHARACTERS, 4 * len(start))
    line, rest, more = 1, start, True
    while more:
        more = bool(read := text.read(size))
        rest += read or "\n"
        if rest[0] == " " or any(before + " " in rest for before in (separator, "\n", "\r")):
            rest = padding.sub(r"\1", rest)
        end = records.match(rest).end()  # type: ignore[union-attr]
        block, rest = rest[:end], rest[end:]
        if block:
            yield line, block
        line += _count_lines(block)
        if len(rest) > more * _BLOCK_CHARACTERS and '"' in rest:
            raise InputError(f"A quote on line {line} of {name} seems never to be closed. Correct that line.")


def _records(blocks: Iterable[tuple[int, str]], separator: str) -> Iterator[Line]:
    for first, block in blocks:
        reader = csv.reader(io.StringIO(block, newline=""), delimiter=separator)
        line = first
        for row in reader:
            yield line, row
            line = first + reader.line_num


def _parse(grid: Grid, first: int, block: str, separator: str) -> pa.Table:
    """The data rows of a block, with their line numbers as the last column."""
    misfits: dict[int, str] = {}
    names = [str(i) for i in range(len(grid.header))]
    if not separator.isascii():  # Arrow splits at one byte.
        return _mended(grid, _records([(first, block)], separator))
    data = block.encode()
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: misfits.update({row.number - 1: row.text}) or "skip",
        ),
        arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())),
    )
    spans = np.ones(len(table) + len(misfits), np.int64)
    fitting = np.delete(np.arange(len(spans)), list(misfits))
    if len(spans) != _count_lines(block):
        spans[fitting] += sum(pc.count_substring_regex(cells, _LINE_BREAK).to_numpy() for cells in table)
        spans[list(misfits)] = [1 + _count_lines(text) for text in misfits.values()]
    lines = first + np.cumsum(spans) - spans
    table = table.append_column("line", pa.array(lines[fitting]))
    # The grid judges the few rows that may be something other than data.
    doubtful = np.arange(len(table))
    for name, cells in zip(grid.header, table, strict=False):
        if len(doubtful):
            cells = pc.utf8_trim_whitespace(cells.take(doubtful))
            doubtful = doubtful[pc.is_in(cells, pa.array(["", name.strip()], cells.type)).to_numpy()]
    plain = grid.in_body(lines[fitting])
    plain[doubtful] = False
    if plain.all() and not misfits:
        return table
    odd = [(line, row) for *row, line in map(dict.values, table.filter(~plain).to_pylist())]
    odd += _records(((int(lines[i]), text) for i, text in misfits.items()), separator)
    mended = _mended(grid, sorted(odd))
    return pa.concat_tables([table.filter(plain), mended]).sort_by("line") if mended else table.filter(plain)


def _mended(grid: Grid, records: Iterable[Line]) -> pa.Table:
    rows = list(grid.rows(records))
    columns = {
        str(i): pa.array([row[i] for _, row in rows], pa.large_string()) for i in range(len(grid.header))
    }
    return pa.table(columns | {"line": pa.array([line for line, _ in rows], pa.int64())})


def read_delimited(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    """Tables of up to `rows` rows, or one table. Cells stay text, so chunks cannot differ in type."""
    try:
        with open_text(path, options.encoding) as text:
            start = (options.header_line or 1) - 1
            head = list(islice(text, start + HEAD_LINES))
            separator = options.separator
            if head and (declared := _EXCEL_SEPARATOR_LINE.fullmatch(head[0])):
                separator, head[0] = separator or declared[1], "\n"
            separator = separator or _find_separator(head[start:])
            blocks, top = tee(_blocks(path.name, "".join(head), text, separator))
            grid = Grid(path.name, _records(top, separator), options, ragged=False)
            del top  # Or it would keep every block.
            parts: list[pa.Table] = []
            for first, block in blocks:
                parts.append(_parse(grid, first, block, separator))
                check_size(path.name, sum(map(len, parts)), len(grid.header))
                # A row is held back, so that a fault in the last line surfaces before the last chunk is used.
                while rows and len(held := pa.concat_tables(parts)) > rows:
                    yield _table(grid, held[:rows], separator)
                    parts = [held[rows:]]
    except csv.Error as error:
        raise InputError(f"{path.name} cannot be read: {error}.") from error
    last = pa.concat_tables(parts)
    for *row, line in map(dict.values, last[-1:].to_pylist()):
        grid.refuse_totals(line, row)
    yield _table(grid, last, separator)


def _table(grid: Grid, data: pa.Table, separator: str) -> Table:
    *columns, lines = data.columns
    kept = [i for i, cells in enumerate(columns) if grid.used(i, ()) or grid.used(i, cells.unique().tolist())]
    frame = pd.DataFrame({i: pd.array(columns[i], dtype="str") for i in kept}, copy=False)
    header, notes, grid.notes = [grid.header[i] for i in kept], grid.notes, []
    return Table(grid.name, frame, header=header, notes=notes, lines=lines.to_numpy(), separator=separator)
