"""A synthetic table to try imbtk on."""

import numpy as np
import pandas as pd

from imbtk.errors import InputError

_CHANNEL_RISKS = {"store": -0.8, "web": 0.5, "app": 0.0, "phone": 1.2}
_MERCHANT_RISKS = {"groceries": -0.8, "fuel": -0.3, "clothing": 0.0, "travel": 0.6, "electronics": 1.1}


def demo_table(n_rows: int = 2000, seed: int = 0) -> pd.DataFrame:
    """Make a synthetic table of card payments, 5% of which are fraud.

    It has an id, numbers, categories, a boolean and missing values. No real payment is behind it.

    Parameters
    ----------
    n_rows : int, default=2000
        The number of rows.
    seed : int, default=0
        The same seed gives the same table. Different seeds give different payments from one population.

    Returns
    -------
    pandas.DataFrame
        The last column, ``fraud``, holds ``"yes"`` or ``"no"``.

    Examples
    --------
    >>> from imbtk import demo_table
    >>> demo_table(1000)["fraud"].value_counts().to_dict()
    {'no': 950, 'yes': 50}
    """
    if n_rows < 1:
        raise InputError(f"n_rows must be at least 1, not {n_rows}.")
    rng = np.random.default_rng(seed)
    size, age, distance = rng.normal(size=(3, n_rows))
    hour = rng.integers(24, size=n_rows)
    attempts = rng.poisson(0.4, n_rows)
    channel = rng.choice(len(_CHANNEL_RISKS), n_rows, p=[0.4, 0.3, 0.22, 0.08])
    merchant = rng.choice(len(_MERCHANT_RISKS), n_rows, p=[0.3, 0.2, 0.2, 0.15, 0.15])
    new_device = rng.random(n_rows) < 0.15
    risk = (
        1.1 * size
        - 0.9 * age
        + 0.7 * distance
        + 0.9 * attempts
        + 1.2 * (hour < 5)
        + new_device * (1.5 + 0.8 * size)
        + np.array(list(_CHANNEL_RISKS.values()))[channel]
        + np.array(list(_MERCHANT_RISKS.values()))[merchant]
        + 0.85 * rng.logistic(size=n_rows)
    )
    fraud = np.zeros(n_rows, bool)
    fraud[np.argsort(-risk)[: max(1, round(0.05 * n_rows))]] = True
    return pd.DataFrame(
        {
            "payment_id": [f"P{seed}-{i:06}" for i in range(1, n_rows + 1)],
            "amount": np.exp(3.8 + size).round(2),
            "hour": hour,
            "account_age_days": np.exp(6 + 0.8 * age).astype(int),
            "distance_km": np.where(rng.random(n_rows) < 0.08, np.nan, np.exp(2 + 1.2 * distance).round(1)),
            "failed_attempts": attempts,
            "channel": np.array(list(_CHANNEL_RISKS))[channel],
            "merchant": pd.Series(np.array(list(_MERCHANT_RISKS))[merchant]).mask(rng.random(n_rows) < 0.03),
            "new_device": new_device,
            "fraud": np.where(fraud, "yes", "no"),
        }
    )
