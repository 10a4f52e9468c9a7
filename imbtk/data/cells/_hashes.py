"""64-bit hashes of text. Stored models hold these hashes, so they must never change."""

import hashlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtk.data.cells._text import BOOLEANS, MISSING_MARKS

# Text with a letter that no number has, and whose `key` is just its lower case.
_PLAIN_WORDS = r"^(?:[!-~]+ )*[!-~]*[a-df-z](?:(?: ?[!-~])* ?[!-\-/-~])?$"
_INFINITIES = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")]
_NOT_WORDS = pa.array(sorted({*MISSING_MARKS, *BOOLEANS, *_INFINITIES}))
_WORDS_AT_ONCE = 2**13


def text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest())


def word_hashes(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the rows that hold plain words, such as ids, and the `text_hash` of each such word's key."""
    text = pc.ascii_lower(pa.array(column.array))
    plain = pc.and_not(pc.match_substring_regex(text, _PLAIN_WORDS), pc.is_in(text, value_set=_NOT_WORDS))
    plain = plain.fill_null(False)
    words, digests = text.filter(plain).cast(pa.large_binary()), bytearray()
    new_digest = hashlib.blake2b(digest_size=8).copy  # Copying is twice as fast as making a new one.
    for start in range(0, len(words), _WORDS_AT_ONCE):
        for word in words[start : start + _WORDS_AT_ONCE].to_numpy(zero_copy_only=False).tolist():
            digest = new_digest()
            digest.update(word)
            digests += digest.digest()
    return plain.to_numpy(zero_copy_only=False), np.frombuffer(digests, ">u8").astype(np.uint64)
