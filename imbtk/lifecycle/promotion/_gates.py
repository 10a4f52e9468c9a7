"""The gates that a candidate must pass, in order."""

import math
import operator
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from imbtk.core.errors import InputError
from imbtk.core.registry import suggestion
from imbtk.data.cells import listing, tidy
from imbtk.lifecycle.promotion._paired import PairedScores
from imbtk.lifecycle.segments import Segment, large_enough
from imbtk.metrics import (
    CLASS_METRICS,
    METRICS,
    SWAPS_AT_MINIMUM,
    Objective,
    Scored,
    Swaps,
    permutation_p_value,
)
from imbtk.runtime.model import Model

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_REQUIREMENT = re.compile(r"(\w+)(>=|<=|>|<)(-?\d+\.?\d*|-?\.\d+)(%?)")
_DIGITS = 12
_UNFAIR = (
    "The labelled rows are not a fair sample, so they cannot show how good a model is. Label a worklist that was made "
    "with `audit=`, and give `weight='audit_weight'`. If no row was chosen for labelling, use `force=`."
)


class Gate(NamedTuple):
    name: str
    #: "passed", "failed" or "skipped".
    verdict: str
    detail: str

    @classmethod
    def of(cls, name: str, passed: bool, detail: str) -> "Gate":
        return cls(name, "passed" if passed else "failed", detail)


@dataclass(frozen=True)
class Requirement:
    """A bound on one of the candidate's metrics, such as `recall>=0.8`, `worst_recall>=0.7` or `recall_gap<=0.1`."""

    metric: str
    comparison: str
    level: float
    #: How the user's name is made from the metric: "{}", or "worst_{}" or "{}_gap" for a bound on the segments.
    form: str = "{}"

    @classmethod
    def parse_all(cls, given: str | Iterable[str]) -> tuple["Requirement", ...]:
        # `mlflow run` passes each option once, so one text may hold several.
        texts = ",".join([given] if isinstance(given, str) else map(str, given)).split(",")
        return tuple(dict.fromkeys(cls._parse(text) for text in texts if text.strip()))

    @classmethod
    def _parse(cls, text: str) -> "Requirement":
        match = _REQUIREMENT.fullmatch(re.sub(r"\s", "", text).lower())
        if not match:
            raise InputError(
                f'`require=` takes a bound such as "recall>=0.8" or "flagged_rate<=5%"; got {text!r}. '
                "Quote it, or the shell takes > and < for redirections."
            )
        metric, level = match[1], float(match[3]) / (100 if match[4] else 1)
        form = "worst_{}" if metric.startswith("worst_") else "{}_gap" if metric.endswith("_gap") else "{}"
        metric = metric.removeprefix("worst_") if form == "worst_{}" else metric.removesuffix("_gap")
        if metric not in (*METRICS, *CLASS_METRICS):
            raise InputError(
                f"`require=` names no metric in {text!r}.{suggestion(metric, METRICS)} "
                f"Use {', '.join(METRICS)}; or, for many classes, {', '.join(CLASS_METRICS)}. "
                "For segments, write the name as in worst_recall or recall_gap."
            )
        lowest, unbounded = (
            -(metric == "mcc"),
            metric in ("log_loss", "observed_over_expected", "calibration_slope"),
        )
        if level < lowest or (level > 1 and not unbounded):
            raise InputError(f"`require={text!r}` needs a level from {lowest} to 1, or a percentage with %.")
        return cls(metric, match[2], round(level, _DIGITS), form)

    def __str__(self) -> str:
        return f"{self.form.format(self.metric)}{self.comparison}{self.level:g}"

    def holds(self, value: float) -> bool:
        return _COMPARISONS[self.comparison](round(value, _DIGITS), self.level)


@dataclass(frozen=True)
class Criteria:
    """What the user asks of a candidate."""

    require: tuple[Requirement, ...]
    confidence: float
    margin: float
    min_positives: int
    allow_new_columns: bool
    keep_seen_rows: bool

    def __post_init__(self) -> None:
        if not 0.5 <= self.confidence <= 0.999:
            raise InputError(f"`confidence=` must be from 0.5 to 0.999, such as 0.95; got {self.confidence}.")
        if not 0 <= self.margin < math.inf:
            raise InputError(f"`margin=` must be zero or more, in the objective's units; got {self.margin}.")
        if not self.min_positives >= 1:
            raise InputError(f"`min_positives=` must be at least 1; got {self.min_positives}.")


