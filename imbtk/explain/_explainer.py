"""Effects as tables: all of them, or the largest few with the values behind them."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.cells import spelling, tidy
from imbtk.data.io import GIB, Table
from imbtk.data.schema import Columns
from imbtk.explain._attribution import Attribution
from imbtk.explain._classes import ClassAttribution
from imbtk.runtime.model import Model
from imbtk.runtime.nodes import calibrated

_MOST_WORDS = 5
_LONGEST_VALUE = 200
#: A history column's value is rounded to so many decimals. The user's own values are shown as they were written.
_DECIMALS = 4


class Explainer:
    """Explains one model's probabilities."""

    def __init__(self, model: Model) -> None:
        self.schema, background = model.schema, model.background
        self.attribution: Attribution | ClassAttribution = (
            ClassAttribution(model, background)
            if background and "members" in background
            else Attribution(calibrated(model.scorer, model.calibration), model.schema, background)
        )

    def effects(self, X: Columns) -> pd.DataFrame:
        """A column for each input, then the baseline."""
        inputs = self.schema.inputs
        if X.sparse and 8 * len(X) * len(inputs) > 2 * GIB:
            raise InputError(
                f"The effects of {len(inputs):,} columns on {len(X):,} rows would take over 2 GiB. "
                "Explain fewer rows at a time, or ask for the largest with `reasons=`."
            )
        values = np.empty((len(X), len(inputs) + 1))
        values[:, -1] = self.attribution.baselines(X)
        for rows, effects, _ in self.attribution.pieces(X):
            values[rows, :-1] = effects
        name = "baseline"
        while name in inputs:
            name += "_"
        return pd.DataFrame(values, columns=[*inputs, name], copy=False)

    def reasons(
        self, X: Columns, table: Table, n: int, advance: Callable[[int], None] | None = None
    ) -> pd.DataFrame:
        """The n columns that raise each row's probability most, and blanks where fewer raise it.

        `table` holds the same rows as they were written. `advance` is called with each number of newly finished rows.
        """
        names = np.array(self.schema.inputs, object)
        made = {column.name for column in self.schema.columns if column.derived}
        columns, values = np.full((2, len(X), n), None, object)
        sizes = np.full((len(X), n), np.nan)
        for rows, effects, words in self.attribution.pieces(X):
            largest = np.argsort(-effects, axis=1, kind="stable")[:, :n]
            row, rank = np.nonzero(np.take_along_axis(effects, largest, axis=1) > 0)
            place, at = largest[row, rank], (rows.start + row, rank)
            columns[at], sizes[at] = names[place], effects[row, place]
            heaviest = {} if words is None else _heaviest(words)
            written = [
                round(float(value), _DECIMALS)
                if name in made and isinstance(value, float | np.floating)
                else value
                for name, value in zip(
                    names[place], self.schema.cells(table, rows.start + row, place), strict=True
                )
            ]
            values[at] = [
                _text(_as_written(heaviest[key], spelling(value)) if key in heaviest else value)
                for key, value in zip(zip(row.tolist(), place.tolist(), strict=True), written, strict=True)
            ]
            if advance:
                advance(len(effects))
        frame = {}
        for i in range(n):
            frame[f"reason_{i + 1}"] = pd.Series(columns[:, i], dtype="str")
            frame[f"reason_{i + 1}_value"] = pd.Series(values[:, i], dtype="str")
            frame[f"reason_{i + 1}_effect"] = pd.Series(sizes[:, i])
        return pd.DataFrame(frame)


def _heaviest(words: pd.DataFrame) -> dict[tuple[int, int], list[str]]:
    """By row and column, the words that raise the score most."""
    raising = words[words["weight"] > 0].sort_values("weight", ascending=False, kind="stable")
    found: dict[tuple[int, int], list[str]] = {}
    first = raising.groupby(["row", "column"]).head(_MOST_WORDS)
    for row, column, word in zip(*(first[name].tolist() for name in ("row", "column", "word")), strict=True):
        found.setdefault((row, column), []).append(word)
    return found


def _as_written(words: list[str], text: str) -> str:
    """Normalised words, each as the text first spells it."""
    whole, parts, part_of = text.casefold(), list(text), np.arange(len(text))
    if len(whole) != len(text) or not unicodedata.is_normalized("NFKC", text):
        # A character is normalised together with the accents that follow it.
        starts = [at for at, c in enumerate(text) if not at or not unicodedata.combining(tidy(c)[:1] or " ")]
        parts = [text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
        normal = [unicodedata.normalize("NFKC", part).casefold() for part in parts]
        whole, part_of = "".join(normal), np.repeat(np.arange(len(parts)), [*map(len, normal)])

    def written(word: str) -> str:
        pattern = re.escape(word.casefold())
        found = re.search(rf"(?<![^\W_]){pattern}(?![^\W_])", whole) or re.search(pattern, whole)
        return "".join(parts[part_of[found.start()] : part_of[found.end() - 1] + 1]) if found else word

    return ", ".join(dict.fromkeys(map(written, words)))


def _text(value: object) -> str | None:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    text = spelling(value).encode(errors="replace").decode()
    return text[: _LONGEST_VALUE - 1] + "…" if len(text) > _LONGEST_VALUE else text or None
