"""How one of the user's columns is read, and the features that it gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from imbtk.data.cells import key, parse_number, with_truth_words

#: The version of the rules for reading, hashing and splitting rows. imbtk 0.1 had version 1, and 0.2 had version 2.
ENCODING = 3
#: The unit of a column of durations, which are read as seconds.
DURATION = "duration"
#: The roles of columns that are left out, each with its reason in words.
LEFT_OUT = {
    "dropped": "dropped",
    "index": "an unnamed index",
    "id-like": "id-like",
    "copy": "a copy of a column that is not a feature",
    "constant": "constant",
    "empty": "empty",
}
_TRUTH_WORDS = {"yes": "1", "no": "0"}


@dataclass(frozen=True)
class Feature:
    """One column of X. `source` is the user's column, and `n_categories` is 0 for a number."""

    name: str
    source: str
    n_categories: int = 0


@dataclass(frozen=True)
class Column:
    """How a column is read.

    `kind` is "number", "category", "date" or "text". `role` is "feature", "target", "id", "group", "time",
    "weight", "entity", "lead" or "outcome", or the reason for leaving the column out: "dropped", "index",
    "id-like", "copy", "constant" or "empty".
    `typical` is a rounded range from which example rows are drawn. `unit` is a currency sign, a suffix such as "kg",
    or `DURATION`. `offset` is subtracted from each number, or from a date's days, so that a float keeps the last
    digits. `complete` says whether training had no missing values, which a model of format 1 may not know.
    """

    name: str
    kind: str
    role: str = "feature"
    categories: tuple[str, ...] = ()
    keep_case: bool = False
    decimal: str | None = None
    date_order: str | None = None
    parts: tuple[str, ...] = ()
    typical: tuple[float, ...] = ()
    #: Whether it was passed to an estimator's `fit` as an argument other than X.
    fit_metadata: bool = False
    unit: str | None = None
    offset: float = 0
    complete: bool | None = None
    #: Whether training had records without its key. New rows may then lack it too.
    optional: bool = False
    #: Whether the history step made it. It is then not part of a row's identity.
    derived: bool = False
    date_format: str | None = None
    #: The first and the last year of training's dates. They decide the century of a two-digit year.
    years: tuple[int, ...] = ()
    #: The local time zone by its name, or the offsets from UTC that training had, the largest first. Empty for UTC.
    zones: tuple[str, ...] = ()
    #: Whether the times in training had a zone. None if new times may be written either way.
    zoned: bool | None = None
    #: Words and numbers that stand for a missing value, in addition to the usual ones.
    missing: tuple[str, ...] = ()
    #: The code of the category, such as NA, that was training's only way to write a missing value.
    missing_code: int = -1

    @property
    def features(self) -> list[Feature]:
        if self.role != "feature" or self.kind == "text":
            return []
        if self.kind == "date":
            return [Feature(f"{self.name} ({part})", self.name) for part in self.parts]
        return [Feature(self.name, self.name, len(self.categories))]

    @property
    def width(self) -> int:
        return (len(self.parts) or 1) if self.role == "feature" else 0

    @property
    def whole(self) -> bool:
        return all(isinstance(bound, int) for bound in self.typical)

    @property
    def boolean(self) -> bool:
        """Whether its typical numbers are 0 and 1, which other programs write as t and f, or as yes and no."""
        return bool(self.typical) and self.whole and {*self.typical} <= {0, 1} and not self.unit

    @cached_property
    def missing_keys(self) -> frozenset[str]:
        return frozenset(map(key, self.missing))

    @cached_property
    def missing_numbers(self) -> list[float]:
        return [number for word in self.missing if (number := parse_number(word)) is not None]

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each category, by key."""
        codes = with_truth_words({key(value, self.keep_case): i for i, value in enumerate(self.categories)})
        # A form or an API sends true where the training file said "yes".
        if "0" not in codes and "1" not in codes:
            codes |= {truth: codes[word] for word, truth in _TRUTH_WORDS.items() if word in codes}
        return codes

    @cached_property
    def written(self) -> np.ndarray:
        """The category of each code. Code -2 gives a text that no category has, and code -1 gives None."""
        return np.array([*self.categories, " new ", None], object)

    @property
    def read_as(self) -> str:
        """How the column is read, in words for the user."""
        if self.role == "target":
            return "label"
        if self.derived:
            return "history"
        if self.kind == "text" and self.width:
            return "text, as written" if self.keep_case else "free text"
        if self.kind == "category":
            return f"category ({len(self.categories):,} values)"
        if self.unit == DURATION:
            return "duration (seconds)"
        comma = "decimal comma" if self.decimal == "," else None
        written = self.date_format or self.date_order
        details = ", ".join(filter(None, [self.unit, comma, written, *self.zones[:3]]))
        return f"{self.kind} ({details})" if details else self.kind

    def calls_missing(self, value: Any) -> bool:
        return bool(self.missing) and key(value) in self.missing_keys

    def code(self, value: Any) -> int | None:
        """The code of a value, or None for a category that training did not have."""
        found = "" if self.calls_missing(value) else key(value, self.keep_case)
        return self.codes.get(found) if found else self.missing_code
