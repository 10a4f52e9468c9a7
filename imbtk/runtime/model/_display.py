"""The compact summary that a notebook shows of a model or a result."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd

_SHOWN = (
    "recall",
    "precision",
    "specificity",
    "flagged_rate",
    "roc_auc",
    "average_precision",
    "observed_over_expected",
)


def metric_table(metrics: Mapping[str, Any], intervals: Mapping[str, Any]) -> pd.DataFrame:
    """The main metrics of two classes, or all those of many classes."""
    names = [name for name in metrics if name in _SHOWN or "recall" not in metrics]
    table = pd.DataFrame(
        {"metric": names, "value": pd.Series([metrics[name] for name in names], dtype=float)}
    )
    if intervals:
        ends = pd.DataFrame([intervals.get(name, [None, None]) for name in names], dtype=float)
        table["95% interval from"], table["to"] = ends[0], ends[1]
    return table


def summary_html(
    title: str, facts: Mapping[str, Any], table: pd.DataFrame | None, warnings: Sequence[str] = ()
) -> str:
    """All text is escaped, since labels and column names come from the user's data."""
    lines = [f"<b>{escape(title)}</b>", *(escape(f"{name}: {short(value)}") for name, value in facts.items())]
    parts = [f"<p>{'<br>'.join(lines)}</p>"]
    if table is not None:
        parts.append(
            table.to_html(index=False, na_rep="", float_format="{:.3g}".format, max_rows=20, border=0)
        )
    parts += [f"<p><b>Warning.</b> {escape(warning)}</p>" for warning in warnings]
    # Without these classes, Jupyter would read the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def short(value: Any) -> Any:
    return float(f"{value:.4g}") if isinstance(value, float) else value