def check_requirements(require: Iterable[Requirement], candidate: Model) -> None:
    known = candidate.task.metrics
    if unknown := [bound for bound in require if bound.metric not in known]:
        raise InputError(
            f"`require={str(unknown[0])!r}` names no metric of a model of {candidate.task.name}. "
            f"Use {', '.join(known)}."
        )


def same_labels(candidate: Model, champion: Model | None) -> Gate:
    if champion is None:
        return Gate("labels", "skipped", "There is no champion.")
    ours, theirs = (model.schema.labels.in_words() for model in (candidate, champion))
    if candidate.schema.labels.agrees_with(champion.schema.labels):
        return Gate("labels", "passed", f"Both models have {ours}.")
    return Gate("labels", "failed", f"The candidate has {ours}, but the champion has {theirs}.")


def no_new_columns(candidate: Model, champion: Model | None, criteria: Criteria) -> Gate:
    if champion is None:
        return Gate("columns", "skipped", "There is no champion.")
    # Exact names, because a signature that declares its columns does not ignore letter case.
    served = set(map(tidy, _needs(champion)))
    new = [name for name in _needs(candidate) if tidy(name) not in served]
    if not new:
        return Gate("columns", "passed", "The candidate needs no column that the champion does not.")
    way_out = "" if criteria.allow_new_columns else " Once callers send that, use `allow_new_columns=True`."
    return Gate.of(
        "columns", criteria.allow_new_columns, f"The candidate also needs {listing(new)}.{way_out}"
    )


def _needs(model: Model) -> list[str]:
    """What a caller must send: columns, and for a model with history the tables that it is made from."""
    schema, history = model.schema, model.history
    needs = [*schema.raw_inputs, *([schema.cost] if schema.cost else [])]
    if history:
        needs += ["the earlier events"] * history.needs_past + [
            f"the table {name}" for name in history.related
        ]
    return list(dict.fromkeys(needs))


def measured_gates(
    paired: PairedScores | None, objective: Objective, criteria: Criteria, first: bool
) -> list[Gate]:
    """The gates that need scored rows. `first` says that there is no champion."""
    enough = _enough_positives(paired, criteria)
    gates = [enough, *([Gate("sample", "failed", _UNFAIR)] if paired and paired.is_biased else [])]
    if paired is None or paired.is_biased or enough.verdict != "passed":
        names = ["require"] * bool(criteria.require) + ["floor"] * bool(objective.minimum) + ["better"]
        return [*gates, *(Gate(name, "skipped", "An earlier gate failed.") for name in names)]
    metrics = paired.candidate.metrics()
    for bound in criteria.require:
        if bound.form == "{}":
            value = metrics[bound.metric]
            gates.append(Gate.of("require", bound.holds(value), f"{bound}: measured {value:.4g}."))
        else:
            gates += _segment_gates(bound, paired.segments, criteria.min_positives)
    if objective.minimum:
        gates.append(_minimum(paired.candidate, objective, criteria))
    if paired.champion:
        return [
            *gates,
            _better(paired.candidate, paired.champion, objective, criteria, paired.model.task.swaps),
        ]
    if not first:
        return [*gates, Gate("better", "skipped", "An earlier gate failed.")]
    if criteria.require:
        return [*gates, Gate("better", "skipped", "There is no champion, so `require=` decides.")]
    detail = (
        "There is no champion to compare with. If this is the right store, say what the first one must reach with "
        f'`require=`, such as "{paired.model.task.example_metric}>=0.8", or give a reason with `force=`.'
    )
    return [*gates, Gate("better", "failed", detail)]


def _segment_gates(bound: Requirement, segments: list[Segment], fewest: int) -> Iterator[Gate]:
    """One for each column. Segments that are too small to measure are left out."""
    if not segments:
        raise InputError(
            f"`require={str(bound)!r}` is a bound on segments. Name their column with `segment=`."
        )
    for column, own in groupby(segments, operator.itemgetter("column")):
        judged, small = list[Segment](), list[Segment]()
        for each in own:
            (judged if large_enough(each, bound.metric, fewest) else small).append(each)
        left_out = f" Too small to judge (see `min_positives=`): {listing(each['value'] for each in small)}."
        if len(judged) < 1 + (is_gap := bound.form == "{}_gap"):
            yield Gate(
                "require", "failed", f"{bound}: cannot be measured for {column!r}.{left_out * bool(small)}"
            )
            continue
        low, high = (end(judged, key=lambda each: each["metrics"][bound.metric]) for end in (min, max))
        worst = low if ">" in bound.comparison else high
        value, where = worst["metrics"][bound.metric], f"where {column!r} is {worst['value']!r}"
        if is_gap:
            value = high["metrics"][bound.metric] - low["metrics"][bound.metric]
            where = f"between {high['value']!r} and {low['value']!r} of {column!r}"
        yield Gate.of(
            "require", bound.holds(value), f"{bound}: measured {value:.4g}, {where}.{left_out * bool(small)}"
        )


