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
_NULL_WORDS = ("na", "n/a", "null", "nan", "<na>", "\\n")


def _present(cells: Cells) -> list[tuple[Any, int]]:
    counted = zip(cells.values, cells.counts().tolist(), strict=True)
    return [(value, count) for value, count in counted if not is_missing_number(value)]


def infer_kind(parser: TrainingParser, position: int) -> str:
    """One of "number", "date", "text" and "empty". A few odd cells do not make text of numbers or dates."""
    dtype = parser.table.dtypes[position]
    if parser.date_format(Column(parser.table.columns[position], "date")):
        return "date"
    if is_numeric(dtype) or dtype.kind == "m":
        return "number"
    if dtype.kind == "M":
        return "date"
    present = _present(Cells.of(parser.sample(position)))
    if len(present) < 2:
        present = _present(parser.cells(position))[:SAMPLE_ROWS]
    if not present:
        marks = parser.cells(position).spellings(keep_case=False)
        return "text" if marks else "empty"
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
    """Whether a column is like 0, 1, 2, 3+: few levels, whose words recur and so are no slips."""
    if len(cells.values) > FEW_LEVELS:
        return False
    return all(count >= 3 or looks_like_number(value) for value, count in _present(cells))


def describe_column(parser: TrainingParser, position: int, role: str, keep_case: bool) -> Column:
    """A column that is no feature. Its kind still matters, to the row hashes and to time."""
    name = parser.table.columns[position]
    kind = infer_kind(parser, position) if role not in ("target", "index") else "text"
    strict = role in ("time", "weight")
    column = parser.with_missing(Column(name, "text", role, keep_case=keep_case))
    if kind == "date" and role != "weight":
        return parser.date_column(position, replace(column, kind=kind), strict=strict)
    unit = parser.unit(position) if role not in ("target", "index") else None
    if kind == "number" or strict or unit:
        return parser.number_column(position, replace(column, kind="number", unit=unit), strict=strict)
    return column


def infer_feature(
    parser: TrainingParser, position: int, forced: bool, keep_case: bool
) -> tuple[Column, list[Note]]:
    """A column that may become a feature, with notes on it."""
    column, notes = _feature(parser, position, forced, keep_case)
    return parser.with_missing(column), notes


def _feature(
    parser: TrainingParser, position: int, forced: bool, keep_case: bool
) -> tuple[Column, list[Note]]:
    table = parser.table
    name, dtype = table.columns[position], table.dtypes[position]
    if not is_numeric(dtype):
        _refuse_compound(parser, position)
    kind = infer_kind(parser, position)
    # To keep 1.1 and 1.10 apart is to read them as codes.
    coded = forced or (keep_case and parser.encoding > 1 and kind != "empty")
    unit = None if coded else parser.unit(position)
    is_typed = isinstance(dtype, pd.CategoricalDtype) and not parser.date_format(Column(name, "date"))
    if coded or (kind == "text" and not unit) or (is_typed and kind != "empty"):
        return _text_feature(parser, position, forced, keep_case)
    if kind == "date":
        return _date_feature(parser, position)
    column = parser.number_column(position, Column(name, "number", unit=unit))
    if is_numeric(dtype):
        numbers = parser.sample(position).to_numpy(np.float64, na_value=np.nan)
    else:
        numbers = parser.of_sample(position).numbers(0, column, strict=False)
    if dtype.kind == "m" and parser.encoding == 1:
        numbers = numbers * np.nan  # so it was in the schemas that resumed runs are compared with
    numbers = numbers[np.isfinite(numbers)]
    if position >= table.n_unnamed:
        if kind == "empty" or (not len(numbers) and table.values(position).isna().all()):
            return Column(name, "text", "empty"), []
        if not unit and _all_distinct_whole(numbers) and _is_numbered(parser, position, column):
            return replace(column, role="id-like"), []
    return replace(column, typical=typical_range(numbers)), []


def derived_column(parser: TrainingParser, position: int, role: str) -> Column:
    """A column that the history step made. It is never taken for an id."""
    column = Column(parser.table.columns[position], "number", role)
    if not is_numeric(parser.table.dtypes[position]):
        return replace(_text_feature(parser, position, forced=True, keep_case=True)[0], derived=True)
    numbers = parser.sample(position).to_numpy(np.float64, na_value=np.nan)
    typical = typical_range(numbers[np.isfinite(numbers)]) if column.width else ()
    return replace(column, typical=typical, derived=True)


