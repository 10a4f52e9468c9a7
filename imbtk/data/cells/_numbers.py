"""Parses numbers, with their decimal marks, thousands separators, currencies and units."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtk.data.cells._text import BOOLEANS, MISSING_MARKS, caseless, tidy

CURRENCIES = "$€£¥₹"
_AFFIXES = re.compile(rf"([+-]?)(?:[{CURRENCIES}] ?)?(.*?)(?: ?[{CURRENCIES}]| ?(%))?")
_INFINITY = re.compile(r"[+-]?(?:inf|infinity|∞)")
_COMMON_MARKS = pa.array(["", " ", "?", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "nan", "NaN"])
# Currencies that may stand before an amount. Allowing any letters would turn ids such as INV 1234 into numbers.
_MONEY = (
    r"USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|HKD|SGD|INR|KRW|BRL|MXN|ARS|CLP|COP|ZAR|NGN|KES|EGP|AED|SAR|ILS|TRY|RUB|"
    r"UAH|PLN|CZK|HUF|RON|SEK|NOK|DKK|THB|IDR|MYR|PHP|VND|TWD|PKR|[A-Z]{1,2}\$|Rs\.?|Rp|kr\.?|[₩₽₺₪฿₫₦₱₴]"
)
_WITH_UNIT = re.compile(rf"(.*\d) ?({_MONEY}|(?:[^\W\d_]|°)(?:[^\W\d_]|/){{0,6}}(?:(?<=m)[23])?)")
_AFTER_MONEY = re.compile(rf"([-+(]?)({_MONEY}) ?([-+(]?\d.*)")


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
    """The number in a cell. It is NaN for a missing value, and None for anything but a number."""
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
    """Whether the cell is a number with either decimal mark. A missing value is not."""
    number = parse_number(value, ".")
    if number is None and isinstance(value, str) and ("," in value or "." in value):
        number = parse_number(value, ",")
    return number is not None and number == number


def decimal_evidence(values: Iterable[Any]) -> tuple[str | None, str | None]:
    """The decimal mark that some value proves. If none does, a value that can be read with either mark."""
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


def split_unit(value: Any) -> tuple[Any, str | None]:
    """The amount and the unit of a cell such as `72 kg` or `USD 12.50`. Any other cell has the unit None."""
    text = tidy(value) if isinstance(value, str) else ""
    if found := _WITH_UNIT.fullmatch(text):
        return found[1], found[2]
    return (found[1] + found[3], found[2]) if (found := _AFTER_MONEY.fullmatch(text)) else (value, None)


def exact_whole(value: Any, number: float, decimal: str) -> int:
    """The exact whole number in a cell that was read as `number`, a float that has lost its last digits."""
    if isinstance(value, str):
        digits = re.sub(r"\D", "", tidy(value).partition(decimal)[0]).lstrip("0")[:310]
        value = int(digits or 0) * (1 if number > 0 else -1)
    # With an exponent or a percent sign, the digits alone are not the number.
    return int(value) if float(Decimal(int(value))) == number else int(number)


def may_hold(text: Any, characters: str) -> bool:
    """Whether an Arrow text array may contain any of the characters. It searches the bytes, which is fast."""
    chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
    for chunk in filter(len, chunks):
        _, bounds, data = chunk.buffers()
        bounds = np.frombuffer(bounds, np.int64 if pa.types.is_large_string(chunk.type) else np.int32)
        content = bytes(memoryview(data or b"")[bounds[chunk.offset] : bounds[chunk.offset + len(chunk)]])
        if any(character.encode()[-1] in content for character in characters):
            return True
    return False


def parse_plain(column: pd.Series, decimal: str) -> np.ndarray | None:
    """A fast `parse_number` for a text column of plain numbers. Any other column gives None."""
    text = pa.array(column.array)
    if decimal == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        _cast(text[:100])  # This fails early. A cast goes through all its rows before it fails.
        numbers = _cast(text)
    except pa.ArrowInvalid:
        return None
    # Arrow also takes nan(7) and 1e1234, which `parse_number` refuses.
    if pc.any(pc.is_nan(numbers)).as_py():
        return None
    if may_hold(text, "eE") and pc.any(pc.match_substring_regex(text, r"[eE][+-]?\d{4}")).as_py():
        return None
    return numbers.to_numpy(zero_copy_only=False)


def _cast(text: Any) -> Any:
    if may_hold(text, " ?Nn") or pc.min(pc.binary_length(text)).as_py() == 0:
        text = pc.if_else(pc.is_in(text, value_set=_COMMON_MARKS), pa.scalar(None, text.type), text)
    return pc.cast(text, pa.float64())
