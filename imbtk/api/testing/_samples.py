"""The made-up rows on which a component is checked."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from imbtk.core.contract import Declaration

N_ROWS, N_POSITIVE, N_COLUMNS, N_NEW = 300, 45, 6, 60


def numbers(new: bool = False) -> tuple[np.ndarray, np.ndarray, np.random.Generator]:
    """Two overlapping classes. New rows are fewer, and spread beyond the others."""
    rng = np.random.default_rng(int(new))
    y = rng.permutation(np.arange(N_ROWS) < N_POSITIVE).astype(np.int8)
    X = rng.normal(size=(N_ROWS, N_COLUMNS)).astype(np.float32)
    X[y == 1, :3] += 1.5
    return (3 * X[:N_NEW], y[:N_NEW], rng) if new else (X, y, rng)


def table(kind: str, declaration: Declaration, new: bool = False) -> pd.DataFrame:
    """Raw values with gaps: for an encoder those of its type, and for other kinds a mixture."""
    X, _, rng = numbers(new)
    frame = pd.DataFrame(X.astype(float), columns=list("abcdef"))
    pair = frame[["a", "b"]].mask(rng.random((len(X), 2)) < (0.15 if new else 0.05))
    given = declaration.examples
    texts = {
        # A quarter of an encoder's examples are kept for the new rows.
        name: rng.choice(
            np.array(values if new or kind != "encoder" else values[len(values) // 4 :], object), len(X)
        )
        for name, values in (given if isinstance(given, Mapping) else {"text": given}).items()
        if values
    }
    if kind != "encoder":
        frame = frame.assign(**pair, f=_codes(frame[["f"]] / 4)["f"])
        return frame.assign(e=_dates(frame[["e"]])["e"], **texts) if declaration.table else frame
    if declaration.encodes in ("date", "number"):
        return _dates(pair) if declaration.encodes == "date" else pair
    gap = "" if declaration.encodes == "text" else None
    if texts:
        values = np.where(pair["a"].isna(), np.array(gap), next(iter(texts.values())))
        return pd.DataFrame(
            {"a": values} | ({"b": values[::-1]} if declaration.encodes else {}), dtype=object
        )
    if declaration.encodes == "text":
        return pair.map(lambda x: "" if np.isnan(x) else f"level {round(x)} or about {round(4 * x)}")
    return _codes(pair)


def _dates(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.apply(lambda x: pd.to_datetime((x * 100 + 19_000).round(), unit="D")).astype(
        "datetime64[ms]"
    )


def _codes(frame: pd.DataFrame) -> pd.DataFrame:
    codes = frame.map(lambda x: f"{'ABC'[round(x) % 3]}{round(4 * x) + 70}", na_action="ignore")
    return codes.astype(object).where(frame.notna(), None)
