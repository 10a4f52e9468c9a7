"""The tables of a comparison: what each is called, what tells one comparison from another, and who won."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from imbtk.comparison._across import Standings, ranked_across
from imbtk.comparison._candidates import Rules
from imbtk.comparison._leaderboard import BASELINE
from imbtk.comparison._table_comparison import TableComparison
from imbtk.core.errors import InputError, Note, redacted
from imbtk.training.datasets import TrainingOptions, describe_recipe, fingerprint


def sources(data: Any) -> list[tuple[str | None, Any]]:
    """Each table, with the name that the user gave it. Records, or columns by name, are one table."""
    if not isinstance(data, list | tuple | dict):
        return [(None, data)]
    if not data:
        raise InputError("There is no table to compare on.")
    named = [(str(k), v) for k, v in data.items()] if isinstance(data, Mapping) else [(None, v) for v in data]
    are_tables = all(isinstance(item, str | PathLike) or hasattr(item, "columns") for _, item in named)
    return [*named] if are_tables else [(None, data)]


def prepare(
    tables: Sequence[tuple[str | None, Any]], options: TrainingOptions, rules: Rules
) -> list[TableComparison]:
    """Read and check every table before the first fit."""
    comparisons = []
    for number, (name, source) in enumerate(tables):
        try:
            comparison = TableComparison(source, options, rules)
        except InputError as error:
            if len(tables) == 1:
                raise
            raise type(error)(f"{name or _place(source, number)}: {error}") from error
        if name is None and len(tables) > 1 and not isinstance(source, str | PathLike):
            name = _place(source, number)
        comparison.name = name or comparison.name
        comparisons.append(comparison)

    taken = Counter(comparison.name for comparison in comparisons)
    seen: dict[str, TableComparison] = {}
    for number, comparison in enumerate(comparisons):
        if taken[comparison.name] > 1:
            comparison.name = _place(tables[number][1], number)
        if (twin := seen.setdefault(comparison.job.dataset.digest, comparison)) is not comparison:
            raise InputError(
                f"{twin.name} and {comparison.name} have the same rows, which the tests would count twice. Give each once."
            )
    return comparisons


def comparison_fingerprint(comparisons: Sequence[TableComparison], rules: Rules) -> dict[str, str]:
    """What must be the same for a comparison to be resumed."""
    parts: dict[str, list[Any]] = {
        "folds": [rules.outer_folds, rules.repeats],
        "timeout": [float(comparisons[0].job.options.budget.timeout or 0)],
        "recipe": [],
    }
    for comparison in comparisons:
        for name, digest in fingerprint(comparison.job, comparison.baseline).items():
            parts.setdefault(name, []).append(digest)
        parts["recipe"] += [
            (entry.name, entry.recipe and describe_recipe(entry.recipe)) for entry in comparison.entries
        ]
    digests = {name: hashlib.sha256(repr(values).encode()).hexdigest()[:12] for name, values in parts.items()}
    return digests | ({"encoding": str(rules.encoding)} if rules.encoding > 2 else {})


def standings(comparisons: Sequence[TableComparison], final_fit: bool) -> Standings:
    """The leaderboard of the one table, or across the tables."""
    if len(comparisons) == 1:
        comparison, job = comparisons[0], comparisons[0].job
        job.notes.append(_winner_note(comparison))
        if not final_fit and job.scheme.kind == "holdout":
            text = "The holdout was not used, since no final model was fitted. `holdout=False` ranks on its rows too."
            job.notes.append(Note("holdout-unused", text))
        return Standings(comparison.entries, comparison.pairs, notes=[*job.notes], warnings=[*job.warnings])
    for comparison in comparisons:
        comparison.job.warnings += [
            Note("recipe-failed", f"{entry.name} failed, and ranks last: {entry.error}")
            for entry in comparison.entries
            if entry.error
        ]
    across = ranked_across([comparison.entries for comparison in comparisons])
    across.notes[:0] = _by_table({comparison.name: comparison.job.notes for comparison in comparisons})
    across.warnings = _by_table({comparison.name: comparison.job.warnings for comparison in comparisons})
    return across


def _winner_note(comparison: TableComparison) -> Note:
    best, *others = comparison.entries
    text = f"Of {len(comparison.entries)} recipes, {best.name} ranked first on the outer folds"
    for entry in others:
        if entry.name == BASELINE and entry.rank:
            text += (
                f", {'within noise' if entry.within_noise else 'clearly ahead'} of the baseline, {BASELINE}"
            )
    return Note("winner", f"{text}.")


def _by_table(remarks: Mapping[str, Sequence[Any]]) -> list[str]:
    """List each note once, after the names of the tables that it is about."""
    about: dict[Note, list[str]] = {}
    for name, notes in remarks.items():
        for note in dict.fromkeys(notes):
            about.setdefault(note, []).append(name)
    return [
        Note(note.code, f"{'Every table' if len(names) == len(remarks) else ', '.join(names)}: {note}")
        for note, names in about.items()
    ]


def _place(source: Any, number: int) -> str:
    return redacted(fspath(source)) if isinstance(source, str | PathLike) else f"table {number + 1}"
