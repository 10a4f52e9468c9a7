"""Decides from the training rows what each column holds."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import (
    MISSING_MARKS,
    Cells,
    is_missing_number,
    is_numeric,
    listing,
    looks_like_date,
    looks_like_number,
    merge_note,
    spelling,
    split_unit,
    tidy,
)
from imbtk.data.io import MAX_CATEGORIES
from imbtk.data.schema._columns import Column
from imbtk.data.schema._parser import SAMPLE_ROWS
from imbtk.data.schema._text import has_lettered_codes, is_free_text
from imbtk.data.schema._training_parser import FEW_LEVELS, TrainingParser

# With fewer rows, any column may be all distinct by chance.
_MIN_ID_ROWS = 20
_ID_FRACTION = 0.9
_ID_NAME = re.compile(
    r"(.* )?(id|key|uuid|guid|ref|code)|id .*|index|idx|row|no|nr|"
    r"(customer|client|user|member|account|order|invoice|transaction|ticket|case|claim|policy|loan|patient|"
    r"passenger|employee|record|row|sample|serial|phone|card) ?(id|no|nr|num|number)"
)
_QUANTITY = re.compile(r"[<>~]? ?[+-]?\d[\d.,]* ?(?:[^\W\d]|[°/]){1,5}|[<>~] ?[\d.,]+|\d+:\d\d(?::\d\d)?")
_DATE_LIKE = re.compile(r"(?=.*(?<!\d)\d\d?(?!\d)).*(?<!\d)(?:19|20)\d\d(?!\d)")
_DATE_NAME = re.compile(
    r"(.* )?(\w*(?<!up)(?<!candi)date|datetime|timestamp|dob|birthday|datum|fecha)( .*)?|.* (at|on|dt)|"
    r"born|created|opened|closed|modified|updated|joined|registered|started|ended|expires"
)
#: For each `date_format=` that writes a date as a number: the range of plausible values, and its name in a note.
_NUMBERED_DATES = {
    "excel": (5_000, 60_000, "a spreadsheet's day numbers"),
    "%Y%m%d": (19_000_101, 21_001_231, "dates without separators"),
    "%s": (3e8, 4e9, "seconds since 1970"),
    "ms": (3e11, 4e12, "milliseconds since 1970"),
}
Inferred = tuple[Column, list[Note]]
_NULL_WORDS = ("na", "n/a", "null", "nan", "<na>", "\\n")


def _present(cells: Cells) -> list[tuple[Any, int]]:
    return [(value, count) for value, count in cells.counted() if not is_missing_number(value)]


def infer_kind(parser: TrainingParser, position: int) -> str:
    """ "number", "date", "text" or "empty". A few odd cells do not turn a column of numbers or dates into text."""
    dtype = parser.table.dtypes[position]
    if dtype.kind == "M" or parser.date_format(Column(parser.table.columns[position], "date")):
        return "date"
    if is_numeric(dtype) or dtype.kind == "m":
        return "number"
    present = _present(Cells.of(parser.sample(position)))
    if len(present) < 2:
        present = _present(parser.cells(position))[:SAMPLE_ROWS]
    if not present:
        return "text" if parser.cells(position).spellings(keep_case=False) else "empty"
    total = sum(count for _, count in present)
    for kind, fits in (("number", looks_like_number), ("date", looks_like_date)):
        odd = [count for value, count in present if not fits(value)]
        if not odd:
            return kind
        if 2 * sum(odd) < total:
            if parser.encoding > 1 and has_lettered_codes([value for value, _ in present if not fits(value)]):
                return "text"
            return "text" if kind == "number" and _is_scale(parser.cells(position)) else kind
    return "text"


def _is_scale(cells: Cells) -> bool:
    """Whether a column is a scale such as 0, 1, 2, 3+. It has few values, and its words recur, so they are not typos."""
    if len(cells.values) > FEW_LEVELS:
        return False
    return all(count >= 3 or looks_like_number(value) for value, count in _present(cells))


def describe_column(parser: TrainingParser, position: int, role: str, keep_case: bool) -> Column:
    """Describe a column that is not a feature. Its kind still matters for row hashes and for the time column."""
    column = parser.with_missing(Column(parser.table.columns[position], "text", role, keep_case=keep_case))
    if role in ("target", "index"):
        return column
    kind, strict = infer_kind(parser, position), role in ("time", "weight")
    if kind == "date" and role != "weight":
        return parser.date_column(position, replace(column, kind=kind), strict=strict)
    unit = parser.unit(position)
    if kind == "number" or strict or unit:
        return parser.number_column(position, replace(column, kind="number", unit=unit), strict=strict)
    return column


def infer_feature(parser: TrainingParser, position: int, forced: bool, keep_case: bool) -> Inferred:
    """Describe a column that may become a feature. If `forced`, it is a category whatever it looks like."""
    column, notes = _feature(parser, position, forced, keep_case)
    return parser.with_missing(column), notes


def _feature(parser: TrainingParser, position: int, forced: bool, keep_case: bool) -> Inferred:
    table = parser.table
    name, dtype = table.columns[position], table.dtypes[position]
    if not is_numeric(dtype):
        _refuse_compound(parser, position)
    kind = infer_kind(parser, position)
    # Only as categories can 1.1 and 1.10 be kept apart.
    as_category = forced or (keep_case and parser.encoding > 1 and kind != "empty")
    unit = None if as_category else parser.unit(position)
    is_typed = isinstance(dtype, pd.CategoricalDtype) and not parser.date_format(Column(name, "date"))
    if as_category or (kind == "text" and not unit) or (is_typed and kind != "empty"):
        return _text_feature(parser, position, forced, keep_case)
    if kind == "date":
        return _date_feature(parser, position)
    column = parser.number_column(position, Column(name, "number", unit=unit))
    if is_numeric(dtype):
        numbers = parser.sample(position).to_numpy(np.float64, na_value=np.nan)
    else:
        numbers = parser.of_sample(position).numbers(0, column, strict=False)
    if dtype.kind == "m" and parser.encoding == 1:
        numbers = numbers * np.nan  # A resumed run of imbtk 0.1 is compared with a schema made this way.
    numbers = numbers[np.isfinite(numbers)]
    if position >= table.n_unnamed:
        if kind == "empty" or (not len(numbers) and table.values(position).isna().all()):
            return Column(name, "text", "empty"), []
        if not unit and _all_distinct_whole(numbers) and _is_numbered(parser, position, column):
            return replace(column, role="id-like"), []
    return replace(column, typical=typical_range(numbers)), _numbered_date_notes(name, numbers)


def _words_of(name: str) -> str:
    """A name such as customerID or paid_at as lower-case words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().casefold()


