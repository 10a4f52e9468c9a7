"""ARFF, KEEL and LIBSVM."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file

import imbtk
from imbtk.data.io import read_table
from imbtk.data.schema import read_training
from imbtk.errors import ImbtkWarning, InputError

ARFF = r"""% A comment
@RELATION 'two words'
@ATTRIBUTE 'sepal length' REAL % in cm
@attribute id integer
@attribute grade {1,2,3}
@attribute note string
@attribute day date "dd/MM/yyyy"
@attribute class {'not ill', ill}

@DATA
5.1, 9007199254740993, 1, 'it\'s 5%, Łukasz', 02/10/2024, 'not ill'
% Another
?,?,3,"?",?,ill % A third
{0 2.5, 3 'a b', 5 ill}
"""
KEEL = """@relation yeast
@attribute Class{positive,negative}
@attribute Mcg real[0.11, 1.0]
@attribute Age integer [1,99]
@inputs Mcg, Age
@outputs Class
@data
negative, 0.58, 61
positive , <null>, 7
"""


def values(table):
    return {name: [None if pd.isna(v) else v for v in table.column(name)] for name in table.columns}


def test_arff_has_its_declared_types(save):
    table = read_table(save(ARFF, "a.arff"))
    assert values(table) == {
        "sepal length": [5.1, None, 2.5],
        "id": [9007199254740993, None, 0],
        "grade": ["1", "3", "1"],
        "note": ["it's 5%, Łukasz", "?", "a b"],
        "day": [pd.Timestamp("2024-10-02"), None, None],
        "class": ["not ill", "ill", "ill"],
    }
    assert table.column("grade").dtype == "category" and table.place(1) == "line 13"


def test_arff_numbers_are_scipys(save):
    rows = "".join(f"{a!r},{b:.3e}\n" for a, b in np.random.default_rng(0).normal(size=(50, 2)).tolist())
    path = save("@relation r\n@attribute a numeric\n@attribute b real\n@data\n" + rows, "a.arff")
    assert values(read_table(path)) == pd.DataFrame(arff.loadarff(path)[0]).to_dict("list")


@pytest.mark.parametrize("name", ["a.dat", "a.dat.gz", "a.txt"])
def test_keel_is_known_by_its_content_and_its_output_is_the_label(save, name):
    table = read_table(save(gzip.compress(KEEL.encode()) if name.endswith("gz") else KEEL, name))
    assert list(values(table).items()) == [
        ("Mcg", [0.58, None]),
        ("Age", [61, 7]),
        ("Class", ["negative", "positive"]),
    ]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (KEEL + "negative, 1\n", "a.dat", "Line 10 .* each of the 3"),
        (KEEL + "{7 1}\n", "a.dat", "Line 10 .* each of the 3"),
        (KEEL + "negative, 1, 2\nnegative, 2, 3\nnegative, oops, 3\n", "a.dat", "line 12, column 'Mcg'"),
        (KEEL.replace("real[0.11, 1.0]", "relational"), "a.dat", "Line 3"),
        (KEEL.split("@data")[0], "a.arff", "no line @data"),
        ("1 1:2\n\n0 2:1 1:3\n", "a.libsvm", "Line 3 .* rising"),
        ("1 1:2\n0 1:x\n", "a1a", "Line 2"),
        ("# nothing\n", "a.svm", "is empty"),
    ],
)
def test_broken_files_name_the_line(save, content, name, message):
    with pytest.raises(InputError, match=message):
        read_training(save(content, name))


def test_a_libsvm_index_means_one_column_in_every_file(save):
    labelled = read_training(save("-1\n+1 1:0.5 4:2 # a comment\n-1 qid:3 2:7\n", "a1a"))
    assert labelled.table.sparse and labelled.table.column("y").tolist() == [-1, 1, -1]
    assert labelled.table.matrix().toarray().tolist() == [[0] * 5, [0, 0.5, 0, 0, 2], [0, 0, 7, 0, 0]]
    narrow, wide = read_table(save("0 2:7\n", "a1a.t")), read_table(save("1 4:1 9:3\n", "b.t"))
    assert narrow.with_width(5).matrix().toarray().tolist() == [[0, 0, 7, 0, 0]]
    with pytest.warns(ImbtkWarning, match="1 values .* over training's highest, 4"):
        assert labelled.schema.labelled(wide).table.matrix().toarray().tolist() == [[0, 0, 0, 0, 1]]


def test_train_and_predict_from_libsvm(signal, tmp_path):
    X, y = signal
    dump_svmlight_file(X, y, str(tmp_path / "train.svm"))
    X[:, 15:] = 0
    dump_svmlight_file(X, y, str(tmp_path / "new.svm"))
    result = imbtk.train(
        tmp_path / "train.svm", learner="logistic", ensembler="single", trials=0, control=False, report=False
    )
    model = imbtk.load_model(result.model_uri)
    pd.testing.assert_frame_equal(imbtk.predict(model, tmp_path / "new.svm"), imbtk.predict(model, X))
