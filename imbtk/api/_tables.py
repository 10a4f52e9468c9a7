"""The tables of a comparison: which they are, what each is called, and what tells one comparison from another."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from imbtk.api._contest import Contest, Rules
from imbtk.api._fingerprint import describe_recipe, fingerprint
from imbtk.api._options import Options
from imbtk.core.errors import InputError, redacted


def sources(data: Any) -> list[tuple[str | None, Any]]:
    """Each table, with the name that the user gave it. Records, or columns by name, are one table."""
    if not isinstance(data, list | tuple | dict):
        return [(None, data)]
    if not data:
        raise InputError("There is no table to compare on.")
    named = [(str(k), v) for k, v in data.items()] if isinstance(data, Mapping) else [(None, v) for v in data]
    are_tables = all(isinstance(item, str | PathLike) or hasattr(item, "columns") for _, item in named)
    return [*named] if are_tables else [(None, data)]


def prepare(tables: Sequence[tuple[str | None, Any]], options: Options, rules: Rules) -> list[Contest]:
    """Every table is read and checked before the first fit."""
    contests = []
    for number, (name, source) in enumerate(tables):
        try:
            contest = Contest.prepared(source, options, rules)
        except InputError as error:
            if len(tables) == 1:
                raise
            raise type(error)(f"{name or _place(source, number)}: {error}") from error
        if name is None and len(tables) > 1 and not isinstance(source, str | PathLike):
            name = _place(source, number)
        contest.number, contest.name, contest.alone = number, name or contest.name, len(tables) == 1
        contests.append(contest)

    taken = Counter(contest.name for contest in contests)
    seen: dict[str, Contest] = {}
    for contest, (_, source) in zip(contests, tables, strict=True):
        if taken[contest.name] > 1:
            contest.name = _place(source, contest.number)
        if (twin := seen.setdefault(contest.training.digest, contest)) is not contest:
            raise InputError(
                f"{twin.name} and {contest.name} have the same rows, which the tests would count twice. Give each once."
            )
    return contests


def settings(contests: Sequence[Contest], rules: Rules) -> dict[str, str]:
    """What must be the same for a comparison to be resumed."""
    parts: dict[str, list[Any]] = {
        "folds": [rules.outer_folds, rules.repeats],
        "timeout": [float(contests[0].training.options.budget.timeout or 0)],
        "recipe": [],
    }
    for contest in contests:
        for name, digest in fingerprint(contest.training, contest.control).items():
            parts.setdefault(name, []).append(digest)
        parts["recipe"] += [
            (entry.name, entry.recipe and describe_recipe(entry.recipe)) for entry in contest.entries
        ]
    return {name: hashlib.sha256(repr(values).encode()).hexdigest()[:12] for name, values in parts.items()}


def _place(source: Any, number: int) -> str:
    return redacted(fspath(source)) if isinstance(source, str | PathLike) else f"table {number + 1}"