def _enough_positives(paired: PairedScores | None, criteria: Criteria) -> Gate:
    if paired is None:
        return Gate("positives", "skipped", "An earlier gate failed.")
    positives, negatives = paired.count(1), paired.count(0)
    detail = paired.model.task.positives_in_words.format(positives=positives, negatives=negatives)
    if positives >= criteria.min_positives and negatives:
        return Gate("positives", "passed", f"{detail}.")
    return Gate(
        "positives",
        "failed",
        f"{detail}; a decision needs {criteria.min_positives:,} positives (`min_positives=`) and some negatives. "
        "Give more rows that were not trained on.",
    )


def _minimum(candidate: Scored, objective: Objective, criteria: Criteria) -> Gate:
    fraction, _, bound = _rate_and_bounds(candidate, objective.kind, criteria.confidence)
    return Gate.of(
        "floor",
        bound >= objective.level,
        f"{objective.text}: measured {fraction:.4g}, and at most {bound:.4g} with {_percent(criteria)} confidence.",
    )


def _better(
    candidate: Scored, champion: Scored, objective: Objective, criteria: Criteria, swaps: Swaps
) -> Gate:
    alpha, why, tests = round(1 - criteria.confidence, _DIGITS), "", [(criteria.margin, swaps)]
    if objective.minimum:
        ours, theirs = (
            _rate_and_bounds(m, objective.kind, criteria.confidence) for m in (candidate, champion)
        )
        if theirs.upper < objective.level:
            # Otherwise a champion that misses the minimum would always win on the other metric.
            why = f" The champion clearly misses {objective.text}, so that metric is compared."
            objective = Objective.parse(f"{objective.measure}>=1")
        elif ours.lower < objective.level:
            # It may lead only because its threshold gives up the minimum. The margin does not allow that.
            why = f" The candidate is not shown to meet {objective.text}, so it must also lead at equal {objective.kind}."
            tests.append(
                (criteria.margin * (ours.value >= min(objective.level, theirs.value)), SWAPS_AT_MINIMUM)
            )
    candidate, champion = candidate.alerts(objective), champion.alerts(objective)
    n_swaps = max(2000, math.ceil(20 / alpha)) - 1
    p_value = 0.0
    for margin, way in tests:
        if p_value <= alpha:
            p_value = max(p_value, permutation_p_value(objective, candidate, champion, margin, n_swaps, way))
    measure = objective.measure.removeprefix("minus the ")
    claim = f"worse by less than {criteria.margin:g}, or better," if criteria.margin else "better"
    return Gate.of(
        "better",
        p_value <= alpha,
        f"The candidate is {'' if p_value <= alpha else 'not '}shown to be {claim} in {measure}: "
        f"the p-value is {p_value:.3g}, and {_percent(criteria)} confidence needs {alpha:g} or less.{why}",
    )


class _Rate(NamedTuple):
    value: float
    lower: float
    upper: float


def _rate_and_bounds(model: Scored, metric: str, confidence: float) -> _Rate:
    """Recall or precision, and its one-sided Clopper–Pearson bounds at the effective number of rows."""
    counted = model.y == 1 if metric == "recall" else model.flagged
    hit = ((model.y == 1) & model.flagged)[counted]
    weight = model.weights()[counted]
    if not weight.any():
        return _Rate(0.0, 0.0, 0.0)
    fraction = float(np.average(hit, weights=weight))
    n = weight.sum() ** 2 / (weight @ weight)
    if model.groups is not None:
        # Rows of one group tend to be right or wrong together, and then count as fewer.
        group = np.unique(model.groups[counted], return_inverse=True)[1]
        variance = (np.bincount(group, weight * (hit - fraction)) ** 2).sum() / weight.sum() ** 2
        n = min(n, fraction * (1 - fraction) / variance if variance > 0 else group.max() + 1)
    upper = 1.0 if fraction == 1 else betaincinv(n * fraction + 1, n * (1 - fraction), confidence)
    n = min(
        n, weight.sum() / model.weights().max()
    )  # by chance, an audit's heavily weighted rows may hold no error
    lower = betaincinv(n * fraction, n * (1 - fraction) + 1, 1 - confidence) if fraction else 0.0
    return _Rate(fraction, float(lower), float(upper))


def _percent(criteria: Criteria) -> str:
    return f"{criteria.confidence * 100:g}%"
