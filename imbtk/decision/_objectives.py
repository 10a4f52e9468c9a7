"""What a study maximises, and the exact sweep for the threshold that serves it."""

import re
from dataclasses import dataclass

import numpy as np

from imbtk.decision._metrics import RATES, Confusion, Ranking
from imbtk.errors import InputError
from imbtk.registry import suggestion

_PLAIN = ("g_mean", "f1", "f2", "balanced_accuracy", "mcc")
#: Objectives on the ranking, each with the metric for which its threshold is set.
_RANKING = {"average_precision": "f1", "roc_auc": "g_mean"}
#: Floors, each with the metric that is maximised above it.
_FLOORS = {"recall": "precision", "precision": "recall"}
_NUMBER = r"(\d+\.?\d*|\.\d+)"
_ROUNDING = 1e-12


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    #: The objective's value; where its floor is missed, minus the gap, so that any success ranks higher.
    value: float
    #: Where the floor is missed: the best value of the floor's metric that can be reached.
    reachable: float | None = None


@dataclass(frozen=True)
class Objective:
    """An objective, such as `g_mean`, `recall>=0.9`, `cost=50:1` or `top=2%`."""

    text: str
    #: A metric's name, "cost" or "top".
    kind: str
    #: The floor of `kind`, the share of rows for "top", or the cost of a miss.
    level: float = 0.0
    false_alarm_cost: float = 0.0

    @classmethod
    def parse(cls, given: str) -> "Objective":
        text = re.sub(r"\s", "", str(given)).lower().replace("-", "_")
        if text in _PLAIN or text in _RANKING:
            return cls(text, text)
        if match := re.fullmatch(rf"(recall|precision)>={_NUMBER}(%?)|(top)={_NUMBER}(%?)", text):
            kind, number, percent = (part for part in match.groups() if part is not None)
            level = float(number) / (100 if percent else 1)
            if not 0 < level <= 1 or (kind == "top" and level == 1):
                raise InputError(
                    f"The objective {given!r} needs a share between 0 and 1, or a percentage with %."
                )
            return cls(text, kind, level)
        if (match := re.fullmatch(rf"cost={_NUMBER}:{_NUMBER}", text)) and min(
            map(float, match.groups())
        ) > 0:
            return cls(text, "cost", float(match[1]), float(match[2]))
        names = [*_PLAIN, *_RANKING, "recall>=0.9", "precision>=0.5", "cost=50:1", "top=2%"]
        raise InputError(f"There is no objective {given!r}.{suggestion(text, names)} Use {', '.join(names)}.")

    @property
    def floor(self) -> tuple[str, float] | None:
        return (self.kind, self.level) if self.kind in _FLOORS else None

    @property
    def measure(self) -> str:
        """What `value` gives, in words."""
        return {"cost": "minus the cost per row", "top": f"recall in the top {self.level * 100:g}%"}.get(
            self.kind, _FLOORS.get(self.kind, self.kind)
        )

    def ranking_quality(self, ranking: Ranking) -> float:
        """The score without a threshold that goes best with this objective."""
        balanced = self.kind in ("g_mean", "balanced_accuracy", "roc_auc", "recall", "cost")
        return ranking.roc_auc() if balanced else ranking.average_precision()

    def value(self, ranking: Ranking, confusion: Confusion) -> float:
        """The maximised quantity for given decisions, whether or not a floor holds for them."""
        if self.kind == "average_precision":
            return ranking.average_precision()
        if self.kind == "roc_auc":
            return ranking.roc_auc()
        if self.kind == "top":
            # Rows tied at the cut count in proportion, so that all models flag the same number.
            c = ranking.confusions()
            return float(np.interp(self.level, RATES["flagged_rate"](c), RATES["recall"](c)))
        return float(self._merit(confusion))

    def sweep(self, ranking: Ranking, low: float = -np.inf, high: float = np.inf) -> OperatingPoint:
        """The best threshold from `low` to `high`, of all that lie midway between neighbouring scores."""
        scores = ranking.scores
        middles = scores[1:] + (scores[:-1] - scores[1:]) / 2
        middles = np.where(middles < scores[:-1], middles, scores[1:])
        thresholds = np.clip(
            np.concatenate([scores[:1], middles, [np.nextafter(scores[-1], -np.inf)]]), low, high
        )
        n_flagged = np.searchsorted(-scores, -thresholds)
        c = Confusion(*(counts[n_flagged] for counts in ranking.confusions()))

        merit, reachable = self._merit(c), None
        if self.floor:
            floored = RATES[self.kind](c)
            if floored.max() < self.level - _ROUNDING:
                reachable = float(floored.max())
            merit = np.where(floored >= min(self.level, floored.max()) - _ROUNDING, merit, -np.inf)
        best = np.argmax(merit)
        value = self.value(ranking, Confusion(*(counts[best] for counts in c)))
        return OperatingPoint(
            float(thresholds[best]), value if reachable is None else reachable - self.level, reachable
        )

    def _merit(self, c: Confusion) -> np.ndarray:
        """What the threshold is set to maximise."""
        if self.kind == "cost":
            return -(self.level * c.fn + self.false_alarm_cost * c.fp) / sum(c)
        if self.kind == "top":
            return -np.abs(RATES["flagged_rate"](c) - self.level)
        return RATES[(_RANKING | _FLOORS).get(self.kind, self.kind)](c)
