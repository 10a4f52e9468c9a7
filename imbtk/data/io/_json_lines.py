"""Reads JSON Lines."""

import json
import re
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd

from imbtk.data.io._limits import MAX_DEPTH, check_held, check_size
from imbtk.data.io._options import ReadOptions
from imbtk.data.io._table import Table
from imbtk.data.io._text import faulty_line, numbered_lines

_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([][{}])')
_BYTES_PER_VALUE = 100


def _too_deep(content: str) -> bool:
    if content.count("[") + content.count("{") <= MAX_DEPTH:
        return False
    steps = (1 if found[1] in "[{" else -1 for found in _BRACKET.finditer(content) if found[1])
    return any(depth > MAX_DEPTH for depth in accumulate(steps))


def read_json_lines(path: Path, options: ReadOptions) -> Table:
    records, lines, n_bytes = [], [], 0
    for line, content in numbered_lines(path, options):
        if _too_deep(content):
            raise faulty_line(path.name, line, f"is nested past the limit of {MAX_DEPTH} levels")
        try:
            record = json.loads(content)
        except ValueError:
            record = None
        if record == []:  # Some programs write this when there are no records.
            continue
        if not isinstance(record, dict):
            raise faulty_line(path.name, line, "is not one JSON object, as JSON Lines requires")
        records.append(record)
        lines.append(line)
        n_bytes += len(content) + _BYTES_PER_VALUE * len(record)
        check_held(path.name, n_bytes, len(records))
    check_size(path.name, len(records), len(set().union(*records)))
    # As objects, whole numbers keep all their digits even in a column with nulls.
    frame = pd.DataFrame(records, dtype=object)
    return Table(path.name, frame, places=np.array(lines, np.int64), has_lines=True, records=records)
