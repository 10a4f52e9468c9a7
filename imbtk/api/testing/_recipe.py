"""Trains a small recipe with a component, and works out independently what it should score on new rows."""

from typing import Any

import numpy as np
import pandas as pd

from imbtk.api.estimator import ImbalancedClassifier
from imbtk.api.testing import _samples
from imbtk.api.testing._subject import Subject
from imbtk.components.encoders import fit_and_transform
from imbtk.core import registry
from imbtk.runtime.nodes import MatrixPreprocessor, Opaque, as_features, chain


def trained(subject: Subject) -> tuple[Any, pd.DataFrame, np.ndarray]:
    """The model, rows with new values, and their expected scores."""
    kind, component, declared = subject.kind, subject.component, subject.declaration
    is_listed = any(entry.qualified_name == component.qualified_name for entry in registry.entries(kind))
    given = component.qualified_name if is_listed else component.create()
    slot = f"{subject.encoded}_encoder" if kind == "encoder" else kind
    pinned = {f"{slot}.{name}": value for name, value in subject.small.items()} | {"pairs": 0}
    options: dict[str, Any] = {"ensembler": "imbtk:single", "learner": "imbtk:logistic", kind: given}
    if kind == "splitter":  # this is the only ensembler that works with every splitter
        options["ensembler"], pinned["ensembler.n_estimators"] = "imbtk:under_bagging", 2
    else:
        pinned["splitter.n_splits"] = 2
    if kind == "ensembler":
        del options["learner"]
    if declared.selects:
        pinned = subject.small["pinned"]
    X, new = (_samples.table(kind, declared, is_new) for is_new in (False, True))
    if kind == "encoder":
        options |= {"encoders": {subject.encoded: options.pop(kind)}, **subject.reading}
        if declared.encodes != "number":  # or rows with one value would be copies of each other
            X, new = (rows.assign(row=np.arange(len(rows)) % 97 / 2) for rows in (X, new))
    classifier = ImbalancedClassifier(n_trials=0, n_jobs=1, random_state=0, pinned=pinned, **options)
    model = classifier.fit(X, _samples.numbers()[1], **subject.roles).model_
    if kind in ("sampler", "splitter") or declared.selects:
        return model, new, model.predict_frame(new)["score"].to_numpy()

    def params(of: str) -> dict[str, Any]:
        found = (key.partition(".") for key in classifier.best_params_)
        return {name: classifier.best_params_[f"{of}.{name}"] for owner, _, name in found if owner == of}

    expected = _by_encoder if kind == "encoder" else _by_component
    return model, new, expected(subject, model, X, new, params(slot), params("learner"))


def _by_encoder(subject: Subject, model: Any, X: Any, new: Any, params: Any, _: Any) -> np.ndarray:
    """An encoder that is fitted and applied here, on the real values, takes the place of the model's."""
    (first, *rest), typed = model.scorer.steps, model.schema.transform(new)
    encoder, names = subject.build(**params), [name for name in X if name != "row"]
    if isinstance(first, MatrixPreprocessor):  # it declined every column
        return model.scores(typed)
    names = [name for place, name in enumerate(names) if place in first.dropped]
    if subject.takes_codes:  # only the model knows its codes
        as_codes = subject.encoding(encoder).frame
        X, new = (as_codes(model.schema.transform(rows).block("category")) for rows in (X, new))
    fit_and_transform(encoder, X[names], _samples.numbers()[1], lambda _: {})
    made = as_features(encoder.transform(new[names]))
    return chain(*rest)(first.with_features(typed, made))


def _by_component(subject: Subject, model: Any, X: Any, new: Any, params: Any, of_learner: Any) -> np.ndarray:
    """A component that is fitted here on the prepared rows, and called, takes the place of the model's."""
    prepare, *rest = model.scorer.steps
    X, new = (prepare(model.schema.transform(rows)) for rows in (X, new))
    y, declared = _samples.numbers()[1], subject.declaration
    if "categorical_features" in subject.params:
        params["categorical_features"] = list(prepare.categorical_) or None
    made = subject.build(**params)
    if subject.kind == "extractor":
        fit_and_transform(made, X, y, lambda _: {})
        after = next(i for i, step in enumerate(rest) if isinstance(step, MatrixPreprocessor))
        return chain(*rest[after:])(Opaque(made, "features")(new))
    if subject.kind == "learner":
        made = registry.create("ensembler", "imbtk:single", estimator=made, random_state=0)
    elif declared.learner:
        made.estimator.set_params(**of_learner)
        if "categorical_features" in made.estimator.get_params():
            made.estimator.set_params(categorical_features=list(prepare.categorical_) or None)
    return Opaque(made.fit(X, y), subject.output if subject.kind == "ensembler" else "probability")(new)
