"""Reads delimited text. Arrow splits the cells, and this module keeps track of each row's line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from itertools import tee
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from imbtk.core.errors import InputError, Note
from imbtk.data.io._grid import HEAD_LINES, Grid, Line
from imbtk.data.io._limits import MAX_CELL_CHARACTERS, MAX_LINE_BYTES, check_held, check_size, piece_bytes
from imbtk.data.io._options import ReadOptions
from imbtk.data.io._remote import Location
from imbtk.data.io._table import Table
from imbtk.data.io._text import open_text

# A comma is last, so that it loses a tie with the separator of a file that has decimal commas.
_SEPARATORS = "\x01\t;|,"
_NAMES_FROM_R = re.compile(r'("[^"]*" )+"[^"]*"\s*')
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_BLOCK_CHARACTERS = 2**22
_LINE_BREAK = r"\r\n?|\n"
_Block = tuple[range, str]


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
    n_lines, width = agreement(" ")
    if (width > 2 and n_lines > max(scores[best][0], len(head) - 2, 1)) or (
        head and _NAMES_FROM_R.fullmatch(head[0])
    ):
        return " "
    # A stray tab in a file of one column is not a separator.
    return best if scores[best][0] >= min(2, sum(1 for line in head if line.strip())) else ","


def _count_lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _blocks(name: str, start: str, text: TextIO, separator: str) -> Iterator[_Block]:
    """Cut the text into blocks of whole records, with their line numbers and without spaces before cells.

    Arrow would let a stray quote swallow the lines below it. Such a cell is found because it does not end at a separator.
    """
    inside = rf"[^{re.escape(separator)}\r\n]"
    quoted = r'"(?:[^"]++|"")*+"'
    padding = re.compile(rf"(?<!{inside})(?: *({quoted}?)| +)")
    piece = rf'[^"\r\n]++|(?<={inside})"|"(?:[^"\r\n]++|"")*+"|{quoted}(?= *(?!{inside}))'
    records = re.compile(rf"(?:(?:{piece})*+(?:\r?\n|\r(?!\Z)))*+")
    # Most blocks are well formed, which Arrow's regular expressions confirm ten times as fast as Python's.
    code = rf"\x{{{ord(separator):x}}}"
    unquoted = rf'[^ "{code}\r\n][^{code}\r\n]*' + ("" if separator == " " else "|")
    well_formed = rf'^(?:(?:"(?:[^"]|"")*"|{unquoted})(?:{code}|\r?\n))*$'
    # Each block costs time for every column, so long lines get long blocks.
    size = min(max(_BLOCK_CHARACTERS, 4 * len(start)), 2 * MAX_LINE_BYTES)
    line, rest, more = 1, start, True
    while more:
        more = bool(read := text.read(size))
        rest += read or ("" if rest[-1:] in "\n" else "\n")
        end = rest.rfind("\n") + 1
        whole_lines = pa.scalar(rest[:end], pa.large_string())
        if not end or not pc.match_substring_regex(whole_lines, well_formed).as_py():
            rest = padding.sub(r"\1", rest) if " " in rest else rest
            end = records.match(rest).end()  # type: ignore[union-attr]
        block, rest = rest[:end], rest[end:]
        lines = range(line, line := line + _count_lines(block))
        if block:
            yield lines, block
        if len(rest) > more * MAX_LINE_BYTES and '"' in rest:
            raise InputError(f"A quote on line {line} of {name} seems never to be closed. Correct that line.")


def _one_ahead(blocks: Iterator[_Block], reader: Executor) -> Iterator[_Block]:
    """Read and check the next block in a thread, while Arrow splits this one."""
    block = next(blocks, None)
    while block:
        coming = reader.submit(next, blocks, None)
        yield block
        block = coming.result()


def _records(blocks: Iterable[tuple[int, str]], separator: str) -> Iterator[Line]:
    for first, block in blocks:
        reader = csv.reader(io.StringIO(block, newline=""), delimiter=separator)
        line = first
        for row in reader:
            yield line, row
            line = first + reader.line_num


def _parse(grid: Grid, numbers: range, block: str, separator: str) -> pa.Table:
    """The data rows of a block, with their line numbers as the last column."""
    first, n_lines = numbers.start, len(numbers)
    misfits: dict[int, str] = {}
    names = [str(i) for i in range(len(grid.header))]
    if not separator.isascii():  # Arrow needs a separator of one byte.
        return _fitted(grid, _records([(first, block)], separator))
    if n_lines * len(names) > len(block):  # Arrow fills each blank line with cells.
        check_size(grid.name, n_lines, len(names))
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
    if len(spans) != n_lines:
        spans[fitting] += sum(pc.count_substring_regex(cells, _LINE_BREAK).to_numpy() for cells in table)
        spans[list(misfits)] = [1 + _count_lines(text) for text in misfits.values()]
    lines = first + np.cumsum(spans) - spans
    _refuse_long_cells(grid.name, table)
    if spans.max() > 2:
        _note_rows_in_cells(grid, table, lines[fitting], separator)
    table = table.append_column("line", pa.array(lines[fitting]))
    # The few rows that may be empty or repeat the header are checked one by one.
    plain = grid.in_body(lines[fitting])
    doubtful = np.flatnonzero(plain)
    for name, cells in zip(grid.header, table, strict=False):
        if len(doubtful):
            cells = pc.utf8_trim_whitespace(cells.take(doubtful))
            doubtful = doubtful[pc.is_in(cells, pa.array(["", name.strip()], cells.type)).to_numpy()]
    plain[doubtful] = False
    if len(doubtful) and len(names) > 1:  # A blank line is not a record.
        has_text = np.array(list(map(bool, re.split(_LINE_BREAK, block))))
        doubtful = doubtful[has_text[lines[fitting][doubtful] - first]]
    odd = _as_lines(table.take(doubtful)) if len(doubtful) else []
    odd += _records(((int(lines[i]), text) for i, text in misfits.items()), separator)
    table = table if plain.all() else table.filter(plain)
    return pa.concat_tables([table, _fitted(grid, sorted(odd))]).sort_by("line") if odd else table


def _long_cell(name: str) -> InputError:
    return InputError(f"{name} has a cell of over {MAX_CELL_CHARACTERS:,} characters, which is the limit.")


def _refuse_long_cells(name: str, table: pa.Table) -> None:
    for cells in table.columns:
        # Counting bytes is much faster than counting characters, so it comes first.
        longest = (pc.max(length(cells)).as_py() for length in (pc.binary_length, pc.utf8_length))
        may_be_long = cells.get_total_buffer_size() > MAX_CELL_CHARACTERS
        if may_be_long and all(n > MAX_CELL_CHARACTERS for n in longest):
            raise _long_cell(name)


def _note_rows_in_cells(grid: Grid, table: pa.Table, lines: np.ndarray, separator: str) -> None:
    """Note a cell that looks like several rows. Two stray quotes make a valid cell of the rows between them."""
    code = rf"\x{{{ord(separator):x}}}"
    row = rf"[^{code}\n]*(?:{code}[^{code}\n]*){{{table.num_columns - 1}}}\n"
    for cells in table.columns if 2 < table.num_columns < 1000 else []:
        found = pc.match_substring_regex(cells, rf"^[^\n]*\n(?:{row})+[^\n]*$").to_numpy()
        for line, cell in zip(lines[found], cells.filter(found).to_pylist(), strict=True):
            if cell.count(separator) == cell.count("\n") * (table.num_columns - 1):
                text = (
                    f"A quoted cell on line {line} of {grid.name} holds what look like further rows. "
                    "If they are, remove its quotes."
                )
                grid.notes.append(Note("rows-in-quoted-cell", text))
                return


def _fitted(grid: Grid, records: Iterable[Line]) -> pa.Table:
    """The data rows among these records, each as wide as the header, in the form that `_parse` gives."""
    rows = list(grid.rows(records))
    width = len(grid.header)
    columns = {str(i): pa.array([row[i] for _, row in rows], pa.large_string()) for i in range(width)}
    return pa.table(columns | {"line": pa.array([line for line, _ in rows], pa.int64())})


def read_delimited(path: Location, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    """Tables of up to `rows` rows, or one table. Cells stay text, so that all tables have the same types."""
    try:
        with open_text(path, options) as text, ThreadPoolExecutor(1) as reader:
            start = (options.header_line or 1) - 1
            head, n_characters, separator = list[str](), 0, options.separator
            while (
                len(head) < start + HEAD_LINES and n_characters < MAX_LINE_BYTES and (read := text.readline())
            ):
                head.append(read)
                n_characters += len(read)
            if head and (declared := _EXCEL_SEPARATOR_LINE.fullmatch(head[0])):
                separator, head[0] = separator or declared[1], "\n"
            separator = separator or _find_separator(head[start:])
            blocks, top = tee(_blocks(path.name, "".join(head), text, separator))
            records = _records(((lines.start, block) for lines, block in top), separator)
            # R quotes its row names. In a file with commas, an extra unquoted cell more likely comes from a decimal comma.
            row_names = separator in " \t" or any(line.startswith('"') for line in head[1:2])
            grid = Grid(path.name, records, options, separator, row_names)
            header = next(csv.reader(head[max(grid.header_line - 1, 0) :], delimiter=separator), [])
            grid.padded = {name.strip(' "') for name in header if name.startswith(" ")}
            del top, records  # Otherwise they would keep every block in memory.
            parts: list[pa.Table] = []
            n_rows = n_bytes = 0
            for lines, block in _one_ahead(blocks, reader):
                parts.append(_parse(grid, lines, block, separator))
                n_rows, n_bytes = n_rows + len(parts[-1]), n_bytes + parts[-1].get_total_buffer_size()
                check_size(path.name, n_rows, len(grid.header))
                check_held(path.name, n_bytes, n_rows)
                # A row is held back, so that a final row of totals is refused before it is used.
                while rows and n_rows > (rows if n_bytes < piece_bytes(len(grid.header)) else 1):
                    held, count = pa.concat_tables(parts), min(rows, n_rows - 1)
                    yield _table(grid, held[:count])
                    n_bytes = n_bytes * (n_rows - count) // n_rows
                    parts, n_rows = [held[count:]], n_rows - count
    except csv.Error as error:
        raise _long_cell(path.name) from error
    data = pa.concat_tables(parts)
    grid.finish(next(iter(_as_lines(data[-1:])), None))
    yield _table(grid, data)


def _as_lines(data: pa.Table) -> list[Line]:
    return [(line, row) for *row, line in map(dict.values, data.to_pylist())]


def _table(grid: Grid, data: pa.Table) -> Table:
    *columns, lines = data.columns
    kept = (i for i, cells in enumerate(columns) if grid.used(i, ()) or grid.used(i, cells.unique().tolist()))
    return grid.table({i: pd.array(columns[i], dtype="str") for i in kept}, lines.to_numpy())
