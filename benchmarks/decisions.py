"""Do floors hold on new rows, and do costs from a column save money? (See docs/benchmarks.md.)"""

import argparse
import warnings
from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import imbtk
from imbtk.data.schema import Rows
from imbtk.errors import ImbtkWarning
from imbtk.metrics import Objective, Scored, guaranteed_threshold
from imbtk.training.selection._certification import certification_split

FLOORS = ("recall>=0.9@95%", "precision>=0.5@95%")
SHIFT = np.array([1.6, 1.2, 0, 0])
NEGATIVES_PER_POSITIVE = 9
#: What `train` leaves after its default holdout.
TRAINING_SHARE = 0.8
ALARM = 5


def table(rng: np.random.Generator, n_positive: int, grouped: bool) -> tuple[np.ndarray, ...]:
    """Two Gaussian classes. With groups, `n_positive` counts groups, whose rows share 80% of their variance."""
    label = np.arange(n_positive * (1 + NEGATIVES_PER_POSITIVE)) < n_positive
    group = np.repeat(np.arange(len(label)), 1 + rng.poisson(2 * grouped, len(label)))
    X = 0.8**0.5 * rng.normal(size=(len(label), 4))[group] + 0.2**0.5 * rng.normal(size=(len(group), 4))
    return X + np.outer(label[group], SHIFT), label[group], group


def fitted(objective: Objective, seed: int, n_positive: int, grouped: bool) -> tuple[float, float, bool]:
    """A fitted classifier's recall and precision on new rows, and whether it promised its floor."""
    X, y, group = table(np.random.default_rng(seed), n_positive, grouped)
    classifier = imbtk.ImbalancedClassifier("single", "logistic", objective=objective.text, n_trials=0)
    classifier.set_params(random_state=seed, pinned={"splitter.n_splits": 2})
    classifier.fit(X, y, groups=group if grouped else None)
    X_new, y_new, _ = new_rows()
    flagged = classifier.predict(X_new)
    found = (flagged & y_new).sum()
    return found / y_new.sum(), found / max(1, flagged.sum()), classifier.model_.guarantee["met"]


@cache
def new_rows() -> tuple[np.ndarray, ...]:
    return table(np.random.default_rng(10**6), 20_000, grouped=False)


def from_scores(objective: Objective, seed: int, n_positive: int, grouped: bool) -> tuple[float, float, bool]:
    """The same for the ideal score, whose rates are known exactly. No fit sees the rows set aside anyway."""
    X, y, group = table(np.random.default_rng(seed), n_positive, grouped)
    score = X @ SHIFT / np.linalg.norm(SHIFT)
    rows = Rows(None, y.astype(int), np.arange(len(y)), groups=group if grouped else None)
    learned, certifying = certification_split(objective, rows, None)
    scored = Scored(rows.y, score, score, score > 0, groups=group)
    threshold, guarantee = guaranteed_threshold(objective, scored.take(certifying), scored.take(learned))
    recall, alarms = ndtr(np.linalg.norm(SHIFT) - threshold), NEGATIVES_PER_POSITIVE * ndtr(-threshold)
    return recall, recall / (recall + alarms), guarantee.met


def floors(run: Callable[..., tuple[float, float, bool]], runs: int) -> None:
    print("objective groups positives holds promised promised_and_broken mean")
    for objective, grouped, n_positive in product(map(Objective.parse, FLOORS), (False, True), (100, 1000)):
        results = [run(objective, seed, round(TRAINING_SHARE * n_positive), grouped) for seed in range(runs)]
        recall, precision, promised = map(np.array, zip(*results, strict=True))
        found = recall if objective.kind == "recall" else precision
        shares = (found >= objective.level, promised, promised & (found < objective.level), found)
        print(objective.text, grouped, n_positive, *(f"{share.mean():.3f}" for share in shares), flush=True)


def payments(rng: np.random.Generator, n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """About 3% are fraud. Amounts are log-normal, with a median of 33 and a 99th percentile of 1,100."""
    a, b, size = rng.normal(size=(3, n_rows))
    fraud = rng.random(n_rows) < expit(-4.6 + 1.3 * a + 0.9 * b + 0.2 * size)
    return pd.DataFrame({"a": a, "b": b, "amount": np.exp(3.5 + 1.5 * size).round(2)}), fraud


def money(runs: int, recipes: list[tuple[str | None, str | None]]) -> pd.DataFrame:
    X_new, y_new = payments(np.random.default_rng(10**6), 100_000)
    saved = np.where(y_new, X_new["amount"], -ALARM)  # by flagging the row
    nobody, lines = saved[y_new].sum(), []
    for (ensembler, learner), seed in product(recipes, range(runs)):
        classifier = imbtk.ImbalancedClassifier(
            ensembler, learner, objective=f"cost=amount:{ALARM}", n_trials=0
        )
        classifier.set_params(random_state=seed).fit(*payments(np.random.default_rng(seed), 10_000))
        frame = classifier.predict_frame(X_new)
        # Chosen with hindsight, on the very rows that it is judged by.
        best_fixed = np.cumsum(saved[np.argsort(-frame["score"].to_numpy())]).max()
        costs = nobody - np.array([saved[frame["prediction"]].sum(), best_fixed, 0, saved.sum()])
        lines.append((learner or "default", *costs / len(saved), costs[0] / costs[1]))
    columns = ["recipe", "by_cost", "best_threshold", "nobody", "everybody", "ratio"]
    return pd.DataFrame(lines, columns=columns).groupby("recipe").agg(["mean", "max"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["floors", "scores", "money"])
    parser.add_argument("--runs", type=int, help="default: 300, or 5 for money")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ImbtkWarning)
    if args.part == "money":
        recipes = [("single", "logistic"), ("single", "lightgbm"), (None, None)]
        print(money(args.runs or 5, recipes).round(3).to_string())
    else:
        floors(fitted if args.part == "floors" else from_scores, args.runs or 300)


if __name__ == "__main__":
    main()
