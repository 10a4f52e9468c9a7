"""The files of a comparison: those that its run keeps, and those that `export` asks for."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from imbtk.comparison import csv_files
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
        temporary.write_bytes(
            render_latex(result).encode() if suffix == ".tex" else draw_ranks(result, suffix[1:])
        )


def run_files(result: Mapping[str, Any], folds: pd.DataFrame, with_plot: bool) -> dict[str, bytes]:
    files = csv_files(result, folds)
    files["folds.json"] = folds.to_json(orient="records", indent=1).encode()
    files["tables.tex"] = render_latex(result).encode()
    if with_plot and len(result["tables"]) > 1:
        files["critical_difference.png"] = draw_ranks(result, "png")
    return files
