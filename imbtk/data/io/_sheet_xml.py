"""Makes a copy of a workbook that the library calamine can read without losing anything.

calamine reads errors and formulas without a saved result as blanks, and long whole numbers as floats. The copy has
these as marked text. calamine also allocates the whole rectangle that the cells span, which one stray cell can make
huge. So the copy has the used columns moved together.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from openpyxl.utils import column_index_from_string, get_column_letter

from imbtk.core.errors import InputError
from imbtk.data.io._limits import MAX_LINE_BYTES, check_bytes, check_expansion

#: Starts the text of a marked cell. Unicode keeps this character for a program's own use.
MARK = "\ufdd0"
#: The text of a formula without a saved result.
UNSAVED = MARK + "="

_CELL = rb"<(?P<ns>(?:\w+:)?)c(?P<attributes>(?:\s[^<>]*+)?)(?<!/)>"
_FORMULA = rb"\s*<(?P=ns)f\b[^<>]*+>(?:[^<]*+</(?P=ns)f>)?\s*"
_NO_RESULT = re.compile(_CELL + _FORMULA + rb"(?P<blank><(?P=ns)v\s*/>|<(?P=ns)v></(?P=ns)v>)?\s*</(?P=ns)c>")
_LONG_NUMBER = re.compile(_CELL + rb"(?:" + _FORMULA + rb")?<(?P=ns)v>(?P<digits>-?\d{16,100})<")
_TYPE = re.compile(rb'\st="(\w+)"')
_COLUMN = re.compile(rb' r="([A-Z]{1,3})(?=\d)')
_ROW = re.compile(rb' r="[A-Z]*(\d{1,9})"')
_CELL_START = re.compile(rb"<(?:\w+:)?c[\s/>]")
_FEW_COLUMNS = 16
_BYTES_PER_CELL = 64


def _runs_of_rows(name: str, file: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while read := file.read(2**22):
        rest += read
        run, end, rest = rest.rpartition(b"row>")
        yield run + end
        if len(rest) > 4 * MAX_LINE_BYTES:
            raise InputError(f"{name} has a row of over {4 * MAX_LINE_BYTES:,} bytes, which is the limit.")
    yield rest


def _as_text(cell: re.Match[bytes], text: bytes) -> bytes:
    return b'<%bc%b t="str"><%bv>%b<' % (cell["ns"], _TYPE.sub(b"", cell["attributes"]), cell["ns"], text)


def _mark_formula(cell: re.Match[bytes]) -> bytes:
    if cell["blank"] and _TYPE.findall(cell["attributes"]) == [b"str"]:
        return cell[0]  # Its result is the empty text.
    return _as_text(cell, UNSAVED.encode()) + b"/%bv></%bc>" % (cell["ns"], cell["ns"])


def _mark_number(cell: re.Match[bytes]) -> bytes:
    is_number = _TYPE.findall(cell["attributes"]) in ([], [b"n"])
    return _as_text(cell, MARK.encode() + cell["digits"]) if is_number else cell[0]


def _moves(name: str, runs: Iterator[bytes]) -> dict[bytes, bytes]:
    """New letters for the columns, if there are wide gaps between them."""
    used: set[bytes] = set()
    n_fixed = last_row = 0
    for run in runs:
        letters = _COLUMN.findall(run)
        used.update(letters)
        last_value = max(run.rfind(b"v>"), run.rfind(b"is>"), 0)
        if row := _ROW.match(run, max(run.rfind(b' r="', 0, last_value), 0)):
            last_row = int(row[1])
        if len(letters) < run.count(b"c>"):
            # A cell that names no column follows the one before it, so the first columns may be taken.
            n_fixed = max(n_fixed, *(len(_CELL_START.findall(row)) for row in set(run.split(b"row>"))))
    numbers = sorted((column_index_from_string(letters.decode()), letters) for letters in used)
    far = [(number, letters) for number, letters in numbers if number > n_fixed]
    # calamine ends the process if it cannot get the memory for this rectangle.
    check_bytes(name, _BYTES_PER_CELL * last_row * (n_fixed + len(far)), f"cells down to row {last_row:,}")
    if not far or far[-1][0] <= n_fixed + len(far) + _FEW_COLUMNS:
        return {}
    return {old: b' r="' + get_column_letter(i).encode() for i, (_, old) in enumerate(far, n_fixed + 1)}


def copy_for_calamine(path: Path, target: IO[bytes]) -> bool:
    """Write the copy, and tell whether the workbook's writer spells whole numbers as 1.0."""
    with_point = False
    with zipfile.ZipFile(path) as book, zipfile.ZipFile(target, "w") as copy:
        parts = [part for part in book.infolist() if part.filename.lower().endswith((".xml", ".rels"))]
        check_expansion(path.name, path.stat().st_size, sum(p.file_size for p in parts), "save it as CSV")
        check_bytes(path.name, max((part.file_size for part in parts), default=0), "its largest sheet")
        for part in parts:
            if "worksheets/" not in part.filename.lower():
                copy.writestr(part.filename, book.read(part))
                continue
            with book.open(part) as sheet, copy.open(part.filename, "w", force_zip64=True) as written:
                moves = _moves(path.name, _runs_of_rows(path.name, sheet))
                sheet.seek(0)
                for run in _runs_of_rows(path.name, sheet):
                    with_point = with_point or b".0</v>" in run
                    written.write(_rewritten(run, moves))
    return with_point


def _rewritten(run: bytes, moves: dict[bytes, bytes]) -> bytes:
    run = run.replace(b' t="e"', b' t="str"')
    if b"<f" in run or b":f" in run:
        run = _NO_RESULT.sub(_mark_formula, run)
    if re.search(rb"v>-?\d{16}", run):
        run = _LONG_NUMBER.sub(_mark_number, run)
    return _COLUMN.sub(lambda found: moves.get(found[1], found[0]), run) if moves else run
