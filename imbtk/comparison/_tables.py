"""The tables of a comparison: what each is called, what tells one comparison from another, and who won."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from imbtk.comparison._across import Standings, ranked_across
from imbtk.comparison._candidates import Rules
from imbtk.comparison._contest import Contest
from imbtk.comparison._leaderboard import CONTROL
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
) -> list[Contest]:
    """Every table is read and checked before the first fit."""
    contests = []
    for number, (name, source) in enumerate(tables):
        try:
            contest = Contest(source, options, rules)
        except InputError as error:
            if len(tables) == 1:
                raise
            raise type(error)(f"{name or _place(source, number)}: {error}") from error
        if name is None and len(tables) > 1 and not isinstance(source, str | PathLike):
            name = _place(source, number)
        contest.name = name or contest.name
        contests.append(contest)

    taken = Counter(contest.name for contest in contests)
    seen: dict[str, Contest] = {}
    for number, contest in enumerate(contests):
        if taken[contest.name] > 1:
            contest.name = _place(tables[number][1], number)
        if (twin := seen.setdefault(contest.job.dataset.digest, contest)) is not contest:
            raise InputError(
                f"{twin.name} and {contest.name} have the same rows, which the tests would count twice. Give each once."
            )
    return contests


def comparison_fingerprint(contests: Sequence[Contest], rules: Rules) -> dict[str, str]:
    """What must be the same for a comparison to be resumed."""
    parts: dict[str, list[Any]] = {
        "folds": [rules.outer_folds, rules.repeats],
        "timeout": [float(contests[0].job.options.budget.timeout or 0)],
        "recipe": [],
    }
    for contest in contests:
        for name, digest in fingerprint(contest.job, contest.control).items():
            parts.setdefault(name, []).append(digest)
        parts["recipe"] += [
            (entry.name, entry.recipe and describe_recipe(entry.recipe)) for entry in contest.entries
        ]
    return {name: hashlib.sha256(repr(values).encode()).hexdigest()[:12] for name, values in parts.items()}


def standings(contests: Sequence[Contest], final_fit: bool) -> Standings:
    """The leaderboard of the one table, or across the tables."""
    if len(contests) == 1:
        contest, job = contests[0], contests[0].job
        job.notes.append(_winner_note(contest))
        if not final_fit and job.scheme.kind == "holdout":
            text = "The holdout is still unseen. `holdout=False` ranks on its rows too."
            job.notes.append(Note("holdout-unused", text))
        return Standings(contest.entries, contest.pairs, notes=[*job.notes], warnings=[*job.warnings])
    for contest in contests:
        contest.job.warnings += [
            Note("recipe-failed", f"{entry.name} failed, and ranks last: {entry.error}")
            for entry in contest.entries
            if entry.error
        ]
    across = ranked_across([contest.entries for contest in contests])
    across.notes[:0] = _by_table({contest.name: contest.job.notes for contest in contests})
    across.warnings = _by_table({contest.name: contest.job.warnings for contest in contests})
    return across


def _winner_note(contest: Contest) -> Note:
    best, *others = contest.entries
    text = f"Of {len(contest.entries)} recipes, {best.name} ranked first on the outer folds"
    for entry in others:
        if entry.name == CONTROL and entry.rank:
            text += (
                ", within noise of the control" if entry.within_noise else ", clearly ahead of the control"
            )
    return Note("winner", f"{text}.")


def _by_table(remarks: Mapping[str, Sequence[Any]]) -> list[str]:
    """Each remark once, after the tables that it is about."""
    about: dict[Note, list[str]] = {}
    for name, notes in remarks.items():
        for note in dict.fromkeys(notes):
            about.setdefault(note, []).append(name)
    return [
        Note(
            note.code,
            f"{'Every table' if len(names) == len(remarks) else ', '.join(names)}: {note}",
        )
        for note, names in about.items()
    ]


def _place(source: Any, number: int) -> str:
    return redacted(fspath(source)) if isinstance(source, str | PathLike) else f"table {number + 1}"
