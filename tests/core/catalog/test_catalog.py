import imblearn
import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score

from imbtk.core import registry

X, Y = make_classification(200, 6, weights=[0.85], class_sep=0.7, random_state=0)


def built_in(*kinds):
    entries = [entry for kind in kinds for entry in registry.entries(kind) if entry.distribution == "imbtk"]
    return [pytest.param(entry, id=entry.name) for entry in entries if entry.name != "auto"]


def loaded(entry):
    component = registry.load(entry)
    if component.missing_modules:
        pytest.skip(f"{component.missing_modules} is not installed")
    return component


@pytest.mark.parametrize("entry", built_in("sampler", "splitter", "learner", "ensembler"))
def test_defaults_lie_in_the_search_space(entry):
    component = loaded(entry)
    component.create()
    assert component.declaration.summary
    for name, values in component.declaration.search_space.items():
        default = component.default_params()[name]
        assert default in values.choices if values.choices else values.low <= default <= values.high


@pytest.mark.slow
@pytest.mark.parametrize("entry", built_in("sampler", "learner"))
def test_it_takes_what_it_declares(entry):
    component = loaded(entry)
    params, accepts = component.default_params(), component.declaration.accepts
    given = {"random_state": 0, "categorical_features": [0], "n_estimators": 5}
    made = component.create(**{name: value for name, value in given.items() if name in params})
    table = np.column_stack([X[:, 0] > 0, X[:, 1:]]).astype(np.float32)
    if "missing" in accepts:
        table[::7, 1] = np.nan
    for form in [table, sparse.csr_matrix(table)][: 1 + ("sparse" in accepts)]:
        if entry.kind == "sampler":
            assert made.fit_resample(form, Y)[1].mean() >= Y.mean()
        else:
            assert made.fit(form, Y).predict_proba(form).shape == (200, 2)


def test_every_sampler_of_imbalanced_learn_is_registered():
    modules = imblearn.over_sampling, imblearn.under_sampling, imblearn.combine
    theirs = {getattr(module, name) for module in modules for name in module.__all__}
    assert theirs <= {loaded(param.values[0]).cls for param in built_in("sampler")}


@pytest.mark.parametrize("name", ["easy_ensemble", "balanced_random_forest", "classic_rusboost"])
def test_imbalanced_learns_ensembles_take_sparse_rows(name):
    model = registry.create("ensembler", name, n_estimators=2, random_state=0)
    assert model.fit(sparse.csr_matrix(X), Y).predict_proba(sparse.csr_matrix(X)).shape == (200, 2)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_boosted_trees_rank_a_rare_class_nearly_as_well_as_with_a_strong_penalty(name):
    pytest.importorskip(name)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60_000, 4)), rng.random(60_000) < 0.003
    X[y, :3] += 2
    own, penalised = (
        average_precision_score(y[30_000:], model.fit(X[:30_000], y[:30_000]).predict_proba(X[30_000:])[:, 1])
        for model in (
            registry.create("learner", name, n_jobs=1),
            LGBMClassifier(reg_lambda=10, n_jobs=1, verbose=-1),
        )
    )
    assert own > penalised - 0.05
