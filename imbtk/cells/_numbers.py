"""Numbers as people write them."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtk.cells._text import BOOLEANS, MISSING_MARKS, caseless

CURRENCIES = "$€£¥₹"
_AFFIXES = re.compile(rf"([+-]?)(?:[{CURRENCIES}] ?)?(.*?)(?: ?[{CURRENCIES}]| ?(%))?")
_INFINITY = re.compile(r"[+-]?(?:inf|infinity|∞)")
_COMMON_MARKS = pa.array(["", " ", "?", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None"])


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    # The second form of grouping is the Indian one: 12,34,567.
    grouped = (
        rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    )
    return re.compile(
        rf"[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d{{1,3}})?", re.ASCII
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def parse_number(value: Any, decimal: str = ".") -> float | None:
    """The number in a cell: NaN if it is marked as missing, and None if it holds something else."""
    if not isinstance(value, str):
        if isinstance(value, int | float | Decimal | np.integer | np.floating | np.bool_):
            return float(Decimal(value)) if isinstance(value, int) else float(value)
        return None
    text = caseless(value).replace("−", "-")
    if _GRAMMARS[decimal].fullmatch(text):
        return float(text.translate(_TO_PLAIN[decimal]))
    if text in MISSING_MARKS:
        return np.nan
    if text in BOOLEANS:
        return float(BOOLEANS[text])
    if _INFINITY.fullmatch(text):
        return np.inf
    if text[0] + text[-1] == "()" or text[-1] == "-":
        # Accountants write -88 as (88) or as 88-.
        digits = text[1:-1] if text[-1] == ")" else text[:-1]
        if digits[:1].isdigit() or digits[:1] in tuple(CURRENCIES):
            amount = parse_number(digits, decimal) if digits[-1] != "-" else None
            return None if amount is None else -amount
    if any(sign in text for sign in CURRENCIES + "%") and (parts := _AFFIXES.fullmatch(text)):
        sign, digits, percent = parts.groups()
        if _GRAMMARS[decimal].fullmatch(sign + digits):
            # A spreadsheet stores 12% as 0.12, and its CSV export must read the same.
            return float((sign + digits).translate(_TO_PLAIN[decimal])) / (100 if percent else 1)
    return None


def looks_like_number(value: Any) -> bool:
    """Whether the cell is a number with either decimal mark, and not a missing one."""
    number = parse_number(value, ".")
    if number is None and isinstance(value, str) and ("," in value or "." in value):
        number = parse_number(value, ",")
    return number is not None and number == number


def decimal_evidence(values: Iterable[Any]) -> tuple[str | None, str | None]:
    """The decimal mark that the values prove or, failing that, a value that either mark would read."""
    ambiguous = None
    for value in values:
        if not isinstance(value, str) or ("," not in value and "." not in value):
            continue
        point, comma = parse_number(value, "."), parse_number(value, ",")
        if (point is None) != (comma is None):
            return ("." if comma is None else ","), None
        if point is not None and point == point and (ambiguous is None or "," in value):
            ambiguous = value
    return None, ambiguous


def parse_plain(column: pd.Series, decimal: str) -> np.ndarray | None:
    """A text column of plain numbers, parsed in compiled code; None if it needs `parse_number`."""
    text = pa.array(column.array)
    if decimal == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    marked = pc.is_in(text, value_set=_COMMON_MARKS)
    if pc.any(marked).as_py():
        text = pc.if_else(marked, pa.scalar(None, text.type), text)
    try:
        return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
