"""imbtk's speed as ratios to its peers, in one run and on the same number of threads.

Needs a quiet machine, and about a quarter of an hour on two cores. See docs/benchmarks.md.
"""

import argparse
import os
import warnings
from collections.abc import Callable
from time import perf_counter
from typing import Any

import lightgbm
import numpy as np
import optuna
from imblearn.ensemble import EasyEnsembleClassifier
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split
from speed_limits import extra_memory, histogram_rates

import imbtk

Line = tuple[str, str, float, float, str]


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The shortest time of several, and the result."""
    times = []
    for _ in range(repeats):
        started = perf_counter()
        result = work()
        times.append(perf_counter() - started)
    return min(times), result


def million_row_table(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    shape = {"n_features": 80, "n_informative": 3, "n_redundant": 0, "n_clusters_per_class": 1}
    X, y = make_classification(n_rows, **shape, weights=[0.99, 0.01], random_state=42)
    return X.astype(np.float32), y


def bag(jobs: int, **params: Any) -> Any:
    settings = {"n_estimators": 10, "n_rounds": 50, "max_depth": 3} | params
    return imbtk.create("ensembler", "bagging_rusboost", n_jobs=jobs, random_state=0, **settings)


def fitting(X: np.ndarray, y: np.ndarray, jobs: int) -> list[Line]:
    X, X_new, y, y_new = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    bag(jobs).fit(X[:5000], y[:5000]).predict(X[:10])  # compiling is not fitting
    # In turns, so that a slow spell of the machine falls on both.
    turns = [[timed(lambda n=n: bag(n).fit(X, y))[0] for n in (jobs, 1)] for _ in range(5)]
    (fit, alone), model = np.min(turns, axis=0), bag(jobs).fit(X, y)
    predict, probability = timed(lambda: model.predict_proba(X_new)[:, 1], 3)
    auc = roc_auc_score(y_new, probability)
    gbm_fit, gbm = timed(lambda: lightgbm.LGBMClassifier(n_jobs=jobs, verbose=-1).fit(X, y), 3)
    easy_fit, easy = timed(lambda: EasyEnsembleClassifier(n_jobs=jobs, random_state=0).fit(X, y))
    easy_predict, easy_probability = timed(lambda: easy.predict_proba(X_new)[:, 1])
    easy_auc, gbm_auc = (roc_auc_score(y_new, p) for p in (easy_probability, gbm.predict_proba(X_new)[:, 1]))
    deep_fit, deep = timed(lambda: bag(jobs, max_depth=8).fit(X, y))

    print(
        f"Extra memory of a fit: {extra_memory(lambda: bag(jobs).fit(X, y)) / X.nbytes:.0%} of the table's size"
    )
    updates, peak = histogram_rates(X, y)
    print(
        f"Histogram updates a second, on one thread: {updates / alone:.2e} over the whole fit; "
        f"{peak:.2e} for the same loop on rows in the cache ({updates / alone / peak:.0%})"
    )
    deep_auc = roc_auc_score(y_new, deep.decision_function(X_new))
    return [
        ("fit bagging_rusboost", "EasyEnsembleClassifier", fit, easy_fit, f"AUC {auc:.4f} / {easy_auc:.4f}"),
        ("the same", "LGBMClassifier", fit, gbm_fit, f"AUC {auc:.4f} / {gbm_auc:.4f}"),
        (
            "the same at the default depth, 8",
            "LGBMClassifier",
            deep_fit,
            gbm_fit,
            f"AUC {deep_auc:.4f} / {gbm_auc:.4f}",
        ),
        ("predict with it", "EasyEnsembleClassifier", predict, easy_predict, ""),
        (f"fit it on {jobs} threads", "itself on 1 thread", fit, alone, "the same model"),
    ]


def under_bagging(X: np.ndarray, y: np.ndarray, jobs: int) -> list[Line]:
    def ours() -> Any:
        return imbtk.create("ensembler", "under_bagging", n_estimators=5, n_jobs=jobs, random_state=42)

    def theirs() -> Any:
        params = {"objective": "binary", "metric": "auc", "num_threads": jobs, "verbose": -1}
        folds, stop = (
            StratifiedKFold(5, shuffle=True, random_state=42),
            lightgbm.early_stopping(10, verbose=False),
        )
        return lightgbm.cv(params, lightgbm.Dataset(X, y), 1000, folds=folds, callbacks=[stop])

    seconds, _ = timed(lambda: ours().fit(X, y), 2)
    peer_seconds, curve = timed(theirs)
    X, X_new, y, y_new = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    auc = roc_auc_score(y_new, ours().fit(X, y).predict_proba(X_new)[:, 1])
    quality = f"AUC {auc:.4f} / {curve['valid auc-mean'][-1]:.4f}"
    return [("under_bagging, 5 members", "lightgbm.cv, stratified", seconds, peer_seconds, quality)]


def study(X: np.ndarray, y: np.ndarray, jobs: int) -> list[Line]:
    pinned = {"ensembler.max_depth": 3, "learner.min_leaf_weight": 2.0}
    seconds, ours = timed(
        lambda: imbtk.ImbalancedClassifier(n_jobs=jobs, random_state=0, pinned=pinned).fit(X, y)
    )

    def objective(trial: optuna.Trial) -> float:
        sensitivity = trial.suggest_float("ensembler.sensitivity", 0, 0.5)
        model = bag(
            jobs, sensitivity=sensitivity, n_estimators=trial.suggest_int("ensembler.n_estimators", 2, 50)
        )
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        false_alarms, recall, _ = roc_curve(
            y, cross_val_predict(model, X, y, cv=folds, method="decision_function")
        )
        return np.sqrt(recall * (1 - false_alarms)).max()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    plain = optuna.create_study(direction="maximize")
    for trial in ours.study_.trials:
        plain.enqueue_trial({key: value for key, value in trial.params.items() if key != "threshold"})
    peer_seconds, _ = timed(lambda: plain.optimize(objective, n_trials=len(ours.study_.trials)))
    quality = f"G-mean {ours.study_.best_value:.4f} / {plain.best_value:.4f}"
    return [
        (
            f"a 30-trial study, {len(y):,} rows",
            "Optuna around cross_val_predict",
            seconds,
            peer_seconds,
            quality,
        )
    ]


def main() -> None:
    parts = {"fitting": fitting, "under_bagging": under_bagging, "study": study}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--jobs", type=int, default=min(2, os.cpu_count() or 1))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument(
        "--study-rows", type=int, default=800_000, help="the study takes the first so many rows"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    X, y = million_row_table(arguments.rows)
    lines = []
    for part in arguments.parts:
        rows = slice(arguments.study_rows if part == "study" else None)
        lines += parts[part](X[rows], y[rows], arguments.jobs)
    print(
        "\n| work | peer | imbtk, s | peer, s | times as fast | quality, imbtk / peer |\n" + "|---" * 6 + "|"
    )
    for work, peer, seconds, peer_seconds, quality in lines:
        print(
            f"| {work} | {peer} | {seconds:.2f} | {peer_seconds:.2f} | {peer_seconds / seconds:.1f} | {quality} |"
        )


if __name__ == "__main__":
    main()
