import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.errors import ImbtkWarning, InputError
from imbtk.testing import check_component

pytest.importorskip("imbtk_chem.encoder", reason="pip install -e plugins/imbtk-chem")

from imbtk_chem.encoder import DESCRIPTORS, MorganEncoder
from imbtk_chem.smiles import looks_like_smiles
from imbtk_chem.splitter import ScaffoldKFold, scaffold
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator

ASPIRIN, CAFFEINE = "CC(=O)Oc1ccccc1C(=O)O", "Cn1cnc2c1c(=O)n(C)c(=O)n2C"


def test_counts_are_those_of_the_neighbourhoods():
    # Benzene has six of one neighbourhood at each radius. Propane has two ends and a middle.
    benzene = MorganEncoder(descriptors=False).fit_transform(["c1ccccc1"])
    propane = MorganEncoder(radius=0, descriptors=False).fit_transform(["CCC"])
    assert benzene.shape == (1, 2048) and benzene.data == pytest.approx(np.log([7, 7, 7]))
    assert sorted(propane.data) == pytest.approx(np.log([2, 3]))


def test_bits_are_rdkits_own():
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=3, fpSize=512)
    expected = [generator.GetFingerprintAsNumPy(Chem.MolFromSmiles(text)) for text in (ASPIRIN, CAFFEINE)]
    encoder = MorganEncoder(radius=3, n_bits=512, counts=False, descriptors=False)
    np.testing.assert_array_equal(encoder.fit_transform([ASPIRIN, CAFFEINE]).toarray(), expected)


@pytest.mark.parametrize(
    ("pair", "chirality", "same"),
    [
        (["OCC", " C(C)O "], False, True),
        (["C1CCCCC1", "c1ccccc1"], False, False),
        (["C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O"], False, True),
        (["C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O"], True, False),
    ],
)
def test_the_molecule_counts_and_not_its_spelling(pair, chirality, same):
    first, second = MorganEncoder(chirality=chirality).fit_transform(pair).toarray()
    assert np.allclose(first, second) == same


def test_descriptors_follow_the_fingerprint():
    encoder = MorganEncoder(n_bits=8).fit([CAFFEINE])
    row = dict(
        zip(encoder.get_feature_names_out(), encoder.fit_transform([ASPIRIN]).toarray()[0], strict=True)
    )
    assert list(row)[8:] == list(DESCRIPTORS)
    assert row["weight"] == pytest.approx(9 * 12 + 8 * 1.007825 + 4 * 15.994915)
    counted = {"heavy_atoms": 13, "heteroatoms": 4, "aromatic_rings": 1, "donors": 1, "sp3_fraction": 1 / 9}
    assert {name: row[name] for name in counted} == pytest.approx(counted)


def test_several_columns_are_side_by_side():
    encoder = MorganEncoder(n_bits=16)
    each = encoder.fit_transform([ASPIRIN, CAFFEINE]).toarray()
    both = encoder.fit_transform(pd.DataFrame({"first": [ASPIRIN], "second": [CAFFEINE]})).toarray()
    np.testing.assert_array_equal(both, each.reshape(1, 56))
    assert encoder.get_feature_names_out()[[0, 28]].tolist() == ["first_morgan_0", "second_morgan_0"]


def test_invalid_strings_are_zeros_and_are_counted_and_named(capfd):
    texts = ["CCO", None, "", "C1CC", "C1CC", "I agree", "CCé", "C(C)(C)(C)(C)C", "c1cccc1", "?"]
    encoder, column = MorganEncoder(), pd.DataFrame({"drug": texts})
    assert np.flatnonzero(encoder.fit_transform(column).getnnz(axis=1)).tolist() == [0]
    assert encoder.warnings_ == [
        "6 distinct strings in 'drug' are not valid SMILES, and are encoded as zeros: "
        "'C1CC', 'I agree', 'CCé', 'C(C)(C)(C)(C)C', 'c1cccc1' and 1 more."
    ]
    with pytest.warns(ImbtkWarning, match="1 string in 'drug' is not valid SMILES.*'C1CC'"):
        encoder.transform(column[:5])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("params", [{"radius": -1}, {"radius": 1.5}, {"n_bits": 0}, {"counts": "no"}])
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        MorganEncoder(**params).fit(["CCO"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([ASPIRIN, CAFFEINE, "CCOCC", "[Na+].CC(=O)[O-]", "C1CC"], True),
        (["CO", "NO", "CN", "IN", "C1"], False),
        (["ICON", "BOSS", "COINS", "SONIC"], False),
        (["C1001", "C1212", "N1234", "CC123"], False),
        (["12345", "2024-01-01"], False),
        (["I agree (mostly)", "CCCC is 1 code"], False),
        (["ACGTTGCA", "CCCCCCGG"], False),
        ([], False),
    ],
)
def test_only_molecules_are_recognised(values, expected):
    assert looks_like_smiles(pd.Series(values, dtype=object)) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ASPIRIN, "c1ccccc1"),
        ("Clc1ccc(cc1)C[C@H](C)c1ccccc1.Cl", "c1ccc(CCc2ccccc2)cc1"),
        ("OCC", "CCO"),
        ("C1CC", "C1CC"),
    ],
)
def test_scaffolds(text, expected):
    assert scaffold(text) == expected


def test_folds_are_stratified_and_split_no_scaffold(assay):
    splitter, tested = ScaffoldKFold(3, random_state=0), []
    for train, test in splitter.split(assay[["name", "smiles"]], assay["active"]):
        assert not set(assay["series"][train]) & set(assay["series"][test])
        assert assay["active"][test].sum() == 10
        tested += test.tolist()
    assert sorted(tested) == list(range(len(assay)))
    assert len(set(splitter.make_groups(assay))) == assay["series"].nunique() == 30


def test_rows_without_a_molecule_are_not_one_group():
    table = pd.DataFrame({"smiles": [ASPIRIN, None, None, None], "dose": [1, 2, 3, 3]})
    assert pd.factorize(ScaffoldKFold().make_groups(table))[0].tolist() == [0, 1, 2, 2]


def test_the_column_must_be_clear(assay):
    two = assay.assign(solvent="c1ccncc1")
    assert set(ScaffoldKFold(column="solvent").make_groups(two)) == {"c1ccncc1"}
    for splitter, table, message in [
        (ScaffoldKFold(), two, "Several columns look like SMILES: 'smiles', 'solvent'"),
        (ScaffoldKFold(), assay.drop(columns="smiles"), "No column looks like SMILES"),
        (ScaffoldKFold(column="drug"), assay, "There is no column 'drug'"),
        (ScaffoldKFold(column="solvent"), two, "5 folds need as many scaffolds, and these rows have 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            splitter.split(table, assay["active"])


def test_the_refusal_of_smiles_names_the_encoder(assay):
    with pytest.raises(InputError, match="The encoder morgan can read 'smiles'"):
        imbtk.ImbalancedClassifier().fit(assay[["smiles"]], assay["active"])


@pytest.mark.system
@pytest.mark.parametrize(("kind", "name"), [("encoder", "morgan"), ("splitter", "scaffold")])
def test_each_component_keeps_the_contract(kind, name):
    check_component(kind, name, end_to_end=False)
