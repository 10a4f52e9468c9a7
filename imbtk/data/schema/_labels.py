"""Which label is the positive class, and how labels are recognised later."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import (
    BOOLEANS,
    MISSING_MARKS,
    Cells,
    counted,
    key,
    listing,
    merge_note,
    spelling,
    tidy,
    with_truth_words,
)
from imbtk.data.io import Table
from imbtk.data.schema._roles import Roles

# "None" beside "Fraud", or "-" beside "+", is a class.
NO_LABEL = MISSING_MARKS - {"none", "-"}
_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,17})(\.[0-9]*)?")


@dataclass(frozen=True)
class Labels:
    """The two classes as the user's own values.

    `others` says what any further label is: "refused", "skipped", or "negative" after `negative='rest'`.
    """

    positive: Any
    negative: Any
    others: str = "refused"
    keep_case: bool = False
    #: The labels that together make the positive class, where it has several.
    merged: tuple[Any, ...] = ()
    #: Empty but in `ClassLabels`.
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
        """Each label's `y`, by its key."""
        positives = (self.positive, *self.merged)
        codes = {key(self.negative, keep_case): 0} | {key(label, keep_case): 1 for label in positives}
        return with_truth_words(codes) if self.others == "refused" else codes

    def in_words(self) -> str:
        """What a model with these labels tells."""
        return f"{self.positive!r} from {self.negative!r}"

    def _expected(self) -> str:
        return f"neither {self.positive!r} nor {self.negative!r}"

    def code(self, value: Any) -> int:
        """What `encode` gives for one label."""
        found = "" if value is None or value is pd.NA else key(value, self.keep_case)
        if found in (known := self.codes(self.keep_case)) or found.casefold() in NO_LABEL:
            return known.get(found, -1)
        if self.others == "refused":
            raise InputError(f"The label {value!r} is {self._expected()}, the labels of the training data.")
        return 0 if self.others == "negative" else -1

    def encode(
        self, table: Table, position: int, times: np.ndarray | None = None
    ) -> tuple[np.ndarray, list[Note]]:
        """1, 0, or -1 for a row to leave out; and notes that count those. Each row may occur several `times`."""
        cells = replace(Cells.of(table.values(position)), times=times)
        known, other = self.codes(self.keep_case), 0 if self.others == "negative" else -1
        found = [key(value, self.keep_case) for value in cells.values]
        unknown = self.unknown(cells)
        if unknown and self.others == "refused":
            value = next(iter(unknown))
            raise InputError(
                f"In {table.name}, {table.place(cells.first_row(cells.values.index(value)))}, the label {value!r} is "
                f"{self._expected()}, the labels of the training data."
            )
        y = cells.spread(
            [known.get(k, -1 if k.casefold() in NO_LABEL else other) for k in found], -1, np.int8
        )
        notes, n_skipped = [], unknown.total() * (other < 0)
        if n_unlabelled := int((y < 0).sum() if times is None else times[y < 0].sum()) - n_skipped:
            marks = [
                v
                for v, k in zip(cells.values, found, strict=True)
                if k and k not in known and v not in unknown
            ]
            such = f", such as those with {listing(marks)}" * bool(marks)
            notes.append(
                Note("unlabelled-rows", f"Left out {counted(n_unlabelled, 'row')} with no label{such}.")
            )
        if n_skipped:
            notes.append(
                Note("other-labels", f"Left out {counted(n_skipped, 'row')} labelled {listing(unknown)}.")
            )
        return y, notes

    def unknown(self, cells: Cells) -> Counter[Any]:
        """The rows of each label that is none of the classes, and no mark for a missing one."""
        known, counts = self.codes(self.keep_case), zip(cells.values, cells.counts().tolist(), strict=True)
        return Counter(
            {
                v: n
                for v, n in counts
                if (k := key(v, self.keep_case)) not in known and k.casefold() not in NO_LABEL
            }
        )


