"""Which columns have gaps, and what to say of those that had none in training."""

from collections.abc import Collection, Mapping

import numpy as np

from imbtk.data.cells import listing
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


def gap_warnings(X: Columns, sparse_gaps: Collection[int] | None, *, guarded: bool) -> list[str]:
    places = [place for place, gapped in find_gaps(X).items() if gapped]
    if X.sparse:
        complete = {f"x{at}": None if sparse_gaps is None else at not in sparse_gaps for at in places}
    else:
        columns = {at: c for block in X.blocks for at, c in zip(block.places, block.columns, strict=True)}
        complete = {columns[at].name: columns[at].complete for at in sorted(places)}
    return gap_notes(complete, guarded=guarded)


def gap_notes(complete: Mapping[str, bool | None], *, guarded: bool) -> list[str]:
    """Of the columns that have gaps now. `guarded` says whether the model fills new ones with values of low risk."""
    unguarded = "may take them for evidence. A newly trained model would not."
    found = []
    if names := [name for name, known in complete.items() if known]:
        effect = (
            "reads them as values that do not raise the risk, so it may miss positives."
            if guarded
            else unguarded
        )
        found.append(
            f"There are gaps in {listing(names)}, where the training data had none. The model {effect}"
        )
    if names := [name for name, known in complete.items() if known is None]:
        found.append(
            f"There are gaps in {listing(names)}, and this model does not record whether its training data had any. "
            f"If it had none, the model {unguarded}"
        )
    return found
