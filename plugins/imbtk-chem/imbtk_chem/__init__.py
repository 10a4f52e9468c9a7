"""The declarations. Each names its class as text, so that listing components does not import RDKit."""

MORGAN = {
    "contract": 2,
    "class": "imbtk_chem.encoder:MorganEncoder",
    "summary": "Morgan fingerprints of molecules that are written as SMILES.",
    "stateless": True,
    "recognises": "imbtk_chem.smiles:looks_like_smiles",
    "search_space": {"radius": {"low": 1, "high": 3}, "counts": {"choices": [True, False]}},
}
SCAFFOLD = {
    "contract": 2,
    "class": "imbtk_chem.splitter:ScaffoldKFold",
    "summary": "Stratified folds that keep molecules with the same Bemis-Murcko scaffold together.",
    "table": True,
}
