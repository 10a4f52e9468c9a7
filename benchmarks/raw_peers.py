"""The peers of raw.py. It runs in their own environment, which has no imbtk. Each gets one thread and seed 0."""

import tempfile
from typing import Any

import pandas as pd


def free_text(X: pd.DataFrame) -> list[str]:
    words = X.select_dtypes(exclude="number").apply(
        lambda column: column.dropna().str.split().str.len().mean()
    )
    return [name for name, mean in words.items() if mean >= 2.5]


def catboost(X: pd.DataFrame, y: Any, seconds: float) -> Any:
    from catboost import CatBoostClassifier

    written, text = list(X.select_dtypes(exclude="number")), free_text(X)
    codes, blanks = [name for name in written if name not in text], dict.fromkeys(written, "")
    options = {"thread_count": 1, "random_seed": 0, "verbose": 0, "allow_writing_files": False}
    model = CatBoostClassifier(500, cat_features=codes, text_features=text, **options).fit(
        X.fillna(blanks), y
    )
    return lambda rows: model.predict_proba(rows.fillna(blanks))[:, 1]


def skrub(X: pd.DataFrame, y: Any, seconds: float) -> Any:
    from skrub import tabular_pipeline

    model = tabular_pipeline("classifier")
    model.set_params(**{name: 0 for name in model.get_params() if name.endswith("random_state")}).fit(X, y)
    return lambda rows: model.predict_proba(rows)[:, 1]


def autogluon(X: pd.DataFrame, y: Any, seconds: float) -> Any:
    from autogluon.tabular import TabularPredictor

    folder = tempfile.TemporaryDirectory()
    model = TabularPredictor("label", eval_metric="average_precision", path=folder.name, verbosity=0)
    model.fit(X.assign(label=y), time_limit=seconds, num_cpus=1, excluded_model_types=["FASTAI"])
    return lambda rows, kept_until_scored=folder: model.predict_proba(rows)[1].to_numpy()


PEERS = {"catboost": catboost, "skrub": skrub, "autogluon": autogluon}
