"""The promises about the baseline, and about models of text and codes that have few positives."""

import numpy as np
import pandas as pd
from promises_table import Check
from sklearn.metrics import average_precision_score, roc_auc_score

import imbtk
from imbtk.core.registry import create
from imbtk.encoders import NgramEncoder, TargetRateEncoder

_FAR = 0.1


def rare_numbers(rng: np.random.Generator, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """0.3% positives, which three of six columns show."""
    X, y = rng.normal(size=(n_rows, 6)), rng.random(n_rows) < 0.003
    X[y, :3] += 2
    return X, y


def texts(rng: np.random.Generator, n_rows: int, n_positive: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Phrases of 20 words out of 300. Positives favour 30 of them, except for one in five, which avoids them."""
    vocabulary = np.array(
        ["".join(word) for word in np.random.default_rng(0).choice([*"abcdefghijklmn"], (300, 6))]
    )
    y = np.arange(n_rows) < n_positive
    topical = rng.random((n_rows, 20)) < np.where(y, 0.5 * (np.arange(n_rows) % 5 > 0), 0.1)[:, None]
    words = np.where(topical, rng.integers(30, size=topical.shape), rng.integers(30, 300, topical.shape))
    return pd.DataFrame({"note": [" ".join(row) for row in vocabulary[words]]}), y


def codes(rng: np.random.Generator, n_rows: int, n_positive: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Twenty shops, of which a few have most of the positives."""
    risk, y = 0.8 ** np.arange(20), np.arange(n_rows) < n_positive
    shop = np.where(y, rng.choice(20, n_rows, p=risk / risk.sum()), rng.integers(20, size=n_rows))
    return pd.DataFrame({"shop": [f"shop {each}" for each in shop]}), y


def auc_below_encoder(kind: str, seed: int, **recipe: str) -> float:
    """How far the model's ROC AUC on new rows is below that of its encoder's own score."""
    draw, encoder = (texts, NgramEncoder()) if kind == "text" else (codes, TargetRateEncoder())
    rng = np.random.default_rng(seed)
    (X, y), (new, truth) = draw(rng, 150, 8), draw(rng, 1000, 200)
    model = imbtk.ImbalancedClassifier(
        n_trials=0, random_state=seed, pinned={"splitter.n_splits": 2}, **recipe
    )
    own = roc_auc_score(truth, model.fit(X, y).predict_proba(new)[:, 1])
    return roc_auc_score(truth, encoder.fit(X, y).transform(new)[:, 0]) - own


def precision_below_penalised(learner: str, seed: int) -> float:
    """How far the learner's average precision is below that of LightGBM with a strong L2 penalty."""
    from lightgbm import LGBMClassifier

    rng = np.random.default_rng(seed)
    (X, y), (new, truth) = rare_numbers(rng, 20_000), rare_numbers(rng, 30_000)
    own, penalised = (
        average_precision_score(truth, model.fit(X, y).predict_proba(new)[:, 1])
        for model in (
            create("learner", learner, n_jobs=1),
            LGBMClassifier(reg_lambda=10, n_jobs=1, verbose=-1),
        )
    )
    return penalised - own


def checks(runs: int) -> list[Check]:
    promise = "The baseline's average precision below LightGBM with reg_lambda=10"
    gaps = [precision_below_penalised("lightgbm", seed) for seed in range(max(2, runs // 7))]
    found = [Check(promise, "0.3% positives", gaps, most=0.02)]
    for kind in ("text", "codes"):
        far = [auc_below_encoder(kind, seed) > _FAR for seed in range(max(2, runs // 2))]
        found.append(
            Check(
                f"ROC AUC over {_FAR} below the encoder's own score", f"{kind}, 8 positives", far, most=0.05
            )
        )
    return found
