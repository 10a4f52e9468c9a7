"""Labels that arrive after the rows were scored, to be joined by id."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import Cells, listing
from imbtk.data.io import ReadOptions, Table, iter_tables
from imbtk.data.schema import Column, Labels, Schema, identifiers, named_column
from imbtk.runtime.model import Model, label_weights


@dataclass(frozen=True)
class LateLabels:
    column: Column
    #: The hashes of the ids, sorted, and their classes.
    ids: np.ndarray
    y: np.ndarray
    #: None unless the labels came with the column that `weight=` names.
    weight: np.ndarray | None = None
    new_classes: Counter[Any] = field(default_factory=Counter)

    @classmethod
    def read(
        cls, source: Any, schema: Schema, id: str | None, options: ReadOptions, weight: str | None = None
    ) -> "LateLabels":
        if (id := id or schema.roles.id) is None:
            likely = [column.name for column in schema.columns if column.role == "id-like"]
            raise InputError(
                "`labels=` are joined by id, and the model has no id column. Name the column that both tables have"
                + (f", as in `id={likely[0]!r}`." if likely else " with `id=`.")
            )
        ids, classes, weights, column, new = [], [], [], None, Counter[Any]()
        for table in iter_tables(source, options):
            column = column or named_column(schema, table, id, "id", options)
            hashes, absent = identifiers(table, column)
            y, unknown = read_labels(schema.labels, table, _label_position(table, schema, [id, weight]))
            new += unknown
            if weight is not None and table.find(weight) is not None:
                weights.append(label_weights(table, weight, options, y >= 0)[y >= 0])
            if (lost := absent & (y >= 0)).any():
                raise InputError(
                    f"In {table.name}, {table.place(int(np.argmax(lost)))}, a label has no {id!r}."
                )
            ids.append(hashes[y >= 0])
            classes.append(y[y >= 0])
        assert column is not None
        distinct, first, entry = np.unique(np.concatenate(ids), return_index=True, return_inverse=True)
        given = np.concatenate(classes)
        if len(conflicting := np.unique(entry[given[first][entry] != given])):
            raise _conflict(source, column, distinct[conflicting], options)
        return cls(column, distinct, given[first], np.concatenate(weights)[first] if weights else None, new)

    def of(self, table: Table) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's class, which is -1 if its label has not arrived, and the weights of the labels."""
        hashes, absent = identifiers(table, self.column)
        if not len(self.ids):
            return np.full(len(table), -1, np.int8), None if self.weight is None else np.zeros(len(table))
        at = np.minimum(np.searchsorted(self.ids, hashes), len(self.ids) - 1)
        found = (self.ids[at] == hashes) & ~absent
        weight = None if self.weight is None else self.weight[at] * found
        return np.where(found, self.y[at], -1).astype(np.int8), weight

    def added_to(self, table: Table, schema: Schema) -> Table:
        """The table with these labels in the model's label column."""
        y = self.of(table)[0]
        return table.with_columns(
            {str(schema.roles.target): np.where(y < 0, np.array(None), schema.labels.decode(y))}
        )


def read_labels(labels: Labels, table: Table, position: int) -> tuple[np.ndarray, Counter[Any]]:
    """Each row's class, and the number of rows of each class that the model does not know. Those count as unlabelled."""
    if not labels.classes:
        return labels.encode(table, position)[0], Counter()
    y = replace(labels, others="skipped").encode(table, position)[0]
    return y, labels.unknown(Cells.of(table.values(position)))


def label_column(table: Table, model: Model, taken: list[str | None]) -> tuple[str | None, list[Note]]:
    """Find the label if the model has no name for it. It is "y", or the only unknown column that holds only labels."""
    schema, found = model.schema, []
    if schema.roles.target is not None and table.find(schema.roles.target) is not None:
        return None, []
    known = {table.find(name) for name in (*(c.name for c in schema.columns), *model.outputs, *taken) if name}
    first = len(schema.inputs) if schema.by_position or schema.sparse else table.n_unnamed
    for position in sorted(set(range(first, table.n_columns)) - known):
        y, notes = replace(schema.labels, others="skipped").encode(table, position)
        mixed = len(np.unique(y[y >= 0])) > 1 and all(note.code != "other-labels" for note in notes)
        found += [table.columns[position]] * (mixed or table.columns[position] == "y")
    if schema.roles.target is None and (len(found) == 1 or "y" in found):
        name = "y" if "y" in found else found[0]
        return name, [Note("label-column-assumed", f"The labels are taken from {name!r}.")]
    text = (
        f"No column is known to be the label, so there are no metrics. If {listing(found)} holds it, "
        f"rename that column to {schema.roles.target or 'y'!r}."
    )
    return None, [Note("label-column-absent", text)] * bool(found)


def _label_position(table: Table, schema: Schema, others: list[str | None]) -> int:
    """The position of the model's label column, or else of the only column besides the id and the weight."""
    target = schema.roles.target
    rest = set(range(table.n_columns)) - {table.find(name) for name in others if name}
    if len(rest) == 1 and (target is None or table.find(target) is None):
        return rest.pop()
    if target is None:
        raise InputError(
            f"{table.name} must have just two columns, the id and the label; it has {listing(table.columns)}."
        )
    return table.position(target)


def _conflict(source: Any, column: Column, conflicting: np.ndarray, options: ReadOptions) -> InputError:
    """The error for ids that have two labels. Only hashes were kept, so the file is read again to find an example."""
    example = ""
    for table in iter_tables(source, options):
        if (found := np.isin(identifiers(table, column)[0], conflicting)).any():
            example = f", such as {table.column(column.name).tolist()[int(np.argmax(found))]!r}"
            break
    return InputError(
        f"The labels give more than one class for {len(conflicting):,} of the values of {column.name!r}{example}. "
        "Keep one label for each."
    )
