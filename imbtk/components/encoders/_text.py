"""Free text as the score of a linear model on its n-grams."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from imbtk.components.base import check_number
from imbtk.components.encoders._base import Encoder
from imbtk.components.encoders._crossfit import crossfit_parts, positive_rows, rare_class_sample
from imbtk.components.encoders._linear import fit_factored
from imbtk.runtime.nodes import Feature, Input, TextScore, learn_vocabulary, text_sizes

#: Of terms, and again of character n-grams. This bounds the stored model.
MAX_VOCABULARY = 100_000
#: Beyond these, the linear model learns from a sample that keeps the rare class.
_MOST_ROWS, _MOST_CHARACTERS = 100_000, 20_000_000


@dataclass(eq=False, repr=False)
class NgramEncoder(Encoder):
    """Encode columns of free text, in any script, as one number: the log-odds of a linear model.

    The model is a logistic regression on the TF-IDF of words, pairs of words and character 2- to 5-grams.
    `fit_transform` scores each row with a model that did not see it.

    Parameters
    ----------
    C : float
        The inverse of the strength of regularisation, as in scikit-learn's `LogisticRegression`.
    n_parts : int
        The number of folds in which `fit_transform` encodes rows from the other rows.
    random_state : int, optional
        The seed with which those folds are drawn.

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
    made = "was scored by a linear model on words and character n-grams"

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the linear model on all rows."""
        self._fit(X, y)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, groups: Any = None, time: Any = None, known: Any = None
    ) -> np.ndarray:
        """Fit, and encode each row without its own label.

        With `groups`, a row is encoded from other groups, and with `time` from earlier rows. `known` gives the time
        at which each label became known, and later labels are then not used.
        """
        texts, y, sample, (left, right) = self._fit(X, y)
        scores = np.full(len(y), np.nan, np.float32)
        for taught, encoded in crossfit_parts(y, groups, time, self.n_parts, self.random_state, known):
            if len(np.unique(y[sample][rows := taught[sample]])) == 2:
                part = self._node().replaced(weights=fit_factored(left[rows], right, y[sample][rows], self.C))
                whole = len(sample) == len(y)
                scores[encoded] = part.of_factors(left[encoded], right) if whole else part(texts[encoded].T)
        given = scores[~np.isnan(scores)]
        return np.nan_to_num(scores, nan=float(np.median(given)) if len(given) else 0)[:, None]

    def word_weights(self, texts: np.ndarray) -> pd.DataFrame:
        """Return the `weight` of each `word` in each `row` and `column`. With the intercept, they sum to the score."""
        return self._node().word_weights(texts.T)

    def to_nodes(self, inputs: list[Feature]) -> list[Feature]:
        return [self._node().replaced(inputs=inputs)]

    def _node(self) -> TextScore:
        inputs: list[Feature] = [Input(j) for j in range(self.n_features_in_)]
        return TextScore(inputs, self.alone_, self.alone_weight_, self.vocabularies_, self.weights_)

    def _values(self, column: Any) -> np.ndarray:
        return pd.Series(column, dtype=object).fillna("").map(str).to_numpy(object)

    def _outputs(self, names: list[str]) -> list[str]:
        return [f"{', '.join(names)} (text score)"]

    def _fit(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[Any, Any]]:
        check_number("C", self.C, 1e-9)
        check_number("n_parts", self.n_parts, 2, whole=True)
        texts = np.column_stack([self._values(column) for column in self._columns(X, fitting=True)])
        y, sizes = positive_rows(y, len(texts)), text_sizes(texts).mean(axis=0)
        sample = rare_class_sample(
            y, min(_MOST_ROWS, int(_MOST_CHARACTERS / (1 + sizes.sum()))), self.random_state
        )
        # All columns are read as one text, so that they teach each other. A title would drown in it, and is read
        # alone too, as far as there are rare rows to learn its further weights from.
        n_rare = int(min(y.sum(), (~y).sum()))
        self.alone_ = np.flatnonzero(sizes < sizes.max() / 2)[: 2 * (n_rare >= 100)]
        self.alone_weight_ = 0.6 * n_rare / (n_rare + 300)
        self.vocabularies_: list[Any] = []
        self.weights_ = np.empty(0)
        counts = self._node().counts(texts[sample])
        self.vocabularies_ = [learn_vocabulary(each, MAX_VOCABULARY) for each in counts]
        factors = self._node().factors(counts)
        self.weights_ = fit_factored(*factors, y[sample], self.C)
        return texts, y, sample, factors
