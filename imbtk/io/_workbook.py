"""Excel workbooks."""

import warnings
import zipfile
from contextlib import closing
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from imbtk.cells import caseless, listing
from imbtk.errors import InputError
from imbtk.io._grid import Grid
from imbtk.io._options import ReadOptions
from imbtk.io._table import Table


def _choose_sheet(name: str, sheets: list[Any], wanted: str | None) -> Any:
    if wanted is not None:
        for sheet in sheets:
            if caseless(sheet.title) == caseless(str(wanted)):
                return sheet
        titles = listing(sheet.title for sheet in sheets)
        raise InputError(f"{name} has no sheet {wanted!r}, given with `sheet=`. Its sheets are {titles}.")
    filled = [
        sheet
        for sheet in sheets
        if sheet.sheet_state == "visible"
        and any(cell is not None for row in sheet.iter_rows(values_only=True) for cell in row)
    ]
    if not filled:
        raise InputError(f"{name} is empty.")
    if len(filled) > 1:
        titles = listing(sheet.title for sheet in filled)
        raise InputError(f"{name} has several sheets: {titles}. Choose one with `sheet=`.")
    return filled[0]


def read_workbook(path: Path, options: ReadOptions) -> Table:
    import openpyxl  # Slow to import, and most runs read no workbook.

    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            # Its warnings concern styles and extensions, which hold no values.
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # Some writers state a size that would cut the table off.
                sheet = _choose_sheet(path.name, book.worksheets, options.sheet)
                lines, top = tee(enumerate(map(list, sheet.iter_rows(values_only=True)), 1))
                grid = Grid(path.name, top, options, ragged=True)
                body = list(grid.rows(lines))
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(
            f"{path.name} is not a readable .xlsx workbook; it may be damaged or have a password ({error})."
        ) from error
    if body:
        grid.refuse_totals(*body[-1])
    columns = {i: [row[i] for _, row in body] for i in range(len(grid.header))}
    kept = {i: pd.Series(values, dtype=object) for i, values in columns.items() if grid.used(i, values)}
    return Table(
        path.name,
        pd.DataFrame(kept),
        header=[grid.header[i] for i in kept],
        notes=grid.notes,
        lines=np.array([line for line, _ in body]),
    )
