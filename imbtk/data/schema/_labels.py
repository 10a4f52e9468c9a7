"""The classes of a model, and how a label is recognised as one of them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import MISSING_MARKS, Cells, counted, key, listing, with_truth_words
from imbtk.data.io import Table

#: The words for a missing label. "None" and "-" are left out, since they are the opposites of "Fraud" and "+".
NO_LABEL = MISSING_MARKS - {"none", "-"}


@dataclass(frozen=True)
class Labels:
    """The two classes, as the user's own values.

    `others` says what happens to any other label. It is "refused", "skipped", or "negative" after `negative='rest'`.
    """

    positive: Any
    negative: Any
    others: str = "refused"
    keep_case: bool = False
    #: The labels that together make the positive class, where it has several.
    merged: tuple[Any, ...] = ()
    #: Only `ClassLabels` has these.
    classes: tuple[Any, ...] = ()

    def decode(self, flagged: Any) -> np.ndarray:
        """The user's label for each row, from whether it is positive."""
        same_type = type(self.positive) is type(self.negative)
        pair = np.array([self.negative, self.positive], dtype=None if same_type else object)
        return pair[np.asarray(flagged, dtype=bool).astype(np.intp)]

    def agrees_with(self, other: "Labels") -> bool:
        """Whether both mean the same classes, however they are spelled."""
        keep_case = self.keep_case and other.keep_case
        return bool(self.classes) == bool(other.classes) and self.codes(keep_case) == other.codes(keep_case)

    def codes(self, keep_case: bool) -> dict[str, int]:
        """The `y` of each label, by the label's key."""
        positives = (self.positive, *self.merged)
        codes = {key(self.negative, keep_case): 0} | {key(label, keep_case): 1 for label in positives}
        return with_truth_words(codes) if self.others == "refused" else codes

    def in_words(self) -> str:
        return f"the classes {self.positive!r} and {self.negative!r}"

    def _refusal(self, value: Any) -> str:
        two = f"neither {self.positive!r} nor {self.negative!r}"
        expected = f"none of {listing(self.classes, 12)}" if self.classes else two
        return f"label {value!r} is {expected}, the labels of the training data."

    @cached_property
    def _known(self) -> dict[str, int]:
        return self.codes(self.keep_case)

    def _is_unknown(self, found: str) -> bool:
        return found not in self._known and found.casefold() not in NO_LABEL

    def code(self, value: Any) -> int:
        """The `y` of one label, or -1 for a row to leave out."""
        found = "" if value is None or value is pd.NA else key(value, self.keep_case)
        if not self._is_unknown(found):
            return self._known.get(found, -1)
        if self.others == "refused":
            raise InputError(f"The {self._refusal(value)}")
        return 0 if self.others == "negative" else -1

    def encode(self, table: Table, position: int, times: Any = None) -> tuple[np.ndarray, list[Note]]:
        """The `code` of each row, and notes that count the rows left out. Each row may occur several `times`."""
        cells, notes = Cells.of(table.values(position), times), []
        unknown = self.unknown(cells)
        if unknown and self.others == "refused":
            value = next(iter(unknown))
            place = table.place(cells.first_row(cells.values.index(value)))
            raise InputError(f"In {table.name}, {place}, the {self._refusal(value)}")
        y = cells.spread(list(map(self.code, cells.values)), -1, np.int8)
        n_skipped = 0 if self.others == "negative" else unknown.total()
        if n_unlabelled := int((y < 0).sum() if times is None else times[y < 0].sum()) - n_skipped:
            marks = [v for v in cells.values if v not in unknown and key(v) and self.code(v) < 0]
            such = f", such as those with {listing(marks)}" * bool(marks)
            text = f"Left out {counted(n_unlabelled, 'row')} with no label{such}."
            notes.append(Note("unlabelled-rows", text))
        if n_skipped:
            text = f"Left out {counted(n_skipped, 'row')} labelled {listing(unknown)}, which belong to neither class."
            notes.append(Note("other-labels", text))
        return y, notes

    def unknown(self, cells: Cells) -> Counter[Any]:
        """Count the rows of each label that is neither a class nor a word for a missing label."""
        return Counter({v: n for v, n in cells.counted() if self._is_unknown(key(v, self.keep_case))})


@dataclass(frozen=True)
class ClassLabels(Labels):
    """The classes of a multiclass model. A row's `y` is the position of its label in `classes`, which are sorted."""

    @classmethod
    def of(cls, values: list[Any], keep_case: bool) -> "ClassLabels":
        alike = len({isinstance(value, str) for value in values}) == 1
        return cls(None, None, keep_case=keep_case, classes=tuple(sorted(values, key=None if alike else str)))

    def decode(self, flagged: Any) -> np.ndarray:
        """The user's label for each row, from the number of its class."""
        alike = len({isinstance(label, str) for label in self.classes}) == 1
        return np.array(self.classes, dtype=None if alike else object)[np.asarray(flagged, dtype=np.intp)]

    def codes(self, keep_case: bool) -> dict[str, int]:
        return {key(label, keep_case): code for code, label in enumerate(self.classes)}

    def in_words(self) -> str:
        return f"the classes {listing(self.classes, 12)}"
