"""Reads Excel workbooks."""

import tempfile
import zipfile
import zlib
from datetime import date, datetime, time
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from imbtk.core.errors import InputError
from imbtk.data.cells import caseless, listing
from imbtk.data.io._grid import Grid
from imbtk.data.io._limits import check_bytes
from imbtk.data.io._options import ReadOptions
from imbtk.data.io._sheet_xml import MARK, UNSAVED, copy_for_calamine
from imbtk.data.io._table import Table

_BYTES_PER_CELL = 64


def _choose_sheet(name: str, book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        for sheet in sheets:
            if caseless(sheet.name) == caseless(str(wanted)):
                return book.get_sheet_by_name(sheet.name)
        titles = listing(sheet.name for sheet in sheets)
        raise InputError(f"{name} has no sheet {wanted!r}, given with `sheet=`. Its sheets are {titles}.")
    visible = [book.get_sheet_by_name(s.name) for s in sheets if s.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in visible if sheet.start is not None]
    if len(filled) > 1:
        titles = listing(sheet.name for sheet in filled)
        raise InputError(f"{name} has several sheets: {titles}. Choose one with `sheet=`.")
    if not filled:
        raise InputError(f"{name} is empty.")
    return filled[0]


def _value(cell: Any) -> Any:
    if type(cell) is str:
        return int(cell[1:]) if cell[0] == MARK and cell[1:].removeprefix("-").isdecimal() else cell
    return datetime.combine(cell, time()) if type(cell) is date else cell


def _cells(sheet: CalamineSheet, with_point: bool) -> tuple[np.ndarray, np.ndarray]:
    """The sheet's values as the file spells them, starting at line 1, and a mask of those that are numbers."""
    cells = np.fromiter(chain.from_iterable(sheet.iter_rows() if sheet.start else []), object)
    filled = np.flatnonzero(cells != "")
    values, is_number = np.full(len(cells), None), np.zeros(len(cells), bool)
    is_number[filled] = np.fromiter(map(isinstance, cells[filled], repeat(float)), bool)
    others = filled[~is_number[filled]]
    values[others] = np.fromiter(map(_value, cells[others]), object)
    values[is_number] = cells[is_number]
    if not with_point:
        numbers = cells[is_number].astype(float)
        whole = (numbers == np.round(numbers)) & (np.abs(numbers) < 1e16)
        values[np.flatnonzero(is_number)[whole]] = numbers[whole].astype(np.int64)
    return values.reshape(-1, sheet.width or 1), is_number.reshape(-1, sheet.width or 1)


def read_workbook(path: Path, options: ReadOptions) -> Table:
    try:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / "copy.xlsx"
            with copy.open("wb") as file:
                with_point = copy_for_calamine(path, file)
            with CalamineWorkbook.from_path(copy) as book:
                sheet = _choose_sheet(path.name, book, options.sheet)
    except (zipfile.BadZipFile, zlib.error, EOFError, CalamineError) as error:
        raise InputError(
            f"{path.name} is not a readable .xlsx workbook; it may be damaged or have a password ({error})."
        ) from error
    check_bytes(path.name, _BYTES_PER_CELL * sheet.height * sheet.width, f"its {sheet.height:,} rows")
    cells, is_number = _cells(sheet, with_point)
    grid = Grid(path.name, enumerate(map(np.ndarray.tolist, cells), 1), options)
    lines = np.arange(1, len(cells) + 1)
    # A row with a number is data, unless it repeats the header. The other rows are checked one by one.
    is_header = (cells == np.array(grid.header, object)).all(axis=1)
    is_data = grid.in_body(lines) & is_number.any(axis=1) & ~is_header
    for line, _ in grid.rows((line, cells[line - 1].tolist()) for line in lines[~is_data].tolist()):
        is_data[line - 1] = True
    for row, column in np.argwhere(cells == UNSAVED):
        if is_data[row] or lines[row] == grid.header_line:
            place = f"column {grid.header[column]!r}" if is_data[row] else "the header"
            raise InputError(
                f"Line {lines[row]} of {path.name} has a formula with no saved result, in {place}. "
                "Open the workbook in a spreadsheet program and save it again."
            )
    body, lines = cells[is_data], lines[is_data]
    grid.finish((lines[-1], body[-1].tolist()) if len(body) else None)
    columns = {i: pd.Series(values, dtype=object) for i, values in enumerate(body.T) if grid.used(i, values)}
    return grid.table(columns, lines)
