"""Text as sparse counts of hashed n-grams. Stored models hold these hashes, so the rules here never change."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

N_HASHES = 2**22
#: Scripts that put no space between words. Each of their characters counts as a word, and pairs of words do the rest.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_ALONE = rf"([{_UNSPACED}]|[^\pL\pN\pM\s])"
#: Characters after the first so many are not read.
MAX_CHARACTERS = 20_000
LONGEST_WORD = 40
#: The fewest and the most characters in an n-gram.
GRAM_RANGE = 2, 5


class Counts(NamedTuple):
    """One column of text. Its character n-grams are `words @ grams`, which would be ten times as large."""

    #: (rows, hashes): words and pairs of words.
    terms: Any
    #: (rows, distinct words) and (distinct words, hashes).
    words: Any
    grams: Any


class Tokens(NamedTuple):
    """The words of one column of text, end to end."""

    #: Each word's row, and its place in `vocabulary`.
    row: np.ndarray
    word: np.ndarray
    vocabulary: list[str]
    #: Whether the next word is in the same row, so that the two make a pair.
    follows: np.ndarray
    #: The words and then the pairs: their rows and their hashes.
    term_row: np.ndarray
    hashes: np.ndarray


def spaced(texts: pa.Array) -> pa.Array:
    """Put the texts in lower case, with spaces around each character that counts as a word by itself."""
    return pc.replace_substring_regex(pc.utf8_lower(texts), _ALONE, r" \1 ")


def pair_hashes(single: np.ndarray) -> np.ndarray:
    """The hash of each word together with the next, from their own hashes."""
    return single[:-1] * np.uint32(2654435761) + (single[1:] >> np.uint32(7))


def tokenised(texts: np.ndarray) -> Tokens:
    from sklearn.utils import murmurhash3_32  # a model without text does not wait for scikit-learn

    cut = pc.utf8_slice_codeunits(pa.array(texts, pa.large_string()), 0, MAX_CHARACTERS)
    split = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(spaced(pc.utf8_normalize(cut, "NFKC"))))
    tokens = pc.utf8_slice_codeunits(pc.list_flatten(split), 0, LONGEST_WORD)
    # In order, so that a row's sums come out the same whatever rows are beside it.
    distinct = pc.unique(tokens).sort()
    row, word = pc.list_parent_indices(split).to_numpy(), pc.index_in(tokens, distinct).to_numpy()
    vocabulary = distinct.to_pylist()

    single = np.array([murmurhash3_32(text, positive=True) for text in vocabulary], np.uint32)[word]
    follows = row[1:] == row[:-1]
    hashes = np.concatenate([single, pair_hashes(single)[follows]]) % N_HASHES
    return Tokens(row, word, vocabulary, follows, np.concatenate([row, row[1:][follows]]), hashes)


def count_ngrams(texts: np.ndarray) -> Counts:
    """Count the words, pairs of words and character n-grams of each text. A count c is held as 1 + ln c."""
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(
        analyzer="char_wb", ngram_range=GRAM_RANGE, n_features=N_HASHES, dtype=np.float32
    )
    hasher.set_params(lowercase=False, norm=None, alternate_sign=False)
    row, word, vocabulary, _, term_row, hashes = tokenised(texts)
    terms = _counted(term_row, hashes, (len(texts), N_HASHES))
    grams = hasher.transform(vocabulary) if len(vocabulary) else (0, N_HASHES)
    words = _counted(row, word, (len(texts), len(vocabulary)))
    return Counts(terms, words, sparse.csr_array(grams, dtype=np.float32))


def _counted(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Any:
    cells = rows.astype(np.int32), columns.astype(np.int32)
    counts = sparse.csr_array((np.ones(len(rows), np.float32), cells), shape)
    counts.data = 1 + np.log(counts.data)
    return counts


def learn_vocabulary(counts: Counts, most: int) -> list[np.ndarray]:
    """The commonest hashes that are in two rows or more, and their inverse frequencies: of terms, then of n-grams."""
    n_rows, vocabulary = counts.terms.shape[0], []
    used = np.unique(counts.grams.indices)
    in_rows: Any = sum(
        np.bincount(part.indices, minlength=len(used))
        for part in _products(counts.words, _only(counts.grams, used))
    )
    for hashes, frequency in (np.unique(counts.terms.indices, return_counts=True), (used, in_rows)):
        kept = np.sort(np.argsort(-frequency, kind="stable")[: min(most, np.sum(frequency > 1))])
        vocabulary += [hashes[kept], (1 + np.log((1 + n_rows) / (1 + frequency[kept]))).astype(np.float32)]
    return vocabulary


def tf_idf(counts: Counts, vocabulary: Sequence[np.ndarray]) -> list[tuple[Any, Any]]:
    """The terms, then the character n-grams, each as two factors whose product has rows of unit length."""
    term_hashes, term_idf, gram_hashes, gram_idf = vocabulary
    terms, grams = _only(counts.terms, term_hashes), _only(counts.grams, gram_hashes)
    terms.data, grams.data = terms.data * term_idf[terms.indices], grams.data * gram_idf[grams.indices]
    lengths = np.concatenate([_lengths(part) for part in _products(counts.words, grams)])
    return [
        (sparse.diags_array(1 / _lengths(terms)) @ terms, sparse.eye_array(terms.shape[1], dtype=np.float32)),
        (sparse.diags_array(1 / lengths) @ counts.words, grams),
    ]


def _only(matrix: Any, hashes: np.ndarray) -> Any:
    """The columns of these sorted hashes. SciPy's own indexing takes time for every possible hash."""
    at = np.searchsorted(hashes, matrix.indices).astype(np.int32)
    found = np.append(hashes, -1)[at] == matrix.indices
    starts = np.append(0, np.cumsum(found))[matrix.indptr].astype(np.int32)
    return sparse.csr_array((matrix.data[found], at[found], starts), (matrix.shape[0], len(hashes)))


def _products(words: Any, grams: Any) -> Iterator[Any]:
    return (words[start : start + 2000] @ grams for start in range(0, words.shape[0], 2000))


def _lengths(matrix: Any) -> np.ndarray:
    squares = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
    return np.sqrt(squares.sum(axis=1)) + np.float32(1e-9)
