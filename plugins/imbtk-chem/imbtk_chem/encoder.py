"""Molecules as sparse fingerprints."""

import warnings
from math import log1p
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from rdkit import rdBase
from rdkit.Chem import rdFingerprintGenerator, rdMolDescriptors
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from imbtk.errors import ImbtkWarning
from imbtk_chem.smiles import parse, written

#: Stored models rely on this order.
DESCRIPTORS: dict[str, Any] = {
    "weight": rdMolDescriptors.CalcExactMolWt,
    "logp": lambda molecule: rdMolDescriptors.CalcCrippenDescriptors(molecule)[0],
    "refractivity": lambda molecule: rdMolDescriptors.CalcCrippenDescriptors(molecule)[1],
    "polar_surface": rdMolDescriptors.CalcTPSA,
    "donors": rdMolDescriptors.CalcNumHBD,
    "acceptors": rdMolDescriptors.CalcNumHBA,
    "rotatable_bonds": rdMolDescriptors.CalcNumRotatableBonds,
    "rings": rdMolDescriptors.CalcNumRings,
    "aromatic_rings": rdMolDescriptors.CalcNumAromaticRings,
    "sp3_fraction": rdMolDescriptors.CalcFractionCSP3,
    "heavy_atoms": rdMolDescriptors.CalcNumHeavyAtoms,
    "heteroatoms": rdMolDescriptors.CalcNumHeteroatoms,
}
_MOST_NAMED, _LONGEST_NAMED = 5, 60


class MorganEncoder(TransformerMixin, BaseEstimator):
    """Hashes each atom's neighbourhoods into the columns of a sparse matrix. It learns nothing.

    A missing value gives a row of zeros. So does a string that is not valid SMILES, with a warning.

    Parameters
    ----------
    radius : int
        The most bonds from an atom to the edge of its neighbourhood. 2 corresponds to ECFP4.
    n_bits : int
        The number of columns of the fingerprint.
    counts : bool
        Whether a column holds log(1 + the number of its neighbourhoods), or else 1 for any number.
    chirality : bool
        Whether mirror images differ.
    descriptors : bool
        Whether to append the properties of the whole molecule in `DESCRIPTORS`, such as its weight and logP.

    Attributes
    ----------
    columns_ : list of str
        The fitted columns.
    warnings_ : list of str
        Counts and names the fitted strings that are not valid SMILES.

    Examples
    --------
    >>> MorganEncoder(radius=0, counts=False, descriptors=False).fit_transform(["CCO", "c1ccccc1"]).getnnz(axis=1).tolist()
    [3, 1]
    """

    #: For imbtk's note on the column.
    made = "encoded as Morgan fingerprints"

    def __init__(
        self,
        radius: int = 2,
        n_bits: int = 2048,
        counts: bool = True,
        chirality: bool = False,
        descriptors: bool = True,
    ) -> None:
        self.radius = radius
        self.n_bits = n_bits
        self.counts = counts
        self.chirality = chirality
        self.descriptors = descriptors

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and the strings."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> sparse.csr_matrix:
        """As `transform`, but with the warning in `warnings_`."""
        matrix, self.warnings_ = self._encode(X)
        self.columns_ = [str(name) for name in pd.DataFrame(X).columns]
        return matrix

    def transform(self, X: Any) -> sparse.csr_matrix:
        """X is a list of strings, or a table whose columns are encoded side by side."""
        matrix, messages = self._encode(X)
        for message in messages:
            warnings.warn(message, ImbtkWarning, stacklevel=2)  # the only kind that the command line shows
        return matrix

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        bits = [f"morgan_{bit}" for bit in range(self.n_bits)]
        names = [*bits, *(DESCRIPTORS if self.descriptors else ())]
        prefixes = [f"{column}_" for column in self.columns_] if len(self.columns_) > 1 else [""]
        return np.array([prefix + name for prefix in prefixes for name in names], object)

    def _check_parameters(self) -> None:
        for name, least in (("radius", 0), ("n_bits", 1)):
            value: Any = getattr(self, name)
            if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
                raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
        for name in ("counts", "chirality", "descriptors"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be true or false; got {value!r}.")

    def _encode(self, X: Any) -> tuple[sparse.csr_matrix, list[str]]:
        self._check_parameters()
        frame = pd.DataFrame(X)
        parts = [self._encode_column(column) for _, column in frame.items()]
        matrix = sparse.hstack([part for part, _ in parts], format="csr")
        return matrix, [message for _, messages in parts for message in messages]

    def _encode_column(self, column: pd.Series) -> tuple[sparse.csr_matrix, list[str]]:
        generator = rdFingerprintGenerator.GetMorganGenerator(
            radius=int(self.radius), fpSize=int(self.n_bits), includeChirality=bool(self.chirality)
        )
        ends, columns, values, invalid = [0], list[int](), list[float](), dict[str, None]()
        with rdBase.BlockLogs():
            for text in map(written, column):
                if (molecule := parse(text)) is not None:
                    row = self._row(molecule, generator)
                    columns += row
                    values += row.values()
                elif text:
                    invalid[text] = None
                ends.append(len(columns))
        shape = len(column), self.n_bits + len(DESCRIPTORS) * self.descriptors
        matrix = sparse.csr_matrix((values, columns, ends), shape, np.float32)
        matrix.sort_indices()
        matrix.eliminate_zeros()
        return matrix, [_invalid_in_words(list(invalid), column.name)] if invalid else []

    def _row(self, molecule: Any, generator: Any) -> dict[int, float]:
        found = generator.GetCountFingerprint(molecule).GetNonzeroElements()
        row = {bit: log1p(count) if self.counts else 1.0 for bit, count in found.items()}
        if self.descriptors:
            row.update(enumerate((compute(molecule) for compute in DESCRIPTORS.values()), self.n_bits))
        return row


def _invalid_in_words(texts: list[str], column: Any) -> str:
    shown = [
        text if len(text) <= _LONGEST_NAMED else f"{text[:_LONGEST_NAMED]}..." for text in texts[:_MOST_NAMED]
    ]
    named = ", ".join(map(repr, shown)) + (
        f" and {len(texts) - len(shown):,} more" if len(texts) > len(shown) else ""
    )
    place = f" in {column!r}" if isinstance(column, str) else ""
    if len(texts) == 1:
        return f"1 string{place} is not valid SMILES, and is encoded as zeros: {named}."
    return f"{len(texts):,} distinct strings{place} are not valid SMILES, and are encoded as zeros: {named}."
