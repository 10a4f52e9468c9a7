import numpy as np
import pandas as pd
import pytest

import imbtk

#: The last is markup, which must stay text.
LABELS = np.array(["fine", "crack", "<b>dent</b>"])


@pytest.fixture(scope="session")
def faults():
    """Makes a table of three classes. Width shows a crack, and the shift a dent; the noise shows nothing."""

    def make(n=400, seed=0):
        rng = np.random.default_rng(seed)
        code = rng.choice(3, n, p=[0.7, 0.2, 0.1])
        return pd.DataFrame(
            {
                "width": rng.normal(3.0 * (code == 1)),
                "noise": rng.normal(size=n),
                "shift": np.where((code == 2) ^ (rng.random(n) < 0.1), "night", "day"),
                "fault": LABELS[code],
            }
        )

    return make


@pytest.fixture(scope="session")
def quick():
    """A recipe that fits in no time."""
    return {"ensembler": "single", "learner": "logistic", "pinned": {"pairs": 0, "splitter.n_splits": 3}}


@pytest.fixture(scope="session")
def fitted(faults, quick):
    table = faults()
    return imbtk.ImbalancedClassifier(**quick, n_trials=0, random_state=0).fit(
        table.iloc[:, :3], table["fault"]
    )
