"""Decides when two cells hold the same value. Stored models and row hashes depend on these rules."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import Note
from imbtk.data.cells._messages import listing

SPREADSHEET_ERRORS = frozenset(
    {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
)
# These are missing in a column of numbers or dates. In a text column they are values, since "NA" may be Namibia.
MISSING_MARKS = SPREADSHEET_ERRORS | frozenset(
    {"", "na", "n/a", "n.a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "missing", "\\n"}
    | {"?", "-", "--", "–", "—", "."}
)
# How Stata, SAS, R, MATLAB, SQL clients, JavaScript and old C libraries write a missing number.
_NUMBER_MARKS = re.compile(
    r"\.[a-z_]|na_[a-z]+_|[<(\[]?(?:null|missing|undefined|nil)[>)\]]?|-?1\.#(?:ind|qnan)0*|#na"
)
BOOLEANS = {"true": 1, "false": 0}
#: These mean true and false only in a column that holds nothing else.
TRUTH_WORDS = dict.fromkeys(("1", "t", "y", "yes", "on"), 1) | dict.fromkeys(("0", "f", "n", "no", "off"), 0)

_INVISIBLE = dict.fromkeys([0x00, 0x200B, 0x200E, 0x200F, 0xFEFF])
_PLAIN_NUMBER = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?")


def tidy(text: str) -> str:
    """The text without stray spaces, invisible marks or alternative Unicode forms."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def caseless(text: str) -> str:
    return tidy(text).casefold()


def spelling(value: Any, keep_zone: bool = False) -> str:
    """The value as text, which is the same whichever type a file format gave it. Text only loses its padding.

    A time with a zone is converted to UTC and written without a zone, unless `keep_zone` is set.
    """
    if isinstance(value, str):
        return value.replace("\0", "").replace("\ufeff", "").strip()
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value + 0, trim="-")
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, datetime):
        if value.tzinfo is not None:
            if keep_zone:
                return value.isoformat(" ")
            value = value.astimezone(UTC).replace(tzinfo=None)
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, bytes):
        return spelling(value.decode("utf-8", "backslashreplace"))
    return str(value)


def key(value: Any, keep_case: bool = False) -> str:
    """The text that all spellings of a value share, such as `Yes` and `YES.`, or `1`, `1.0` and `True`.

    The key of a blank cell or of a spreadsheet error is empty.
    """
    text = tidy(spelling(value)) if isinstance(value, str | bytes) else spelling(value)
    folded = text.casefold()
    if folded in SPREADSHEET_ERRORS:
        return ""
    if keep_case:
        return text
    if folded in BOOLEANS:
        return str(BOOLEANS[folded])
    if number := _PLAIN_NUMBER.fullmatch(folded):
        # The number stays text, because a long id does not fit in a float.
        sign, whole, fraction = number.groups("")
        digits = f"{whole.lstrip('0') or '0'}.{fraction.rstrip('0')}".rstrip(".")
        return "-" + digits if sign == "-" and digits != "0" else digits
    return folded.rstrip(".") or folded


def is_missing_mark(value: Any) -> bool:
    return isinstance(value, str) and caseless(value) in MISSING_MARKS


def is_missing_number(value: Any) -> bool:
    """Whether the cell is a missing value in a column of numbers or dates."""
    return isinstance(value, str) and (
        (text := caseless(value)) in MISSING_MARKS or bool(_NUMBER_MARKS.fullmatch(text))
    )


def with_truth_words(codes: dict[str, int]) -> dict[str, int]:
    """If the categories are one word for true and one for false, give every other such word the same codes."""
    words = [word for word in codes if word not in MISSING_MARKS]
    by_truth = {TRUTH_WORDS.get(word): codes[word] for word in words}
    if None in by_truth or len(by_truth) < len(words):
        return codes
    return codes | {word: by_truth[truth] for word, truth in TRUTH_WORDS.items() if truth in by_truth}


def is_numeric(dtype: Any) -> bool:
    return getattr(dtype, "kind", "O") in "biuf"


@dataclass(frozen=True)
class Cells:
    """A column as its distinct values and a code for each row, so that each value is parsed once. -1 is missing."""

    codes: np.ndarray
    values: list[Any]
    #: How many rows each row stands for, if the column lists each value once.
    times: np.ndarray | None = None

    @classmethod
    def of(cls, column: pd.Series, times: np.ndarray | None = None) -> "Cells":
        if isinstance(column.dtype, np.dtype) and not column.dtype.isnative:
            column = column.astype(column.dtype.newbyteorder("="))  # Image files have this byte order.
        try:
            codes, values = pd.factorize(column.array)
        except (TypeError, NotImplementedError):  # Lists and dicts cannot be hashed.
            codes, values = pd.factorize(column.astype(object).map(str, na_action="ignore").array)
        if values.dtype.kind == "f" and np.asarray(values[:0]).dtype == np.float32:
            # As Python floats they would gain digits: 0.1 would be spelled 0.10000000149.
            return cls(codes, list(np.asarray(values, dtype=np.float32)), times)
        return cls(codes, values.tolist(), times)

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, self.times, len(self.values) + 1)[1:].astype(np.int64)

    def counted(self) -> list[tuple[Any, int]]:
        """Each distinct value with its number of rows."""
        return list(zip(self.values, self.counts().tolist(), strict=True))

    def spread(self, per_value: Any, missing: Any, dtype: Any) -> np.ndarray:
        """Turn one result for each distinct value into one result for each row."""
        return np.append(np.asarray(per_value, dtype=dtype), np.array(missing, dtype=dtype))[self.codes]

    def first_row(self, value_index: int) -> int:
        return int(np.argmax(self.codes == value_index))

    def spellings(self, keep_case: bool) -> dict[str, list[tuple[int, Any]]]:
        """For each key, its spellings with their counts, the commonest first."""
        found: dict[str, list[tuple[int, Any]]] = {}
        for value, count in self.counted():
            found.setdefault(key(value, keep_case), []).append((count, value))
        found.pop("", None)
        for variants in found.values():
            if len(variants) > 1:
                variants.sort(key=lambda variant: (-variant[0], spelling(variant[1])))
        return found


def merge_note(name: str, spellings: dict[str, list[tuple[int, Any]]]) -> list[Note]:
    """A note that lists the spellings that are read as one value, if there are any."""
    merges = [
        f"{listing(value for _, value in others)} as {commonest!r}"
        for (_, commonest), *others in spellings.values()
        if others
    ]
    more = f"; and {len(merges) - 20:,} more" if len(merges) > 20 else ""
    text = (
        f"Column {name!r} spells some values in several ways, so imbtk read {'; '.join(merges[:20])}{more}. "
        f"If they are different values, pass `keep_case={name!r}`."
    )
    return [Note("merged-spellings", text)] if merges else []


def as_text(value: Any) -> str:
    """The cell as free text. A word such as NA becomes empty, because some file formats read it as missing."""
    text = (
        value.encode(errors="replace").decode().strip() if isinstance(value, str) else tidy(spelling(value))
    )
    return "" if len(text) < 12 and is_missing_mark(text) else text


def texts(values: pd.Series) -> np.ndarray:
    cells = Cells.of(values)
    return cells.spread(list(map(as_text, cells.values)), "", object)