def _numbered_date_notes(name: str, numbers: np.ndarray) -> list[Note]:
    """A note if both the name and the values of a column of numbers suggest dates."""
    for codes, (low, high, form) in _NUMBERED_DATES.items() if _DATE_NAME.fullmatch(_words_of(name)) else ():
        if np.count_nonzero((low <= numbers) & (numbers <= high)) > 0.8 * len(numbers):
            text = (
                f"Column {name!r} is read as plain numbers, but its name and values suggest {form}. To let the model "
                f"use the month and the weekday, pass `date_format={f'{name}={codes}'!r}`."
            )
            return [Note("dates-as-numbers", text)]
    return []


def derived_column(parser: TrainingParser, position: int, role: str) -> Column:
    """A column that the history step made. It is never taken for an id."""
    column = Column(parser.table.columns[position], "number", role)
    if not is_numeric(parser.table.dtypes[position]):
        return replace(_text_feature(parser, position, forced=True, keep_case=True)[0], derived=True)
    numbers = parser.sample(position).to_numpy(np.float64, na_value=np.nan)
    typical = typical_range(numbers[np.isfinite(numbers)]) if column.width else ()
    return replace(column, typical=typical, derived=True)


def typical_range(numbers: np.ndarray) -> tuple[float, ...]:
    """The 10th and 90th percentiles, rounded so that they reveal no row's value. They are whole if all values are."""
    if not len(numbers):
        return ()
    ordered = np.sort(np.clip(numbers, -1e300, 1e300))  # Rounding must not overflow.
    bounds = [float(f"{ordered[i]:.2g}") for i in (len(ordered) // 10, -1 - len(ordered) // 10)]
    if (ordered == np.floor(ordered)).all() and max(map(abs, bounds)) < 2**53:
        return tuple(int(bound) for bound in bounds)
    return tuple(bounds)


def _refuse_compound(parser: TrainingParser, position: int) -> None:
    first = next(iter(parser.sample(position).dropna().head(1).tolist()), None)
    if isinstance(first, list | dict | tuple | set | np.ndarray | complex):
        raise InputError(
            f"Column {parser.table.columns[position]!r} holds {type(first).__name__} values, not single "
            "numbers or words. Spread it over several columns, or leave it out with `drop=`."
        )


def _all_distinct_whole(numbers: np.ndarray) -> bool:
    whole = len(numbers) >= _MIN_ID_ROWS and bool((numbers == np.floor(numbers)).all())
    # Beyond 2**53 floats merge neighbouring ids, so the raw values decide.
    return whole and (len(np.unique(numbers)) == len(numbers) or np.abs(numbers).max() > 2**53)


def _is_numbered(parser: TrainingParser, position: int, column: Column) -> bool:
    """Whether a column of distinct whole numbers is an id or a row number, and not a measured quantity."""
    if _ID_NAME.fullmatch(_words_of(column.name)):
        return bool(parser.table.values(position).dropna().is_unique)
    numbers = parser.numbers(position, column, strict=False)
    n_rows = parser.table.n_source_rows
    if not (numbers.min() >= 0 and numbers.max() <= n_rows):
        return False
    return bool((numbers == np.floor(numbers)).all() and pd.Index(numbers).is_unique)


def _date_feature(parser: TrainingParser, position: int) -> Inferred:
    column, notes = parser.date_column(position, Column(parser.table.columns[position], "date")), []
    days = parser.of_sample(position).days(0, column, strict=False, local=True)
    days = days[np.isfinite(days)]
    column = replace(column, parts=("days", "month", "day", "weekday", *["hour"] * bool((days % 1).any())))
    if not len(days):
        return column, []
    first, last = (1970 + int(np.floor(day / 365.2425)) for day in (days.min(), days.max()))
    if column.years and column.years[1] - column.years[0] == 99 and last - first < 98:
        text = (
            f"Column {column.name!r} has two-digit years. They are read as {column.years[0]} to {column.years[1]}, "
            "which puts them closest together. If that is wrong, write the years with four digits."
        )
        notes.append(Note("two-digit-years", text))
    low, high = np.quantile(days, [0.1, 0.9]) // 100 * 100
    return replace(column, typical=(int(low), int(high) + 100)), notes


def _text_feature(parser: TrainingParser, position: int, forced: bool, keep_case: bool) -> Inferred:
    name = parser.table.columns[position]
    if not forced and parser.encoding > 1 and is_free_text(parser.table.values(position)):
        return Column(name, "text"), []
    if not forced and _is_plainly_id(parser, position):
        return Column(name, "text", "id-like"), []
    cells = parser.cells(position)
    n_present = sum(n for value, n in cells.counted() if not isinstance(value, str) or value.strip())
    doubt = "" if forced else _doubt_on_measurements(name, cells)
    if not forced and n_present >= _MIN_ID_ROWS and len(cells.values) >= _ID_FRACTION * n_present:
        if doubt:
            raise InputError(f"{doubt} Write them as plain numbers, or pass `categorical=` or `drop=`.")
        return Column(name, "text", "id-like"), []
    if len(cells.values) > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {len(cells.values):,} distinct values, and the limit for categories is "
            f"{MAX_CATEGORIES:,}. Name it with `id=` or `group=`, or leave it out with `drop=`."
        )
    spellings = cells.spellings(keep_case)
    if not spellings:
        return Column(name, "text", "empty"), []
    if len(spellings) == 1 and n_present == len(cells.codes) and not forced:
        return Column(name, "text", "constant"), []
    missing: tuple[str, ...] = ()
    if parser.encoding > 2 and not keep_case:
        missing = missing_words(spellings)
        # A single word for a missing value stays a category. Several are merged, as other programs merge them.
        n_ways = len(missing) + (n_present < len(cells.codes))
        missing = missing if n_ways > 1 and len(missing) < len(spellings) else ()
    merged = [spellings.pop(word)[0][1] for word in missing]
    # In order of key, so that the codes depend neither on the order of rows nor on spelling.
    categories = tuple(spelling(spellings[found][0][1]) for found in sorted(spellings))
    notes = merge_note(name, spellings)
    if doubt and len(categories) > FEW_LEVELS:
        text = f"{doubt} It is read as {len(categories):,} categories. To keep their order, write them as plain numbers."
        notes.append(Note("measurements-as-text", text))
    if merged:
        text = f"In column {name!r}, imbtk read {listing(merged)} as missing. To keep a category, pass `keep_case={name!r}`."
        notes.append(Note("merged-spellings", text))
    if not forced and len(categories) > FEW_LEVELS and not doubt:
        notes += _unread_notes(name, categories[:: 1 + len(categories) // SAMPLE_ROWS])
    column = Column(name, "category", categories=categories, keep_case=keep_case, missing=missing)
    marks = [found for found in spellings if found.casefold() in MISSING_MARKS]
    if parser.encoding > 2 and marks and not missing and n_present == len(cells.codes):
        mark = max(sorted(marks), key=lambda found: (found in _NULL_WORDS, spellings[found][0][0]))
        column = replace(column, missing_code=column.codes[mark])
    return column, notes


def missing_words(keys: Collection[str]) -> tuple[str, ...]:
    """The keys that programs write for a missing value. Among two-letter codes such as ZA or EU, NA is a place."""
    has_places = any(re.fullmatch(r"(?!na|no|ok)[a-z]{2}", found) for found in keys)
    return tuple(word for word in _NULL_WORDS if word in keys and not (word == "na" and has_places))


def _unread_notes(name: str, values: Sequence[str]) -> list[Note]:
    """A note if the categories seem to be dates, or numbers with a word for a missing value among them."""
    if all(_DATE_LIKE.search(value) or is_missing_number(value) for value in values):
        holds, remedy = "dates", "Give their format with `date_format=`"
    elif sum(map(looks_like_number, values)) >= len(values) - 2 and "." in "".join(values[1:-1]):
        holds, remedy = "numbers", "If a word in it stands for a missing value, name it with `missing=`"
    else:
        return []
    text = f"Column {name!r} is read as categories, but seems to hold {holds}, such as {values[1]!r}."
    return [Note("measurements-as-text", f"{text} {remedy}.")]


def _is_plainly_id(parser: TrainingParser, position: int) -> bool:
    """A fast test for a long column of ids. It uses the hashes that the row identities need anyway."""
    if not parser.has_many_values(position):
        return False
    if _doubt_on_measurements("", Cells.of(parser.table.values(position, slice(2 * SAMPLE_ROWS)))):
        return False
    hashes = np.sort(parser.words(position)[1])
    return int(np.count_nonzero(hashes[1:] != hashes[:-1])) >= _ID_FRACTION * len(parser.table)


def _doubt_on_measurements(name: str, cells: Cells) -> str:
    """A sentence for the user if most values are like "72 kg" or "13:45", and otherwise an empty one."""
    head = [tidy(spelling(value)) for value in cells.values[:SAMPLE_ROWS]]
    found = [text for text in head if _QUANTITY.fullmatch(text) or _is_amount(text)]
    if 2 * len(found) <= len(head):
        return ""
    return f"Column {name!r} seems to hold measurements written as text, such as {found[-1]!r}."


def _is_amount(text: str) -> bool:
    amount, unit = split_unit(text)
    return bool(unit) and not text[0].isdigit() and looks_like_number(amount)
