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
    """Make raw columns with missing values: for an encoder those of its type, and for other kinds a mixture."""
    X, _, rng = numbers(new)
    frame = pd.DataFrame(X.astype(float), columns=list("abcdef"))
    pair = frame[["a", "b"]].mask(rng.random((len(X), 2)) < (0.15 if new else 0.05))
    given = declaration.examples
    holds_back = kind == "encoder" and not new  # a quarter of an encoder's examples appear only in new rows
    texts = {
        name: rng.choice(np.array(values[len(values) // 4 :] if holds_back else values, object), len(X))
        for name, values in (given if isinstance(given, Mapping) else {"text": given}).items()
        if values
    }
    if kind != "encoder":
        frame = frame.assign(**pair, f=_categories(frame[["f"]] / 4)["f"])
        return frame.assign(e=_dates(frame[["e"]])["e"], **texts) if declaration.table else frame
    if declaration.encodes in ("date", "number"):
        return _dates(pair) if declaration.encodes == "date" else pair
    if texts:
        missing = np.array("" if declaration.encodes == "text" else None)
        a = np.where(pair["a"].isna(), missing, next(iter(texts.values())))
        return pd.DataFrame({"a": a, "b": a[::-1]} if declaration.encodes else {"a": a}, dtype=object)
    if declaration.encodes == "text":
        return pair.map(lambda x: "" if np.isnan(x) else f"level {round(x)} or about {round(4 * x)}")
    return _categories(pair)


def _dates(frame: pd.DataFrame) -> pd.DataFrame:
    return (frame * 100 + 19_000).round().apply(pd.to_datetime, unit="D").astype("datetime64[ms]")


def _categories(frame: pd.DataFrame) -> pd.DataFrame:
    codes = frame.map(lambda x: f"{'ABC'[round(x) % 3]}{round(4 * x) + 70}", na_action="ignore")
    return codes.astype(object).where(frame.notna(), None)
