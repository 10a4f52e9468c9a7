"""Labels that arrive after the rows were scored, to be joined by id."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imbtk.core.errors import InputError
from imbtk.data.cells import listing
from imbtk.data.io import ReadOptions, Table, iter_tables
from imbtk.data.schema import Column, Schema, identifiers, named_column


@dataclass(frozen=True)
class LateLabels:
    column: Column
    #: The hashes of the ids, sorted, and their classes.
    ids: np.ndarray
    y: np.ndarray

    @classmethod
    def read(cls, source: Any, schema: Schema, id: str | None, options: ReadOptions) -> "LateLabels":
        if (id := id or schema.roles.id) is None:
            likely = [column.name for column in schema.columns if column.role == "id-like"]
            raise InputError(
                "`labels=` are joined by id, and the model has no id column. Name the column that both tables have"
                + (f", as in `id={likely[0]!r}`." if likely else " with `id=`.")
            )
        ids, classes, column = [], [], None
        for table in iter_tables(source, options):
            column = column or named_column(schema, table, id, "id", options)
            hashes, absent = identifiers(table, column)
            y = schema.labels.encode(table, _label_position(table, schema, table.position(id)))[0]
            if (lost := absent & (y >= 0)).any():
                raise InputError(
                    f"In {table.name}, {table.place(int(np.argmax(lost)))}, a label has no {id!r}."
                )
            ids.append(hashes[y >= 0])
            classes.append(y[y >= 0])
        assert column is not None
        distinct, entry = np.unique(np.concatenate(ids), return_inverse=True)
        given, one = np.concatenate(classes), np.empty(len(distinct), np.int8)
        one[entry] = given
        if len(torn := np.unique(entry[one[entry] != given])):
            raise _conflict(source, column, distinct[torn], options)
        return cls(column, distinct, one)

    def of(self, table: Table) -> np.ndarray:
        """1, 0, or -1 for each row whose label has not come."""
        hashes, absent = identifiers(table, self.column)
        if not len(self.ids):
            return np.full(len(table), -1, np.int8)
        at = np.minimum(np.searchsorted(self.ids, hashes), len(self.ids) - 1)
        return np.where((self.ids[at] == hashes) & ~absent, self.y[at], -1).astype(np.int8)


def _label_position(table: Table, schema: Schema, id_position: int) -> int:
    """The model's label column or, beside the id alone, the other one."""
    target = schema.roles.target
    if table.n_columns == 2 and (target is None or table.find(target) is None):
        return 1 - id_position
    if target is None:
        raise InputError(
            f"{table.name} must have just two columns, the id and the label; it has {listing(table.columns)}."
        )
    return table.position(target)


def _conflict(source: Any, column: Column, torn: np.ndarray, options: ReadOptions) -> InputError:
    """Only hashes were kept, so the file is read again for an id to name."""
    example = ""
    for table in iter_tables(source, options):
        if (found := np.isin(identifiers(table, column)[0], torn)).any():
            example = f", such as {table.column(column.name).tolist()[int(np.argmax(found))]!r}"
            break
    return InputError(
        f"The labels give both classes for {len(torn):,} of the values of {column.name!r}{example}. Keep one label for each."
    )
