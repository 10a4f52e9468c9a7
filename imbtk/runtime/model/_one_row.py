"""A scorer's stages for one row, with all that does not depend on the row worked out once.

A row is a flat list of floats: numbers, days, and codes with NaN for a gap. Each stage appends what it makes.
A *layout* is the `Columns` that a stage would get, holding each value's position in that list.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from imbtk.data.cells import date_part
from imbtk.data.schema import Block, Columns, Inputs, Schema
from imbtk.runtime.forests import Forest, as_vote, bag_vote
from imbtk.runtime.model._adapter import Adapter
from imbtk.runtime.model._encoding import Encoding
from imbtk.runtime.model._pipeline import Blend, Pipeline

Row = list[float]
#: The values that a stage makes of a row.
Maker = Callable[[Row], Sequence[float]]
#: From here on a value is infinite as float32, and so a gap.
_OVERFLOW = 2.0**128 - 2.0**103


class Outline(SimpleNamespace):
    """The stored attributes of one of imbtk's estimators, without its class, which would import scikit-learn."""

    class_name: str


class _NoPath(Exception):
    """A stage takes only whole columns."""


def row_scorer(scorer: Pipeline | Blend, schema: Schema) -> Callable[[Row], float] | None:
    """What scores the values of `schema.inputs`, as `scorer` would; None if a stage needs whole columns."""
    if schema.sparse or any(column.kind == "text" for column in schema.columns if column.width):
        return None
    blocks = schema.typed(schema.probes(1)).blocks
    layout = Columns(tuple(replace(block, values=np.array([block.places])) for block in blocks))
    try:
        return _scorer(scorer, layout, len(schema.inputs))
    except _NoPath:
        return None


def _scorer(scorer: Pipeline | Blend, layout: Columns, size: int) -> Callable[[Row], float]:
    makers, stages = [], list(scorer.stages)
    while stages and not isinstance(stages[0], Adapter):
        maker, layout = _stage(stages.pop(0), layout)
        count = len(maker([0.0] * size))
        layout, size = layout.added(size + np.arange(count)[None]), size + count
        makers.append(maker)
    finish: Callable[[Row], Any]
    if isinstance(scorer, Blend):
        finish = partial(_blended, scorer, [_scorer(member, layout, size) for member in scorer.members])
    else:
        finish = _from_adapter(replace(scorer, stages=stages), layout)

    def score(row: Row) -> float:
        for maker in makers:
            row = row + [value if abs(value) < _OVERFLOW else np.nan for value in maker(row)]
        return float(finish(row))

    return score


def _blended(blend: Blend, members: list[Any], row: Row) -> Any:
    return blend.combine([member(row) for member in members])


def _from_adapter(pipeline: Pipeline, layout: Columns) -> Callable[[Row], Any]:
    if not pipeline.stages or layout.block("date"):
        raise _NoPath
    positions = layout.matrix(np.float64)[0].astype(np.intp)
    adapt, rest = pipeline.stages[0].for_one_row(), replace(pipeline, stages=pipeline.stages[1:])
    vote = None if rest.stages else _vote(rest.ensembler)
    if vote is None and isinstance(rest.ensembler, Outline):
        raise _NoPath
    decide = vote or (lambda x: rest.score(x[None])[0])
    return lambda row: decide(adapt(np.array(row, np.float32).take(positions)))


def _vote(booster: Any) -> Callable[[np.ndarray], Any] | None:
    """The decision function of a booster, or a bag of them, over imbtk's own trees."""
    bagged = _class_name(booster) == "BaggingRUSBoostClassifier" and booster.extractor is None
    members = booster.estimators_ if bagged else [booster]
    if not all(
        _class_name(each) == "HistoryRUSBoostClassifier" and hasattr(each, "trees_") and len(each.alphas_)
        for each in members
    ):
        return None
    forest = Forest([(each.trees_, each.alphas_ / each.alphas_.sum()) for each in members])
    weights, voting = (booster.weights_.tolist(), booster.voting) if bagged else ([1.0], "soft")
    sign = 1 if booster.minority_ == 1 else -1
    return lambda x: (
        sign * (bag_vote(as_vote(forest.shares(x)).tolist(), weights, voting) - booster.threshold)
    )


def _class_name(component: Any) -> str:
    if isinstance(component, Outline):
        return component.class_name
    return type(component).__name__ if type(component).__module__.startswith("imbtk.") else ""


def _stage(stage: Any, layout: Columns) -> tuple[Maker, Columns]:
    """What it makes, and the columns that it leaves."""
    if _class_name(stage) == "Pairs":
        return _pairs(stage, Inputs.of(layout, stage.coded_)), layout
    if not isinstance(stage, Encoding) or (encode := _ENCODERS.get(_class_name(stage.encoder))) is None:
        raise _NoPath
    if stage.kind != {_rates: "category", _date_parts: "date", _recentred: "number"}[encode]:
        raise _NoPath
    positions = stage.own(layout).values[0].tolist()
    return (lambda row: encode(stage.encoder, [row[at] for at in positions])), stage.others(layout)


def _pairs(pairs: Any, inputs: Inputs) -> Maker:
    def positions(columns: list[tuple[Block, int]]) -> list[int]:
        return [int(block.values[0, j]) for block, j in columns]

    measures, categories = positions(inputs.measures), positions(inputs.categories)

    def make(row: Row) -> Row:
        own = SimpleNamespace(measure=lambda at: row[measures[at]], category=lambda at: row[categories[at]])
        made = [
            derived.values(own)
            - usual[_place(codes, 0 if derived.within is None else own.category(derived.within))]
            for derived, (codes, usual) in zip(pairs.numbers_, pairs.usual_, strict=True)
        ]
        return made + _rates(pairs.rates_, [d.values(own) for d in pairs.codes_]) if pairs.codes_ else made

    return make


def _place(levels: np.ndarray, key: float) -> int:
    """`look_up` for one value."""
    key = key if key == key else -np.inf
    at = int(levels.searchsorted(key))
    return at if at < len(levels) and levels[at] == key else len(levels)


def _rates(encoder: Any, codes: Row) -> Row:
    columns = zip(codes, encoder.levels_, encoder.figures_, strict=True)
    return [value for code, levels, figures in columns for value in figures[_place(levels, code)].tolist()]


def _date_parts(encoder: Any, days: Row) -> Row:
    to_the_millisecond = np.rint(np.array(days)[:, None] * 86_400_000) * 1000 / 1e6 / 86_400
    return [
        (x - median if part == "days" else date_part(x, part))[0]
        for x, median, parts in zip(to_the_millisecond, encoder.medians_, encoder.parts_, strict=True)
        for part in parts
    ]


def _recentred(encoder: Any, numbers: Row) -> Row:
    return [
        x - median if knots is None else np.interp(x, knots, np.linspace(0, 1, len(knots)))
        for x, median, knots in zip(numbers, encoder.medians_, encoder.knots_, strict=True)
    ]


_ENCODERS = {"TargetRateEncoder": _rates, "DatePartsEncoder": _date_parts, "RecentringEncoder": _recentred}
