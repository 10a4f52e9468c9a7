"""Reads LIBSVM files as sparse matrices."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.core.errors import InputError
from imbtk.data.io._limits import check_bytes, check_held
from imbtk.data.io._options import ReadOptions
from imbtk.data.io._table import Table
from imbtk.data.io._text import faulty_line, numbered_lines

_BYTES_PER_ENTRY = 16
_BYTES_PER_COLUMN = 100


class _Lines:
    """A file object for scikit-learn's reader. It records the line numbers, so that an error can name its line."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._options = path, options
        self.numbers: list[int] = []

    def read(self) -> bytes:
        return b"".join(self)

    def __iter__(self) -> Iterator[bytes]:
        n_entries = 0
        for line, text in numbered_lines(self._path, self._options):
            if text.partition("#")[0].strip():
                self.numbers.append(line)
                n_entries += 1 + text.count(":")
                check_held(self._path.name, _BYTES_PER_ENTRY * n_entries, len(self.numbers))
                yield text.encode()


def read_libsvm(path: Path, options: ReadOptions) -> Table:
    from sklearn.datasets import load_svmlight_file  # Slow to import.

    lines = _Lines(path, options)
    try:
        # Index n is always column xn. Guessing where a file starts to count would shift some files by one.
        X, y = load_svmlight_file(lines, zero_based=True)
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        problem = f"is not a label and rising index:value pairs, as LIBSVM requires ({str(error)[:120]})"
        raise faulty_line(path.name, lines.numbers[-1], problem) from error
    if not len(y):
        raise InputError(f"{path.name} is empty.")
    check_bytes(path.name, _BYTES_PER_COLUMN * X.shape[1], f"its {X.shape[1]:,} columns")
    labels = pd.DataFrame({"y": y.astype(int) if (y % 1 == 0).all() else y})
    # Rebuilding the matrix gives it the 32-bit indices that most learners require.
    matrix = sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape)
    places = np.array(lines.numbers)
    return Table(path.name, labels, matrix=matrix, places=places, has_lines=True, open_width=True)
