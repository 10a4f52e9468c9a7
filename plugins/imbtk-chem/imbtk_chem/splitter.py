"""Folds that keep each chemical series together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds import MurckoScaffold
from sklearn.base import BaseEstimator
from sklearn.model_selection import StratifiedGroupKFold

from imbtk_chem.smiles import looks_like_smiles, parse, written

_SAMPLE = 100


def scaffold(text: str) -> str:
    """The rings of a molecule and the chains between them (Bemis and Murcko, 1996), without stereochemistry.

    A molecule without a ring stands for itself, since one group of all those could fill a fold. So does an invalid
    string.

    Examples
    --------
    >>> scaffold("Cc1ccccc1O"), scaffold("OCC")
    ('c1ccccc1', 'CCO')
    """
    if (molecule := parse(text)) is None:
        return text
    with rdBase.BlockLogs():
        Chem.RemoveStereochemistry(molecule)
        core = MurckoScaffold.GetScaffoldForMol(molecule)
        return Chem.MolToSmiles(core if core.GetNumAtoms() else molecule, isomericSmiles=False)


class ScaffoldKFold(BaseEstimator):
    """Stratified folds in which no scaffold is both trained on and scored.

    Close analogues tend to share their activity, so shuffled folds overrate a model that will meet new series.

    Parameters
    ----------
    n_splits : int
    column : str, optional
        The column of SMILES. It must be named unless exactly one column looks like them.
    random_state : int, optional

    Examples
    --------
    >>> table = pd.DataFrame({"smiles": ["Cc1ccccc1", "Oc1ccccc1", "CC1CCCCC1", "OC1CCCCC1"]})
    >>> sorted(test.tolist() for _, test in ScaffoldKFold(2).split(table, [0, 1, 0, 1]))
    [[0, 1], [2, 3]]
    """

    def __init__(self, n_splits: int = 5, column: str | None = None, random_state: Any = None) -> None:
        self.n_splits = n_splits
        self.column = column
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def make_groups(self, X: Any) -> np.ndarray:
        """Each row's scaffold. A row without a molecule is grouped only with its copies."""
        table = pd.DataFrame(X)
        texts = [written(value) for value in table[self._column(table)]]
        scaffolds = {text: scaffold(text) for text in set(texts)}
        groups = np.array([scaffolds[text] for text in texts], object)
        if (missing := groups == "").any():
            hashes = pd.util.hash_pandas_object(table[missing], index=False)
            groups[missing] = [f"no molecule {each}" for each in hashes]
        return groups

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The training and test rows of each fold. `groups`, if given, stand for the scaffolds."""
        groups = self.make_groups(X) if groups is None else groups
        if (count := len(set(groups))) < self.n_splits:
            raise ValueError(f"{self.n_splits} folds need as many scaffolds, and these rows have {count}.")
        folds = StratifiedGroupKFold(self.n_splits, shuffle=True, random_state=self.random_state)
        return folds.split(np.zeros(len(groups)), y, groups)

    def _column(self, table: pd.DataFrame) -> Any:
        if self.column is not None:
            if self.column not in table.columns:
                raise ValueError(
                    f"There is no column {self.column!r}. The columns are {_listing(table.columns)}."
                )
            return self.column
        found = [name for name in table.columns if _holds_smiles(table[name])]
        if len(found) == 1:
            return found[0]
        problem = (
            f"Several columns look like SMILES: {_listing(found)}" if found else "No column looks like SMILES"
        )
        raise ValueError(
            f"{problem}. Name one in the splitter's `column`, as with --set splitter.column=NAME."
        )


def _holds_smiles(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return False
    # Distinct values in sorted order, so that the answer does not depend on the order of the rows.
    values = sorted({written(value) for value in column.unique()})
    return looks_like_smiles(values[:: 1 + len(values) // _SAMPLE])


def _listing(names: Any) -> str:
    return ", ".join(map(repr, names))
