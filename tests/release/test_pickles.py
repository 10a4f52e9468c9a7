"""What a release pickled, with joblib or without, opens and answers as it did."""

import gzip
import io
import pickle

import joblib
import pandas as pd
import pytest

import imbtk

from . import answers
from .answers import RELEASES, assert_includes

PUBLIC = {
    "imbtk",
    *(
        f"imbtk.{name}"
        for name in ["compat", "encoders", "ensemblers", "errors", "extractors", "learners", "splitters"]
    ),
}


def pickles(*names):
    return [(release, name) for release in RELEASES for name in names or answers.expected(release, "pickles")]


def modules_named(thing):
    """Those of imbtk's modules that a new pickle of the thing names."""
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(thing))).load()
    return {module for module in named if module.partition(".")[0] == "imbtk"}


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
    assert modules_named(used) <= PUBLIC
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
