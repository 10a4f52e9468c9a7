"""Finds the table in a grid of cells, for delimited text and for worksheets alike."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import caseless, counted, is_missing_mark, listing, looks_like_number, parse_number
from imbtk.data.io._limits import check_size
from imbtk.data.io._options import ReadOptions
from imbtk.data.io._table import Table

Line = tuple[int, list[Any]]

HEAD_LINES = 100
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|合计|合計|итого):?")


def _filled(cell: Any) -> bool:
    return cell is not None and (not isinstance(cell, str) or bool(cell.strip()))


def _any_filled(row: list[Any]) -> bool:
    return bool(row) and (_filled(row[0]) or (row.count(None) < len(row) and any(map(_filled, row))))


def _extent(row: list[Any]) -> int:
    return next((i for i in range(len(row), 0, -1) if _filled(row[i - 1])), 0)


def _header_index(head: list[Line]) -> int:
    """The position of the header, which is the first row to fill over half the columns. Titles fill fewer."""
    counts = [sum(map(_filled, row)) for _, row in head]
    lengths = Counter(len(row) for _, row in head)
    usual = max(lengths, key=lambda length: (lengths[length], length))
    width = max(count for count, (_, row) in zip(counts, head, strict=True) if len(row) == usual)
    for index, (count, (_, row)) in enumerate(zip(counts, head, strict=True)):
        below_index_column = len(row) == 2 and not _filled(row[0])
        if 2 * (count + below_index_column) > width:
            return index
    return 0


def _is_data(header: list[Any], body: list[Line], missing: Iterable[str]) -> bool:
    """Whether the header looks like data: every column of numbers starts with one, or else most names recur below."""
    names, n_recurring, n_missing, marks = [], 0, 0, set(map(caseless, missing))

    def has_value(cell: Any) -> bool:
        return _filled(cell) and not is_missing_mark(cell) and caseless(str(cell)) not in marks

    rows = [row for _, row in body if row != header]
    for i, name in enumerate(header):
        below = list(islice((row[i] for row in rows if i < len(row) and has_value(row[i])), 5))
        if not has_value(name):
            n_missing += _filled(name)
        elif not all(map(looks_like_number, below)):
            n_recurring += any(row[i : i + 1] == [name] for row in rows)
        elif looks_like_number(name):
            names.append(parse_number(name) or 0.0)
        elif below:
            return False
    # Rising numbers are likely to be names, such as pandas' 0, 1, 2, or years, or wavelengths.
    rising = all(a < b for a, b in pairwise(names)) and (len(names) > 3 or names[:2] == [0, 1])
    return (bool(n_missing) or not rising) if names else 2 * n_recurring > max(len(header), 2)


def _has_row_names(header: list[Any], body: list[Line]) -> bool:
    """Whether the header is one cell short, as R writes it, above a first column of distinct values."""
    fits = all(len(row) == len(header) + 1 for _, row in body) and any(_filled(row[-1]) for _, row in body)
    return fits and len({row[0] for _, row in body}) == len(body)


def _is_unit(cell: Any) -> bool:
    is_word = isinstance(cell, str) and not looks_like_number(cell)
    return is_word and (cell.strip() == "-" or parse_number(cell) is None)


class Grid:
    """Finds the header among the first `lines`, and then separates the data rows from the others."""

    def __init__(
        self,
        name: str,
        lines: Iterable[Line],
        options: ReadOptions,
        separator: str | None = None,
        row_names: bool = False,
    ) -> None:
        self.name, self._separator, self._skip = name, separator, set(options.skip_lines)
        self.notes: list[Note] = []
        self._n_empty, first = 0, options.header_line or 1
        wanted = ((n, row) for n, row in lines if n >= first and n not in self._skip and _any_filled(row))
        head = list(islice(wanted, HEAD_LINES))
        if options.header_line is not None and (not head or head[0][0] != options.header_line):
            raise InputError(f"`header_line=` is {options.header_line}, but that line of {name} is empty.")
        if not head:
            raise InputError(f"{name} is empty.")
        #: The names that had a space before them, which pandas would keep.
        self.padded: set[str] = set()
        if options.no_header:
            self.header_line, self.header = 0, [f"x{i}" for i in range(len(head[0][1]))]
            self._head = head
        else:
            if row_names and _has_row_names(head[0][1], head[1:]):
                head[0] = head[0][0], ["", *head[0][1]]
                text = f"The header of {name} is one name short, so the first column is taken for row names."
                self.notes.append(Note("row-names", text))
            self._find_header(head, options.header_line is not None, options.missing)
        check_size(name, 0, len(self.header))

    def _find_header(self, head: list[Line], is_given: bool, missing: Iterable[str]) -> None:
        index = 0 if is_given else _header_index(head)
        self.header_line, self.header = head[index]
        self._head = head[index + 1 :]
        if not is_given and _is_data(self.header, self._head, missing):
            raise InputError(
                f"Line {self.header_line} of {self.name} looks like data, not column names: "
                f"{listing(self.header, 4)}. Pass `no_header=True` or, if these are the names, "
                f"`header_line={self.header_line}`."
            )
        if index:
            text = (
                f"Took line {self.header_line} of {self.name} as the header and skipped the lines above it. "
                "To use another line, pass `header_line=`."
            )
            self.notes.append(Note("lines-above-header", text))
        self._refuse_units()

    def in_body(self, lines: np.ndarray) -> np.ndarray:
        return (lines > self.header_line) & ~np.isin(lines, list(self._skip))

    def rows(self, lines: Iterable[Line]) -> Iterator[Line]:
        """The data rows among these, each as wide as the header."""
        for line, row in lines:
            if line <= self.header_line or line in self._skip:
                continue
            if not _any_filled(row):
                if len(self.header) == 1:  # This is how one column's missing value is written.
                    yield line, [""]
                else:
                    self._n_empty += len(row) > 1
                continue
            if len(row) != len(self.header):
                row = self._fit(line, row)
            if row == self.header:
                text = f"Skipped line {line} of {self.name}, which repeats the header."
                self.notes.append(Note("repeated-header", text))
            else:
                yield line, row

    def _fit(self, line: int, row: list[Any]) -> list[Any]:
        width = len(self.header)
        if _extent(row) <= width and len(row) >= _extent(self.header):
            return row[:width] + [None] * (width - len(row))
        model = f"the header on line {self.header_line}" if self.header_line else "the first row"
        raise InputError(
            f"Line {line} of {self.name} has {len(row)} values where {model} "
            f"has {width}: {listing(row, 4)}. Correct it or pass `skip_lines=[{line}]`. If the header or the "
            "separator was misread, pass `header_line=` or `separator=`."
        )

    def _refuse_units(self) -> None:
        """Refuse a first row such as `(kg), -, (%)`, which has no number in any column of numbers."""
        if len(self._head) < 4:
            return
        (line, row), below = self._head[0], [other for _, other in self._head[1:4]]
        cells = [
            cell
            for i, cell in enumerate(row)
            if _filled(cell) and all(i < len(other) and looks_like_number(other[i]) for other in below)
        ]
        # In a row with other values, a dash is a missing number.
        only_dashes = all(cell == "-" for cell in row if _filled(cell))
        if len(cells) > 1 and all(map(_is_unit, cells)) and (only_dashes or set(cells) != {"-"}):
            raise InputError(
                f"Line {line} of {self.name} looks like units or a second header: {listing(cells, 4)}. Pass "
                f"`skip_lines=[{line}]` or, if it holds the column names, `header_line={line}`."
            )

    def finish(self, last: Line | None) -> None:
        """Check the last data row, and count the empty rows. Call it before the last table is made."""
        if last and len(self._head) > 1:
            self._refuse_totals(*last)
        if self._n_empty:
            text = f"Skipped {counted(self._n_empty, 'empty row')} of {self.name}."
            self.notes.append(Note("empty-rows", text))

    def _refuse_totals(self, line: int, row: list[Any]) -> None:
        position = next((i for i, cell in enumerate(row) if _filled(cell)), 0)
        word = row[position]
        if not isinstance(word, str) or not _TOTAL.fullmatch(caseless(word)):
            return
        is_category = any(other[position : position + 1] == [word] for n, other in self._head if n != line)
        if not is_category and all(looks_like_number(cell) for cell in row[position + 1 :] if _filled(cell)):
            raise InputError(
                f"Line {line} of {self.name} looks like a row of totals: {listing(row, 4)}. "
                f"Remove it or pass `skip_lines=[{line}]`."
            )

    def used(self, position: int, values: Iterable[Any]) -> bool:
        """False for the nameless, empty column that a trailing separator or a margin leaves."""
        return _filled(self.header[position]) or any(map(_filled, values))

    def table(self, columns: dict[int, Any], lines: np.ndarray) -> Table:
        """Make a table of the columns, which are given by position. It gets the notes made since the last table."""
        frame, header = pd.DataFrame(columns, copy=False), [self.header[i] for i in columns]
        table = Table(self.name, frame, header=header, notes=self.notes, places=lines, has_lines=True)
        table.separator, table.not_in_frame = self._separator, self.padded
        table.n_unnamed, self.notes = 0 if self.header_line else len(columns), []
        return table
