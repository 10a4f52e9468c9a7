"""Infers from all the training rows how a column's cells are written. It refuses to guess."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from imbtk.core.errors import InputError
from imbtk.data.cells import (
    CURRENCIES,
    Cells,
    century_around,
    date_fields,
    decimal_evidence,
    is_missing_number,
    is_numeric,
    looks_like_number,
    order_evidence,
    parse_duration,
    parse_iso,
    parse_moment,
    split_unit,
    tidy,
)
from imbtk.data.io import ReadOptions, Table
from imbtk.data.schema._cell_parser import AS_WRITTEN, ambiguity
from imbtk.data.schema._columns import DURATION, ENCODING, Column
from imbtk.data.schema._digits import EXACT_LIMIT
from imbtk.data.schema._parser import SAMPLE_ROWS, Parser, without_missing_words

_HEAD = slice(0, 200)
FEW_LEVELS = 20


class TrainingParser(Parser):
    """`roles` gives the columns' roles by position. A dropped column has no effect on how the others are read."""

    advice = "If the column is a category, pass `categorical=`. To leave it out, pass `drop=`."

    def __init__(
        self,
        table: Table,
        options: ReadOptions,
        roles: Mapping[int, str] | None = None,
        encoding: int = ENCODING,
    ) -> None:
        self._roles, self.encoding = roles or {}, encoding
        marks, positions = (
            Column("", "text", missing=options.missing),
            range(table.n_matrix_columns, table.n_columns),
        )
        located = ((marks, at) for at in positions if self._roles.get(at) not in AS_WRITTEN)
        super().__init__(without_missing_words(table, located), options)

    def of_sample(self, position: int) -> Parser:
        """A parser of a table whose only column is this column's `sample`."""
        return Parser(Table(self.table.name, self.sample(position).to_frame("sample")), self.options)

    @cached_property
    def _table_marks(self) -> set[str]:
        """The decimal marks that the table's columns of numbers unambiguously have."""
        marks = set()
        for position, dtype in enumerate(self.table.dtypes):
            if not is_numeric(dtype) and self._roles.get(position) != "dropped":
                head = Cells.of(self.table.values(position, _HEAD)).values
                if all(looks_like_number(value) or is_missing_number(value) for value in head):
                    marks.add(decimal_evidence(head)[0])
        return {mark for mark in marks if mark}

    def number_column(self, position: int, column: Column, *, strict: bool = True) -> Column:
        """Add the decimal mark and the currency to a column of numbers."""
        if column.unit == DURATION:
            return column
        column = replace(column, decimal=self._decimal(position, column.unit, strict))
        return replace(column, unit=column.unit or self._currency(position)) if strict else column

    def _decimal(self, position: int, unit: str | None, strict: bool) -> str | None:
        """The column's decimal mark, or None if no value depends on it."""
        if self.options.decimal or is_numeric(self.table.dtypes[position]):
            return self.options.decimal

        def amounts(values: list[Any]) -> list[Any]:
            return [split_unit(value)[0] for value in values] if unit else values

        values = self.table.values(position)
        mark, ambiguous = decimal_evidence(amounts(values.array[_HEAD].tolist()))
        if mark is None and len(values) > _HEAD.stop and self.may_hold(position, ".,"):
            marked = values[values.str.contains("[.,]", na=False)] if self.is_long_text(position) else values
            mark, ambiguous = decimal_evidence(amounts(Cells.of(marked).values))
        if ambiguous is None:
            return mark
        if len(self._table_marks) == 1:
            return next(iter(self._table_marks))
        # Spreadsheets separate cells with semicolons in the countries where 1.234 means 1234.
        if "," not in ambiguous and self.table.separator != ";" and not self._table_marks:
            return "."
        if not strict:
            return None
        cells = self.cells(position)
        row = cells.first_row(amounts(cells.values).index(ambiguous))
        raise InputError(
            f"In {self.table.name}, {self.table.place(row)}, column {self.table.columns[position]!r}: "
            f"{ambiguous!r} {ambiguity(ambiguous)}."
        )

    def _currency(self, position: int) -> str | None:
        """The first currency sign in the column. Any other is refused when the column is read."""
        is_typed = self.table.dtypes[position].kind in "biufm"
        if is_typed or not self.may_hold(position, CURRENCIES + "＄￡￥﹩"):
            return None
        written = (tidy(value) for value in self.cells(position).values if isinstance(value, str))
        return next((sign for text in written for sign in CURRENCIES if sign in text), None)

    def unit(self, position: int) -> str | None:
        """`DURATION`, or the unit that all cells have, as in `72 kg`. A few doses or sizes are left to be categories."""
        if self.encoding == 1:
            return None
        if (dtype := self.table.dtypes[position]).kind == "m":
            return DURATION
        if dtype.kind in "biufM":
            return None
        head = [v for v in Cells.of(self.sample(position)).values if not is_missing_number(v)]
        if len(head) < 2:
            head = [v for v in self.cells(position).values[:SAMPLE_ROWS] if not is_missing_number(v)]
        n_durations = sum(parse_duration(value) is not None for value in head)
        if len(head) > FEW_LEVELS and 2 * n_durations > len(head):
            return DURATION
        if head and n_durations == len(head):
            return DURATION if None not in map(parse_duration, self.cells(position).values) else None
        if not head or (unit := split_unit(head[0])[1]) is None or not _all_in(unit, head):
            return None
        present = [value for value in self.cells(position).values if not is_missing_number(value)]
        return unit if len(present) > FEW_LEVELS and _all_in(unit, present) else None

    def date_column(self, position: int, column: Column, *, strict: bool = True) -> Column:
        """Add the format or the order, the range of years and the time zone to a column of dates."""
        codes = self.date_format(column)
        order = None if codes else self._date_order(position, strict)
        column = replace(column, date_format=codes, date_order=order)
        if self.encoding < 3:
            return column
        values = [value for value in Cells.of(self.sample(position)).values if not is_missing_number(value)]
        values = values if len(values) > FEW_LEVELS else self.cells(position).values[:SAMPLE_ROWS]
        # A date has a two-digit year if it changes with the century that is assumed.
        pairs = [
            [parse_moment(value, order or "dmy", years, codes) for years in ((1900, 1999), (2000, 2099))]
            for value in values
        ]
        moments = [later for _, later in pairs if later]
        if years := [later.year for earlier, later in pairs if later and earlier == later]:
            column = replace(column, years=(min(years), max(years)))
        elif moments:
            column = replace(column, years=century_around(moment.year % 100 for moment in moments))
        if self.options.time_zone:
            return replace(column, zones=(self.options.time_zone,))
        offsets = {m.utcoffset(): re.sub(r".*(?=[+-])", "", m.isoformat()) for m in moments if m.tzinfo}
        names = {getattr(m.tzinfo, "key", getattr(m.tzinfo, "zone", "")) for m in moments if m.tzinfo}
        zones = tuple(text for _, text in sorted(offsets.items(), reverse=True))
        zones = tuple(names) if len(names) == 1 and all(names) else zones
        is_utc = zones in (("+00:00",), ("UTC",), ("Etc/UTC",))
        return column if is_utc else replace(column, zones=zones, zoned=bool(zones))

    def _date_order(self, position: int, strict: bool) -> str | None:
        """Whether the day, the month or the year comes first, or None if that matters to none of the dates."""
        if self.options.date_order or self.table.dtypes[position].kind == "M":
            return self.options.date_order
        if self.has_many_values(position) and parse_iso(self.table.values(position)) is not None:
            return None
        found, other = order_evidence(values := self.cells(position).values), "`date_order='mdy'`"
        proven = [order for order in ("dmy", "mdy") if order in found]
        if self.encoding > 2 and (fields := _year_first(values)) and max(fields)[0] > 31:
            return "ymd"
        # Most tables span more days of the month than years, so a first number that varies less may be the year.
        if self.encoding > 2 and fields and np.less(*np.ptp(fields, axis=0)[::2]):
            example = next(filter(date_fields, values))
            problem = f"has dates such as {example!r}, in which the year could be first or last"
            other = f"{other} or " * (not proven) + "`date_order='ymd'`"
        elif len(proven) == 2:
            problem = f"has the day first in {found['dmy']!r} but the month first in {found['mdy']!r}"
        elif proven or not found:
            return proven[0] if proven else None
        else:
            problem = f"has dates such as {found['either']!r}, in which the day or the month could be first"
        if not strict:
            return None
        raise InputError(
            f"In {self.table.name}, column {self.table.columns[position]!r} {problem}. "
            f"Pass `date_order='dmy'` or {other}, or write the dates as 2024-12-31."
        )

    def with_offset(self, position: int, column: Column) -> Column:
        """Give the feature an offset, if a float would otherwise lose the digits in which its values differ."""
        if self.encoding == 1 or column.role != "feature":
            return column
        if column.kind == "date" and "hour" in column.parts:
            days = self.of_sample(position).days(0, column, strict=False, local=True)
            milliseconds = np.rint(days[np.isfinite(days)] * 86_400_000).astype(np.int64)
            return replace(column, offset=round_middle(milliseconds.tolist())[0] / 86_400_000)
        if column.kind != "number" or max(map(abs, column.typical), default=0) < EXACT_LIMIT / 2:
            return column
        numbers = self.of_sample(position).numbers(0, column, strict=False)
        if (rests := self.of_sample(position).residuals(0, column, numbers)) is None:
            return column
        values = [int(n) + rest for n, rest in zip(numbers.tolist(), rests, strict=True) if np.isfinite(n)]
        offset, step = round_middle(values)
        if step > abs(offset) // 2**16 or abs(offset) > 1e38:
            return column
        return replace(column, offset=offset, typical=(-step, step))


def round_middle(values: list[int]) -> tuple[int, int]:
    """The median, rounded so that it reveals no row's value, and the power of ten to which it is rounded."""
    ordered = sorted(values)
    spread = ordered[-1 - len(ordered) // 10] - ordered[len(ordered) // 10]
    step = 10 ** (len(str(spread)) - 1)
    return ordered[len(ordered) // 2] // step * step, step


def _year_first(values: list[Any]) -> list[tuple[int, int, int]]:
    """The numbers of each date such as 24/03/15, if all of them can be read with the year first."""
    found = []
    for value in values:
        if fields := date_fields(value):
            if not parse_moment(value, "ymd"):
                return []
            found.append(fields)
    return found


def _all_in(unit: str, values: list[Any]) -> bool:
    return all(found == unit and looks_like_number(amount) for amount, found in map(split_unit, values))
