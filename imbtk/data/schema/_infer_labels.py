"""Decides from the training labels what the classes are."""

import re
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import BOOLEANS, Cells, counted, key, listing, merge_note, spelling, tidy
from imbtk.data.io import Table
from imbtk.data.schema._labels import NO_LABEL, ClassLabels, Labels
from imbtk.data.schema._roles import Roles

#: Each class has a model of its own, and a row's class is stored in one byte.
MOST_CLASSES = 100
_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,17})(\.[0-9]*)?")
_LAST_COLUMN = " It was taken as the label because it is the last column. To use another, pass `target=`."


def infer_any_labels(
    table: Table, position: int, roles: Roles, keep_case: bool, missing: Any = (), times: Any = None
) -> tuple[Labels, list[Note]]:
    """Infer two classes or many, as `roles` asks. No `missing` word is a class. Each row may occur several `times`."""
    cells = Cells.of(table.values(position), times)
    if not roles.multiclass:
        return _two_classes(table, table.columns[position], cells, roles, keep_case)
    if roles.positive is not None or roles.negative is not None:
        raise InputError(
            "`multiclass=True` keeps every label as a class, but `positive=` and `negative=` make two classes of "
            "them. Give one or the other."
        )
    name, spellings = table.columns[position], cells.spellings(keep_case)
    marks = {found: spelling(own[0][1]) for found, own in spellings.items() if found.casefold() in NO_LABEL}
    others = [spelling(own[0][1]) for found, own in spellings.items() if found not in marks]
    doubtful = [mark for mark in marks.values() if key(mark) not in map(key, missing)]
    kept = [mark for mark in doubtful if keep_case or _is_class(mark, others)]
    spellings = {found: own for found, own in spellings.items() if found not in marks or marks[found] in kept}
    notes = merge_note(name, spellings)
    if kept:
        text = f"In column {name!r}, imbtk kept {listing(kept)} as a class."
        notes.append(Note("class-or-missing", f"{text} If it means no label, pass `missing={kept[0]!r}`."))
    if left := [mark for mark in doubtful if mark not in kept]:
        text = f"In column {name!r}, imbtk read {listing(left)} as no label. If it is a class, pass `keep_case={name!r}`."
        notes.append(Note("class-or-missing", text))
    values = _user_values(table, [variants[0][1] for variants in spellings.values()])
    _check_number(values, f"Column {name!r} of {table.name}", _LAST_COLUMN * (roles.target is None))
    return ClassLabels.of(values, keep_case), notes


def _two_classes(
    table: Table, name: str, cells: Cells, roles: Roles, keep_case: bool
) -> tuple[Labels, list[Note]]:
    """The positive class is the rarer label, unless the user names it. In a tie, it is the one that sorts last."""
    positives = roles.positive if isinstance(roles.positive, tuple) else (roles.positive,)
    named = [*(("positive", label) for label in positives), ("negative", roles.negative)]
    *chosen, negative = asked = [None if label is None else key(label, keep_case) for _, label in named]
    written = cells.spellings(keep_case)
    spellings = {k: own for k, own in written.items() if k.casefold() not in NO_LABEL or k in asked}
    counts = {found: sum(count for count, _ in variants) for found, variants in spellings.items()}
    labels = {found: variants[0][1] for found, variants in written.items()}
    by_rarity = sorted(sorted(counts, reverse=True), key=lambda found: counts[found])
    shown = ", ".join(f"{labels[found]!r} ({counted(counts[found], 'row')})" for found in by_rarity[::-1][:8])
    shown += ", ..." if len(counts) > 8 else ""
    hint, notes = _LAST_COLUMN * (roles.target is None), merge_note(name, spellings)
    if len(counts) < 2:
        has = f"only one class, {shown}" if counts else "no labels"
        n_rows = len(table) if cells.times is None else int(cells.times.sum())
        if counts and (n_blank := n_rows - sum(counts.values())):
            marks = listing(labels[found] for found in written if found not in counts)
            way = f"name it as `positive=` or `negative=`, here {marks}" if marks else "write its label in"
            has += f", and {counted(n_blank, 'row')} with no label. If those are the other class, {way}"
        raise InputError(f"Column {name!r} of {table.name} has {has}. Training needs two classes.{hint}")
    if rest := roles.negative == "rest" and not (len(counts) == 2 and negative in counts):
        negative = None
    for (option, label), found in zip(named, [*chosen, negative], strict=True):
        if found is not None and found not in counts:
            raise InputError(
                f"`{option}={label!r}` is not a label in column {name!r}, which has {shown}.{hint}"
            )
    if negative is not None and negative in chosen:
        raise InputError(f"`positive=` and `negative=` both name {roles.negative!r}.")
    if len(set(chosen)) > 1:
        values = dict(zip(counts, _user_values(table, [labels[found] for found in counts]), strict=True))
        return _merged_labels(values, set(chosen), negative, keep_case), notes
    if len(counts) > 2 and (chosen[0] is None or (negative is None and not rest)):
        place = table.place(cells.first_row(cells.values.index(labels[by_rarity[0]])))
        raise InputError(
            f"Column {name!r} has {len(counts):,} labels: {shown}. The rarest first appears on {place}. Name the "
            "rare class with `positive=`, and the other with `negative=` or `negative='rest'`. To keep every label "
            f"as a class, pass `multiclass=True`.{hint}"
        )
    positive = chosen[0] or next(found for found in by_rarity if found != negative)
    if rest:
        (value,) = _user_values(table, [labels[positive]])
        return Labels(value, f"not {value}", "negative", keep_case), notes
    others = "skipped" if negative else "refused"
    negative = negative or next(found for found in by_rarity if found != positive)
    first, second = _user_values(table, [labels[positive], labels[negative]])
    return Labels(first, second, others, keep_case), notes


