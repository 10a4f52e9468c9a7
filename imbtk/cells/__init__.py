"""How people write values: text, numbers, dates and durations, one cell at a time."""

from imbtk.cells._dates import date_part, looks_like_date, order_evidence, parse_date, parse_iso, typed_days
from imbtk.cells._durations import parse_duration
from imbtk.cells._hashes import text_hash, word_hashes
from imbtk.cells._numbers import (
    CURRENCIES,
    decimal_evidence,
    exact_whole,
    looks_like_number,
    may_hold,
    parse_number,
    parse_plain,
    split_unit,
)
from imbtk.cells._shares import percent
from imbtk.cells._text import (
    BOOLEANS,
    MISSING_MARKS,
    Cells,
    caseless,
    is_missing_mark,
    is_numeric,
    key,
    listing,
    merge_note,
    spelling,
    tidy,
)
