"""Tells free text from ids and categories."""

import re
from collections import Counter
from collections.abc import Sequence
from string import punctuation
from typing import Any

import pandas as pd

from imbtk.data.cells import texts

#: Two characters of a script without spaces count as a word.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{1,2}")
_CODE = re.compile(r"[A-Za-z]{1,3}-?\d[\w.]*")
_SAMPLE_ROWS, _FEWEST_VALUES = 1000, 20


def is_free_text(values: pd.Series) -> bool:
    """Whether the cells are phrases that seldom recur, made of words that do."""
    sample = [text[:500] for text in texts(values[:: 1 + len(values) // _SAMPLE_ROWS]) if text]
    n_distinct = len(set(sample))
    if n_distinct < _FEWEST_VALUES:
        return False
    words = Counter(word for text in set(sample) for word in _words(text))
    length, recurring = words.total() / n_distinct, sum(count for count in words.values() if count > 1)
    # Short phrases that recur often are better read as categories. Long ones may recur more often.
    is_varied = n_distinct >= len(sample) * (0.5 if length < 6 else 0.1)
    return length >= 2.5 and is_varied and recurring > 0.1 * words.total()


def _words(text: str) -> list[str]:
    spaced = (w for w in text.casefold().split() if not (w.isascii() and any(map(str.isdigit, w))))
    return [part for word in spaced for part in _UNSPACED.findall(word) or [word.strip(punctuation)] if part]


def has_lettered_codes(words: Sequence[Any]) -> bool:
    """Whether the words in a column of numbers are like V57 and E888, so that its numbers are categories too."""
    return len(words) > 1 and all(isinstance(word, str) and _CODE.fullmatch(word.strip()) for word in words)
