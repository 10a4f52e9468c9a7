"""The contestants of quality.py, as data: what is printed as a method's settings is what builds it."""

from dataclasses import dataclass
from typing import Any

from raw import PEER_PACKAGES

#: Peers that need a virtual environment of their own; IMBENS, for one, pins an older scikit-learn.
ENVIRONMENTS = {
    "raw-peers": PEER_PACKAGES,
    "imbens": "imbalanced-ensemble==0.2.3",
    "flaml": "flaml==2.8.* lightgbm xgboost-cpu pandas scikit-learn",
}
RANKERS = ("auto", "bagging_rusboost", "self_paced")
#: These are judged by their decisions, not by their ranking.
DECISIONS = ("tuned", "untuned", "control", "recall_floor")
#: These search for as long as they may, so only figures from the same time, threads and machine compare.
TIMED = ("auto", "flaml", "autogluon", "optuna_lightgbm")


@dataclass(frozen=True)
class Method:
    #: A class or a function, as module:name.
    maker: str
    settings: dict[str, Any]
    environment: str | None = None

    def __str__(self) -> str:
        return f"{self.maker}({', '.join(f'{name}={value!r}' for name, value in self.settings.items())})"


def methods(threads: int, seconds: float) -> dict[str, Method]:
    """Each has seed 0 and the same threads, if it can use them. Each that searches has the same seconds."""
    same = {"n_jobs": threads, "random_state": 0}

    def procedure(**settings: Any) -> Method:
        return Method("imbtk:ImbalancedClassifier", settings | same)

    member = {
        "maker": "lightgbm:LGBMClassifier",
        "settings": {"min_child_samples": 5, "n_jobs": 1, "verbose": -1},
    }
    catboost = {"thread_count": threads, "random_seed": 0, "verbose": 0, "allow_writing_files": False}
    flaml = {"task": "classification", "metric": "ap", "time_budget": seconds, "n_jobs": threads, "seed": 0}
    autogluon = {"eval_metric": "average_precision", "time_limit": seconds, "num_cpus": threads}
    search = {"scoring": "average_precision", "folds": 5, "timeout": seconds}
    return {
        "auto": procedure(ensembler="auto", objective="average_precision", timeout=seconds),
        "bagging_rusboost": Method("quality_fitting:ensembler", {"name": "bagging_rusboost"} | same),
        "self_paced": Method("quality_fitting:ensembler", {"name": "self_paced", "random_state": 0}),
        "tuned": procedure(),
        "untuned": procedure(n_trials=0),
        "control": procedure(ensembler="single", learner="lightgbm", n_trials=0),
        "recall_floor": procedure(objective="recall>=0.9"),
        "lightgbm": Method("lightgbm:LGBMClassifier", same | {"verbose": -1}),
        "optuna_lightgbm": Method("quality_fitting:TunedLightGBM", search | same),
        "xgboost": Method("xgboost:XGBClassifier", same),
        "catboost": Method("catboost:CatBoostClassifier", catboost, "raw-peers"),
        "extra_trees": Method("sklearn.ensemble:ExtraTreesClassifier", {"n_estimators": 200} | same),
        "imblearn_rusboost": Method("quality_fitting:ForgivingRUSBoost", {"random_state": 0}),
        "easy_ensemble": Method("imblearn.ensemble:EasyEnsembleClassifier", same),
        "balanced_random_forest": Method("imblearn.ensemble:BalancedRandomForestClassifier", same),
        "balanced_bagging_lightgbm": Method(
            "imblearn.ensemble:BalancedBaggingClassifier", {"estimator": member} | same
        ),
        "imbens_self_paced": Method(
            "imbens.ensemble:SelfPacedEnsembleClassifier", {"n_estimators": 100} | same, "imbens"
        ),
        "flaml": Method("flaml:AutoML", flaml | {"verbose": 0}, "flaml"),
        "autogluon": Method(
            "quality_fitting:AutoGluon", autogluon | {"excluded_model_types": ["FASTAI"]}, "raw-peers"
        ),
    }
