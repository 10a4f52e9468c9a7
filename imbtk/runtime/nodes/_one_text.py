"""The n-grams of a single text, by the rules of `_ngrams`, but without sparse matrices or scikit-learn."""

from collections import Counter
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imbtk.runtime.nodes._ngrams import (
    GRAM_RANGE,
    LONGEST_WORD,
    MAX_CHARACTERS,
    N_HASHES,
    pair_hashes,
    spaced,
)

#: What stands for each character that has been met. Arrow is asked, since Python's Unicode rules differ from its own.
_SPACED: dict[int, str] = {}
_WORD_MASK = 2**32 - 1


def ngrams_of(text: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """The distinct hashes with their frequencies: of the words and their pairs, and then of the character n-grams."""
    words = _words(text[:MAX_CHARACTERS])
    single = np.array([_hash(word) for word in words], np.uint32)
    terms = Counter((np.concatenate([single, pair_hashes(single)]) % N_HASHES).tolist())
    counts = Counter(words)
    grams = [_gram_hashes(word) for word in counts]
    hashes, which = np.unique(np.concatenate(grams), return_inverse=True)
    frequencies = np.bincount(which, _frequencies(counts).repeat([len(own) for own in grams]))
    return [(np.array(list(terms), np.int32), _frequencies(terms)), (hashes, frequencies)]


def _frequencies(counts: Counter) -> np.ndarray:
    return 1 + np.log(np.array(list(counts.values()), np.float32))


def _words(text: str) -> list[str]:
    if not text.isascii():
        text = pc.utf8_normalize(pa.scalar(text), "NFKC").as_py()
    if new := [character for character in set(text) if ord(character) not in _SPACED]:
        parts = pc.utf8_split_whitespace(spaced(pa.array(new))).to_pylist()
        _SPACED.update(zip(map(ord, new), map(" ".join, parts), strict=True))
    return [word[:LONGEST_WORD] for word in text.translate(_SPACED).split(" ") if word] or [""]


@lru_cache(2**16)
def _gram_hashes(word: str) -> np.ndarray:
    """As scikit-learn's `HashingVectorizer` does, it pads the word with spaces, and reads a hash as a signed number."""
    padded, sizes = f" {word} ", range(GRAM_RANGE[0], GRAM_RANGE[1] + 1) if word else ()
    hashes = [_hash(padded[at : at + size]) for size in sizes for at in range(len(padded) - size + 1)]
    return np.array([min(own, 2**32 - own) % N_HASHES for own in hashes], np.int32)


@lru_cache(2**16)
def _hash(text: str) -> int:
    """MurmurHash3 of 32 bits, with the seed 0."""
    data, state = text.encode(), 0
    for at in range(0, len(data), 4):
        block = int.from_bytes(data[at : at + 4], "little") * 0xCC9E2D51 & _WORD_MASK
        state ^= (block << 15 | block >> 17) * 0x1B873593 & _WORD_MASK
        if at + 4 <= len(data):
            state = (state << 13 | state >> 19) * 5 + 0xE6546B64 & _WORD_MASK
    state ^= len(data)
    state = (state ^ state >> 16) * 0x85EBCA6B & _WORD_MASK
    state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD_MASK
    return state ^ state >> 16
