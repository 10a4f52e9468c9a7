"""The declarations. Each names its class as text, so that listing components does not import RDKit."""

#: Molecules with many different scaffolds, on which `imbtk plugins check` tries both components.
_EXAMPLES = [
    "CC(=O)Oc1ccccc1C(=O)O",
    "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "CN1CCCC1c1cccnc1",
    "CC(C)C1CCC(C)CC1O",
    "NCCc1c[nH]cn1",
    "NCCc1c[nH]c2ccc(O)cc12",
    "O=c1ccc2ccccc2o1",
    "O=Cc1ccco1",
    "Cc1cccs1",
    "CN1CCOCC1",
    "CN1CCNCC1",
    "OC(=O)C1CCCN1",
    "Oc1cccc2ccccc12",
    "Oc1cccc2cccnc12",
    "NC(=O)c1cccnc1",
    "Cc1cnc(N)s1",
    "O=C(c1ccccc1)c1ccccc1",
    "Oc1ccc(cc1)-c1ccccc1",
    "NC12CC3CC(CC(C3)C1)C2",
    "CCCCCC(=O)O",
]

MORGAN = {
    "contract": 2,
    "class": "imbtk_chem.encoder:MorganEncoder",
    "summary": "Morgan fingerprints of molecules that are written as SMILES.",
    "stateless": True,
    "examples": _EXAMPLES,
    "recognises": "imbtk_chem.smiles:looks_like_smiles",
    "search_space": {"radius": {"low": 1, "high": 3}, "counts": {"choices": [True, False]}},
}
SCAFFOLD = {
    "contract": 2,
    "class": "imbtk_chem.splitter:ScaffoldKFold",
    "summary": "Stratified folds that keep molecules with the same Bemis-Murcko scaffold together.",
    "table": True,
    "examples": _EXAMPLES,
}