def plain_label(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else spelling(value)


def user_values(values: list[Any], untyped: bool) -> list[Any]:
    """Labels as JSON values. Delimited text has no types: there 1 is a number, TRUE a boolean, and a space padding."""
    texts = [tidy(spelling(value)) for value in values]
    if untyped and all(text.casefold() in BOOLEANS for text in texts):
        return [text.casefold() == "true" for text in texts]
    if all(
        _NUMBER.fullmatch(t) and (untyped or not isinstance(v, str))
        for v, t in zip(values, texts, strict=True)
    ):
        numbers = [float(text) if "." in key(text) else int(key(text)) for text in texts]
        if len(set(numbers)) == len(numbers):
            return numbers
    return [spelling(value) if untyped else plain_label(value) for value in values]


def infer_labels(
    table: Table, position: int, roles: Roles, keep_case: bool, times: np.ndarray | None = None
) -> tuple[Labels, list[Note]]:
    """The positive class is the rarer label unless the user names it; in a tie, the later in order."""
    name = table.columns[position]
    cells = replace(Cells.of(table.values(position)), times=times)
    several = roles.positive if isinstance(roles.positive, tuple) else ()
    named = [several[0] if several else roles.positive, roles.negative, *several[1:]]
    asked = [None if label is None else key(label, keep_case) for label in named]
    written = cells.spellings(keep_case)
    spellings = {
        found: written[found] for found in written if found.casefold() not in NO_LABEL or found in asked
    }
    counts = {found: sum(count for count, _ in variants) for found, variants in spellings.items()}
    by_rarity = sorted(sorted(counts, reverse=True), key=lambda found: counts[found])
    shown = ", ".join(
        f"{spellings[found][0][1]!r} ({counted(counts[found], 'row')})" for found in by_rarity[::-1][:8]
    )
    shown += ", ..." if len(counts) > 8 else ""
    default = " It was taken as the label because it is last; `target=` names another." * (
        roles.target is None
    )
    if len(counts) < 2:
        has = f"only one class, {shown}" if counts else "no labels"
        if counts and (n_blank := int(len(table) if times is None else times.sum()) - sum(counts.values())):
            marks = [written[found][0][1] for found in written if found not in counts]
            way = (
                f"name it as `positive=` or `negative=`, here {listing(marks)}"
                if marks
                else "write its label in"
            )
            has += f", and {counted(n_blank, 'row')} with no label; if those are the other class, {way}"
        raise InputError(f"Column {name!r} of {table.name} has {has}. Training needs two classes.{default}")
    positive, negative, *more = asked
    rest = roles.negative == "rest" and not (len(counts) == 2 and negative in counts)
    if rest:
        negative = None
    for option, found, label in (
        ("positive", positive, named[0]),
        *(("positive", found, label) for found, label in zip(more, several[1:], strict=True)),
        ("negative", negative, roles.negative),
    ):
        if found is not None and found not in counts:
            raise InputError(
                f"`{option}={label!r}` is not a label in column {name!r}, which has {shown}.{default}"
            )
    if negative is not None and negative in (positive, *more):
        raise InputError(f"`positive=` and `negative=` both name {roles.negative!r}.")
    if len(chosen := {positive, *more}) > 1:
        own = user_values([spellings[found][0][1] for found in counts], table.separator is not None)
        values = dict(zip(counts, own, strict=True))
        return merged_labels(values, chosen, negative, keep_case), merge_note(name, spellings)
    if len(counts) > 2 and (positive is None or (negative is None and not rest)):
        rarest = cells.values.index(spellings[by_rarity[0]][0][1])
        raise InputError(
            f"Column {name!r} has {len(counts):,} labels: {shown}; the rarest is first on "
            f"{table.place(cells.first_row(rarest))}. Name the rare class with `positive=`, and the "
            f"other with `negative=` or `negative='rest'`; or keep them all with `multiclass=True`.{default}"
        )
    positive = positive or next(found for found in by_rarity if found != negative)
    untyped = table.separator is not None
    if rest:
        (value,) = user_values([spellings[positive][0][1]], untyped)
        return Labels(value, f"not {value}", "negative", keep_case), merge_note(name, spellings)
    others = "skipped" if negative else "refused"
    negative = negative or next(found for found in by_rarity if found != positive)
    first, second = user_values([spellings[found][0][1] for found in (positive, negative)], untyped)
    return Labels(first, second, others, keep_case), merge_note(name, spellings)


def merged_labels(values: dict[Any, Any], chosen: set[Any], negative: Any, keep_case: bool) -> Labels:
    """The `chosen` of these labels, by their keys, as one class. Unless `negative` is one, all others are the other."""
    if len(chosen) == len(values):
        raise InputError("Every label is named as positive, which leaves no other class.")
    merged = tuple(sorted((values[found] for found in chosen), key=str))
    name = " or ".join(map(str, merged))
    if negative is not None:
        return Labels(name, values[negative], "skipped", keep_case, merged)
    rest = [value for found, value in values.items() if found not in chosen]
    return Labels(name, rest[0] if len(rest) == 1 else f"not {name}", "negative", keep_case, merged)


def label_cells(y: pd.Series) -> Cells:
    """An estimator's y, which must be labels."""
    cells = Cells.of(y)
    if (cells.codes < 0).any():
        raise InputError(f"y has a missing label (NaN or None) in row {cells.first_row(-1) + 1}.")
    values = cells.values
    if len(values) < 2:
        raise InputError(f"y has only one class, {listing(values)}. Training needs two classes.")
    if len(values) > 2 and y.dtype.kind == "f" and (y % 1).any():
        raise InputError(
            f"y has continuous values, such as {listing(values, 3)}, and a classifier needs labels."
        )
    return cells


def exact_labels(cells: Cells, positive: Any) -> tuple[Labels, np.ndarray]:
    """Two classes, of labels that are taken exactly as they are, as scikit-learn takes them."""
    values, counts = cells.values, cells.counts()
    if positive is None:
        positive = values[
            int(counts[1] < counts[0] if counts[0] != counts[1] else key(values[1]) > key(values[0]))
        ]
    positives = positive if isinstance(positive, tuple) else (positive,)
    if unknown := [label for label in positives if label not in values]:
        raise InputError(f"The positive label {unknown[0]!r} is not in y, which has {listing(values)}.")
    chosen, keep_case = set(map(values.index, positives)), len(set(map(key, values))) < len(values)
    plain, index = dict(enumerate(map(plain_label, values))), min(chosen)
    if len(chosen) > 1:
        labels = merged_labels(plain, chosen, None, keep_case)
    elif len(values) > 2 or isinstance(positive, tuple):
        labels = Labels(plain[index], f"not {plain[index]}", "negative", keep_case)
    else:
        labels = Labels(plain[index], plain[1 - index], keep_case=keep_case)
    return labels, np.isin(cells.codes, list(chosen)).astype(np.int8)
