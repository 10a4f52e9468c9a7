"""A number against the usual value of its category."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from imbtk.components.encoders._crossfit import Part
from imbtk.components.encoders._target import keys_of
from imbtk.runtime.nodes import look_up


def usual_values(values: np.ndarray, codes: np.ndarray) -> list[np.ndarray]:
    """The codes, and the median of each; the last median is of all rows, for a code that is not listed."""
    medians = pd.Series(values).groupby(keys_of(codes)).median().dropna()
    if medians.empty:
        return [np.zeros(1), np.zeros(2)]
    return [medians.index.to_numpy(), np.append(medians, np.nanmedian(values))]


def deviations(values: np.ndarray, codes: np.ndarray, usual: Sequence[np.ndarray]) -> np.ndarray:
    return values - usual[1][look_up(usual[0], keys_of(codes))]


def crossfit_deviations(values: np.ndarray, codes: np.ndarray, parts: Iterable[Part]) -> np.ndarray:
    """Each row against the other parts' rows. A row alone in its category would otherwise always look usual."""
    out = np.zeros(len(values))
    for taught, encoded in parts:
        if taught.any():
            out[encoded] = deviations(
                values[encoded], codes[encoded], usual_values(values[taught], codes[taught])
            )
    return out
