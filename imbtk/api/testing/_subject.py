"""A component under test: builds it, feeds it and reads its output as a recipe would."""

import inspect
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.core.registry import Component, find

N_ROWS, N_POSITIVE, N_COLUMNS = 300, 45, 6
_CATEGORY_COLUMN = N_COLUMNS - 1
#: A small ensemble shows the same faults as a large one, in a fraction of the time.
_FEW_MEMBERS = 3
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

    @cached_property
    def params(self) -> dict[str, Any]:
        return self.component.default_params()

    @cached_property
    def plain(self) -> Outcome:
        """The outcome on ordinary rows, which several checks share."""
        return self.use()

    def rows(self, ability: str | None = None) -> tuple[Any, np.ndarray]:
        """Overlapping classes in the form that a recipe gives, made harder in the way that `ability` names."""
        rng = np.random.default_rng(0)
        y = rng.permutation(np.arange(N_ROWS) < N_POSITIVE).astype(np.int8)
        X = rng.normal(size=(N_ROWS, N_COLUMNS)).astype(np.float32)
        X[y == 1, :3] += 1.5
        if self.kind == "encoder":
            return self._frame(X[:, :2].astype(float), rng), y
        if self._gets_categories(ability):
            X[:, _CATEGORY_COLUMN] = rng.integers(4, size=N_ROWS)
        if ability == "missing":
            X[:, :2][rng.random((N_ROWS, 2)) < 0.1] = np.nan
        if ability == "unscaled":
            X[:, :2] *= 1000
        if ability == "sparse":
            X[np.abs(X) < 0.5] = 0
            return sparse.csr_matrix(X), y
        return X, y

    def build(self, ability: str | None = None, **params: Any) -> Any:
        supplied: dict[str, Any] = dict(_QUICK_AUTO) if self.declaration.selects else {}
        if isinstance(size := self.params.get("n_estimators"), int):
            supplied["n_estimators"] = min(size, _FEW_MEMBERS)
        if "random_state" in self.params and (self.kind != "splitter" or self.params.get("shuffle", True)):
            supplied["random_state"] = 0
        if "categorical_features" in self.params and self._gets_categories(ability):
            supplied["categorical_features"] = [_CATEGORY_COLUMN]
        if self.kind == "ensembler" and self.declaration.learner:
            learner = find("learner", self.declaration.learner)
            # The ability is the ensembler's claim, so the learner must not be what fails.
            if ability in ("missing", "sparse") and ability not in learner.declaration.accepts:
                learner = find("learner", "imbtk:lightgbm")
            own = learner.default_params()
            supplied["estimator"] = learner.create(
                **{name: value for name, value in (("random_state", 0), ("n_jobs", 1)) if name in own}
            )
        return self.component.create(**supplied | params)

    def use(self, ability: str | None = None, **params: Any) -> Outcome:
        made, (X, y) = self.build(ability, **params), self.rows(ability)
        if self.kind == "sampler":
            return Outcome(made, X, y, [dense(part) for part in made.fit_resample(X, y)])
        if self.kind == "splitter":
            return Outcome(made, X, y, [np.asarray(side) for fold in _folds(made, X, y) for side in fold])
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

    def _frame(self, values: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
        """Two columns of the type that an encoder is for, with gaps."""
        frame, kind = (
            pd.DataFrame(values, columns=["a", "b"]).mask(rng.random(values.shape) < 0.05),
            self.declaration.encodes,
        )
        if kind == "date":
            return frame.apply(lambda x: pd.to_datetime((x * 100 + 19_000).round(), unit="D"))
        if kind == "text":
            return frame.map(lambda x: "" if np.isnan(x) else f"level {round(x)} or about {round(4 * x)}")
        if kind == "number" or "categories" in self.declaration.accepts:
            return frame if kind == "number" else (4 * frame + 20).round()
        return frame.map(lambda x: f"v{round(4 * x)}", na_action="ignore").astype(object)

    def _gets_categories(self, ability: str | None) -> bool:
        # Some components work on nothing else, so one that asks where they are always gets some.
        asks = "categories" in self.declaration.accepts and "categorical_features" in self.params
        return asks or ability == "categories"


def dense(values: Any) -> np.ndarray:
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def _folds(splitter: Any, X: Any, y: np.ndarray) -> list[Any]:
    try:
        return list(splitter.split(X, y))
    except (TypeError, ValueError):
        roles = {"groups": np.arange(N_ROWS, dtype=np.uint64) // 3, "time": np.arange(N_ROWS, dtype=float)}
        accepted = inspect.signature(splitter.split).parameters
        return list(splitter.split(X, y, **{name: roles[name] for name in roles if name in accepted}))
