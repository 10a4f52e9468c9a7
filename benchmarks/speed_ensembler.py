"""The bare ensemblers' speed as ratios to their peers, in one run, with the same threads and repeats on both sides.

It needs a quiet machine, and about five minutes on two cores. See docs/benchmarks.md.
"""

import argparse
import os
import warnings
from collections.abc import Callable
from functools import partial
from time import perf_counter, process_time
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from imblearn.ensemble import EasyEnsembleClassifier
from joblib import Parallel, delayed
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from speed_limits import extra_memory, reading_seconds

import imbtk

Line = tuple[str, str, float, float, str]
MOST_MEMBERS = 20


class Setting(NamedTuple):
    """What both sides of a line get."""

    jobs: int
    repeats: int
    clock: Callable[[], float]

    def race(self, *works: Callable[[], Any], slow: bool = False) -> tuple[list[float], list[Any]]:
        """Each work's median time, and its result. They take turns, so that a slow spell falls on all.

        If one of them is `slow`, all are run once.
        """
        times, results = [], []
        for work in works * (1 if slow else self.repeats):
            started = self.clock()
            results = [*results, work()][-len(works) :]
            times.append(self.clock() - started)
        return np.median(np.reshape(times, (-1, len(works))), axis=0).tolist(), results


def million_row_table(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    shape = {"n_features": 80, "n_informative": 3, "n_redundant": 0, "n_clusters_per_class": 1}
    X, y = make_classification(n_rows, **shape, weights=[0.99, 0.01], random_state=42)
    return X.astype(np.float32), y


def bag(jobs: int, **params: Any) -> Any:
    return imbtk.create("ensembler", "bagging_rusboost", n_jobs=jobs, random_state=0, **params)


def gbm(jobs: int) -> Any:
    return lightgbm.LGBMClassifier(n_jobs=jobs, verbose=-1)


def under_sampled_gbm(X: np.ndarray, y: np.ndarray, seed: int, jobs: int) -> Any:
    """On all positives and as many negatives."""
    positives = np.flatnonzero(y == 1)
    negatives = np.random.default_rng(seed).choice(np.flatnonzero(y == 0), len(positives), replace=False)
    rows = np.concatenate([positives, negatives])
    return gbm(jobs).fit(X[rows], y[rows])


def aucs(models: list[Any], X: np.ndarray, y: np.ndarray) -> str:
    return "AUC " + " / ".join(f"{roc_auc_score(y, model.predict_proba(X)[:, 1]):.4f}" for model in models)


def against_lightgbm(table: list[np.ndarray], setting: Setting) -> tuple[Line, Any]:
    (X, X_new, y, y_new), jobs = table, setting.jobs
    times, models = setting.race(lambda: bag(jobs).fit(X, y), lambda: gbm(jobs).fit(X, y))
    work = f"fit bagging_rusboost, all defaults, {len(X):,} × {X.shape[1]:,}"
    return (work, "LGBMClassifier, defaults", *times, aucs(models, X_new, y_new)), models[0]


def defaults(X: np.ndarray, y: np.ndarray, setting: Setting) -> list[Line]:
    """The default method with nothing set."""
    X, X_new, y, y_new = table = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    (long, model), jobs = against_lightgbm(table, setting), setting.jobs
    # The peer gets the fewest members that reach imbtk's AUC. Finding that number is not timed.
    auc, total = roc_auc_score(y_new, model.decision_function(X_new)), 0
    for n_members in range(1, MOST_MEMBERS + 1):
        total = total + under_sampled_gbm(X, y, n_members - 1, jobs).predict_proba(X_new)[:, 1]
        if (peer_auc := roc_auc_score(y_new, total)) >= auc:
            break

    def side_by_side() -> Any:
        members = (delayed(under_sampled_gbm)(X, y, seed, 1) for seed in range(n_members))
        return Parallel(jobs, prefer="threads")(members)

    (ours, *theirs), _ = setting.race(
        lambda: bag(jobs).fit(X, y),
        lambda: [under_sampled_gbm(X, y, seed, jobs) for seed in range(n_members)],
        side_by_side,  # the better of the two ways to use the threads counts
    )
    peer = f"LightGBM on an under-sample, {n_members} members"
    bagged = "the same", peer, ours, min(theirs), f"AUC {auc:.4f} / {peer_auc:.4f}"
    return [long, bagged]


def fitting(X: np.ndarray, y: np.ndarray, setting: Setting) -> list[Line]:
    """Threads, memory, and shallow trees against imbalanced-learn's stumps."""
    (X, X_new, y, y_new), jobs = (
        train_test_split(X, y, test_size=0.2, stratify=y, random_state=0),
        setting.jobs,
    )
    (together, alone), (model, _) = setting.race(lambda: bag(jobs).fit(X, y), lambda: bag(1).fit(X, y))
    fits, models = setting.race(
        lambda: bag(jobs, max_depth=3).fit(X, y),
        lambda: EasyEnsembleClassifier(n_jobs=jobs, random_state=0).fit(X, y),
        slow=True,
    )
    predictions, _ = setting.race(*(partial(each.predict_proba, X_new) for each in models))
    memory = extra_memory(lambda: bag(jobs).fit(X, y)) / X.nbytes
    print(f"Extra memory of a fit: {memory:.0%} of the table's size")
    reading = reading_seconds(X, y, model.n_estimators, model.n_rounds)
    print(f"On one thread, a fit takes {alone / reading:.1f} times as long as reading each bag in each round")
    return [
        (f"fit bagging_rusboost on {jobs} threads", "itself on 1 thread", together, alone, "the same model"),
        ("fit it at depth 3", "EasyEnsembleClassifier", *fits, aucs(models, X_new, y_new)),
        ("predict, at depth 3", "EasyEnsembleClassifier", *predictions, ""),
    ]


def under_bagging(X: np.ndarray, y: np.ndarray, setting: Setting) -> list[Line]:
    jobs = setting.jobs

    def ours() -> Any:
        return imbtk.create("ensembler", "under_bagging", n_estimators=5, n_jobs=jobs, random_state=42)

    def theirs() -> Any:
        params = {"objective": "binary", "metric": "auc", "num_threads": jobs, "verbose": -1}
        folds, stop = (
            StratifiedKFold(5, shuffle=True, random_state=42),
            lightgbm.early_stopping(10, verbose=False),
        )
        return lightgbm.cv(params, lightgbm.Dataset(X, y), 1000, folds=folds, callbacks=[stop])

    (seconds, peer_seconds), (_, curve) = setting.race(lambda: ours().fit(X, y), theirs, slow=True)
    X, X_new, y, y_new = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    auc = roc_auc_score(y_new, ours().fit(X, y).predict_proba(X_new)[:, 1])
    quality = f"AUC {auc:.4f} / {curve['valid auc-mean'][-1]:.4f}"
    return [("under_bagging, 5 members", "lightgbm.cv, stratified", seconds, peer_seconds, quality)]


def main() -> None:
    parts = {"defaults": defaults, "fitting": fitting, "under_bagging": under_bagging}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--jobs", type=int, default=min(2, os.cpu_count() or 1))
    parser.add_argument("--repeats", type=int, default=3, help="of each side, where both take seconds")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; use it with --jobs 1")
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    X, y = million_row_table(arguments.rows)
    setting = Setting(arguments.jobs, arguments.repeats, process_time if arguments.cpu_time else perf_counter)
    bag(1).fit(X[:5000], y[:5000]).predict(X[:10])  # compiling is not fitting
    lines = []
    for part in arguments.parts:
        lines += parts[part](X, y, setting)
    print(
        "\n| work | peer | imbtk, s | peer, s | times as fast | quality, imbtk / peer |\n" + "|---" * 6 + "|"
    )
    for work, peer, seconds, peer_seconds, quality in lines:
        print(
            f"| {work} | {peer} | {seconds:.2f} | {peer_seconds:.2f} | {peer_seconds / seconds:.1f} | {quality} |"
        )


if __name__ == "__main__":
    main()