def typical_range(numbers: np.ndarray) -> tuple[float, ...]:
    """The middle of the values, rounded so that it gives no row away; whole if they are."""
    if not len(numbers):
        return ()
    ordered = np.sort(np.clip(numbers, -1e300, 1e300))  # rounding must not overflow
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
    """Whether distinct whole numbers name the rows. A measured quantity can be all distinct too."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column.name).strip().casefold()
    if _ID_NAME.fullmatch(words):
        return bool(parser.table.values(position).dropna().is_unique)
    numbers = parser.numbers(position, column, strict=False)
    n_rows = parser.table.n_source_rows
    if not (numbers.min() >= 0 and numbers.max() <= n_rows):
        return False
    return bool((numbers == np.floor(numbers)).all() and pd.Index(numbers).is_unique)


def _date_feature(parser: TrainingParser, position: int) -> tuple[Column, list[Note]]:
    column, notes = parser.date_column(position, Column(parser.table.columns[position], "date")), []
    days = parser.of_sample(position).days(0, column, strict=False, local=True)
    days = days[np.isfinite(days)]
    column = replace(column, parts=("days", "month", "day", "weekday", *["hour"] * bool((days % 1).any())))
    if not len(days):
        return column, []
    first, last = (1970 + int(np.floor(day / 365.2425)) for day in (days.min(), days.max()))
    if column.years and column.years[1] - column.years[0] == 99 and last - first < 98:
        text = f"Column {column.name!r} has two-digit years, which are read as {column.years[0]} to {column.years[1]}."
        notes.append(Note("two-digit-years", text))
    low, high = np.quantile(days, [0.1, 0.9]) // 100 * 100
    return replace(column, typical=(int(low), int(high) + 100)), notes


def _text_feature(
    parser: TrainingParser, position: int, forced: bool, keep_case: bool
) -> tuple[Column, list[Note]]:
    name = parser.table.columns[position]
    if not forced and parser.encoding > 1 and is_free_text(parser.table.values(position)):
        return Column(name, "text"), []
    if not forced and _is_plainly_id(parser, position):
        return Column(name, "text", "id-like"), []
    cells = parser.cells(position)
    counts = cells.counts()
    n_blank = sum(
        counts[i] for i, value in enumerate(cells.values) if isinstance(value, str) and not value.strip()
    )
    n_present = int(counts.sum() - n_blank)
    doubt = "" if forced else _doubt_on_measurements(name, cells)
    if not forced and n_present >= _MIN_ID_ROWS and len(counts) >= _ID_FRACTION * n_present:
        if doubt:
            raise InputError(
                f"{doubt} Write them as plain numbers, or pass `categorical=` or `drop=` for this column."
            )
        return Column(name, "text", "id-like"), []
    if len(counts) > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {len(counts):,} distinct values, and the limit for categories is "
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
        # One way to write a missing value can stay a category. Programs do not keep several apart.
        missing *= len(missing) + (n_present < len(cells.codes)) > 1 and len(missing) < len(spellings)
    merged = [spellings.pop(word)[0][1] for word in missing]
    # In order of key, so that the codes depend neither on the order of rows nor on spelling.
    categories = tuple(spelling(spellings[found][0][1]) for found in sorted(spellings))
    notes = merge_note(name, spellings)
    if doubt and len(categories) > FEW_LEVELS:
        text = f"{doubt} It is read as {len(categories):,} categories, which have no order; plain numbers keep it."
        notes.append(Note("measurements-as-text", text))
    if merged:
        text = (
            f"Column {name!r}: read {listing(merged)} as missing. `keep_case=` keeps different codes apart."
        )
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
    """Those that programs write for a missing value. Beside codes such as ZA or EU, NA is a place."""
    has_places = any(re.fullmatch(r"(?!na|no|ok)[a-z]{2}", found) for found in keys)
    return tuple(word for word in _NULL_WORDS if word in keys and not (word == "na" and has_places))


def _unread_notes(name: str, values: Sequence[str]) -> list[Note]:
    """If the categories seem to be dates, or numbers beside a word for a missing value."""
    if all(_DATE_LIKE.search(value) or is_missing_number(value) for value in values):
        holds, remedy = "dates", "`date_format=` says how they are written"
    elif sum(map(looks_like_number, values)) >= len(values) - 2 and any(
        "." in value for value in values[1:-1]
    ):
        holds, remedy = "numbers", "`missing=` names a word that stands for a missing value"
    else:
        return []
    text = (
        f"Column {name!r} is read as categories, but seems to hold {holds}, such as {values[1]!r}. {remedy}."
    )
    return [Note("measurements-as-text", text)]


def _is_plainly_id(parser: TrainingParser, position: int) -> bool:
    """Finds most long id-like columns from hashes that the rows need anyway."""
    if not parser.has_many_values(position):
        return False
    if _doubt_on_measurements("", Cells.of(parser.table.values(position, slice(2 * SAMPLE_ROWS)))):
        return False
    hashes = np.sort(parser.words(position)[1])
    return int(np.count_nonzero(hashes[1:] != hashes[:-1])) >= _ID_FRACTION * len(parser.table)


def _doubt_on_measurements(name: str, cells: Cells) -> str:
    """A sentence if most values are like "72 kg" or "13:45", and otherwise none."""
    head = [tidy(spelling(value)) for value in cells.values[:SAMPLE_ROWS]]
    found = [text for text in head if _QUANTITY.fullmatch(text) or _is_amount(text)]
    if 2 * len(found) <= len(head):
        return ""
    return f"Column {name!r} seems to hold measurements written as text, such as {found[-1]!r}."


def _is_amount(text: str) -> bool:
    amount, unit = split_unit(text)
    return bool(unit) and not text[0].isdigit() and looks_like_number(amount)
