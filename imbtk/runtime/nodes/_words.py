"""What each word of a text adds to a linear model on its n-grams."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from imbtk.runtime.nodes._columns import look_up
from imbtk.runtime.nodes._ngrams import Tokens, tokenised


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
