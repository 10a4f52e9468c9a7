"""Reads SMILES strings, and tells a column of them from other text."""

import re
from collections.abc import Iterable
from statistics import median
from typing import Any

import pandas as pd

#: A branch, a ring, a multiple bond or an atom in brackets. Words such as "ICON" parse, but have none.
_STRUCTURE = re.compile(r"[(\[=#\d]")
_SHAPE = re.compile(r"(?:\[[^\]\s]+\]|Cl|Br|[BCNOPSFIbcnops*\d()=#$:/\\.%+<>~-])+(?: \|.*\|)?")
_LEAST_PARSED, _LEAST_STRUCTURED, _LEAST_ATOMS = 0.7, 0.25, 4


def written(value: Any) -> str:
    """A cell without its surrounding space. It is empty if the cell is missing."""
    return "" if pd.isna(value) else str(value).strip()


def parse(text: str) -> Any:
    """RDKit's molecule, or None if the whole text is not one."""
    # RDKit stops at some other characters, and would give the molecule before them.
    if not text or not (text.isascii() and text.isprintable()):
        return None
    from rdkit import Chem, rdBase  # a table without molecules does not wait for it

    options: Any = Chem.SmilesParserParams()
    options.parseName = False  # or "I agree" is iodine with a name
    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(text, options)


def looks_like_smiles(values: Iterable[Any]) -> bool:
    """Whether most of these values are molecules, and too elaborate to be words or codes.

    Examples
    --------
    >>> looks_like_smiles(["CC(=O)O", "c1ccccc1N", "CCOCC"]), looks_like_smiles(["CO", "NO", "ICON"])
    (True, False)
    """
    texts = [text for text in map(written, values) if text]
    shaped = [text for text in texts if _SHAPE.fullmatch(text)]
    if not texts or len(shaped) < _LEAST_PARSED * len(texts):
        return False
    if sum(bool(_STRUCTURE.search(text)) for text in shaped) < _LEAST_STRUCTURED * len(texts):
        return False
    sizes = [molecule.GetNumAtoms() for molecule in map(parse, shaped) if molecule is not None]
    return len(sizes) >= _LEAST_PARSED * len(texts) and median(sizes) >= _LEAST_ATOMS
