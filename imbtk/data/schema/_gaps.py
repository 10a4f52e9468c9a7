"""Which columns have gaps."""

import numpy as np

from imbtk.data.io import row_blocks
from imbtk.data.schema._typed import Block, Columns


def _gapped(block: Block) -> np.ndarray:
    found = np.zeros(len(block.places), bool)
    for rows in row_blocks(*block.values.shape):
        found |= (block.values[rows] == -1 if block.kind == "category" else np.isnan(block.values[rows])).any(
            axis=0
        )
    return found


def find_gaps(X: Columns) -> dict[int, bool]:
    """Whether each input column has a gap, by its place. Of a sparse matrix, only those that have are listed."""
    if X.sparse:
        matrix = X.blocks[0].values
        return dict.fromkeys(np.unique(matrix.indices[np.isnan(matrix.data)]).tolist(), True)
    return {
        place: gapped
        for block in X.blocks
        if block.kind in ("number", "date", "category")
        for place, gapped in zip(block.places, _gapped(block).tolist(), strict=True)
    }
