"""Writes tables whole or not at all."""

import gzip
import io
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from imbtk.core.errors import InputError
from imbtk.data.cells import is_numeric
from imbtk.data.io._atomic import atomic_path
from imbtk.data.io._output_values import as_text, python_values, records
from imbtk.data.io._output_workbook import write_workbook
from imbtk.data.io._remote import bare_path, is_remote

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx", ".jsonl", ".jsonl.gz", ".ndjson")
_Part = TypeVar("_Part")
_FORMULA = re.compile(r"\t|\s*(?![+-][\d.,]*(?:[eE][+-]?\d+)?\s*\Z)[=+\-@]")


def _suffix(path: Path, suffixes: tuple[str, ...] = TABLE_SUFFIXES) -> str:
    for suffix in suffixes:
        if path.name.lower().endswith(suffix):
            return suffix
    endings = "one of " * (len(suffixes) > 1) + ", ".join(suffixes)
    raise InputError(f"The name of the output, {path.name!r}, must end in {endings}.")


def check_apart(path: str | os.PathLike, inputs: Iterable[Any]) -> None:
    """Refuse an output that is an input, or lies inside one."""
    output = bare_path(path)
    resolved = output.resolve()
    for source in [inputs] if isinstance(inputs, str | os.PathLike) else inputs:
        if not isinstance(source, str | os.PathLike):
            continue
        given = bare_path(source)
        if is_remote(path) and is_remote(source):
            clash = output.is_relative_to(given)
        else:
            existing = (p for p in (resolved, *resolved.parents) if p.exists())
            clash = given.exists() and any(p.samefile(given) for p in existing)
        if clash:
            relation = "would overwrite" if given.is_file() or output == given else "lies inside"
            raise InputError(f"The output {output} {relation} the input {given}. Choose another path.")


def check_output(
    path: str | os.PathLike | None, inputs: Iterable[Any] = (), suffixes: tuple[str, ...] = TABLE_SUFFIXES
) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would replace an input."""
    if path is None:
        return
    check_apart(path, inputs)
    _suffix(output := bare_path(path), suffixes)
    if is_remote(path):
        return
    resolved = output.resolve()
    if output.is_dir():
        raise InputError(f"The output {output} is a folder. Name a file.")
    if not resolved.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Create it, or choose another output.")
    if not os.access(resolved.parent, os.W_OK):
        raise InputError(f"The folder {output.parent} is not writable. Choose another output.")


@contextmanager
def spooled(frames: Iterable[_Part], folder: Path | None = None) -> Iterator[Callable[[], Iterator[_Part]]]:
    """Store the parts of a table on disk, and give a function that iterates over them, as often as needed."""
    # The file has no name, so only this process can have written what is unpickled.
    with tempfile.TemporaryFile(dir=folder) as file:
        count = 0
        for frame in frames:
            pickle.dump(frame, file)
            count += 1

        def again() -> Iterator[_Part]:
            file.seek(0)
            return (pickle.load(file) for _ in range(count))

        yield again


@contextmanager
def _standard_output() -> Iterator[TextIO]:
    """Standard output in UTF-8, whatever the terminal's encoding. A notebook's output needs no encoding."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        yield sys.stdout
        return
    stream, encoding, errors = sys.stdout, sys.stdout.encoding, sys.stdout.errors
    stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        yield stream
    finally:
        stream.reconfigure(encoding=encoding, errors=errors)


def table_bytes(frame: pd.DataFrame, suffix: str) -> bytes:
    """Return the content of the file that `write_table` makes of a frame."""
    with tempfile.TemporaryDirectory() as folder:
        write_table([frame], path := Path(folder, f"table{suffix}"))
        return path.read_bytes()


