"""What a model remembers of its training table, so that it reads new rows the same way."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import ImbtkWarning, InputError, Note, warn
from imbtk.data.cells import listing
from imbtk.data.io import DEFAULT_OPTIONS, ReadOptions, Table, read_table
from imbtk.data.schema._columns import ENCODING, LEFT_OUT, Column
from imbtk.data.schema._convert import (
    NEW,
    ROLE_FIELDS,
    Located,
    entity_values,
    miss_costs,
    missing_value_notes,
    role_arrays,
    row_hashes,
    typed_frame,
    typed_values,
    without_offsets,
)
from imbtk.data.schema._digits import SparseOffset, sparse_features
from imbtk.data.schema._examples import draw_block, draw_sparse, written_rows
from imbtk.data.schema._identity import with_context
from imbtk.data.schema._labels import Labels
from imbtk.data.schema._locate import locate, target_position
from imbtk.data.schema._parser import Parser, without_missing_words
from imbtk.data.schema._roles import Roles
from imbtk.data.schema._rows import Rows
from imbtk.data.schema._typed import Block, Columns


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows that are ready to fit or score, with their table and the notes and warnings for the user."""

    rows: Rows
    schema: "Schema"
    table: Table
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    #: The arguments of an estimator's `fit` other than X, described as columns.
    fit_metadata: tuple[Column, ...] = ()
    #: For new rows, a mask of those that have a label. Only those are in `table`.
    has_label: Any = None


