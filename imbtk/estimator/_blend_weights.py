"""How much each member of a blend counts."""

from collections.abc import Sequence

import numpy as np

from imbtk.decision import Objective, Scored


def blend_weights(members: Sequence[Scored], objective: Objective) -> np.ndarray:
    return np.full(len(members), 1 / len(members))
