"""Finds the category of a text in ONNX, by the rules of `cells.key`.

ONNX can neither trim text nor fold its case without a system locale, but it has regular expressions. Each category's
spellings are one pattern, and one expression for each bit of the code tells which pattern a value fits.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np

from imbtk.data.cells import BOOLEANS, MISSING_MARKS, caseless, key, tidy
from imbtk.data.schema import Column
from imbtk.onnx._graph import Tensor, total

MISSING, NEW = -1, -2
#: With so many characters of patterns, an expression is well within the memory of RE2's automaton.
_AT_ONCE = 16_000
#: Where a column's categories have more characters, ASCII letters and digits take only the forms that training had.
_FEW_CHARACTERS = 2_000
#: The usual ones of the many characters that stand for several ASCII letters or digits.
_CONTRACTIONS = "ß™№ﬁﬂ㎡㎏Ⅱ"
_SPACE = r"[\t-\r\x{1c}-\x{1f}\x{85}\pZ]"
_INVISIBLE = r"[\x{0}\x{200b}\x{200e}\x{200f}\x{feff}]"
_EDGE = f"(?:{_SPACE}|{_INVISIBLE})*"
_STOP = r"[.\x{2024}-\x{2026}\x{fe52}\x{ff0e}]"
_NUMBER = re.compile(r"(-?)([0-9]+)(?:\.([0-9]+))?")


def category_codes(text: Tensor, column: Column) -> Tensor:
    """As doubles, with `MISSING` and `NEW`."""
    known = [code for code, value in enumerate(column.categories) if column.code(value) == code]
    place = text.places(np.array([column.categories[code] for code in known], object))
    codes = place.rows_of(np.array([*known, NEW], np.float64))
    # Values that are spelled as in training need no search.
    rest = text.replaced(codes > NEW, "")
    patterns = _patterns(column)
    starts = np.unique(np.cumsum([*map(len, patterns)]) // _AT_ONCE, return_index=True)[1].tolist()
    for first, end in zip(starts, [*starts[1:], None], strict=True):
        some = list(enumerate(patterns[first:end], 1))
        bits = [1 << power for power in range(len(some).bit_length())]
        fits = [_fits(rest, [p for number, p in some if number & bit], column.keep_case) for bit in bits]
        number = total([fit.cast(np.float64) * bit for fit, bit in zip(fits, bits, strict=True)])
        codes = codes.replaced(number > 0, number + (first - 1))
    literal = _speller("".join(column.missing), False)
    marks = [
        *map(literal, sorted(MISSING_MARKS)),
        *(p for k in sorted(column.missing_keys) for p in _forms(k, literal)),
    ]
    return codes.replaced(codes.equals(NEW).apply("And", _fits(text, marks, False)), column.missing_code)


def _fits(text: Tensor, patterns: list[str], keep_case: bool) -> Tensor:
    pattern = f"{'' if keep_case else '(?i)'}{_EDGE}(?:{'|'.join(patterns)}){_EDGE}"
    return text.apply("RegexFullMatch", dtype=bool, pattern=pattern)


def _patterns(column: Column) -> list[str]:
    """One for each category. No text fits two, since all that fits a pattern has that category's key."""
    forms: list[list[str]] = [[] for _ in column.categories]
    literal = _speller("".join(column.categories), column.keep_case)
    for found, code in column.codes.items():
        forms[code] += [literal(found)] if column.keep_case else _forms(found, literal)
    for own, written in zip(forms, column.categories, strict=True):
        # Normalising also reorders a letter's accents, which a pattern for each character does not follow.
        if not written.isascii() and any(unicodedata.combining(tidy(c)[:1] or " ") for c in written):
            text = " ".join((written if column.keep_case else written.casefold()).split())
            orders = dict.fromkeys([text, unicodedata.normalize("NFKD", text)])
            own += [literal(each) for each in orders if own and each != key(written, column.keep_case)]
    return ["|".join(own) or r"[^\x{0}-\x{10ffff}]" for own in forms]


def _forms(found: str, literal: Callable[[str], str]) -> list[str]:
    """The spellings that have the key `found`."""
    if not found.strip("."):
        return [literal(found)]
    forms = [literal(found) + r"\." * n + f"{_STOP}*" for n in range(3) if key(found + "." * n) == found][:1]
    forms += [word for word, truth in BOOLEANS.items() if str(truth) == found]
    if key(found) == found and (number := _NUMBER.fullmatch(found)):
        sign, whole, fraction = number.groups("")
        digits = "0*" + whole.lstrip("0") + (rf"\.{fraction}0*" if fraction else r"(?:\.0*)?")
        forms.append(r"[+-]?(?:0+(?:\.0*)?|\.0+)" if found == "0" else (sign or r"\+?") + digits)
    return forms


def _speller(written: str, keep_case: bool) -> Callable[[str], str]:
    """Gives the pattern of all that is normalised to a text, as m² is to m2. `written` has the column's categories."""
    few = len(written) <= _FEW_CHARACTERS
    seen, others = {*written, *_CONTRACTIONS * few}, dict[str, str]()
    for c, normal in _normal_forms(keep_case).items():
        if c in seen or (few and len(normal) == 1) or not (normal.isascii() and normal.isalnum()):
            others[normal] = others.get(normal, "") + rf"\x{{{ord(c):x}}}"
    between = f"{_INVISIBLE}*" * (few or any(not tidy(c) and not c.isspace() for c in seen))

    @cache
    def either(piece: str) -> str:
        if piece == " ":
            return f"{_SPACE}{_EDGE if between else '+'}"
        forms = [f"[{others[piece]}]"] if piece in others else []
        if len(piece) == 1:
            forms.append(piece if piece.isascii() and piece.isalnum() else rf"\x{{{ord(piece):x}}}")
        if len(apart := piece if len(piece) > 1 else unicodedata.normalize("NFD", piece)) > 1:
            forms.append("".join(map(either, apart)))
        return forms[0] if len(forms) == 1 else f"(?:{'|'.join(forms)})"

    def literal(text: str) -> str:
        pieces = []
        while text:
            size = next((n for n in (4, 3, 2) if text[:n] in others), 1)
            pieces.append(either(text[:size]))
            text = text[size:]
        return between.join(pieces)

    return literal


@cache
def _normal_forms(keep_case: bool) -> dict[str, str]:
    """What the characters stand for that are another form of some text, beyond a difference of case."""
    characters = [c for c in map(chr, range(128, 2**16)) if unicodedata.decomposition(c) or c in "ßẞ"]
    forms = {c: (tidy if keep_case else caseless)(f"-{c}")[1:] for c in characters}
    return {c: normal for c, normal in forms.items() if normal != c and " " not in normal and normal}
