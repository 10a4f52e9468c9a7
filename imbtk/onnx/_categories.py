"""Text to category codes, by the rules of `cells.key`.

ONNX can neither trim text nor fold its case without a system locale, but it has regular expressions. Each category's
spellings are one pattern, and one expression for each bit of the code tells which pattern a value fits.
"""

import re
import unicodedata

import numpy as np

from imbtk.data.cells import BOOLEANS, MISSING_MARKS, key
from imbtk.data.schema import Column
from imbtk.onnx._graph import Tensor, total

MISSING, NEW = -1, -2
#: So many patterns keep an expression within RE2's memory.
_AT_ONCE = 2**11 - 1
_SPACE = r"[\t-\r\x{1c}-\x{1f}\x{85}\pZ]"
_EDGE = rf"(?:{_SPACE}|[\x{{0}}\x{{200b}}\x{{200e}}\x{{200f}}\x{{feff}}])*"
_NUMBER = re.compile(r"(-?)([0-9]+)(?:\.([0-9]+))?")


def category_codes(text: Tensor, column: Column) -> Tensor:
    """As doubles, with `MISSING` and `NEW`."""
    known = [code for code, value in enumerate(column.categories) if column.code(value) == code]
    place = text.places(np.array([column.categories[code] for code in known], object))
    codes = place.rows_of(np.array([*known, NEW], np.float64))
    # Values that are spelled as in training need no search.
    rest = text.replaced(codes > NEW, "")
    patterns = _patterns(column)
    for first in range(0, len(patterns), _AT_ONCE):
        some = list(enumerate(patterns[first : first + _AT_ONCE], 1))
        bits = [1 << power for power in range(len(some).bit_length())]
        fits = [_fits(rest, [p for number, p in some if number & bit], column.keep_case) for bit in bits]
        number = total([fit.cast(np.float64) * bit for fit, bit in zip(fits, bits, strict=True)])
        codes = codes.replaced(number > 0, number + (first - 1))
    marked = _fits(text, [_literal(mark) for mark in sorted(MISSING_MARKS)], keep_case=False)
    return codes.replaced(codes.equals(NEW).apply("And", marked), MISSING)


def _fits(text: Tensor, patterns: list[str], keep_case: bool) -> Tensor:
    pattern = f"{'' if keep_case else '(?i)'}{_EDGE}(?:{'|'.join(patterns)}){_EDGE}"
    return text.apply("RegexFullMatch", dtype=bool, pattern=pattern)


def _patterns(column: Column) -> list[str]:
    """One for each category. No text fits two, since all that fits a pattern has that category's key."""
    forms: list[list[str]] = [[] for _ in column.categories]
    for found, code in column.codes.items():
        forms[code] += [_literal(found)] if column.keep_case else _forms(found, column.categories[code])
    return ["|".join(own) or r"[^\x{0}-\x{10ffff}]" for own in forms]


def _forms(found: str, written: str) -> list[str]:
    """The spellings that have the key `found`."""
    if not found.strip("."):
        return [_literal(found)]
    # The key of Straße is strasse, which ignoring case does not bridge.
    stems = dict.fromkeys([found, written.rstrip(".").lower()])
    forms = [
        _literal(stem) + r"\." * dots + r"\.*"
        for stem in stems
        for dots in [n for n in range(3) if key(stem + "." * n) == found][:1]
    ]
    forms += [word for word, truth in BOOLEANS.items() if str(truth) == found]
    if key(found) == found and (number := _NUMBER.fullmatch(found)):
        sign, whole, fraction = number.groups("")
        digits = "0*" + whole.lstrip("0") + (rf"\.{fraction}0*" if fraction else r"(?:\.0*)?")
        forms.append(r"[+-]?(?:0+(?:\.0*)?|\.0+)" if found == "0" else (sign or r"\+?") + digits)
    return forms


def _literal(text: str) -> str:
    """That text, with any white space for a space, and with accents joined to their letters or not."""

    def escaped(part: str) -> str:
        return "".join(c if c.isascii() and c.isalnum() else rf"\x{{{ord(c):x}}}" for c in part)

    def either(c: str) -> str:
        apart = unicodedata.normalize("NFD", c)
        return (
            f"{_SPACE}+" if c == " " else escaped(c) if apart == c else f"(?:{escaped(c)}|{escaped(apart)})"
        )

    return "".join(map(either, text))
