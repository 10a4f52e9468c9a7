"""What the permutation test needs to know of two models of many classes."""

import numpy as np
from scipy import sparse

from imbtk.metrics._class_scores import CLASS_RATES, ClassScores
from imbtk.metrics._objectives import Objective
from imbtk.metrics._permutation import Form, Swaps, one_hot


def _form(objective: Objective, candidate: ClassScores, champion: ClassScores) -> Form:
    n, rate = champion.n_classes, CLASS_RATES[objective.kind]
    ours, theirs = (one_hot(model.cells(), n * n) for model in (candidate, champion))
    return Form(ours, theirs, lambda counts: rate(counts.reshape(-1, n, n)))


def _largest_step(objective: Objective, champion: ClassScores, by_unit: sparse.csr_array) -> float:
    """How much the objective can lose when one unit, of its class's typical weight, is taken for another class."""
    held = (by_unit @ (champion.y == code).astype(float) for code in range(champion.n_classes))
    typical = [w @ w / (w.sum() or 1) for w in held]
    matrix, n = champion.matrix(), champion.n_classes
    now, worst = CLASS_RATES[objective.kind](matrix), 0.0
    for code in range(n):
        moved, weight = np.repeat(matrix[None], n, axis=0), min(typical[code], matrix[code, code])
        moved[:, code, code] -= weight
        moved[np.arange(n), code, np.arange(n)] += weight
        worst = max(worst, float(now - CLASS_RATES[objective.kind](moved).min()))
    return worst


CLASS_SWAPS = Swaps(_form, _largest_step)
