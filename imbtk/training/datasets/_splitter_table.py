"""The table that a splitter may see, and the groups that it may derive from it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import ImbtkError, InputError, Note
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Labelled, value_hashes


@dataclass(frozen=True, eq=False)
class _TableRows:
    whole: pd.DataFrame
    positions: np.ndarray

    def __getitem__(self, rows: Any) -> "_TableRows":
        return _TableRows(self.whole, self.positions[rows])

    def frame(self) -> pd.DataFrame:
        return self.whole.iloc[self.positions].reset_index(drop=True)


def for_splitter(data: Labelled, splitter: Any, reading: ReadOptions) -> Labelled:
    """Attach the table to the rows, for the splitter to see. If it has `make_groups`, also attach its groups."""
    if splitter is None:
        return data
    name, frame = type(splitter).__name__, data.schema.frame(data.table, reading)
    rows = replace(data.rows, table=_TableRows(frame, np.arange(len(frame))))
    if not hasattr(splitter, "make_groups"):
        return replace(data, rows=rows)
    if rows.groups is not None:
        raise InputError(f"The splitter {name} derives the groups itself, so leave out `group=`.")
    try:
        groups = pd.Series(np.asarray(splitter.make_groups(frame.copy()), object))
    except ImbtkError:
        raise
    except Exception as error:
        raise InputError(f"The splitter {name} cannot group these rows: {error}") from error
    if len(groups) != len(frame) or groups.isna().any():
        raise InputError(f"The splitter {name} must give one group for each of the {len(frame):,} rows.")
    text = f"The splitter {name} puts the rows of {data.table.name} into {groups.nunique():,} groups, and splits none."
    rows = replace(rows, groups=value_hashes("group " + groups.astype(str), keep_case=True)[0])
    return replace(data, rows=rows, notes=[*data.notes, Note("derived-groups", text)])
