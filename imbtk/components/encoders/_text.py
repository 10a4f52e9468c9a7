"""Free text as the score of a linear model on its n-grams."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.components.base import check_number
from imbtk.components.encoders._base import Encoder
from imbtk.components.encoders._crossfit import crossfit_parts, positive_rows, rare_class_sample
from imbtk.components.encoders._linear import fit_factored
from imbtk.components.encoders._ngrams import (
    MAX_CHARACTERS,
    Counts,
    count_ngrams,
    learn_vocabulary,
    tf_idf,
    tokenised,
)
from imbtk.components.encoders._words import by_word, columns_of, token_weights

#: Of terms, and again of character n-grams. This bounds the stored model.
MAX_VOCABULARY = 100_000
#: Beyond these, the linear model learns from a sample that keeps the rare class.
_MOST_ROWS, _MOST_CHARACTERS = 100_000, 20_000_000
_CHARACTERS_AT_ONCE = 5_000_000


@dataclass(eq=False, repr=False)
class NgramEncoder(Encoder):
    """Turns columns of free text, in any script, into one number: the log-odds of a linear model.

    The model is a logistic regression on the TF-IDF of words, pairs of words and character 2- to 5-grams.
    `fit_transform` scores each row with a model that did not see it.

    Parameters
    ----------
    C : float
        The inverse of the penalty.
    n_parts : int
        The parts in which `fit_transform` cross-fits.
    random_state : int, optional

    Examples
    --------
    >>> from imbtk.encoders import NgramEncoder
    >>> texts = [["win a prize"], ["claim your prize"], ["see you at six"], ["see you soon"]]
    >>> spam, ham = NgramEncoder().fit(texts, [1, 1, 0, 0]).transform([["prizes!"], ["see you"]]).ravel()
    >>> bool(spam > ham)
    True
    """

    C: float = 1.0
    n_parts: int = 5
    random_state: Any = None
    made = "scored by a linear model on words and character n-grams"

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the linear model on all rows."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None, time: Any = None) -> np.ndarray:
        """Fit, and score each row by the other groups or, with `time`, by earlier rows."""
        texts, y, sample, (left, right) = self._fit(X, y)
        scores = np.full(len(y), np.nan, np.float32)
        for taught, encoded in crossfit_parts(y, groups, time, self.n_parts, self.random_state):
            if len(np.unique(y[sample][rows := taught[sample]])) == 2:
                weights = fit_factored(left[rows], right, y[sample][rows], self.C)
                whole = len(sample) == len(y)
                scores[encoded] = (
                    _score(left[encoded], right, weights) if whole else self._scores(texts[encoded], weights)
                )
        known = scores[~np.isnan(scores)]
        return np.nan_to_num(scores, nan=float(np.median(known)) if len(known) else 0)[:, None]

    def transform(self, X: Any) -> np.ndarray:
        """The log-odds of the later label, as if both were equally common."""
        return self._scores(_texts(self._columns(X)), self.weights_)[:, None]

    def word_weights(self, texts: np.ndarray) -> pd.DataFrame:
        """The `weight` of each `word` in each `row` and `column` of strings. With the intercept they make the score."""
        left, right = self._factors(self._counts(texts))
        added, readings, first = left @ sparse.diags_array(right @ self.weights_[:-1]), [], 0
        for i, tokens in enumerate(map(tokenised, self._readings(texts))):
            hashes = self.vocabularies_[i][0]
            end = first + len(hashes) + len(tokens.vocabulary)
            columns = self.alone_[i - 1] if i else columns_of(tokens, texts)
            readings.append((tokens, columns, token_weights(tokens, hashes, added[:, first:end])))
            first = end
        return by_word(readings)

    def _outputs(self, names: list[str]) -> list[str]:
        return [f"{', '.join(names)} (text score)"]

    def _fit(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[Any, Any]]:
        check_number("C", self.C, 1e-9)
        check_number("n_parts", self.n_parts, 2, whole=True)
        texts = _texts(self._columns(X, fitting=True))
        y, sizes = positive_rows(y, len(texts)), _sizes(texts).mean(axis=0)
        sample = rare_class_sample(
            y, min(_MOST_ROWS, int(_MOST_CHARACTERS / (1 + sizes.sum()))), self.random_state
        )
        # All columns are read as one text, so that they teach each other. A title would drown in it, and is read
        # alone too, as far as there are rare rows to learn its further weights from.
        n_rare = int(min(y.sum(), (~y).sum()))
        self.alone_ = np.flatnonzero(sizes < sizes.max() / 2)[: 2 * (n_rare >= 100)]
        self.alone_weight_ = 0.6 * n_rare / (n_rare + 300)
        counts = self._counts(texts[sample])
        self.vocabularies_ = [learn_vocabulary(each, MAX_VOCABULARY) for each in counts]
        factors = self._factors(counts)
        self.weights_ = fit_factored(*factors, y[sample], self.C)
        return texts, y, sample, factors

    def _readings(self, texts: np.ndarray) -> list[np.ndarray]:
        joined = texts[:, 0] if texts.shape[1] == 1 else np.array([" ".join(row) for row in texts], object)
        return [joined, *texts[:, self.alone_].T]

    def _counts(self, texts: np.ndarray) -> list[Counts]:
        return [count_ngrams(column) for column in self._readings(texts)]

    def _factors(self, counts: list[Counts]) -> tuple[Any, Any]:
        factors = [pair for each in zip(counts, self.vocabularies_, strict=True) for pair in tf_idf(*each)]
        lefts = [left * np.float32(1 if i < 2 else self.alone_weight_) for i, (left, _) in enumerate(factors)]
        return sparse.hstack(lefts, "csr"), sparse.block_diag([right for _, right in factors], "csr")

    def _scores(self, texts: np.ndarray, weights: np.ndarray) -> np.ndarray:
        ends = np.cumsum(_sizes(texts).sum(axis=1) + 50) // _CHARACTERS_AT_ONCE
        parts = np.split(texts, np.flatnonzero(np.diff(ends)) + 1) if len(texts) else []
        scores = [_score(*self._factors(self._counts(part)), weights) for part in parts]
        return np.concatenate([np.empty(0, np.float32), *scores])


def _score(left: Any, right: Any, weights: np.ndarray) -> np.ndarray:
    return left @ (right @ weights[:-1]) + weights[-1]


def _texts(columns: list[Any]) -> np.ndarray:
    return np.column_stack(
        [pd.Series(column, dtype=object).fillna("").map(str).to_numpy(object) for column in columns]
    )


def _sizes(texts: np.ndarray) -> np.ndarray:
    return np.minimum(np.frompyfunc(len, 1, 1)(texts).astype(np.int64), MAX_CHARACTERS)
