import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from imbtk import ImbalancedClassifier
from imbtk.errors import InputError


def test_a_grid_search_reaches_a_learner_that_is_given_by_name(signal):
    pinned = {"learner.n_estimators": 5, "splitter.n_splits": 2, "pairs": 0}
    model = ImbalancedClassifier("single", "lightgbm", n_trials=0, random_state=0, pinned=pinned)
    grid = {"learner__num_leaves": np.array([2, 16])}
    search = GridSearchCV(model, grid, cv=2, scoring="roc_auc", error_score="raise").fit(*signal)
    leaves = search.best_params_["learner__num_leaves"]
    assert len(set(search.cv_results_["mean_test_score"])) == 2 and "learner.num_leaves" not in pinned
    direct = clone(model).set_params(pinned=pinned | {"learner.num_leaves": int(leaves)}).fit(*signal)
    assert (search.predict_proba(signal[0]) == direct.predict_proba(signal[0])).all()


def test_every_slot_takes_them_and_gives_them_back():
    given = {"ensembler__n_rounds": 7, "sampler__k_neighbors": 3, "splitter__n_splits": 2}
    given |= {"text_encoder__C": 9.0, "ensembler__lightgbm__learner__num_leaves": 4}
    pipeline = make_pipeline(ImbalancedClassifier(sampler="smote", pinned={"threshold": 0.1}))
    model = clone(pipeline.set_params(**{f"imbalancedclassifier__{k}": v for k, v in given.items()}))[0]
    assert model.pinned == {"threshold": 0.1} | {
        key.replace("__", "."): value for key, value in given.items()
    }
    assert given.items() <= model.get_params().items() and not given.keys() & model.get_params(deep=False)
    assert ImbalancedClassifier().set_params(**model.get_params()).pinned == model.pinned


def test_an_object_keeps_its_own_parameters():
    model = ImbalancedClassifier(learner="lightgbm").set_params(learner__C=3.0, learner=LogisticRegression())
    assert model.learner.C == 3 and model.pinned is None
    assert model.set_params(learner="logistic", learner__C=2.0).pinned == {"learner.C": 2.0}


def test_a_misspelt_name_is_refused(signal):
    with pytest.raises(ValueError, match="Invalid parameter 'lerner'"):
        ImbalancedClassifier().set_params(lerner__num_leaves=3)
    with pytest.raises(InputError, match=r"Did you mean 'learner\.num_leaves'"):
        ImbalancedClassifier("single", "lightgbm").set_params(learner__num_leafes=3).fit(*signal)
