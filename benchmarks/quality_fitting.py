"""Fits one contestant of quality.py on one fold. It also runs in a peer's own environment, which has no imbtk.

As a script, it takes a folder with `method.json` and `in.npz`, and writes `out.npz` there.
"""

import importlib
import json
import pkgutil
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits


def build(maker: str, settings: dict[str, Any]) -> Any:
    """A setting that is itself a maker with settings, such as a bagged learner, is built first."""
    return pkgutil.resolve_name(maker)(
        **{name: build(**value) if isinstance(value, dict) else value for name, value in settings.items()}
    )


def fit_and_score(
    maker: str, settings: dict[str, Any], threads: int, X: Any, y: Any, Z: Any
) -> dict[str, Any]:
    model = build(maker, settings)
    with threadpool_limits(threads):
        started = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - started
        return {"probability": model.predict_proba(Z)[:, 1], "flagged": model.predict(Z), "seconds": seconds}


def ensembler(name: str, **settings: Any) -> Any:
    import imbtk

    return imbtk.create("ensembler", name, **settings)


class Wrapped:
    """A peer that is not a scikit-learn classifier as it comes. Its `fit` leaves a `model`."""

    model: Any

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


class ForgivingRUSBoost(Wrapped):
    """A fold on which it raises counts as a constant score."""

    def __init__(self, **settings: Any) -> None:
        from imblearn.ensemble import RUSBoostClassifier

        self.model = RUSBoostClassifier(**settings)

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        from sklearn.dummy import DummyClassifier

        try:
            self.model.fit(X, y)
        except ValueError:
            self.model = DummyClassifier(strategy="uniform").fit(X, y)


class AutoGluon(Wrapped):
    def __init__(self, eval_metric: str, **settings: Any) -> None:
        from autogluon.tabular import TabularPredictor

        # It imports these during the fit, where each fold's new process would pay for them out of its time.
        for library in ("torch", "lightgbm", "catboost", "xgboost"):
            importlib.import_module(library)
        self.folder, self.settings = tempfile.TemporaryDirectory(), settings
        self.model = TabularPredictor("label", eval_metric=eval_metric, path=self.folder.name, verbosity=0)

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.model.fit(_frame(X).assign(label=y), **self.settings)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(_frame(X))[[0, 1]].to_numpy()


def _frame(X: np.ndarray) -> Any:
    import pandas as pd

    return pd.DataFrame(X).add_prefix("x")


@dataclass
class TunedLightGBM(Wrapped):
    """Optuna's TPE on the mean of inner folds, from LightGBM's defaults on. The final fit is within the time."""

    scoring: str
    folds: int
    timeout: float
    n_jobs: int
    random_state: int
    #: If given, only so many of the folds are used.
    used_folds: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        import optuna
        from lightgbm import LGBMClassifier
        from sklearn.metrics import get_scorer
        from sklearn.model_selection import StratifiedKFold

        folds = list(StratifiedKFold(self.folds, shuffle=True, random_state=self.random_state).split(X, y))
        fixed = {"n_jobs": self.n_jobs, "random_state": self.random_state, "subsample_freq": 1, "verbose": -1}
        deadline, score, final_fit = time.perf_counter() + self.timeout, get_scorer(self.scoring), {}

        def objective(trial: optuna.Trial) -> float:
            params, values = self._suggest(trial), []
            for train, test in folds[: self.used_folds]:
                started = time.perf_counter()
                values.append(
                    score(LGBMClassifier(**params, **fixed).fit(X[train], y[train]), X[test], y[test])
                )
                final_fit[trial.number] = time.perf_counter() - started
                # Time is kept for one more fold, and for the final fit of the best trial.
                needed = final_fit[trial.number] + final_fit[study.best_trial.number] if trial.number else 0
                if trial.number and time.perf_counter() + needed > deadline:
                    study.stop()
                    raise optuna.TrialPruned
            return float(np.mean(values))

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=self.random_state)
        )
        defaults = LGBMClassifier().get_params() | {"reg_lambda": 1e-8}
        study.enqueue_trial({name: defaults[name] for name in _RANGES})
        study.optimize(objective, timeout=self.timeout)
        self.model = LGBMClassifier(**study.best_params, **fixed).fit(X, y)

    @staticmethod
    def _suggest(trial: Any) -> dict[str, Any]:
        return {
            name: (trial.suggest_int if isinstance(low, int) else trial.suggest_float)(
                name, low, high, log=True
            )
            for name, (low, high) in _RANGES.items()
        }


_RANGES = {
    "n_estimators": (50, 1000),
    "learning_rate": (0.01, 0.3),
    "num_leaves": (4, 128),
    "min_child_samples": (2, 100),
    "subsample": (0.5, 1.0),
    "colsample_bytree": (0.3, 1.0),
    "reg_lambda": (1e-8, 10.0),
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    method = json.loads((folder / "method.json").read_text())
    np.savez(folder / "out.npz", **fit_and_score(**method, **np.load(folder / "in.npz")))
