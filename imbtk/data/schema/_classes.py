"""Labels that each stay a class of their own."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import BOOLEANS, Cells, key, listing, merge_note, spelling
from imbtk.data.io import Table
from imbtk.data.schema._labels import NO_LABEL, Labels, infer_labels, plain_label, user_values
from imbtk.data.schema._roles import Roles

#: Each class has a model of its own, and a row's class is one byte.
MOST_CLASSES = 100


@dataclass(frozen=True)
class ClassLabels(Labels):
    """None of them is positive. A row's `y` is the place of its label in `classes`, which are sorted."""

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
        return f"the classes {listing(self.classes, 12)} apart"

    def _expected(self) -> str:
        return f"none of {listing(self.classes, 12)}"


def infer_any_labels(
    table: Table,
    position: int,
    roles: Roles,
    keep_case: bool,
    missing: Any = (),
    times: np.ndarray | None = None,
) -> tuple[Labels, list[Note]]:
    """Two classes or many, as `roles` asks. No `missing` word is a class. Each row may occur several `times`."""
    if not roles.multiclass:
        return infer_labels(table, position, roles, keep_case, times)
    name = table.columns[position]
    if roles.positive is not None or roles.negative is not None:
        raise InputError(
            "`multiclass=True` keeps every label as a class, and `positive=` and `negative=` make two classes of "
            "them. Give one or the other."
        )
    spellings = replace(Cells.of(table.values(position)), times=times).spellings(keep_case)
    marks = {found: spelling(own[0][1]) for found, own in spellings.items() if found.casefold() in NO_LABEL}
    others = [spelling(own[0][1]) for found, own in spellings.items() if found not in marks]
    doubtful = [mark for mark in marks.values() if key(mark) not in map(key, missing)]
    kept = [mark for mark in doubtful if keep_case or _is_class(mark, others)]
    spellings = {found: own for found, own in spellings.items() if found not in marks or marks[found] in kept}
    notes = merge_note(name, spellings)
    if kept:
        text = f"Column {name!r}: kept {listing(kept)} as a class. If it stands for no label, pass `missing={kept[0]!r}`."
        notes.append(Note("class-or-missing", text))
    if left := [mark for mark in doubtful if mark not in kept]:
        text = (
            f"Column {name!r}: read {listing(left)} as no label. If it is a class, pass `keep_case={name!r}`."
        )
        notes.append(Note("class-or-missing", text))
    values = user_values([variants[0][1] for variants in spellings.values()], table.separator is not None)
    default = " It was taken as the label because it is last; `target=` names another."
    _check_number(values, f"Column {name!r} of {table.name}", default * (roles.target is None))
    return ClassLabels.of(values, keep_case), notes


def _is_class(mark: str, others: list[str]) -> bool:
    """Whether a word for a missing value is written as the labels are: "missing" beside "bent", or "NA" beside "EU"."""
    words = [text for text in others if text.casefold() not in BOOLEANS and any(map(str.isalpha, text))]
    is_word = mark.isalpha() and mark.casefold() != "nan"
    return is_word and bool(words) and (not mark.isupper() or all(map(str.isupper, words)))


def exact_classes(cells: Cells) -> tuple[Labels, np.ndarray]:
    """Labels taken exactly as they are, as scikit-learn takes them."""
    values = [plain_label(value) for value in cells.values]
    _check_number(values, "y", "")
    if len({key(value, True) for value in values}) < len(values):
        raise InputError(f"y has labels that differ only in their type or spacing: {listing(values)}.")
    labels = ClassLabels.of(values, keep_case=len(set(map(key, values))) < len(values))
    return labels, cells.spread([labels.classes.index(value) for value in values], -1, np.int8)


def _check_number(values: list[Any], subject: str, hint: str) -> None:
    if not 2 <= len(values) <= MOST_CLASSES:
        raise InputError(
            f"{subject} has {len(values):,} label{'s' * (len(values) != 1)}: {listing(values, 5) or 'none'}. "
            f"A model takes from 2 to {MOST_CLASSES} classes.{hint}"
        )
