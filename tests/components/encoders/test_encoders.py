"""Each built-in encoder, by itself."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import imbtk
from imbtk.components.encoders._crossfit import crossfit_parts
from imbtk.components.encoders._linear import fit_factored
from imbtk.components.encoders._target import prior_strength
from imbtk.data.schema import from_arrays
from imbtk.encoders import NgramEncoder, RecentringEncoder, TargetRateEncoder
from imbtk.runtime.nodes._ngrams import count_ngrams, learn_vocabulary, tf_idf


def test_lift_and_frequency_by_hand():
    # Rate 1/4. Pairs within a: (1² - 1.25) / 4; within b: (1² - 0.25) / 4. The correlation is 0.125 / 6 / 0.1875 = 1/9.
    X, y = np.array([["a"] * 4 + ["b"] * 4]).T, [1, 1, 0, 0, 0, 0, 0, 0]
    shrunk = np.array([2 + 8 / 4, 0 + 8 / 4]) / (4 + 8)
    expected = [
        [np.log(shrunk[0] * 4), np.log(5)],
        [np.log(shrunk[1] * 4), np.log(5)],
        [0, 0],
        [0, np.log(5)],
    ]
    assert_allclose(
        TargetRateEncoder().fit(X, y).transform([["a"], ["b"], ["new"], [None]]), expected, rtol=1e-6
    )


@pytest.mark.parametrize(("rate", "strength"), [(0.001, 500), (0.2, 10)])
def test_the_prior_is_recovered_for_a_class_of_any_rarity(rate, strength):
    rng = np.random.default_rng(0)
    level, rates = rng.integers(1000, size=1_000_000), rng.beta(rate * strength, (1 - rate) * strength, 1000)
    assert prior_strength(level, rng.random(len(level)) < rates[level]) == pytest.approx(strength, rel=0.3)


@given(st.integers(0, 99), st.booleans(), st.booleans())
def test_no_row_is_taught_by_itself_its_group_or_a_later_row(seed, grouped, timed):
    rng = np.random.default_rng(seed)
    y, groups, time = rng.random(80) < 0.3, rng.integers(25, size=80), rng.integers(30, size=80)
    parts = list(crossfit_parts(y, groups if grouped else None, time if timed else None, 5, seed))
    assert (sum(encoded for _, encoded in parts) == 1).all() and any(taught.any() for taught, _ in parts)
    for taught, encoded in parts:
        assert not (taught & encoded).any()
        assert not grouped or not set(groups[taught]) & set(groups[encoded])
        assert not timed or time[taught].max(initial=-1) < time[encoded].min()


@pytest.mark.parametrize("encoder", [TargetRateEncoder, NgramEncoder])
def test_a_code_that_names_the_group_tells_nothing_under_groups(encoder):
    groups = np.arange(1200) // 4
    X, y = np.char.mod("patient%d", groups)[:, None], (np.random.default_rng(0).random(300) < 0.3)[groups]
    assert roc_auc_score(y, encoder(random_state=0).fit_transform(X, y)[:, 0]) > 0.9
    assert roc_auc_score(
        y, encoder(random_state=0).fit_transform(X, y, groups=groups)[:, 0]
    ) == pytest.approx(0.5, abs=0.1)


def test_character_ngrams_equal_scikit_learns():
    texts = np.array(
        ["red dress fits well", "a dress that fits badly", "well made", "badly made red top"], object
    )
    counts = count_ngrams(texts)
    left, right = tf_idf(counts, learn_vocabulary(counts, 1000))[1]
    theirs = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2).fit_transform(texts)
    assert_allclose((left @ right @ right.T @ left.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-6)


def test_the_linear_model_equals_scikit_learns_on_the_rescaled_product():
    rng = np.random.default_rng(0)
    left, right = (
        sparse.random_array(shape, density=0.3, format="csr", dtype=np.float32, rng=rng)
        for shape in ((200, 12), (12, 20))
    )
    X, y = (left @ right).toarray(), rng.random(200) < 0.3
    p, q = X[y].sum(axis=0) + 0.1, X[~y].sum(axis=0) + 0.1
    scale = np.sqrt(np.abs(np.log(p / p.sum() * q.sum() / q)))
    theirs = LogisticRegression(C=2, class_weight="balanced", tol=1e-8).fit(X * scale, y)
    assert_allclose(
        fit_factored(left, right, y, 2), [*theirs.coef_[0] * scale, *theirs.intercept_], atol=2e-3
    )


ALPHABETS = {
    "latin": ("abcdefghijklmnopqrstuvw", " "),
    "cyrillic": ("абвгдежзиклмнопрстуфхцч", " "),
    "arabic": ("ابتثجحخدذرزسشصضطظعغفقكل", " "),
    "chinese": ("的一是在不了有和人这中大为上个国我以要他时来用们生到作地于出就分对成会", ""),
    "thai": ("กขคงจฉชซญดตถทธนบปผพฟภมยรลวศสหอ", ""),
}


@pytest.mark.parametrize("script", ALPHABETS)
def test_text_is_recognised_and_learned_in_any_script(script):
    (letters, space), rng = ALPHABETS[script], np.random.default_rng(0)
    words, y = (
        ["".join(rng.choice(list(letters), 4 if space else 2)) for _ in range(80)],
        rng.random(400) < 0.2,
    )
    X = pd.DataFrame(
        {"note": [space.join(rng.permutation([*rng.choice(words[2:], 7), words[label * 1]])) for label in y]}
    )
    assert from_arrays(X, y).schema.describe()[0]["read_as"] == "free text"
    assert roc_auc_score(y, NgramEncoder(random_state=0).fit_transform(X, y)) > 0.97


@given(
    st.lists(
        st.text(max_size=12) | st.sampled_from(["gift cards", "paid as usual", "", None]),
        min_size=1,
        max_size=6,
    )
)
def test_a_text_has_one_score_alone_and_in_a_batch(scorer, texts):
    X = np.array(texts, object)[:, None]
    assert_array_equal(scorer.transform(X), np.vstack([scorer.transform(row[None]) for row in X]))


@pytest.fixture(scope="module")
def scorer():
    table = imbtk.demo_table(300, raw=True)
    return NgramEncoder().fit(table[["note"]].to_numpy(), table["fraud"])


def test_a_large_table_teaches_through_a_sample_and_a_bounded_vocabulary(monkeypatch):
    monkeypatch.setattr("imbtk.components.encoders._text._MOST_ROWS", 400)
    monkeypatch.setattr("imbtk.components.encoders._text.MAX_VOCABULARY", 200)
    table, encoder = imbtk.demo_table(3000, raw=True), NgramEncoder(random_state=0)
    assert 0.58 < roc_auc_score(table["fraud"], encoder.fit_transform(table[["note"]], table["fraud"])) < 0.7
    assert len(encoder.weights_) <= 401


def test_far_apart_ranges_keep_their_neighbours_apart():
    X = np.concatenate([100_000_000 + np.arange(60), 900_000_000 + np.arange(60)])[:, None]
    assert (np.diff(RecentringEncoder().fit_transform(X).astype(np.float32).ravel()) > 0).all()
    assert RecentringEncoder().takes(np.column_stack([X, X % 100])).tolist() == [True, False]


def test_an_encoder_works_in_a_pipeline_and_names_its_columns():
    table = imbtk.demo_table(raw=True)
    pipeline = make_pipeline(TargetRateEncoder(random_state=0), LogisticRegression()).set_output(
        transform="pandas"
    )
    pipeline.fit(table[["terminal"]], table["fraud"])
    assert list(pipeline[-1].feature_names_in_) == ["terminal (lift)", "terminal (frequency)"]