def write_table(
    frames: Iterable[pd.DataFrame],
    path: str | os.PathLike | None = None,
    shown: Mapping[str, str] | None = None,
) -> None:
    """Write frames one after another, in the format that the suffix names, or as CSV to standard output.

    `shown` gives a workbook's number formats, by column.
    """
    parts = iter([frames] if isinstance(frames, pd.DataFrame) else frames)
    if path is None:
        with _standard_output() as stream:
            _write_delimited(parts, stream, ",")
        return
    check_output(path)
    suffix = _suffix(bare_path(path))
    with atomic_path(path) as temporary:
        if suffix == ".parquet":
            _write_parquet(parts, temporary)
        elif suffix == ".xlsx":
            write_workbook(parts, temporary, shown or {})
        else:
            opener: Any = gzip.open if suffix.endswith(".gz") else open
            with opener(temporary, "wt", encoding="utf-8", errors="backslashreplace", newline="") as file:
                if "json" in suffix:
                    _write_json_lines(parts, file)
                else:
                    _write_delimited(parts, file, "\t" if "tsv" in suffix else ",")


def _defused(value: Any) -> Any:
    """The value for a CSV cell. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, bytes | Decimal | np.ndarray | list | dict):
        value = as_text(value)
    if not isinstance(value, str):
        return value
    # The csv module may leave a lone carriage return unquoted, and what follows would start a row.
    text = value.replace("\r\n", "\n").replace("\r", "\n")
    return "'" + text if _FORMULA.match(text) else text


def _write_delimited(frames: Iterator[pd.DataFrame], file: TextIO, separator: str) -> None:
    for number, frame in enumerate(frames):
        safe = frame.copy(deep=False)
        for i, dtype in enumerate(frame.dtypes):
            if not is_numeric(dtype) and dtype.kind != "M":
                safe.isetitem(i, pd.array([_defused(v) for v in frame.iloc[:, i].tolist()], dtype=object))
        header = [_defused(str(name)) for name in frame.columns] if number == 0 else False
        safe.to_csv(file, sep=separator, header=header, index=False, lineterminator="\n")


def _write_json_lines(frames: Iterator[pd.DataFrame], file: TextIO) -> None:
    for frame in frames:
        names = [str(name) for name in frame.columns]
        for row in records(frame):
            file.write(as_text(dict(zip(names, row, strict=True))) + "\n")


def _arrow_array(column: pd.Series) -> pa.Array:
    """The column in its own type or, if Arrow has none that holds it all, as text."""
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(column, from_pandas=True)
        if pa.types.is_dictionary(array.type):
            return array.cast(array.type.value_type)
        # In a column of mixed types, Arrow would turn text into bytes, and times into dates.
        types = set(map(type, column.dropna())) if column.dtype == object else set()
        if (len(types) < 2 or types == {int, float}) and not (types and pa.types.is_nested(array.type)):
            return array
    if pd.api.types.infer_dtype(column) == "integer" and max(map(abs, column.dropna())) < 10**38:
        return pa.array(column.map(Decimal, na_action="ignore"), pa.decimal128(38), from_pandas=True)
    return _text_array(column)


def _text_array(column: pd.Series) -> pa.Array:
    return pa.array([v if v is None else as_text(v) for v in python_values(column)], pa.large_string())


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    types = types - {pa.null()} or {pa.large_string()}
    if not types & {pa.binary(), pa.string()}:
        with suppress(pa.ArrowException):
            schemas = [pa.schema([("", each)]) for each in types]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return pa.binary() if types == {pa.binary()} else pa.large_string()


def _cast(column: pd.Series, wanted: pa.DataType) -> pa.Array:
    array = _arrow_array(column)
    return _text_array(column) if wanted == pa.large_string() != array.type else array.cast(wanted)


def _write_parquet(frames: Iterator[pd.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq

    # A later part may be the first with a value, or have a longer decimal, so the types are found in a first pass.
    with spooled(frames, path.parent) as parts:
        types: dict[Any, set[pa.DataType]] = {}
        for frame in parts():
            for name, column in frame.items():
                types.setdefault(name, set()).add(_arrow_array(column).type)
        schema = pa.schema([(str(name), _common_type(found)) for name, found in types.items()])
        with pq.ParquetWriter(path, schema) as writer:
            for frame in parts():
                try:
                    arrays = list(map(_cast, (frame[name] for name in types), schema.types))
                except pa.ArrowException as error:
                    raise InputError(f"A column changes its type part of the way down: {error}") from error
                writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
