"""The files of a comparison: those that its run keeps, and those that `export` asks for."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.io import TABLE_SUFFIXES, atomic_path, check_output, write_table
from imbtk.report import draw_ranks, render_latex

_PLOTS = (".png", ".pdf", ".svg")


def checked_exports(export: Any, inputs: Sequence[Any], n_tables: int) -> list[Path]:
    given = [export] if isinstance(export, str | PathLike) else export or ()
    paths = [Path(path) for path in given]
    for path in paths:
        check_output(path, inputs, (*TABLE_SUFFIXES, ".tex", *_PLOTS))
        if path.suffix.lower() in _PLOTS and n_tables == 1:
            raise InputError(
                f"{path.name} would be a plot of ranks across tables, and there is only one table."
            )
    return paths


def write_export(path: Path, result: Mapping[str, Any], folds: pd.DataFrame) -> None:
    """By its ending: the LaTeX tables, the plot, or the figures of each fold."""
    suffix = path.suffix.lower()
    if suffix not in (".tex", *_PLOTS):
        write_table([folds], path)
        return
    with atomic_path(path) as temporary:
        temporary.write_bytes(_latex(result) if suffix == ".tex" else draw_ranks(result, suffix[1:]))


def run_files(result: Mapping[str, Any], folds: pd.DataFrame, with_plot: bool) -> dict[str, bytes]:
    names = [entry["name"] for entry in result["leaderboard"]]
    values = [{entry["name"]: entry["value"] for entry in table["leaderboard"]} for table in result["tables"]]
    figures = pd.DataFrame(values, columns=names, dtype=float)
    figures.insert(0, "table", [table["name"] for table in result["tables"]])
    pairs = [
        {key: value for key, value in pair.items() if key != "interval"}
        | dict(zip(("low", "high"), pair.get("interval", ()), strict=False))
        for pair in result["pairs"]
    ]
    files = {
        "folds.json": folds.to_json(orient="records", indent=1).encode(),
        "folds.csv": _csv(folds),
        "figures.csv": _csv(figures),
        "tables.tex": _latex(result),
    }
    if pairs:
        files["pairs.csv"] = _csv(pd.DataFrame(pairs))
    if with_plot and len(result["tables"]) > 1:
        files["critical_difference.png"] = draw_ranks(result, "png")
    return files


def _latex(result: Mapping[str, Any]) -> bytes:
    return render_latex(result).encode()


def _csv(frame: pd.DataFrame) -> bytes:
    """Through `write_table`, which keeps a name from becoming a spreadsheet's formula."""
    with TemporaryDirectory() as folder:
        write_table([frame], path := Path(folder, "table.csv"))
        return path.read_bytes()
