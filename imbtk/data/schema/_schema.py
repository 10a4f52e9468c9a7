"""What a model remembers of its training table, so that it reads new rows the same way."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.core.errors import ImbtkWarning, InputError, Note, warn
from imbtk.data.cells import CURRENCIES, listing
from imbtk.data.io import DEFAULT_OPTIONS, ReadOptions, Table, read_table
from imbtk.data.schema._columns import DURATION, ENCODING, Column
from imbtk.data.schema._convert import (
    NEW,
    Located,
    entity_values,
    role_values,
    row_hashes,
    typed_values,
    without_offsets,
)
from imbtk.data.schema._digits import SparseOffset, canonical, sparse_features
from imbtk.data.schema._identity import with_context
from imbtk.data.schema._labels import Labels
from imbtk.data.schema._locate import locate
from imbtk.data.schema._parser import Parser, blanked
from imbtk.data.schema._roles import Roles
from imbtk.data.schema._rows import Rows
from imbtk.data.schema._text import texts
from imbtk.data.schema._typed import Block, Columns

_ROLE_FIELDS = {"weight": "weight", "group": "groups", "time": "time", "lead": "lead", "outcome": "outcome"}
_WORDS = ("a", "the", "not", "new", "order", "call", "was", "sent", "again", "today", "no", "2", "!")
#: Well within the years 1 to 9999, also after rounding.
_DAYS = (-719_000, 2_932_000)
LEFT_OUT = {
    "dropped": "dropped",
    "index": "an unnamed index",
    "id-like": "id-like",
    "copy": "a copy of a column that is no feature",
    "constant": "constant",
    "empty": "empty",
}


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows ready to fit or score, the table that they came from, and what the user should be told."""

    rows: Rows
    schema: "Schema"
    table: Table
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    #: What an estimator's `fit` got beside X, as the columns that a table would have for it.
    fit_metadata: tuple[Column, ...] = ()
    #: Of new rows: which of those that were given have a label, and so are in `table`.
    has_label: Any = None


