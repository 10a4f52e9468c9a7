"""Row hashes are stored in models, so they must never change."""

import hashlib
import struct

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.data.demo import demo_table
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Roles, from_arrays, read_training
from imbtk.data.schema._identity import add_column


def hashes(frame, options=None, **roles):
    return read_training(frame, Roles(**roles), options or ReadOptions()).rows.hashes.tolist()


def mix(z):
    z %= 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def blake(text):
    return int(hashlib.blake2b(text.encode(), digest_size=8).hexdigest(), 16)


def test_the_arithmetic_is_pinned():
    offset = 0x9E3779B97F4A7C15
    frame = pd.DataFrame(
        {
            "Amount": [1.5, 2],
            "city": ["Oslo", "Bern"],
            "gap": [None, 1],
            "on": ["1970-01-02"] * 2,
            "y": [1, 0],
        }
    )
    cells = {
        "amount": struct.unpack("<I", struct.pack("<f", 1.5))[0],
        "city": blake("oslo"),
        "gap": 0x7FC00000,
        "on": 86_400_000 + offset,
    }
    assert hashes(frame)[0] == mix(
        offset + sum(mix(cell * (blake(name) | 1)) for name, cell in cells.items())
    )
    assert hashes(frame, id="city")[0] == mix(blake("oslo") + offset)
    # The first output of SplitMix64 from the seed 0, as its authors publish it.
    assert hashes(frame.assign(n=[0, 1]), id="n", target="y")[0] == 0xE220A8397B1DCDAF


def test_identity_ignores_label_order_and_options():
    frame = demo_table(100)
    expected = hashes(frame)
    assert len(set(expected)) == 100
    assert hashes(frame.assign(fraud=frame["fraud"].to_numpy()[::-1])) == expected
    assert hashes(frame.iloc[::-1, ::-1], target="fraud") == expected[::-1]
    assert hashes(frame, drop=("amount", "channel", "new_device"), group="hour") == expected
    assert hashes(frame, ReadOptions(categorical=("hour", "payment_id"))) == expected
    assert hashes(frame.astype({"amount": "float32", "hour": float})) == expected
    assert hashes(frame.astype(str)) == expected


def test_long_ids_are_exact_in_every_type():
    ids = [2**60, 2**60 + 1, 7]
    frame = pd.DataFrame({"id": ids, "a": 1, "y": [0, 0, 1]})
    assert len(set(hashes(frame, id="id"))) == 3
    assert hashes(frame.astype(str), id="id") == hashes(frame, id="id")


def test_no_hashes_without_a_hashed_column():
    frame = demo_table(100)
    assert read_training(frame).schema.labelled(frame.drop(columns="payment_id")).rows.hashes is None


def test_sparse_equals_dense_and_context_counts():
    X, y = np.array([[0, 0], [0, 2.5], [-0.0, 0], [2.5, 0]]), [0, 0, 0, 1]
    dense = from_arrays(X, y).rows.hashes
    assert dense.tolist() == from_arrays(sparse.csr_array(X), y).rows.hashes.tolist()
    assert dense[0] == dense[2] and dense[1] != dense[3]
    assert len(set(from_arrays(X, y, groups=list("aabb")).rows.hashes)) == 4
    assert len(set(from_arrays(X, y, time=[0, 0, 1, 1]).rows.hashes)) == 4


def test_a_long_column_is_hashed_as_its_pieces_are():
    """A long one goes through compiled code."""
    cells = np.random.default_rng(0).integers(2**64, size=60_000, dtype=np.uint64)
    whole, pieces = np.ones((2, len(cells)), np.uint64)
    add_column(whole, "amount", cells)
    for rows in (slice(30_000), slice(30_000, None)):
        add_column(pieces[rows], "amount", cells[rows])
    np.testing.assert_array_equal(whole, pieces)
