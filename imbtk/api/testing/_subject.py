"""A component under test: builds it, feeds it and reads its output as a recipe would."""

import inspect
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.api.testing import _samples
from imbtk.api.testing._samples import N_COLUMNS, N_ROWS
from imbtk.components.encoders import Encoding
from imbtk.core.registry import Component, find

_CATEGORY_COLUMN = N_COLUMNS - 1
#: A small ensemble shows the same faults as a large one, in a fraction of the time.
_FEW_MEMBERS = 3
_FORCED = {"category": "categorical", "text": "text"}
_QUICK_AUTO = {"n_trials": 0, "pinned": {"splitter.n_splits": 2, "ensembler.members": "lightgbm,logistic"}}


@dataclass(frozen=True)
class Outcome:
    """One use of a component, with the very arrays that it was given."""

    fitted: Any
    X: Any
    y: np.ndarray
    #: Dense arrays: a sampler's X and y, each fold's two parts, the features, or the scores.
    output: list[np.ndarray]


class Subject:
    def __init__(self, component: Component) -> None:
        self.component = component
        self.kind, self.declaration = component.kind, component.declaration
        #: Whether it takes categories as their numbers.
        self.takes_codes = "categories" in self.declaration.accepts
        #: The outcome for each form of X, which several checks share.
        self.outcome = cache(self.use)
        encodes, has_examples = self.declaration.encodes, bool(self.declaration.examples)
        #: What an encoder is chosen for: a type of column, or the one column that holds its examples.
        self.encoded = encodes or ("a" if has_examples else "category")
        self.reading: dict[str, Any] = {_FORCED[self.encoded]: ["a", "b"]} if self.encoded in _FORCED else {}
        #: What a recipe reads from it, as for `Opaque`.
        output = "features" if self.kind == "extractor" else "probability"
        self.output = "vote" if self.declaration.votes else output

    @cached_property
    def params(self) -> dict[str, Any]:
        return self.component.default_params()

    @cached_property
    def small(self) -> dict[str, Any]:
        """The parameters that make it quick."""
        if isinstance(size := self.params.get("n_estimators"), int):
            return {"n_estimators": min(size, _FEW_MEMBERS)}
        return dict(_QUICK_AUTO) if self.declaration.selects else {}

    @property
    def plain(self) -> Outcome:
        return self.outcome(None)

    @cached_property
    def roles(self) -> dict[str, np.ndarray]:
        """The groups or times without which a splitter does not work."""
        if self.kind != "splitter" or self.derives_groups:
            return {}
        groups, time = np.arange(N_ROWS, dtype=np.uint64) // 3, np.arange(N_ROWS, dtype=float)
        for roles in ({}, {"groups": groups}, {"time": time}):
            with suppress(TypeError, ValueError):
                _folds(self.build(), *self.rows(), roles)
                return roles
        return {"groups": groups, "time": time}

    @property
    def derives_groups(self) -> bool:
        return self.declaration.table and hasattr(self.component.cls, "make_groups")

    def encoding(self, encoder: Any) -> Encoding:
        return Encoding(self.encoded, encoder, self.takes_codes, no_text=None if self.encoded == "a" else "")

    def rows(self, ability: str | None = None, new: bool = False) -> tuple[Any, np.ndarray]:
        """Rows in the form that a recipe gives, made harder in the way that `ability` names."""
        X, y, rng = _samples.numbers(new)
        if self.kind == "encoder" or self.declaration.table:
            frame = _samples.table(self.kind, self.declaration, new)
            if (self.kind, self.encoded) == ("encoder", "category") and self.takes_codes:
                codes = pd.DataFrame(4 * X[:, :2].astype(float) + 20, columns=["a", "b"]).round()
                frame = codes.where(frame.notna())
            return frame, y
        if self._gets_categories(ability):
            X[:, _CATEGORY_COLUMN] = rng.integers(4, size=len(X))
        if ability == "missing":
            X[:, :2][rng.random((len(X), 2)) < 0.1] = np.nan
        if ability == "unscaled":
            X[:, :2] *= 1000
        if ability == "sparse":
            X[np.abs(X) < 0.5] = 0
            return sparse.csr_matrix(X), y
        return X, y

    def build(self, ability: str | None = None, **params: Any) -> Any:
        supplied = dict(self.small)
        if "random_state" in self.params and (self.kind != "splitter" or self.params.get("shuffle", True)):
            supplied["random_state"] = 0
        if "categorical_features" in self.params and self._gets_categories(ability):
            supplied["categorical_features"] = [_CATEGORY_COLUMN]
        if self.kind == "ensembler" and self.declaration.learner:
            learner = find("learner", self.declaration.learner)
            # The ability is the ensembler's claim, so the learner must not be what fails.
            if ability in ("missing", "sparse") and ability not in learner.declaration.accepts:
                learner = find("learner", "imbtk:lightgbm")
            own, fixed = learner.default_params(), {"random_state": 0, "n_jobs": 1}
            supplied["estimator"] = learner.create(**{name: fixed[name] for name in fixed if name in own})
        return self.component.create(**supplied | params)

    def use(self, ability: str | None = None, **params: Any) -> Outcome:
        made, (X, y) = self.build(ability, **params), self.rows(ability)
        if self.kind == "sampler":
            return Outcome(made, X, y, [dense(part) for part in made.fit_resample(X, y)])
        if self.kind == "splitter":
            roles = {"groups": groups_of(made, X)} if self.derives_groups else self.roles
            sides = [np.asarray(side) for fold in _folds(made, X, y, roles) for side in fold]
            return Outcome(made, X, y, sides)
        if made.fit(X, y) is not made:
            raise AssertionError("fit did not return the object itself. End it with `return self`.")
        return Outcome(made, X, y, [self.apply(made, X)])

    def apply(self, fitted: Any, X: Any) -> np.ndarray:
        """What a recipe reads from a fitted extractor, learner or ensembler."""
        return dense(getattr(fitted, self.method(fitted))(X))

    def method(self, fitted: Any) -> str:
        if self.kind in ("extractor", "encoder"):
            return "transform"
        if self.declaration.votes:
            return "decision_function"
        return next((m for m in ("predict_proba", "decision_function") if hasattr(fitted, m)), "predict")

    def _gets_categories(self, ability: str | None) -> bool:
        # Some components work on nothing else, so one that asks where they are always gets some.
        asks = self.takes_codes and "categorical_features" in self.params
        return asks or ability == "categories"


def dense(values: Any) -> np.ndarray:
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def groups_of(splitter: Any, X: pd.DataFrame) -> np.ndarray:
    groups = pd.Series(np.asarray(splitter.make_groups(X.copy()), object))
    if len(groups) != len(X) or groups.isna().any():
        raise AssertionError("make_groups must return one group for each row of X, with no None or NaN.")
    return pd.factorize(groups.astype(str))[0].astype(np.uint64)


def _folds(splitter: Any, X: Any, y: np.ndarray, roles: dict[str, np.ndarray]) -> list[Any]:
    accepted = inspect.signature(splitter.split).parameters
    return list(splitter.split(X, y, **{name: roles[name] for name in roles if name in accepted}))