@dataclass(frozen=True)
class Schema:
    """How each column is read, and what the labels are.

    A sparse matrix is described by the `sparse_` fields alone. `by_position` is set when the training columns
    had no names. `encoding` numbers the rules by which it was inferred and hashes rows.
    """

    columns: tuple[Column, ...] = field(repr=False)
    labels: Labels
    roles: Roles
    options: ReadOptions = DEFAULT_OPTIONS
    sparse_width: int = 0
    by_position: bool = False
    encoding: int = ENCODING
    sparse_offsets: tuple[SparseOffset, ...] = ()
    #: The columns of a sparse matrix that had gaps in training, if that is known.
    sparse_gaps: tuple[int, ...] | None = None
    #: The column with the cost of missing each row. It may be a feature, or have any other role.
    cost: str | None = None
    #: Whether the training table spelled a column's name otherwise than `columns` does, or had it as its index.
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
        """The inputs, and the cost's column even if it is no feature."""
        return [*self.inputs, self.cost] if self.cost and self.cost not in self.inputs else self.inputs

    @property
    def raw_needed(self) -> list[str]:
        """Like `needed`, before the history step."""
        return list(dict.fromkeys([*self.raw_inputs, *filter(None, [self.cost])]))

    def amounts(self, table: Table, options: ReadOptions | None, name: str, y: Any = None) -> np.ndarray:
        """The column `name` as costs of a miss, with NaN where one is missing. A positive row of `y` needs one."""
        located = self._locate(table)
        column, position = next(((c, at) for c, at in located if c.name == name), (None, table.find(name)))
        if position is None:
            raise InputError(
                f"{table.name} lacks the column {name!r}, from which the objective takes the cost of a miss."
                f"{table.suggestion(name)}"
            )
        parser = self._parser(table, options)
        remedy = "The objective takes the cost of a miss from this column."
        values = parser.numbers(position, column or Column(name, "number"), remedy=remedy)
        values = np.where(np.isfinite(values), values, np.nan)
        if y is not None and (faulty := (y == 1) & ~(values >= 0)).any():
            problem = (
                f"is not a cost of zero or more, as every positive row needs ({faulty.sum():,} lack one)"
            )
            raise parser.refuse(position, int(np.argmax(faulty)), problem, remedy)
        return values

    def cells(self, table: Table, rows: np.ndarray, places: np.ndarray) -> list[Any]:
        """The raw values in these rows, each of the input column at its place."""
        with warnings.catch_warnings(action="ignore", category=ImbtkWarning):  # reading the rows has warned
            table = self._table(table, None)
        if not (positions := {column.name: at for column, at in self._locate(table)}) or table.sparse:
            return list(np.asarray(table.matrix()[rows, places]).ravel()) if len(rows) else []
        found = np.empty(len(rows), object)
        for place in np.unique(places):
            own = places == place
            found[own] = table.values(positions[self.inputs[place]]).iloc[rows[own]].array
        return found.tolist()

    def frame(self, table: Table, options: ReadOptions) -> pd.DataFrame:
        """Every column but the label: numbers as floats, dates as dates, and the rest as text, with None if missing."""
        if self.sparse:
            raise InputError("A sparse matrix cannot be given to a splitter as a table.")
        parser, columns = self._parser(table, options), dict[str, Any]()
        for column, at in self._locate(table):
            if column.role == "target" or column.derived:
                continue
            if column.kind == "date":
                days = parser.days(at, column, strict=False, local=column.role != "time")
                columns[column.name] = np.rint(days * 86_400_000).astype("datetime64[ms]")
            elif column.kind == "number" and column.role not in ("id", "group", "entity", "id-like"):
                columns[column.name] = parser.numbers(at, column, strict=False)
            else:
                written = texts(table.values(at))
                columns[column.name] = pd.Series(
                    np.where(written == "", np.array(None), written), dtype=object
                )
        return pd.DataFrame(columns)

    def typed(self, values: Mapping[str, Any]) -> Columns:
        """The input columns, from one array for each kind."""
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
                "read_as": "label" if column.role == "target" else _read_as(column),
                "role": f"left out: {LEFT_OUT[column.role]}" if column.role in LEFT_OUT else column.role,
            }
            for column in self.columns
            if column.width or not column.derived
        ]

    def example(self, n: int = 5, seed: int = 0) -> pd.DataFrame:
        """Made-up raw rows of the input columns. Each column is drawn by itself, so no real row appears."""
        if self.sparse:
            return pd.DataFrame(
                self.probes(n)["number"].toarray().astype(float).round(3), columns=self.inputs
            )
        rng = np.random.default_rng(seed)
        return pd.DataFrame(
            {c.name: _written(c, _draw(c, n, rng)) for c in self.columns if c.width or c.name == self.cost}
        )

    def probes(self, n: int) -> dict[str, Any]:
        """Made-up rows as `typed` takes them."""
        rng = np.random.default_rng(0)
        if self.sparse:
            density = min(0.5, 200 / self.sparse_width)
            return {"number": sparse.random(n, self.sparse_width, density, "csr", np.float32, rng)}
        return {
            kind: np.column_stack([_draw(c, n, rng) for c in own]) for kind, (own, _) in self._by_kind.items()
        }

    def transform(
        self,
        source: Any,
        options: ReadOptions | None = None,
        on_warning: Callable[[Note], None] | None = None,
    ) -> Columns:
        """The input columns of new rows, read as the training rows were.

        It warns of values that it reads as missing, unless `on_warning` takes those warnings.
        """
        table = self._table(source, options)
        located = self._locate(table)
        notes: list[Note] = []
        parser = self._parser(table, options)
        X = self._features(parser, located, self._values(parser, located, notes))
        for note in notes + self._missing_value_warnings(X):
            if on_warning:
                on_warning(note)
            else:
                warn(note)
        return X

    def labelled(self, source: Any, options: ReadOptions | None = None) -> Labelled:
        """New rows with their labels, which may all be of one class."""
        table = self._table(source, options)
        located = self._locate(table)
        target = self._target_position(table, located)
        y, notes = self.labels.encode(table, target)
        if not (has_label := y >= 0).any():
            raise InputError(f"{table.name} has no labelled rows.")
        if (y < 0).any():
            table, y = table.take(has_label), y[has_label]
        if self.roles.weight and all(column.role != "weight" for column, _ in located):
            text = f"{table.name} has no column {self.roles.weight!r}, so its rows are not weighted."
            notes.append(Note("no-weight-column", text))
        cautions: list[Note] = []
        rows = self.rows(self._parser(table, options), located, y, cautions)
        if self.cost:
            rows = replace(rows, amount=self.amounts(table, options, self.cost, y))
        cautions += self._missing_value_warnings(rows.X)
        return Labelled(rows, self, table, table.notes + notes, cautions, has_label=has_label)

    def rows(
        self, parser: Parser, located: Located, y: np.ndarray, notes: list[Note], remedy: str = ""
    ) -> Rows:
        values = self._values(parser, located, notes, remedy)
        present = {column.name for column, _ in located}
        hashable = all(column.name in present for column in self._hashed)
        by_role = {
            _ROLE_FIELDS[c.role]: role_values(parser, at, c) for c, at in located if c.role in _ROLE_FIELDS
        }
        hashes = None
        if hashable:
            fit_metadata = {
                c.role: by_role.get(_ROLE_FIELDS.get(c.role, "")) for c, _ in located if c.fit_metadata
            }
            hashes = row_hashes(
                parser,
                [(c, at) for c, at in located if not c.fit_metadata],
                values.get("number"),
                self.encoding,
            )
            hashes = with_context(hashes, fit_metadata.get("group"), fit_metadata.get("time"))
        if self.roles.label_delay is not None and "time" in by_role:
            by_role["known"] = by_role["time"] + self.roles.label_delay
        for column, at in located:
            if column.name in self.roles.entity[:1]:
                by_role["entity"] = entity_values(parser, at, column, hashes)
        return Rows(self._features(parser, located, values), y, hashes, **by_role)

    def _locate(self, table: Table) -> Located:
        return locate(
            table.tidied() if self.encoding < 3 else table, self.columns, self.sparse_width, self.by_position
        )

    def _table(self, source: Any, options: ReadOptions | None) -> Table:
        table = read_table(source, options or DEFAULT_OPTIONS).with_width(self.sparse_width)
        table = table.with_implied(self.inputs if self.sparse else (c.name for c in self.columns))
        absent = [c.name for c in self.columns if c.optional and table.find(c.name) is None]
        if not absent or table.n_unnamed:
            return table
        message = f"{table.name} lacks {listing(absent)}, as some training records did; the values are read as missing."
        warn(Note("optional-column-absent", message), stacklevel=3)
        return table.with_blank(absent)

    def _parser(self, table: Table, options: ReadOptions | None) -> Parser:
        parser = Parser(table, options or DEFAULT_OPTIONS, self.usual_mark)
        if parser.options.missing or any(column.missing for column in self.columns):
            parser.table = blanked(table, ((parser.with_missing(c), at) for c, at in self._locate(table)))
        return parser

    @property
    def usual_mark(self) -> str | None:
        """The decimal mark that the input columns agree on."""
        marks = {column.decimal for column in self.input_columns} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _values(
        self, parser: Parser, located: Located, notes: list[Note], remedy: str = ""
    ) -> dict[str, Any]:
        if self.sparse and parser.options.missing:
            raise InputError("`missing=` does not apply to a sparse matrix. Write NaN for a missing value.")
        if self.sparse and parser.table.n_matrix_columns:
            return {"number": canonical(parser.table.matrix())}
        values = typed_values(parser, located, notes, remedy)
        return {"number": canonical(values["number"])} if self.sparse else values

    def _features(self, parser: Parser, located: Located, values: dict[str, Any]) -> Columns:
        if self.sparse:
            return self.typed({"number": sparse_features(values["number"], self.sparse_offsets)})
        if "number" in values:
            values = values | {"number": without_offsets(parser, located, values["number"])}
        return self.typed(values)

    def _missing_value_warnings(self, X: Columns) -> list[Note]:
        return self.missing_value_warnings(
            sorted(place for place, has_missing in X.gaps().items() if has_missing)
        )

    def missing_value_warnings(self, places: Sequence[int]) -> list[Note]:
        """Of the inputs at these places, which have missing values now, those that had none in training."""
        if self.sparse:
            known = self.sparse_gaps
            complete = {f"x{at}": None if known is None else at not in known for at in places}
        else:
            columns = [self.input_columns[at] for at in places]
            complete = {column.name: column.complete for column in columns if not column.derived}
        effect = unguarded = "may take them for evidence. A newly trained model would not."
        if self.encoding > 1:
            effect = "reads them as values that do not raise the risk, so it may miss positives."
        endings = {
            True: f"where the training data had none. The model {effect}",
            None: "and this model does not record whether its training data had any. If it had none, the "
            f"model {unguarded}",
        }
        return [
            Note("new-missing-values", f"There are gaps in {listing(names)}, {ending}")
            for state, ending in endings.items()
            if (names := [name for name in complete if complete[name] == state])
        ]

    def with_fit_metadata(self, fit_metadata: tuple[Column, ...], target: str | None = None) -> "Schema":
        """With a column and a role for each thing that `fit` got beside X."""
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
        """Read each row's weight from this column, if one is named. It is no part of a row's identity."""
        if name is None or name == self.roles.weight:
            return self
        return self.with_fit_metadata((Column(name, "number", "weight", fit_metadata=True),))

    def without(self, names: Collection[str], X: Columns) -> tuple["Schema", Columns]:
        """With those history columns gone, and those entities no longer features; and what is left of X."""
        columns = tuple(
            Column(c.name, "text", "entity", keep_case=c.keep_case) if c.name in names else c
            for c in self.columns
            if not (c.derived and c.name in names)
        )
        schema = replace(self, columns=columns)
        blocks = [b.only(np.array([c.name not in names for c in b.columns], bool)) for b in X.blocks]
        return schema, schema.typed({block.kind: block.read() for block in blocks if block.columns})

    def with_missing(self, known: Mapping[int, bool]) -> "Schema":
        """Knowing whether training had gaps in these input columns, by their places among the inputs."""
        if self.sparse:
            return replace(
                self, sparse_gaps=tuple(place for place, has_missing in known.items() if has_missing)
            )
        complete = {self.inputs[place]: not has_missing for place, has_missing in known.items()}
        return replace(self, columns=tuple(replace(c, complete=complete.get(c.name)) for c in self.columns))

    def _target_position(self, table: Table, located: Located) -> int:
        for column, position in located:
            if column.role == "target":
                return position
        others = sorted(set(range(self.sparse_width, table.n_columns)) - {at for _, at in located})
        if self.roles.target is None and (len(others) == 1 or table.n_columns - 1 in others):
            return others[-1]
        return table.position(self.roles.target or "y", "target")


