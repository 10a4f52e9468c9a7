"""Ranks the same recipes across several tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from imbtk.comparison._leaderboard import LeaderboardRow, Pair
from imbtk.comparison._rank_tests import (
    ALPHA,
    critical_difference,
    differences,
    friedman,
    holm,
    table_ranks,
    tables_needed,
    wilcoxon,
    wins_ties_losses,
)
from imbtk.core.errors import Note

#: With a minimum recall or precision, values are at most 1. So subtracting this ranks a recipe that misses it last.
_MISSED_MINIMUM = 2.0


@dataclass
class Standings:
    """The ranked recipes, and the tests of their differences."""

    leaderboard: list[LeaderboardRow]
    pairs: list[Pair]
    #: `statistic` and `p_value`; None with fewer than three recipes.
    friedman: dict[str, float] | None = None
    critical_difference: float | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def ranked_across(boards: Sequence[Sequence[LeaderboardRow]]) -> Standings:
    """Rank recipes by their mean rank on the tables' leaderboards. Where a recipe failed, it loses to all that did not."""
    tables = [{entry.name: entry for entry in board} for board in boards]
    everyone = {entry.name: entry for board in reversed(boards) for entry in board}
    names = list(dict.fromkeys(entry.name for board in boards for entry in board if entry.rank))
    scores = np.array([[_selection_score(table.get(name)) for name in names] for table in tables])
    mean_ranks = table_ranks(scores).mean(axis=0)
    rows = [_overall(name, [table[name] for table in tables if name in table]) for name in names]
    order = sorted(range(len(names)), key=lambda i: (mean_ranks[i], -(rows[i].value or 0.0)))

    pairs = []
    for i, j in combinations(order, 2):
        margins = differences(scores[:, i], scores[:, j])
        both = np.isfinite(scores[:, [i, j]]).all(axis=1)
        values = [[t[names[k]].value for k in (i, j)] for t, kept in zip(tables, both, strict=True) if kept]
        difference = float(-np.diff(np.array(values)).mean()) if values else None
        pair = Pair(names[i], names[j], difference, *wins_ties_losses(margins))
        pair.statistic, pair.p_value = wilcoxon(margins)
        pairs.append(pair)
    for pair, adjusted in zip(pairs, holm([pair.p_value or 0.0 for pair in pairs]), strict=True):
        pair.p_holm, pair.within_noise = adjusted, adjusted >= ALPHA

    beaten = {pair.second for pair in pairs if pair.first == names[order[0]] and not pair.within_noise}
    for rank, i in enumerate(order, 1):
        entry = rows[i]
        entry.rank, entry.mean_rank, entry.within_noise = rank, float(mean_ranks[i]), entry.name not in beaten
        margins = np.array([differences(scores[:, i], scores[:, j]) for j in order if j != i])
        entry.wins, entry.ties, entry.losses = wins_ties_losses(margins)
    failed = [LeaderboardRow(name, error=row.error) for name, row in everyone.items() if name not in names]
    notes: list[str] = []
    if pairs and len(tables) < (needed := tables_needed(len(pairs))):
        text = (
            f"With {len(names)} recipes, no pair can differ significantly on fewer than {needed} tables, "
            f"and there are {len(tables)}."
        )
        notes.append(Note("few-tables", text))
    return Standings(
        [rows[i] for i in order] + failed,
        pairs,
        dict(zip(("statistic", "p_value"), friedman(scores), strict=True)) if len(names) > 2 else None,
        critical_difference(len(names), len(tables)) if pairs else None,
        notes,
    )


def _selection_score(entry: LeaderboardRow | None) -> float:
    if entry is None or entry.value is None:
        return -np.inf
    return entry.value - _MISSED_MINIMUM * entry.misses_floor


def _overall(name: str, entries: Sequence[LeaderboardRow]) -> LeaderboardRow:
    """Average a recipe's results over the tables on which it worked."""
    done = [entry for entry in entries if entry.rank]
    numbers = np.array([(entry.value, entry.fit_seconds, entry.predict_seconds) for entry in done])
    value, fit_seconds, predict_seconds = numbers.mean(axis=0).tolist()
    shared = [key for key in done[0].metrics if all(key in entry.metrics for entry in done)]
    return LeaderboardRow(
        name,
        value=value,
        misses_floor=any(entry.misses_floor for entry in done),
        metrics={key: float(np.mean([entry.metrics[key] for entry in done])) for key in shared},
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
    )