def _is_class(mark: str, others: list[str]) -> bool:
    """Whether a word for a missing value is written like the other labels: "missing" and "bent", or "NA" and "EU"."""
    words = [text for text in others if text.casefold() not in BOOLEANS and any(map(str.isalpha, text))]
    is_word = mark.isalpha() and mark.casefold() != "nan"
    return is_word and bool(words) and (not mark.isupper() or all(map(str.isupper, words)))


def _check_number(values: list[Any], subject: str, hint: str) -> None:
    if not 2 <= len(values) <= MOST_CLASSES:
        raise InputError(
            f"{subject} has {counted(len(values), 'label')}: {listing(values, 5) or 'none'}. "
            f"A model takes from 2 to {MOST_CLASSES} classes.{hint}"
        )


def _plain_label(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else spelling(value)


def _user_values(table: Table, values: list[Any]) -> list[Any]:
    """The labels as JSON values. Delimited text has no types, so there 1 is a number and TRUE is a boolean."""
    untyped, written = table.separator is not None, [tidy(spelling(value)) for value in values]
    if untyped and all(text.casefold() in BOOLEANS for text in written):
        return [text.casefold() == "true" for text in written]
    if all(map(_NUMBER.fullmatch, written)) and (untyped or not any(isinstance(v, str) for v in values)):
        numbers = [float(text) if "." in key(text) else int(key(text)) for text in written]
        if len(set(numbers)) == len(numbers):
            return numbers
    return [spelling(value) if untyped else _plain_label(value) for value in values]


def _merged_labels(values: dict[Any, Any], chosen: set[Any], negative: Any, keep_case: bool) -> Labels:
    """Merge the `chosen` keys of `values` into the positive class. Without a `negative`, all others are negative."""
    if len(chosen) == len(values):
        raise InputError("Every label is named as positive, which leaves no other class.")
    merged = tuple(sorted((values[found] for found in chosen), key=str))
    name = " or ".join(map(str, merged))
    if negative is not None:
        return Labels(name, values[negative], "skipped", keep_case, merged)
    rest = [value for found, value in values.items() if found not in chosen]
    return Labels(name, rest[0] if len(rest) == 1 else f"not {name}", "negative", keep_case, merged)


def label_cells(y: pd.Series) -> Cells:
    """Check that an estimator's y holds labels, and give its distinct values."""
    cells = Cells.of(y)
    if (cells.codes < 0).any():
        raise InputError(f"y has a missing label (NaN or None) in row {cells.first_row(-1) + 1}.")
    values = cells.values
    if len(values) < 2:
        raise InputError(f"y has only one class, {listing(values)}. Training needs two classes.")
    if len(values) > 2 and y.dtype.kind == "f" and (y % 1).any():
        raise InputError(f"y has continuous values, such as {listing(values, 3)}. A classifier needs labels.")
    return cells


def exact_labels(cells: Cells, positive: Any) -> tuple[Labels, np.ndarray]:
    """Two classes and each row's class. Labels are compared exactly, as scikit-learn compares them."""
    values, counts = cells.values, cells.counts()
    if positive is None:
        is_second = counts[1] < counts[0] if counts[0] != counts[1] else key(values[1]) > key(values[0])
        positive = values[int(is_second)]
    positives = positive if isinstance(positive, tuple) else (positive,)
    if unknown := [label for label in positives if label not in values]:
        raise InputError(f"The positive label {unknown[0]!r} is not in y, which has {listing(values)}.")
    chosen, keep_case = set(map(values.index, positives)), len(set(map(key, values))) < len(values)
    plain, index = dict(enumerate(map(_plain_label, values))), min(chosen)
    if len(chosen) > 1:
        labels = _merged_labels(plain, chosen, None, keep_case)
    elif len(values) > 2 or isinstance(positive, tuple):
        labels = Labels(plain[index], f"not {plain[index]}", "negative", keep_case)
    else:
        labels = Labels(plain[index], plain[1 - index], keep_case=keep_case)
    return labels, np.isin(cells.codes, list(chosen)).astype(np.int8)


def exact_classes(cells: Cells) -> tuple[Labels, np.ndarray]:
    """Many classes and each row's class. Labels are compared exactly, as scikit-learn compares them."""
    values = [_plain_label(value) for value in cells.values]
    _check_number(values, "y", "")
    if len({key(value, True) for value in values}) < len(values):
        raise InputError(f"y has labels that differ only in their type or spacing: {listing(values)}.")
    labels = ClassLabels.of(values, keep_case=len(set(map(key, values))) < len(values))
    return labels, cells.spread([labels.classes.index(value) for value in values], -1, np.int8)
