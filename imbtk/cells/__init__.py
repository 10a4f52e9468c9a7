"""How people write values: text, numbers and dates, one cell at a time."""

from imbtk.cells._dates import date_part, looks_like_date, order_evidence, parse_date, typed_days
from imbtk.cells._numbers import CURRENCIES, decimal_evidence, looks_like_number, parse_number, parse_plain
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
