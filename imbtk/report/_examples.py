"""A few flagged rows with their reasons."""

from dataclasses import dataclass

import numpy as np

from imbtk.report._findings import Findings

_N_ROWS, _N_REASONS = 5, 3
#: Under nested cross-validation, the training rows that are scored to find flagged ones.
_MOST_SCORED = 2_000


@dataclass(frozen=True)
class Example:
    #: Such as "line 12".
    place: str
    probability: float
    is_positive: bool
    #: Each has a column, its value or None, and its effect.
    reasons: list[tuple[str, str | None, float]]


def flagged_examples(findings: Findings) -> list[Example]:
    """Choose flagged rows evenly from the highest score to the lowest, so that they are not all clear cases."""
    if findings.written is None:
        return []
    model, rows, table = findings.model, findings.rows, findings.written
    scored = findings.sampled or findings.scored
    if rows is None:
        some = np.arange(0, len(table), 1 + len(table) // _MOST_SCORED)
        rows, table = findings.training.take(some), table.take(some)
        scored = model.scored(rows)
    flagged = np.flatnonzero(scored.flagged)
    flagged = flagged[np.argsort(-scored.score[flagged], kind="stable")]
    chosen = flagged[np.linspace(0, len(flagged) - 1, min(_N_ROWS, len(flagged))).astype(int)]
    found = model.explainer.reasons(rows.X[chosen], table.take(chosen), _N_REASONS)
    cells = found.astype(object).where(found.notna(), None).to_numpy().reshape(-1, _N_REASONS, 3)
    return [
        Example(table.place(row), scored.probability[row], scored.y[row] == 1, [(*r,) for r in own if r[0]])
        for row, own in zip(chosen, cells, strict=True)
    ]
