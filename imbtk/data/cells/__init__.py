"""How people write values: text, numbers, dates and durations, one cell at a time."""

from imbtk.data.cells._dates import (
    date_part,
    looks_like_date,
    order_evidence,
    parse_date,
    parse_iso,
    typed_days,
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
    Cells,
    caseless,
    is_missing_mark,
    is_numeric,
    key,
    merge_note,
    spelling,
    tidy,
)
