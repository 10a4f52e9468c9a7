"""The inner loop of the row hashes, compiled. Out-of-core training hashes every row twice."""

import numpy as np

from imbtk.core.compiler import compiled


@compiled
def add_mixed(sums: np.ndarray, cells: np.ndarray, salt: np.uint64) -> None:
    """Do what `sums += _mix(cells * salt)` does in `_identity`, five times as fast."""
    for i in range(len(sums)):
        value = cells[i] * salt
        value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        sums[i] += value ^ value >> np.uint64(31)
