import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import make_classification

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets; see docs/benchmarks.md."""
    if not os.environ.get("IMBTK_DATA_DIR"):
        pytest.skip("IMBTK_DATA_DIR is not set, so the public data sets are not available")
    return Path(os.environ["IMBTK_DATA_DIR"]).resolve()


@pytest.fixture
def signal():
    """1,000 rows, about 5% of them positive, that can be learned."""
    return make_classification(1000, weights=[0.95], random_state=0)


@pytest.fixture
def noise():
    """500 rows whose last 25 are positive, with nothing to learn."""
    return np.random.default_rng(0).normal(size=(500, 5)), (np.arange(500) >= 475).astype(int)
