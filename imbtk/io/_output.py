"""Writes tables whole or not at all."""

import gzip
import json
import os
import re
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa

from imbtk.cells import is_numeric
from imbtk.errors import InputError

_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx", ".jsonl", ".jsonl.gz", ".ndjson")
_SHEET_ROWS = 1_048_576
_FORMULA = re.compile(r"\t|\s*(?![+-][\d.,]*(?:[eE][+-]?\d+)?\s*\Z)[=+\-@]")


def _suffix(path: Path) -> str:
    for suffix in _SUFFIXES:
        if path.name.lower().endswith(suffix):
            return suffix
    raise InputError(f"The name of the output, {path.name!r}, must end in one of {', '.join(_SUFFIXES)}.")


def check_output(path: str | os.PathLike | None, inputs: Iterable[Any] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would replace an input."""
    if path is None:
        return
    output = Path(path).expanduser()
    resolved = output.resolve()
    for source in [inputs] if isinstance(inputs, str | os.PathLike) else inputs:
        if not isinstance(source, str | os.PathLike) or not (given := Path(source).expanduser()).exists():
            continue
        if any(place.exists() and place.samefile(given) for place in (resolved, *resolved.parents)):
            relation = "lies inside" if given.is_dir() else "would overwrite"
            raise InputError(f"The output {output} {relation} the input {given}. Choose another path.")
    _suffix(output)
    if output.is_dir():
        raise InputError(f"The output {output} is a folder. Name a file.")
    if not resolved.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Create it, or choose another output.")
    if not os.access(resolved.parent, os.W_OK):
        raise InputError(f"The folder {output.parent} is not writable. Choose another output.")


@contextmanager
def _atomic_path(path: str | os.PathLike) -> Iterator[Path]:
    """A temporary path, with the same suffix, that replaces `path` if the block succeeds."""
    final = Path(path).expanduser().resolve()
    temporary = final.with_name(f".{secrets.token_hex(4)}.{final.name[-100:]}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())  # Or a power cut could leave the new name on an empty file.
        if final.exists():
            temporary.chmod(final.stat().st_mode)
        temporary.replace(final)
    finally:
        temporary.unlink(missing_ok=True)


def write_table(frames: Iterable[pd.DataFrame], path: str | os.PathLike | None = None) -> None:
    """Write frames one after another in the format that the suffix names, or as CSV to standard output."""
    parts = iter([frames] if isinstance(frames, pd.DataFrame) else frames)
    if path is None:
        _write_delimited(parts, sys.stdout, ",")
        return
    check_output(path)
    suffix = _suffix(Path(path))
    with _atomic_path(path) as temporary:
        if suffix == ".parquet":
            _write_parquet(parts, temporary)
        elif suffix == ".xlsx":
            _write_workbook(parts, temporary)
        else:
            opener: Any = gzip.open if suffix.endswith(".gz") else open
            with opener(temporary, "wt", encoding="utf-8", newline="") as file:
                if "json" in suffix:
                    _write_json_lines(parts, file)
                else:
                    _write_delimited(parts, file, "\t" if "tsv" in suffix else ",")


def _defused(value: Any) -> Any:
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


def _records(frame: pd.DataFrame) -> Iterator[list[Any]]:
    """Rows of Python values, with None for what neither JSON nor a workbook can hold."""
    for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None):
        values = [value.item() if isinstance(value, np.generic) else value for value in row]
        yield [None if isinstance(value, float) and not np.isfinite(value) else value for value in values]


def _write_json_lines(frames: Iterator[pd.DataFrame], file: TextIO) -> None:
    for frame in frames:
        names = [str(name) for name in frame.columns]
        for row in _records(frame):
            file.write(json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False, default=str) + "\n")


def _arrow_array(column: pd.Series, wanted: pa.DataType | None) -> pa.Array:
    if column.dtype == object:
        # It may be mixed, such as 1 and "not 1", even where this part of it is not.
        text = [None if absent else str(value) for value, absent in zip(column, column.isna(), strict=True)]
        array = pa.array(text, pa.large_string())
    else:
        array = pa.array(column, from_pandas=True)
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    return array if wanted is None else array.cast(wanted)


def _write_parquet(frames: Iterator[pd.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq

    first = next(frames, pd.DataFrame())
    schema = pa.schema([(str(name), _arrow_array(column, None).type) for name, column in first.items()])
    with pq.ParquetWriter(path, schema) as writer:
        for frame in chain([first], frames):
            try:
                arrays = [_arrow_array(frame.iloc[:, i], field.type) for i, field in enumerate(schema)]
            except pa.ArrowException as error:
                raise InputError(f"A column changes its type part of the way down: {error}") from error
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))


def _write_workbook(frames: Iterator[pd.DataFrame], path: Path) -> None:
    import openpyxl  # Slow to import, and most runs write no workbook.
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, KNOWN_TYPES, WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        # A workbook has no time zones, and keeps 15 digits of a number.
        as_text = getattr(value, "tzinfo", None) is not None or (
            isinstance(value, int) and abs(value) >= 10**15
        )
        if isinstance(value, KNOWN_TYPES) and not isinstance(value, str | bytes) and not as_text:
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", str(value)))
        text.data_type = "s"
        return text

    n_rows = 1
    try:
        for number, frame in enumerate(frames):
            n_rows += len(frame)
            if n_rows > _SHEET_ROWS:
                raise InputError(f"A worksheet holds {_SHEET_ROWS:,} rows at most. Write CSV or Parquet.")
            for row in chain([map(str, frame.columns)] if number == 0 else [], _records(frame)):
                sheet.append([cell(value) for value in row])
    except BaseException:
        sheet.close()  # openpyxl would otherwise complain about its open stream at exit.
        raise
    book.save(path)
