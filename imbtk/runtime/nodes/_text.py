"""The node that scores free text by a linear model on its n-grams."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.runtime.nodes._columns import Feature
from imbtk.runtime.nodes._ngrams import MAX_CHARACTERS, Counts, count_ngrams, tf_idf, tokenised
from imbtk.runtime.nodes._words import by_word, columns_of, token_weights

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

    def __call__(self, X: Any) -> np.ndarray:
        texts = self._texts(X)
        ends = np.cumsum(text_sizes(texts).sum(axis=1) + 50) // _CHARACTERS_AT_ONCE
        parts = np.split(texts, np.flatnonzero(np.diff(ends)) + 1) if len(texts) else []
        scores = [self.of_factors(*self.factors(self.counts(part))) for part in parts]
        return np.concatenate([np.empty(0, np.float32), *scores])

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
        texts = self._texts(X)
        left, right = self.factors(self.counts(texts))
        added, readings, first = left @ sparse.diags_array(right @ self.weights[:-1]), [], 0
        for i, tokens in enumerate(map(tokenised, self._readings(texts))):
            hashes = self.vocabularies[i][0]
            end = first + len(hashes) + len(tokens.vocabulary)
            columns = np.take(self.parents, self.alone[i - 1] if i else columns_of(tokens, texts))
            readings.append((tokens, columns, token_weights(tokens, hashes, added[:, first:end])))
            first = end
        return by_word(readings)

    def _texts(self, X: Any) -> np.ndarray:
        return np.column_stack([each(X) for each in self.inputs])

    def _readings(self, texts: np.ndarray) -> list[np.ndarray]:
        joined = texts[:, 0] if texts.shape[1] == 1 else np.array([" ".join(row) for row in texts], object)
        return [joined, *texts[:, self.alone].T]


def text_sizes(texts: np.ndarray) -> np.ndarray:
    """How many characters of each text are read."""
    return np.minimum(np.frompyfunc(len, 1, 1)(texts).astype(np.int64), MAX_CHARACTERS)
