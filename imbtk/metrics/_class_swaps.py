"""What the permutation test needs to know of two models of many classes."""

import numpy as np

from imbtk.metrics._class_scores import CLASS_RATES, ClassScores
from imbtk.metrics._objectives import Objective


def class_values(objective: Objective, counts: np.ndarray, n_classes: int) -> np.ndarray:
    """The objective for each line of cell counts."""
    return CLASS_RATES[objective.kind](counts.reshape(-1, n_classes, n_classes))


def largest_class_step(objective: Objective, champion: ClassScores, typical: np.ndarray) -> float:
    """How much the objective can lose when one unit, of its class's `typical` weight, is taken for another class."""
    matrix, n = champion.matrix(), champion.n_classes
    now, worst = CLASS_RATES[objective.kind](matrix), 0.0
    for code in range(n):
        moved, weight = np.repeat(matrix[None], n, axis=0), min(typical[code], matrix[code, code])
        moved[:, code, code] -= weight
        moved[np.arange(n), code, np.arange(n)] += weight
        worst = max(worst, float(now - class_values(objective, moved, n).min()))
    return worst