@dataclass(frozen=True)
class Schema:
    """How each column is read, and what the labels are.

    A sparse matrix is described by the `sparse_` fields alone. `by_position` is set if the training columns had no
    names. `encoding` is the version of the rules by which the schema was inferred and by which it hashes rows.
    """

    columns: tuple[Column, ...] = field(repr=False)
    labels: Labels
    roles: Roles
    options: ReadOptions = DEFAULT_OPTIONS
    sparse_width: int = 0
    by_position: bool = False
    encoding: int = ENCODING
    sparse_offsets: tuple[SparseOffset, ...] = ()
    #: The columns of a sparse matrix that had missing values in training, if that is known.
    sparse_gaps: tuple[int, ...] | None = None
    #: The column with the cost of missing each row. It may be a feature, or have any other role.
    cost: str | None = None
    #: Whether the training table had an input as its index, or spelled its name differently from `columns`.
    respelled: bool = False
    #: The `History` that makes the derived columns, if there are entities.
    history: Any = field(default=None, repr=False)

    @property
    def sparse(self) -> bool:
        return self.sparse_width > 0

    @cached_property
    def input_columns(self) -> list[Column]:
        return [column for column in self.columns if column.width]

    @cached_property
    def inputs(self) -> list[str]:
        """The user's columns that the model needs."""
        return [f"x{i}" for i in range(self.sparse_width)] or [c.name for c in self.input_columns]

    @property
    def raw_inputs(self) -> list[str]:
        """The columns that new rows must have, before the history step adds its own."""
        if self.history is None:
            return self.inputs
        return [c.name for c in self.columns if (c.width and not c.derived) or c.name in self.history.columns]

    @property
    def time_column(self) -> Column | None:
        return next((column for column in self.columns if column.role == "time"), None)

    @property
    def needed(self) -> list[str]:
        """The inputs, and the column of costs even if it is not a feature."""
        return [*self.inputs, self.cost] if self.cost and self.cost not in self.inputs else self.inputs

    @property
    def raw_needed(self) -> list[str]:
        """The `raw_inputs`, and the column of costs."""
        return list(dict.fromkeys([*self.raw_inputs, *filter(None, [self.cost])]))

    def amounts(self, table: Table, options: ReadOptions | None, name: str, y: Any = None) -> np.ndarray:
        """The cost of missing each row, from the column `name`. Every positive row of `y` must have one."""
        return miss_costs(*self._parser(table, options), name, y)

    def cells(self, table: Table, rows: np.ndarray, places: np.ndarray) -> list[Any]:
        """The raw value of each cell, which is given by its row and by its column's place among the inputs."""
        with warnings.catch_warnings(action="ignore", category=ImbtkWarning):  # Scoring has warned already.
            table = self._table(table, None)
        if not (positions := {column.name: at for column, at in self._locate(table)}) or table.sparse:
            return list(np.asarray(table.matrix()[rows, places]).ravel()) if len(rows) else []
        found = np.empty(len(rows), object)
        for place in np.unique(places):
            own = places == place
            found[own] = table.values(positions[self.inputs[place]]).iloc[rows[own]].array
        return found.tolist()

    def frame(self, table: Table, options: ReadOptions) -> pd.DataFrame:
        """The table with typed columns, as a splitter gets it."""
        if self.sparse:
            raise InputError("A sparse matrix cannot be given to a splitter as a table.")
        return typed_frame(*self._parser(table, options))

    def typed(self, values: Mapping[str, Any]) -> Columns:
        """Make `Columns` from one array for each kind of column."""
        if self.sparse:
            return Columns((Block("number", values["number"], (), range(self.sparse_width)),))
        new = {"category": values.get(NEW)}
        kinds = (kind for kind in values if kind != NEW)
        return Columns(tuple(Block(k, values[k], *self._by_kind[k], new=new.get(k)) for k in kinds))

    @cached_property
    def _by_kind(self) -> dict[str, tuple[list[Column], list[int]]]:
        found: dict[str, tuple[list[Column], list[int]]] = {}
        for place, column in enumerate(self.input_columns):
            columns, places = found.setdefault(column.kind, ([], []))
            columns.append(column)
            places.append(place)
        return found

    @property
    def hashed_columns(self) -> list[str]:
        return list(self.inputs) if self.sparse else [column.name for column in self._hashed]

    @property
    def _hashed(self) -> list[Column]:
        ids = [column for column in self.columns if column.role == "id"]
        held = [c for c in self.columns if not (c.derived or (c.fit_metadata and c.role == "weight"))]
        return ids or [column for column in held if column.role not in ("target", "index")]

    def describe(self) -> list[dict[str, Any]]:
        """For each of the user's columns: its `name`, how it was read (`read_as`) and its `role`."""
        matrix = {"name": f"x0 to x{self.sparse_width - 1}", "read_as": "sparse numbers", "role": "feature"}
        return [matrix] * self.sparse + [
            {
                "name": column.name,
                "read_as": column.read_as,
                "role": f"left out: {LEFT_OUT[column.role]}" if column.role in LEFT_OUT else column.role,
            }
            for column in self.columns
            if column.width or not column.derived
        ]

    def example(self, n: int = 5, seed: int = 0) -> pd.DataFrame:
        """Synthetic rows of the input columns, as a user would write them. No real row appears."""
        if self.sparse:
            numbers = draw_sparse(n, self.sparse_width).toarray()
            return pd.DataFrame(numbers.astype(float).round(3), columns=self.inputs)
        return written_rows([c for c in self.columns if c.width or c.name == self.cost], n, seed)

    def probes(self, n: int) -> dict[str, Any]:
        """Synthetic rows in the form that `typed` takes."""
        if self.sparse:
            return {"number": draw_sparse(n, self.sparse_width)}
        rng = np.random.default_rng(0)
        return {kind: draw_block(columns, n, rng) for kind, (columns, _) in self._by_kind.items()}

    def transform(
        self, source: Any, options: ReadOptions | None = None, on_warning: Callable[[Note], None] = warn
    ) -> Columns:
        """The input columns of new rows, read as the training rows were. Warnings go to `on_warning`."""
        notes: list[Note] = []
        parser, located = self._parser(self._table(source, options), options, notes)
        X = self._features(parser, located, typed_values(parser, located, self.sparse))
        for note in notes + self.missing_value_warnings(X.places_with_missing()):
            on_warning(note)
        return X

    def labelled(self, source: Any, options: ReadOptions | None = None) -> Labelled:
        """New rows with their labels, which may all be of one class."""
        table = self._table(source, options)
        located = self._locate(table)
        target = target_position(table, located, self.roles.target, self.sparse_width)
        y, notes = self.labels.encode(table, target)
        if not (has_label := y >= 0).any():
            raise InputError(f"{table.name} has no labelled rows.")
        if not has_label.all():
            table, y = table.take(has_label), y[has_label]
        if self.roles.weight and all(column.role != "weight" for column, _ in located):
            text = f"{table.name} has no column {self.roles.weight!r}, so its rows are not weighted."
            notes.append(Note("no-weight-column", text))
        cautions: list[Note] = []
        rows = self.rows(*self._parser(table, options, cautions), y)
        if self.cost:
            rows = replace(rows, amount=self.amounts(table, options, self.cost, y))
        cautions += self.missing_value_warnings(rows.X.places_with_missing())
        return Labelled(rows, self, table, table.notes + notes, cautions, has_label=has_label)

    def rows(self, parser: Parser, located: Located, y: np.ndarray) -> Rows:
        """The features, the row hashes and the columns with roles. Without a hashed column, there are no hashes."""
        values, hashes = typed_values(parser, located, self.sparse), None
        arrays = role_arrays(parser, located)
        if {column.name for column in self._hashed} <= {column.name for column, _ in located}:
            in_X = [(column, at) for column, at in located if not column.fit_metadata]
            passed = {column.role for column, _ in located if column.fit_metadata}
            context = (arrays[ROLE_FIELDS[role]] if role in passed else None for role in ("group", "time"))
            hashes = with_context(row_hashes(parser, in_X, values.get("number"), self.encoding), *context)
        if self.roles.label_delay is not None and "time" in arrays:
            arrays["known"] = arrays["time"] + self.roles.label_delay
        for column, at in located:
            if column.name in self.roles.entity[:1]:
                arrays["entity"] = entity_values(parser, at, column, hashes)
        return Rows(self._features(parser, located, values), y, hashes, **arrays)

    def _locate(self, table: Table) -> Located:
        table = table.tidied() if self.encoding < 3 else table
        return locate(table, self.columns, self.sparse_width, self.by_position)

    def _table(self, source: Any, options: ReadOptions | None) -> Table:
        """Read new rows, and add the columns that they may leave out."""
        table = read_table(source, options or DEFAULT_OPTIONS).with_width(self.sparse_width)
        table = table.with_implied(self.inputs if self.sparse else (c.name for c in self.columns))
        absent = [c.name for c in self.columns if c.optional and table.find(c.name) is None]
        if not absent or table.n_unnamed:
            return table
        text = f"{table.name} lacks {listing(absent)}, as some training records did, so the values are read as missing."
        warn(Note("optional-column-absent", text), stacklevel=3)
        return table.with_columns(dict.fromkeys(absent, np.nan))

    def _parser(
        self, table: Table, options: ReadOptions | None, notes: list[Note] | None = None
    ) -> tuple[Parser, Located]:
        parser = Parser(table, options or DEFAULT_OPTIONS, self.usual_mark, notes)
        located = self._locate(table)
        if parser.options.missing or any(column.missing for column in self.columns):
            parser.table = without_missing_words(table, ((parser.with_missing(c), at) for c, at in located))
        return parser, located

    @property
    def usual_mark(self) -> str | None:
        """The decimal mark of the input columns, if they have only one."""
        marks = {column.decimal for column in self.input_columns} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _features(self, parser: Parser, located: Located, values: dict[str, Any]) -> Columns:
        if self.sparse:
            return self.typed({"number": sparse_features(values["number"], self.sparse_offsets)})
        if "number" in values:
            values = values | {"number": without_offsets(parser, located, values["number"])}
        return self.typed(values)

    def missing_value_warnings(self, places: Sequence[int]) -> list[Note]:
        """Warn of those inputs that have missing values now, at these `places`, and had none in training."""
        if self.sparse:
            known = self.sparse_gaps
            complete = {f"x{at}": None if known is None else at not in known for at in places}
        else:
            columns = [self.input_columns[at] for at in places]
            complete = {column.name: column.complete for column in columns if not column.derived}
        return missing_value_notes(complete, self.encoding)

    def with_fit_metadata(self, fit_metadata: tuple[Column, ...], target: str | None = None) -> "Schema":
        """Add a column and a role for each argument of an estimator's `fit` other than X."""
        by_role = {column.role: column for column in fit_metadata}
        if target is not None:
            by_role["target"] = Column(target, "text", "target", fit_metadata=True)
        if "target" in by_role and by_role["target"].name in self.inputs:
            raise InputError(
                f"{by_role['target'].name!r} names both the label and a column that the classifier learned from. "
                "If X holds the label, fit again without it; if not, name the label's column with `target=`."
            )
        names: dict[str, Any] = {role: column.name for role, column in by_role.items()}
        return replace(self, columns=(*self.columns, *by_role.values()), roles=replace(self.roles, **names))

    def with_weight(self, name: str | None) -> "Schema":
        """Read each row's weight from this column, if one is named. It is not part of a row's identity."""
        if name is None or name == self.roles.weight:
            return self
        return self.with_fit_metadata((Column(name, "number", "weight", fit_metadata=True),))

    def without(self, names: Collection[str], X: Columns) -> tuple["Schema", Columns]:
        """Remove these history columns and stop using these entities as features, in the schema and in X."""
        columns = tuple(
            Column(c.name, "text", "entity", keep_case=c.keep_case) if c.name in names else c
            for c in self.columns
            if not (c.derived and c.name in names)
        )
        schema = replace(self, columns=columns)
        blocks = [b.only(np.array([c.name not in names for c in b.columns], bool)) for b in X.blocks]
        return schema, schema.typed({block.kind: block.read() for block in blocks if block.columns})

    def with_missing(self, known: Mapping[int, bool]) -> "Schema":
        """Record whether training had missing values in each input, which is given by its place among the inputs."""
        if self.sparse:
            return replace(self, sparse_gaps=tuple(place for place in known if known[place]))
        complete = {self.inputs[place]: not has_missing for place, has_missing in known.items()}
        return replace(self, columns=tuple(replace(c, complete=complete.get(c.name)) for c in self.columns))
