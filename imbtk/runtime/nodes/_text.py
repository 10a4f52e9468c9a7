"""The node that scores free text by a linear model on its n-grams, and what each word adds to that score."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.runtime.nodes._columns import Feature, look_up
from imbtk.runtime.nodes._ngrams import MAX_CHARACTERS, Counts, Tokens, count_ngrams, tf_idf, tokenised
from imbtk.runtime.nodes._one_text import ngrams_of

_CHARACTERS_AT_ONCE = 5_000_000


class TextScore(Feature, name="text_score"):
    """The inputs are read as one text. Those at the positions `alone` are also read by themselves."""

    inputs: list[Feature]
    alone: np.ndarray
    alone_weight: float
    #: One for each reading.
    vocabularies: list[list[np.ndarray]]
    #: The last is the intercept.
    weights: np.ndarray
    gives_log_odds = True

    def __call__(self, X: Any) -> Any:
        """Sums are made in double precision and then rounded, so that a row scores the same alone and in a batch."""
        columns = [each(X) for each in self.inputs]
        if isinstance(columns[0], str):
            return np.float32(self._of_row(columns))
        texts = np.column_stack(columns)
        ends = np.cumsum(text_sizes(texts).sum(axis=1) + 50) // _CHARACTERS_AT_ONCE
        parts = np.split(texts, np.flatnonzero(np.diff(ends)) + 1) if len(texts) else []
        scores = [self.of_factors(*self._precise.factors(self.counts(part))) for part in parts]
        return np.concatenate([np.empty(0), *scores], dtype=np.float32)

    @cached_property
    def _precise(self) -> "TextScore":
        types = np.int32, np.float64, np.int32, np.float64
        return self.replaced(vocabularies=[list(map(np.asarray, own, types)) for own in self.vocabularies])

    def _of_row(self, texts: list[str]) -> float:
        score, first = float(self.weights[-1]), 0
        for i, text in enumerate([" ".join(texts), *(texts[at] for at in self.alone)]):
            vocabulary, weight = self.vocabularies[i], float(np.float32(self.alone_weight)) if i else 1.0
            for (hashes, frequencies), known, idf in zip(
                ngrams_of(text), vocabulary[::2], vocabulary[1::2], strict=True
            ):
                if len(known):
                    at = np.minimum(known.searchsorted(hashes), len(known) - 1)
                    values = np.multiply(frequencies, idf[at] * (known[at] == hashes), dtype=float)
                    score += weight * (values @ self.weights[first + at]) / ((values @ values) ** 0.5 + 1e-9)
                first += len(known)
        return score

    def counts(self, texts: np.ndarray) -> list[Counts]:
        return [count_ngrams(column) for column in self._readings(texts)]

    def factors(self, counts: list[Counts]) -> tuple[Any, Any]:
        """Two sparse matrices whose product is the TF-IDF of all readings."""
        factors = [pair for each in zip(counts, self.vocabularies, strict=True) for pair in tf_idf(*each)]
        lefts = [left * np.float32(1 if i < 2 else self.alone_weight) for i, (left, _) in enumerate(factors)]
        return sparse.hstack(lefts, "csr"), sparse.block_diag([right for _, right in factors], "csr")

    def of_factors(self, left: Any, right: Any) -> np.ndarray:
        return left @ (right @ self.weights[:-1]) + self.weights[-1]

    def word_weights(self, X: Any) -> pd.DataFrame:
        """The `weight` of each `word` in each `row` and `column`. With the intercept they make the score."""
        texts = np.column_stack([each(X) for each in self.inputs])
        left, right = self.factors(self.counts(texts))
        added, readings, first = left @ sparse.diags_array(right @ self.weights[:-1]), [], 0
        for i, tokens in enumerate(map(tokenised, self._readings(texts))):
            hashes = self.vocabularies[i][0]
            end = first + len(hashes) + len(tokens.vocabulary)
            columns = np.take(self.parents, self.alone[i - 1] if i else columns_of(tokens, texts))
            readings.append((tokens, columns, token_weights(tokens, hashes, added[:, first:end])))
            first = end
        return by_word(readings)

    def _readings(self, texts: np.ndarray) -> list[np.ndarray]:
        joined = texts[:, 0] if texts.shape[1] == 1 else np.array([" ".join(row) for row in texts], object)
        return [joined, *texts[:, self.alone].T]


def text_sizes(texts: np.ndarray) -> np.ndarray:
    """How many characters of each text are read."""
    return np.minimum(np.frompyfunc(len, 1, 1)(texts).astype(np.int64), MAX_CHARACTERS)


def token_weights(tokens: Tokens, term_hashes: np.ndarray, added: Any) -> np.ndarray:
    """`added` is what each row gets from each of the `term_hashes`, and then from each of its distinct words.

    A pair of words goes half to each, and what occurs twice goes half to each place.
    """
    n, firsts = len(tokens.row), np.flatnonzero(tokens.follows)
    at = look_up(term_hashes, tokens.hashes)
    known = np.flatnonzero(at < len(term_hashes))
    terms = np.zeros(len(at))
    terms[known] = _shared(added, tokens.term_row[known], at[known])
    weights = terms[:n] + _shared(added, tokens.row, len(term_hashes) + tokens.word)
    weights[firsts] += terms[n:] / 2
    weights[firsts + 1] += terms[n:] / 2
    return weights


def _shared(added: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if not len(rows):
        return np.empty(0)
    _, which, counts = np.unique(rows * added.shape[1] + columns, return_inverse=True, return_counts=True)
    return added[rows, columns] / counts[which]


def columns_of(tokens: Tokens, texts: np.ndarray) -> np.ndarray:
    """From which column of `texts` each word of their joined rows came."""
    sizes = [
        np.bincount(own.row, np.array(own.vocabulary, object)[own.word] != "", len(texts))
        for own in map(tokenised, texts.T[:-1])
    ]
    position = np.arange(len(tokens.row)) - np.searchsorted(tokens.row, tokens.row)
    return sum(
        (position >= end[tokens.row] for end in np.cumsum(sizes, axis=0)), np.zeros(len(position), int)
    )


def by_word(readings: Sequence[tuple[Tokens, Any, np.ndarray]]) -> pd.DataFrame:
    """Each reading has its tokens, their columns and their weights."""
    frames = [
        pd.DataFrame(
            {"row": t.row, "column": column, "word": np.array(t.vocabulary, object)[t.word], "weight": weight}
        )
        for t, column, weight in readings
    ]
    words = pd.concat(frames).groupby(["row", "column", "word"], as_index=False)["weight"].sum()
    return words[words["word"] != ""]
