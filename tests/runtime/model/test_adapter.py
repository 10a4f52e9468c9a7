import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from imbtk.errors import InputError
from imbtk.runtime.nodes import MatrixPreprocessor

nan = np.nan
ALL = {"missing", "sparse", "categories", "unscaled"}
CODES = [0, 2]
X = np.array([[5, 1, 0], [5, 2, 0], [2, nan, 0], [7, 9, 1]], np.float32)


def test_nothing_to_do_returns_x():
    numbers = np.ones((3, 2), np.float32)
    preprocessor = MatrixPreprocessor({"unscaled"}).fit(numbers)
    assert preprocessor.transform(numbers) is numbers
    assert preprocessor.transform(np.array([[nan, 4]])).tolist() == [[1, 4]]


def test_impute_and_one_hot():
    preprocessor = MatrixPreprocessor({"unscaled"}, CODES).fit(X)
    assert preprocessor.transform(X).tolist() == [
        [1, 0, 1, 0, 0, 0],
        [2, 0, 1, 0, 0, 0],
        [2, 1, 0, 1, 0, 0],
        [9, 0, 0, 0, 1, 1],
    ]


def test_codes_are_ranked_and_not_scaled():
    preprocessor = MatrixPreprocessor({"missing", "categories"}, CODES).fit(X)
    out = preprocessor.transform(X)
    assert (preprocessor.categorical_, out[:, 0].tolist()) == ([0, 2], [0, 0, 1, 2])
    np.testing.assert_allclose(out[:, 1], np.array([-3, -2, nan, 5]) / np.sqrt(38 / 3), rtol=1e-6)


@given(st.sets(st.sampled_from(sorted(ALL))), st.integers(0, 99), st.sampled_from([1, 2, 5, 150]))
def test_state_snap_and_unseen_levels(accepts, seed, n_levels):
    rng = np.random.default_rng(seed)
    rows = np.column_stack(
        [rng.integers(n_levels, size=300), rng.normal(size=300), rng.integers(2, size=300)]
    )
    rows[rng.random(rows.shape) < 0.1 * (seed % 2)] = nan
    preprocessor = MatrixPreprocessor.from_state(MatrixPreprocessor(accepts, CODES).fit(rows).to_state())
    out = preprocessor.transform(rows)
    assert out.dtype == np.float32 and out.shape[1] <= 70
    np.testing.assert_array_equal(preprocessor.snap(out), out)
    np.testing.assert_array_equal(
        preprocessor.transform([[999, 0, 0]]), preprocessor.transform([[nan, 0, 0]])
    )
    spaced = rows * [3, 1, 1]
    np.testing.assert_array_equal(MatrixPreprocessor(accepts, CODES).fit(spaced).transform(spaced), out)
    blend = out + rng.random((300, 1), np.float32) * (out[::-1] - out)
    snapped, number = preprocessor.snap(blend), int("categories" in accepts)
    np.testing.assert_array_equal(snapped[:, number], blend[:, number])
    for column in set(range(out.shape[1])) - {number}:
        values = snapped[:, column]
        assert np.isin(values[~np.isnan(values)], out[:, column]).all()


def test_sparse():
    matrix = sparse.csr_matrix(np.array([[0, 4], [nan, -8], [2, 0]], np.float32))
    assert MatrixPreprocessor(ALL).fit(matrix).transform(matrix) is matrix
    out = MatrixPreprocessor({"sparse"}).fit(matrix).transform(matrix)
    assert out.toarray().tolist() == [[0, 0.5, 0], [0, -1, 1], [1, 0, 0]]
    assert isinstance(MatrixPreprocessor(set()).fit(matrix).transform(matrix), np.ndarray)
    with pytest.raises(InputError, match=r"7\.5 GiB"):
        MatrixPreprocessor(set()).fit(sparse.eye(20_000, 100_000, format="csr"))
