"""Writes a table as an XLSX workbook."""

from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.io._output_values import as_text, records

_SHEET_ROWS = 1_048_576
_SHEET_CELL_CHARACTERS = 32_767
_MEASURED_ROWS, _WIDEST = 1000, 50


def _width(name: str, column: pd.Series) -> int:
    """A column's width in characters, with room for the filter's button. A spreadsheet rounds a float to fit."""
    written = (f"{value:,.2f}" if isinstance(value, float) else as_text(value) for value in column.tolist())
    return min(_WIDEST, 2 + max([len(name) + 3, *map(len, written)]))


def _fits_a_sheet(value: Any) -> bool:
    """A workbook has no time zones and no dates before 1900, and keeps 15 digits of a number."""
    if isinstance(value, int | Decimal):
        return -(10**15) < value < 10**15 and len(as_text(value).replace(".", "").strip("-0")) <= 15
    if isinstance(value, date) and (value.year < 1900 or getattr(value, "microsecond", 0) % 1000):
        return False
    return getattr(value, "tzinfo", None) is None and not isinstance(value, str | bytes)


def write_workbook(frames: Iterator[pd.DataFrame], path: Path, shown: Mapping[str, str]) -> None:
    """Write one sheet, with a frozen header that has filters. `shown` gives number formats, by column."""
    import openpyxl  # Slow to import, and most runs write no workbook.
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, KNOWN_TYPES, WriteOnlyCell
    from openpyxl.styles import Font, PatternFill
    from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any, number_format: str | None = None) -> Any:
        if isinstance(value, float):
            written = WriteOnlyCell(sheet, repr(value))  # openpyxl would round away the 17th digit.
            written.data_type = "n"
            if number_format:
                written.number_format = number_format
            return written
        if isinstance(value, KNOWN_TYPES) and _fits_a_sheet(value):
            return value
        if len(text := as_text(value)) > _SHEET_CELL_CHARACTERS:
            raise InputError(
                f"A worksheet's cell holds {_SHEET_CELL_CHARACTERS:,} characters at most. Write CSV or Parquet."
            )
        written = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", text))
        written.data_type = "s"
        return written

    def begin(frame: pd.DataFrame) -> None:
        header = [cell(str(name)) for name in frame.columns]
        for i, (name, column) in enumerate(frame.head(_MEASURED_ROWS).items()):
            header[i].font, header[i].fill = Font(bold=True), PatternFill("solid", fgColor="EEF4FC")
            sheet.column_dimensions[get_column_letter(i + 1)].width = _width(str(name), column)
        sheet.freeze_panes = "A2"
        sheet.append(header)

    n_rows = 1
    try:
        for number, frame in enumerate(frames):
            n_rows += len(frame)
            if n_rows > _SHEET_ROWS:
                raise InputError(f"A worksheet holds {_SHEET_ROWS:,} rows at most. Write CSV or Parquet.")
            if number == 0:
                begin(frame)
            formats = [shown.get(name) for name in frame.columns]
            for row in records(frame):
                sheet.append(list(map(cell, row, formats)))
            sheet.auto_filter.ref = f"A1:{get_column_letter(len(formats))}{n_rows}"
    except BaseException:
        sheet.close()  # openpyxl would otherwise complain about its open stream at exit.
        raise
    book.save(path)
