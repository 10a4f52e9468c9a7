"""The contestants of quality.py. Each has seed 0, and is made from the command's arguments."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from imblearn import ensemble
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier

import imbtk

Maker = Callable[[Any], Any]


def procedure(**params: Any) -> Maker:
    return lambda a: imbtk.ImbalancedClassifier(n_jobs=a.jobs, random_state=0, **params)


class Elsewhere:
    """A peer in a virtual environment of its own, made on first use: IMBENS pins an older scikit-learn."""

    def __init__(self, folder: Path, requirement: str, code: str) -> None:
        self.python, self.code = folder / "bin" / "python", code
        if not (folder / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([self.python, "-m", "pip", "install", "--quiet", *requirement.split()], check=True)
            (folder / "ready").touch()

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.training = {"X": X, "y": y}

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        script = f"import numpy as np; X, y, Z = np.load('in.npz').values(); {self.code}"
        with tempfile.TemporaryDirectory() as folder:
            np.savez(Path(folder, "in.npz"), **self.training, Z=X)
            subprocess.run(
                [self.python, "-c", f"{script}; np.save('out.npy', m.predict_proba(Z))"],
                cwd=folder,
                check=True,
            )
            self.probabilities = np.load(Path(folder, "out.npy"))
        return self.probabilities

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.probabilities.argmax(axis=1)


class ForgivingRUSBoost(ensemble.RUSBoostClassifier):
    """A fold on which it raises counts as a constant score."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        try:
            return super().fit(X, y, sample_weight)
        except ValueError:
            self.estimators_ = []
            return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return super().predict_proba(X) if self.estimators_ else np.full((len(X), 2), 0.5)

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


def xgboost(a: Any) -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(n_jobs=a.jobs, random_state=0)


def imbens(a: Any) -> Elsewhere:
    code = "from imbens.ensemble import SelfPacedEnsembleClassifier as C; m = C(n_estimators=100, random_state=0).fit(X, y)"
    return Elsewhere(a.output.resolve() / "imbens", "imbalanced-ensemble==0.2.3", code)


def flaml(a: Any) -> Elsewhere:
    options = (
        f"task='classification', metric='ap', time_budget={a.seconds}, n_jobs={a.jobs}, seed=0, verbose=0"
    )
    code = f"from flaml import AutoML; m = AutoML(); m.fit(X, y, {options})"
    return Elsewhere(
        a.output.resolve() / "flaml", "flaml==2.8.* lightgbm xgboost-cpu pandas scikit-learn", code
    )


RANKERS: dict[str, Maker] = {
    "auto": lambda a: procedure(ensembler="auto", objective="average_precision", timeout=a.seconds)(a),
    "bagging_rusboost": lambda a: imbtk.create(
        "ensembler", "bagging_rusboost", n_jobs=a.jobs, random_state=0
    ),
    "self_paced": lambda a: imbtk.create("ensembler", "self_paced", random_state=0),
}
#: These are judged by their decisions, not by their ranking.
DECISIONS: dict[str, Maker] = {
    "tuned": procedure(),
    "untuned": procedure(n_trials=0),
    "control": procedure(ensembler="single", learner="lightgbm", n_trials=0),
    "recall_floor": procedure(objective="recall>=0.9"),
}
PEERS: dict[str, Maker] = {
    "lightgbm": lambda a: LGBMClassifier(n_jobs=a.jobs, random_state=0, verbose=-1),
    "xgboost": xgboost,
    "extra_trees": lambda a: ExtraTreesClassifier(200, n_jobs=a.jobs, random_state=0),
    "imblearn_rusboost": lambda a: ForgivingRUSBoost(random_state=0),
    "easy_ensemble": lambda a: ensemble.EasyEnsembleClassifier(random_state=0),
    "balanced_random_forest": lambda a: ensemble.BalancedRandomForestClassifier(
        n_jobs=a.jobs, random_state=0
    ),
    "balanced_bagging_lightgbm": lambda a: ensemble.BalancedBaggingClassifier(
        LGBMClassifier(min_child_samples=5, n_jobs=1, verbose=-1), random_state=0
    ),
    "imbens_self_paced": imbens,
    "flaml": flaml,
}
METHODS = RANKERS | DECISIONS | PEERS
