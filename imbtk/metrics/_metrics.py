"""The metrics, from a confusion matrix or from the ranking of the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Confusion(NamedTuple):
    """Weighted counts. Each is a number, or an array with one entry for each threshold."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    @classmethod
    def of(cls, y: np.ndarray, flagged: np.ndarray, weight: np.ndarray | None = None) -> "Confusion":
        tn, fp, fn, tp = np.bincount(2 * (y == 1) + flagged, weight, minlength=4).astype(float)
        return cls(tp, fp, fn, tn)


def _ratio(part: Any, whole: Any, otherwise: float) -> Any:
    if isinstance(whole, float):  # a bootstrap asks thousands of times, and arrays are ten times slower
        return part / whole if whole > 0 else otherwise
    return np.divide(part, whole, out=np.full(np.shape(whole), otherwise), where=np.greater(whole, 0))


def recall(c: Confusion) -> Any:
    return _ratio(c.tp, c.tp + c.fn, np.nan)


def specificity(c: Confusion) -> Any:
    return _ratio(c.tn, c.tn + c.fp, np.nan)


def f_beta(c: Confusion, beta: float) -> Any:
    return _ratio((1 + beta**2) * c.tp, (1 + beta**2) * c.tp + beta**2 * c.fn + c.fp, 0.0)


def mcc(c: Confusion) -> Any:
    margins = (c.tp + c.fp) * (c.tp + c.fn) * (c.tn + c.fp) * (c.tn + c.fn)
    return _ratio(c.tp * c.tn - c.fp * c.fn, np.sqrt(margins), 0.0)


#: What depends on the threshold. As in scikit-learn, a precision with nothing flagged is 0.
RATES: dict[str, Callable[[Confusion], Any]] = {
    "recall": recall,
    "specificity": specificity,
    "precision": lambda c: _ratio(c.tp, c.tp + c.fp, 0.0),
    "npv": lambda c: _ratio(c.tn, c.tn + c.fn, 0.0),
    "f1": lambda c: f_beta(c, 1),
    "f2": lambda c: f_beta(c, 2),
    "g_mean": lambda c: np.sqrt(recall(c) * specificity(c)),
    "balanced_accuracy": lambda c: (recall(c) + specificity(c)) / 2,
    "mcc": mcc,
    "flagged_rate": lambda c: (c.tp + c.fp) / sum(c),
}
METRICS = ("roc_auc", "average_precision", *RATES, "brier", "observed_over_expected", "calibration_slope")


@dataclass(frozen=True)
class Ranking:
    """Each distinct score, from the highest down, with the weight of each class at it."""

    scores: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None = None) -> "Ranking":
        distinct, place = np.unique(-np.asarray(scores, dtype=float), return_inverse=True)
        sums = np.bincount(2 * place + (y == 1), weight, minlength=2 * len(distinct)).astype(float)
        return cls(-distinct, sums[1::2], sums[::2])

    def cuts(self) -> np.ndarray:
        """The thresholds that flag the highest 0, 1, 2, ... all of the distinct scores, midway between them."""
        scores = self.scores
        middles = scores[1:] + (scores[:-1] - scores[1:]) / 2
        middles = np.where(middles < scores[:-1], middles, scores[1:])
        return np.concatenate([scores[:1], middles, [np.nextafter(scores[-1], -np.inf)]])

    def confusions(self) -> Confusion:
        """The confusion with the highest 0, 1, 2, ... all of the distinct scores flagged."""
        tp, fp = (np.concatenate([[0.0], np.cumsum(side)]) for side in (self.positives, self.negatives))
        return Confusion(tp, fp, tp[-1] - tp, fp[-1] - fp)

    def confusion_at(self, thresholds: Any) -> Confusion:
        """The confusion with the scores above a threshold flagged, for one threshold or an array of them."""
        n_flagged = np.searchsorted(-self.scores, -thresholds)
        return Confusion(*(counts[n_flagged] for counts in self.confusions()))

    def prevalence(self) -> float:
        return float(_ratio(self.positives.sum(), self.positives.sum() + self.negatives.sum(), np.nan))

    def roc_auc(self) -> float:
        below = self.negatives.sum() - np.cumsum(self.negatives)
        wins = (self.positives * (below + self.negatives / 2)).sum()
        return float(_ratio(wins, self.positives.sum() * self.negatives.sum(), np.nan))

    def average_precision(self) -> float:
        found = self.positives.cumsum()
        precision = found / np.maximum(found + self.negatives.cumsum(), 1e-300)
        return float(_ratio((self.positives * precision).sum(), self.positives.sum(), np.nan))