def _read_as(column: Column) -> str:
    if column.derived:
        return "history"
    if column.kind == "text" and column.width:
        return "text, as written" if column.keep_case else "free text"
    if column.kind == "category":
        return f"category ({len(column.categories):,} values)"
    if column.unit == DURATION:
        return "duration (seconds)"
    if details := [column.unit] * bool(column.unit) + ["decimal comma"] * (column.decimal == ","):
        return f"{column.kind} ({', '.join(map(str, details))})"
    written = ", ".join(filter(None, [column.date_format or column.date_order, *column.zones[:3]]))
    return f"date ({written})" if written else column.kind


def _draw(column: Column, n: int, rng: np.random.Generator) -> np.ndarray:
    if column.kind == "text":
        return np.array([" ".join(rng.choice(_WORDS, 6)) for _ in range(n)], object)
    if column.kind == "category":
        return rng.integers(len(column.categories), size=n)
    low, high = np.clip(
        column.typical or (0, 1), *(_DAYS if column.kind == "date" else (-3e38, 3e38))
    ).tolist()
    values = np.interp(rng.random(n), [0, 1], [low, high])
    return values.round() if column.whole else np.array([float(f"{value:.4g}") for value in values])


def _written(column: Column, values: np.ndarray) -> np.ndarray:
    if column.kind == "text":
        return values
    if column.kind == "category":
        return np.array([column.categories[i] for i in values], dtype=str)
    if column.unit == DURATION:
        return np.array([f"{'-' * (value < 0)}PT{abs(value):f}S" for value in values.tolist()])
    if column.kind == "number" and column.offset:
        return np.array([str(int(value) + column.offset) for value in values])
    values = values.astype(np.int64) if column.whole else values
    if column.unit and column.unit not in CURRENCIES:
        return np.array([f"{value} ".replace(".", column.decimal or ".") + column.unit for value in values])
    return values.astype("datetime64[D]").astype(str) if column.kind == "date" else values
