import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.data.io import DEFAULT_OPTIONS, iter_tables
from imbtk.lifecycle.monitoring import Stream, find


@pytest.fixture(scope="session")
def payments():
    """The demo table, with a date."""

    def make(n_rows, seed, start="2025-01-06", days=28):
        day = np.random.default_rng(seed).integers(days, size=n_rows)
        return imbtk.demo_table(n_rows, seed).assign(paid=pd.Timestamp(start) + pd.to_timedelta(day, "D"))

    return make


@pytest.fixture(scope="session")
def fit():
    def fit(X, y, learner="logistic", **beside):
        classifier = imbtk.ImbalancedClassifier("single", learner, n_trials=0, random_state=0)
        return classifier.fit(X, y, **beside).model_

    return fit


@pytest.fixture(scope="session")
def model(fit):
    table = imbtk.demo_table(3000)
    return fit(table.drop(columns="fraud"), table["fraud"])


@pytest.fixture(scope="session")
def look():
    """Monitors without a run or a report."""

    def look(model, data, rows=100_000, **options):
        stream = Stream(model, model.profile, DEFAULT_OPTIONS, **options)
        return find(stream.read(iter_tables(data, DEFAULT_OPTIONS, rows)), set())

    return look
