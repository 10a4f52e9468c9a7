import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def payments():
    """60,000 rows in order of time, 1% of them frauds, with codes, gaps, dates and 12,000 short-lived cards."""
    n, rng = 60_000, np.random.default_rng(0)
    fraud = rng.random(n) < 0.01
    return pd.DataFrame(
        {
            "on": (np.datetime64("2024-01-01") + np.arange(n) // 200).astype(str),
            "card": np.arange(n) // 6 + rng.integers(2000, size=n),
            "amount": np.exp(3 + fraud + rng.normal(size=n)).round(2),
            "risk": np.where(rng.random(n) < 0.1, np.nan, (2 * fraud + rng.normal(size=n)).round(4)),
            "shop": np.where(
                fraud & (rng.random(n) < 0.3), "web", rng.choice(["web", "inn", "spa", "bar"], n)
            ),
            "stake": rng.integers(1, 4, n),
            "fraud": np.where(fraud, "yes", "no"),
        }
    )


@pytest.fixture(scope="session")
def cut():
    """Writes a table as a folder of files that begin at the given rows, and gives its path."""

    def write(table, folder, starts=(0,), suffix="parquet"):
        folder.mkdir()
        for number, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
            getattr(table[start:end], f"to_{suffix}")(folder / f"{number:03}.{suffix}", index=False)
        return str(folder)

    return write


@pytest.fixture(scope="session")
def folder(payments, cut, tmp_path_factory):
    return cut(payments, tmp_path_factory.mktemp("passes") / "payments", (0, 7, 25_000, 41_000))


@pytest.fixture(scope="session")
def quick():
    """The arguments for a cheap model, in a memory that the table exceeds."""
    return {
        "target": "fraud",
        "memory": "10MB",
        "trials": 0,
        "control": False,
        "report": False,
        "jobs": 1,
    } | {
        "ensembler": "single",
        "learner": "logistic",
        "drop": ["on", "card", "stake"],
        "pinned": {"splitter.n_splits": 2},
    }


@pytest.fixture(scope="session")
def trained(folder, quick, shared_store):
    import imbtk

    with shared_store():
        return imbtk.train(folder, **quick, objective="top=2%")


@pytest.fixture(scope="session")
def saved(trained):
    """The folder of that model."""
    import mlflow

    return (
        mlflow.MlflowClient(trained.store)
        .get_logged_model(trained.model_uri.split("/")[-1])
        .artifact_location
    )
