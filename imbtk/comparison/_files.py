"""The results of a comparison as tables."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from imbtk.data.io import table_bytes


def csv_files(result: Mapping[str, Any], folds: pd.DataFrame) -> dict[str, bytes]:
    """The metrics of each fold, each recipe's value on each table, and the pairs. `result` is the JSON."""
    names = [entry["name"] for entry in result["leaderboard"]]
    values = [{entry["name"]: entry["value"] for entry in table["leaderboard"]} for table in result["tables"]]
    by_table = pd.DataFrame(values, columns=names, dtype=float)
    by_table.insert(0, "table", [table["name"] for table in result["tables"]])
    pairs = pd.DataFrame(
        {key: value for key, value in pair.items() if key != "interval"}
        | dict(zip(("low", "high"), pair.get("interval", ()), strict=False))
        for pair in result["pairs"]
    )
    frames = {"folds.csv": folds, "figures.csv": by_table, "pairs.csv": pairs}
    return {name: table_bytes(frame, ".csv") for name, frame in frames.items() if len(frame)}
