from itertools import product

import pandas as pd
import pytest

RINGS = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "c1ccsc1", "C1CCOC1", "N1CCOCC1"]
LINKERS = ["C", "CC", "CCC", "CO", "C(=O)"]
SIDE_CHAINS = ["O=[N+]([O-])", "C", "CC", "O", "N", "Cl"]


@pytest.fixture
def assay():
    """30 series of 6 analogues. The nitro compounds are active."""
    rows = [
        (f"{side}c1ccc(cc1){linker}{ring}", f"series {number}", int(side == SIDE_CHAINS[0]))
        for number, (ring, linker) in enumerate(product(RINGS, LINKERS))
        for side in SIDE_CHAINS
    ]
    table = pd.DataFrame(rows, columns=["smiles", "series", "active"])
    return table.assign(name=[f"NSC{i}" for i in table.index])
