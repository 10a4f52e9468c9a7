"""A synthetic table to try imbtk on."""

from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.core.parameters import check_types, checks_names

_CHANNEL_RISKS = {"store": -0.8, "web": 0.5, "app": 0.0, "phone": 1.2}
_MERCHANT_RISKS = {"groceries": -0.8, "fuel": -0.3, "clothing": 0.0, "travel": 0.6, "electronics": 1.1}
_SENDERS = ("customer", "card holder", "cashier", "support agent", "shop manager")
_USUAL = (
    "asked for a receipt",
    "paid as usual",
    "collected the order",
    "used a voucher",
    "confirmed the address",
)
_ODD = ("wanted urgent delivery", "bought gift cards", "changed the address twice", "could not name the bank")
_DAYS = 17 * 7
_WHEN = ("today", "at the till", "by phone", "in the app", "before closing", "on a first visit", "again")


@checks_names
def demo_table(n_rows: int = 2000, seed: int = 0, *, raw: bool = False, events: bool = False) -> pd.DataFrame:
    """Make a synthetic table of card payments, about 5% of which are fraud.

    It has an id, numbers, categories, a boolean and missing values. No real payment is behind it.

    Parameters
    ----------
    n_rows : int, default=2000
        The number of rows.
    seed : int, default=0
        The same seed gives the same table. Different seeds give different payments from one population.
    raw : bool, default=False
        Adds ``terminal``, a category with 300 values, and ``note``, which is free text.
    events : bool, default=False
        Gives 17 weeks of payments instead, with ``payment_id``, ``time``, ``card``, ``terminal`` and ``amount``.
        Cards and terminals are compromised for some weeks, so their history shows what one row cannot.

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
    check_types(locals(), {"n_rows": "int", "seed": "int", "raw": "bool", "events": "bool"})
    if n_rows < 1:
        raise InputError(f"n_rows must be at least 1, not {n_rows}.")
    if raw and events:
        raise InputError("`raw=True` and `events=True` make different tables. Give one of them.")
    rng = np.random.default_rng(seed)
    ids = [f"P{seed}-{i:06}" for i in range(1, n_rows + 1)]
    if events:
        return pd.DataFrame({"payment_id": ids, **_event_columns(n_rows, rng)})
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
    table = pd.DataFrame(
        {
            "payment_id": ids,
            "amount": np.exp(3.8 + size).round(2),
            "hour": hour,
            "account_age_days": np.exp(6 + 0.8 * age).astype(int),
            "distance_km": np.where(rng.random(n_rows) < 0.08, np.nan, np.exp(2 + 1.2 * distance).round(1)),
            "failed_attempts": attempts,
            "channel": np.array(list(_CHANNEL_RISKS))[channel],
            "merchant": pd.Series(np.array(list(_MERCHANT_RISKS))[merchant]).mask(rng.random(n_rows) < 0.03),
            "new_device": new_device,
        }
    )
    return table.assign(**_raw_columns(fraud, rng) if raw else {}, fraud=np.where(fraud, "yes", "no"))


def _event_columns(n_rows: int, rng: np.random.Generator) -> dict[str, Any]:
    day = np.sort(rng.uniform(0, _DAYS, n_rows))

    def entities(n: int, days: int, fraction: float) -> tuple[np.ndarray, np.ndarray]:
        """Each row's entity, and whether it is compromised. On every day, the same `fraction` of entities is."""
        entity = rng.integers(n, size=n_rows)
        since = day - rng.permutation(np.linspace(-days, days / fraction - days, n))[entity]
        return entity, (since >= 0) & (since < days)

    card, stolen = entities(n_rows // 40 + 1, 14, 0.05)
    terminal, skimmed = entities(n_rows // 80 + 1, 28, 0.03)
    stolen &= rng.random(n_rows) < 0.5
    usual = rng.normal(3.5, 0.7, card.max() + 1)[card]
    return {
        "time": pd.Timestamp("2025-01-06") + pd.to_timedelta((day * 86400).astype(int), unit="s"),
        "card": [f"C{number:04}" for number in card],
        "terminal": [f"T{number:03}" for number in terminal],
        "amount": np.exp(rng.normal(usual + 1.4 * stolen, 0.4)).round(2),
        "fraud": np.where(stolen | (rng.random(n_rows) < np.where(skimmed, 0.8, 0.002)), "yes", "no"),
    }


def _raw_columns(fraud: np.ndarray, rng: np.random.Generator) -> dict[str, list[str]]:
    def pick(usual: Any, odd: Any, chance_if_fraud: float) -> np.ndarray:
        is_odd = rng.random(len(fraud)) < np.where(fraud, chance_if_fraud, 0.03)
        return np.where(is_odd, rng.choice(odd, len(fraud)), rng.choice(usual, len(fraud)))

    terminals = pick(np.arange(300), np.arange(7, 300, 50), 0.3)
    parts = (
        rng.choice(_SENDERS, len(fraud)),
        pick(_USUAL, _ODD, 0.3),
        rng.choice(_WHEN, len(fraud)),
        rng.choice(_USUAL, len(fraud)),
    )
    return {
        "terminal": [f"T{number:03}" for number in terminals],
        "note": [f"The {who} {did} {when}, and {also}." for who, did, when, also in zip(*parts, strict=True)],
    }
