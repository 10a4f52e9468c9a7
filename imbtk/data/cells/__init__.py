"""Parses single cells of text, numbers, dates and durations, in the forms that people and programs write."""

from imbtk.data.cells._dates import (
    COUNTED_DATES,
    century_around,
    date_fields,
    date_part,
    days_of,
    looks_like_date,
    order_evidence,
    parse_date,
    parse_iso,
    parse_moment,
    typed_days,
    zone_named,
)
from imbtk.data.cells._durations import parse_duration
from imbtk.data.cells._hashes import text_hash, word_hashes
from imbtk.data.cells._messages import counted, listing, percent
from imbtk.data.cells._numbers import (
    CURRENCIES,
    decimal_evidence,
    exact_whole,
    looks_like_number,
    may_hold,
    parse_number,
    parse_plain,
    split_unit,
)
from imbtk.data.cells._periods import Period
from imbtk.data.cells._text import (
    BOOLEANS,
    MISSING_MARKS,
    TRUTH_WORDS,
    Cells,
    as_text,
    caseless,
    is_missing_mark,
    is_missing_number,
    is_numeric,
    key,
    merge_note,
    spelling,
    texts,
    tidy,
    with_truth_words,
)
