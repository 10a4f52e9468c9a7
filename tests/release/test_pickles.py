"""What a release pickled, with joblib or without, opens and answers as it did."""

import gzip
import pickle

import joblib
import pandas as pd
import pytest

import imbtk

from . import answers
from .answers import RELEASES, assert_includes

#: The pickles of 0.1 that do not open yet: all that hold a model.
BROKEN = {"default", "tuned", "auto", "lightgbm", "grouped", "array", "pipeline", "model", "model_timed"}
NOT_YET = pytest.mark.xfail(strict=True, reason="0.1's model classes have moved")


def pickles(*names):
    return [
        pytest.param(release, name, marks=[NOT_YET] if release == "0.1" and name in BROKEN else [])
        for release in RELEASES
        for name in names or answers.expected(release, "pickles")
    ]


def unpickled(name):
    with gzip.open(f"pickles/{name}.pkl.gz") as file:
        return pickle.load(file)


def from_joblib(name):
    return joblib.load(f"pickles/{name}.joblib.gz")


@pytest.mark.parametrize(("release", "name"), pickles())
def test_a_pickle_answers_as_it_did_and_can_be_pickled_again(stored, release, name):
    then = answers.expected(release, "pickles")[name]
    unused = pickle.loads(pickle.dumps(unpickled(name)))
    for thing in (unused, from_joblib(name), used := unpickled(name)):
        assert_includes(answers.of_object(thing, then["about"]), then["answers"], 1e-4)
    joblib.dump(used, "again.joblib")
    assert_includes(answers.of_object(joblib.load("again.joblib"), then["about"]), then["answers"], 1e-4)


@pytest.mark.parametrize(("release", "name"), pickles("unfitted"))
def test_an_unfitted_classifier_can_be_fitted(stored, name):
    y = pd.read_csv("payments.csv")["fraud"]
    fitted = from_joblib(name).fit(answers.given("frame", "payments.csv"), y)
    assert fitted.best_params_["learner.max_bins"] == 31
    assert set(fitted.predict(answers.given("frame"))) == {"yes", "no"}


@pytest.mark.parametrize(("release", "name"), pickles("default"))
def test_a_classifier_can_be_explained_and_logged(stored, assert_scores, release, name):
    classifier, rows = from_joblib(name), answers.given("frame")[: answers.N_ROWS]
    scores = answers.expected(release, "pickles")[name]["answers"]["predict_frame"]
    assert_includes(classifier.explain(rows).sum(axis=1).tolist(), scores["probability"], 1e-4)
    assert_scores(imbtk.predict(imbtk.log_model(classifier).model_uri, rows), scores)
