"""What a study maximises, and the exact sweep for the threshold that serves it."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from imbtk.core.errors import InputError
from imbtk.core.registry import suggestion
from imbtk.data.cells import Period
from imbtk.metrics._metrics import RATES, Confusion, Ranking

_PLAIN = ("g_mean", "f1", "f2", "balanced_accuracy", "mcc", "macro_f1")
#: Objectives on the ranking, each with the metric for which its threshold is set.
_RANKING = {"average_precision": "f1", "roc_auc": "g_mean"}
#: Minimums, each with the metric that is maximised above it.
_MINIMUMS = {"recall": "precision", "precision": "recall"}
_EXAMPLES = "recall>=0.9 recall>=0.9@95% precision>=0.5 cost=50:1 cost=COLUMN:5 top=2% top=100/1d"
_NUMBER = r"\d+\.?\d*|\.\d+"
_FRACTION = rf"((?:{_NUMBER})%?)"
_ROUNDING = 1e-12


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    #: The objective's value; if its minimum is missed, the negative shortfall, so that any success ranks higher.
    value: float
    #: Where the minimum is missed: the best value of the minimum's metric that can be reached.
    reachable: float | None = None


@dataclass(frozen=True)
class Objective:
    """An objective, such as `g_mean`, `recall>=0.9`, `recall>=0.9@95%`, `cost=50:1`, `cost=amount:5` or `top=2%`."""

    text: str
    #: A metric's name, "cost", "top" for a fraction of the rows, or "budget" for a number of alerts in each period.
    kind: str
    #: The minimum of `kind`, that fraction or number, or the cost of a miss (for each unit of `column`).
    level: float = 0.0
    false_alarm_cost: float = 0.0
    #: The confidence with which the minimum must hold on new rows.
    confidence: float | None = None
    #: The column that holds the cost of missing each row.
    column: str | None = None
    #: Under a budget, the period within which rows are ranked.
    period: Period | None = None

    @classmethod
    def parse(cls, given: str) -> "Objective":
        text = re.sub(r"\s", "", str(given)).lower().replace("-", "_")
        if text in _PLAIN or text in _RANKING:
            return cls(text, text)
        if match := re.fullmatch(rf"top={_FRACTION}", text):
            return cls(text, "top", _fraction(match[1], given, whole=False))
        if match := re.fullmatch(r"top=([^/]*)/(.*)", text):
            if not re.fullmatch(r"[1-9]\d*", match[1]):
                raise InputError(f"The objective {given!r} needs a whole number of alerts, as in top=100/1d.")
            period = Period.parse(match[2], f"The period of the objective {given!r}")
            return cls(text, "budget", int(match[1]), period=period)
        if match := re.fullmatch(rf"(recall|precision)>={_FRACTION}(?:@{_FRACTION})?", text):
            level = _fraction(match[2], given, whole=not match[3])
            confidence = _fraction(match[3], given, whole=False) if match[3] else None
            if confidence is not None and confidence < 0.5:
                raise InputError(f"The objective {given!r} needs a confidence of 50% or more, such as @95%.")
            return cls(text, match[1], level, confidence=confidence)
        # A column's name may hold colons, so the price of an alarm follows the last one.
        if match := re.fullmatch(rf"(?is)cost\s*=\s*(\S.*?)\s*:\s*({_NUMBER})", str(given).strip()):
            miss, alarm = match[1], float(match[2])
            is_price = re.fullmatch(rf"-?(?:{_NUMBER})", miss)
            if alarm <= 0 or (is_price and float(miss) <= 0):
                raise InputError(f"The objective {given!r} needs costs above 0.")
            if is_price:
                return cls(text, "cost", float(miss), alarm)
            return cls(f"cost={miss}:{match[2]}", "cost", 1.0, alarm, column=miss)
        names = [*_PLAIN, *_RANKING, *_EXAMPLES.split()]
        raise InputError(f"There is no objective {given!r}.{suggestion(text, names)} Use {', '.join(names)}.")

    @property
    def minimum(self) -> tuple[str, float] | None:
        return (self.kind, self.level) if self.kind in _MINIMUMS else None

    @property
    def counts_alarms(self) -> bool:
        """Whether the threshold depends on the number of false alarms, and not only on each class's own rates."""
        return self.kind not in ("g_mean", "balanced_accuracy", "roc_auc", "recall")

    @property
    def ranks(self) -> bool:
        """Whether `value` judges the order of the scores, and no decision."""
        return self.kind in (*_RANKING, "top")

    @property
    def measure(self) -> str:
        """What `value` gives, in words."""
        if self.period:
            return f"precision in the top {self.text.removeprefix('top=')}"
        return {"cost": "minus the cost per row", "top": f"recall in the top {self.level * 100:g}%"}.get(
            self.kind, _MINIMUMS.get(self.kind, self.kind)
        )

    def check_budget(self, time: Any, prevalence: Any) -> None:
        """Refuse a budget that cannot be counted. `time` is the time's `Column`, if there is one."""
        if self.period and (time is None or prevalence is not None):
            lack = "every row of each period, not `prevalence=`" if time else "a model trained with `time=`"
            raise InputError(
                f"The objective {self.text} needs {lack}. For a fraction of the rows, use one like top=2%."
            )
        if self.period:
            self.period.check(time.name, time.kind, f"top={self.level:g}/{{}}")

    def flags(self, score: np.ndarray, threshold: float, probability: np.ndarray, amount: Any) -> np.ndarray:
        """Which rows are flagged. With a `column`, those that are expected to cost less that way.

        The threshold is then used for the rows whose `amount` is missing.
        """
        if self.column is None:
            return score > threshold
        pays = probability * amount > (1 - probability) * self.false_alarm_cost
        return np.where(np.isnan(amount), score > threshold, pays)

    def ranking_quality(self, ranking: Ranking) -> float:
        """The score without a threshold that goes best with this objective."""
        balanced = self.kind in ("g_mean", "balanced_accuracy", "roc_auc", "recall", "cost")
        return ranking.roc_auc() if balanced else ranking.average_precision()

    def value(self, ranking: Ranking, confusion: Confusion) -> float:
        """The maximised quantity for given decisions, whether or not a minimum holds for them."""
        if self.kind == "average_precision":
            return ranking.average_precision()
        if self.kind == "roc_auc":
            return ranking.roc_auc()
        if self.kind == "top":
            # Rows tied at the cut count in proportion, so that all models flag the same number.
            c = ranking.confusions()
            return float(np.interp(self.level, RATES["flagged_rate"](c), RATES["recall"](c)))
        return float(self.threshold_score(confusion))

    def sweep(self, ranking: Ranking, low: float = -np.inf, high: float = np.inf) -> OperatingPoint:
        """The best threshold from `low` to `high`, of all that lie midway between neighbouring scores."""
        thresholds = np.clip(ranking.cuts(), low, high)
        c = ranking.confusion_at(thresholds)

        merit, reachable = self.threshold_score(c), None
        if self.minimum:
            bounded = RATES[self.kind](c)
            if bounded.max() < self.level - _ROUNDING:
                reachable = float(bounded.max())
            merit = np.where(bounded >= min(self.level, bounded.max()) - _ROUNDING, merit, -np.inf)
        best = np.argmax(merit)
        value = self.value(ranking, Confusion(*(counts[best] for counts in c)))
        return OperatingPoint(
            float(thresholds[best]), value if reachable is None else reachable - self.level, reachable
        )

    def threshold_score(self, c: Confusion) -> np.ndarray:
        """What the threshold is set to maximise."""
        if self.kind == "cost":
            return -(self.level * c.fn + self.false_alarm_cost * c.fp) / sum(c)
        if self.kind == "macro_f1":
            return (RATES["f1"](c) + RATES["f1"](Confusion(c.tn, c.fn, c.fp, c.tp))) / 2
        if self.kind == "top":
            return -np.abs(RATES["flagged_rate"](c) - self.level)
        return RATES[(_RANKING | _MINIMUMS | {"budget": "precision"}).get(self.kind, self.kind)](c)


def parse_fraction(given: str | float) -> float:
    """Read a fraction that is written as 0.05 or as 5%. Anything else gives NaN."""
    text = str(given).strip()
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return np.nan


def _fraction(text: str, objective: str, whole: bool) -> float:
    """`whole` allows the fraction 1, which no sample can certify."""
    fraction = parse_fraction(text)
    if not 0 < fraction <= 1 or (fraction == 1 and not whole):
        raise InputError(
            f"The objective {objective!r} needs a fraction between 0 and 1, or a percentage with %."
        )
    return fraction
