"""One text is read without scikit-learn, and gets the score that it gets in a batch."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.utils import murmurhash3_32

from imbtk.encoders import NgramEncoder
from imbtk.runtime.nodes._ngrams import count_ngrams
from imbtk.runtime.nodes._one_text import _hash, ngrams_of

ODD = ["", " ", "İSTANBUL ΟΔΟΣ ﬁn", "a\x1cb\x85c\xa0d\u200be\x0bf", "日本語のテキスト, ไทย"]
ODD += ["e\u0301 é ½!!", "x" * 50 + " y y y"]


@given(st.text())
def test_the_hash_is_scikit_learns(text):
    assert _hash(text) == murmurhash3_32(text, positive=True)


@settings(max_examples=25)
@given(st.text())
@example(" ".join(ODD))
@example("".join(map(chr, range(0x3100))))
@example("word " * 5000)
@example("")
def test_the_ngrams_are_those_of_a_batch(text):
    counts = count_ngrams(np.array([text], object))
    grams = counts.words.astype(float) @ counts.grams
    for (hashes, frequencies), matrix in zip(ngrams_of(text), (counts.terms, grams), strict=True):
        assert sorted(hashes) == sorted(matrix.indices)
        np.testing.assert_allclose(frequencies[np.argsort(hashes)], matrix.data[np.argsort(matrix.indices)])


def test_a_title_and_a_body_score_to_the_same_digits():
    rng = np.random.default_rng(0)
    words = np.array(
        [*ODD, *["win", "a", "prize", "now", "see", "you", "at", "six", "soon", "claim", "your"]], object
    )
    texts = np.array([[" ".join(rng.choice(words, n)) for n in (2, 15)] for _ in range(300)], object)
    node = NgramEncoder().fit(texts, np.arange(300) % 2)._node()
    assert node.alone.tolist() == [0]
    np.testing.assert_array_equal([node(list(row)) for row in texts], node(texts.T))
