"""The graph's form of each fitted stage: encoders, derived columns, adapters and extractors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import OneHotEncoder

from imbtk.components.encoders import DatePartsEncoder, Pairs, RecentringEncoder, TargetRateEncoder
from imbtk.data.schema import LOG_STEPS, SPREAD, Block, Columns, Derived
from imbtk.onnx._categories import GAP, NEW
from imbtk.onnx._graph import NotExportable, Tensor, side_by_side, total
from imbtk.onnx._typed import Part, added, date_part, matrix
from imbtk.runtime.model import MAX_ONE_HOT, Adapter, Encoding

_MILLISECONDS_A_DAY = 86_400_000


def transformed(stages: Sequence[Any], X: Any) -> Any:
    """X is a list of `Part`s until an adapter has made a matrix of them."""
    for stage in stages:
        if isinstance(stage, Encoding):
            X = X if stage.idle else _encoded(stage, X)
        elif isinstance(stage, Pairs):
            X = X if stage.idle else _paired(stage, X)
        elif isinstance(stage, Adapter):
            X = _adapted(stage.to_state(), matrix(X))
        elif type(stage) is PCA:
            X = _projected(stage, X)
        else:
            raise NotExportable(f"The extractor {type(stage).__name__}", "Of the extractors, only pca can.")
    return X


def _encoded(stage: Encoding, X: list[Part]) -> list[Part]:
    own, encoder = next(part for part in X if part.kind == stage.kind).only(stage.taken), stage.encoder
    if type(encoder) is TargetRateEncoder and stage.coded:
        made = _rates(encoder, [codes.replaced(codes.equals(GAP), np.nan) for codes in own.each()])
        width = 2 * len(made)
    elif type(encoder) is OneHotEncoder and encoder.handle_unknown != "error":
        made, width = [_tabulated(stage, own)], len(encoder.get_feature_names_out())
    elif type(encoder) is DatePartsEncoder:
        made = _date_parts(encoder, own)
        width = len(made)
    elif type(encoder) is RecentringEncoder:
        columns = zip(own.each(), encoder.medians_, encoder.knots_, strict=True)
        made = [x - median if knots is None else _quantile(x, knots) for x, median, knots in columns]
        width = len(made)
    else:
        raise NotExportable(f"The {stage.kind} encoder {type(encoder).__name__}")
    others = [part for part in X if part.kind != stage.kind or not stage.taken.all()]
    return added([p.only(~stage.taken) if p.kind == stage.kind else p for p in others], made, width)


def _looked_up(x: Tensor, levels: np.ndarray, table: np.ndarray) -> Tensor:
    """A gap is the level −∞, and the table's last row is for a value that is no level."""
    return x.filled(-np.inf).places(levels).rows_of(table)


def _rates(encoder: TargetRateEncoder, columns: Sequence[Tensor]) -> list[Tensor]:
    return [_looked_up(*each) for each in zip(columns, encoder.levels_, encoder.figures_, strict=True)]


def _tabulated(stage: Encoding, own: Part) -> Tensor:
    """A one-hot encoder's output for the first categories, plus what each column's own code changes in that."""
    alone = Encoding(stage.kind, stage.encoder, stage.coded, np.ones(len(own.columns), bool))
    changes = []
    for j, (codes, column) in enumerate(zip(own.each(), own.columns, strict=True)):
        rows = np.zeros((len(column.categories) - NEW, len(own.columns)), np.int32)
        rows[:, j] = np.arange(NEW, len(column.categories))
        table = alone.transform(Columns((Block(own.kind, rows, own.columns, own.places),))).matrix()
        distinct, which = np.unique(table - table[-NEW] * (j > 0), axis=0, return_inverse=True)
        changes.append((codes - NEW).cast(np.int64).rows_of(which.astype(np.int64)).rows_of(distinct))
    return total(changes)


def _date_parts(encoder: DatePartsEncoder, own: Part) -> list[Tensor]:
    made = []
    for given, median, parts in zip(own.each(), encoder.medians_, encoder.parts_, strict=True):
        days = (given * _MILLISECONDS_A_DAY).apply("Round") / 1000 / (_MILLISECONDS_A_DAY // 1000)
        made += [days - median if part == "days" else date_part(days, part) for part in parts]
    return made


def _quantile(x: Tensor, knots: np.ndarray) -> Tensor:
    """As `np.interp`, to evenly spaced heights from 0 to 1."""
    heights, x = np.linspace(0, 1, len(knots)), x.clip(knots[0], knots[-1])
    slopes = np.append(np.diff(heights) / np.diff(knots), 0)
    at = x.apply("GreaterOrEqual", knots[1:], dtype=bool).cast(np.int64).row_sums()
    return at.rows_of(slopes) * (x - at.rows_of(knots)) + at.rows_of(heights)


def _paired(stage: Pairs, X: list[Part]) -> list[Part]:
    def of_kinds(*kinds: str) -> list[tuple[Part, int]]:
        return [(p, j) for kind in kinds for p in X if p.kind == kind for j in range(len(p.columns))]

    measures = of_kinds("number", "date")
    categories = of_kinds("category") + [measures[at] for at in stage.coded_]

    def read(part: Part, j: int) -> Tensor:
        x = part.values.columns(j)
        return x.replaced(x.equals(GAP), np.nan) if part.kind == "category" else x

    def values(derived: Derived) -> Tensor:
        if derived.crossed:
            first, *others = (read(*categories[at]) for at in derived.crossed)
            for other in others:
                first = first * SPREAD + other.filled(-0.5)
            return first
        sides = [read(*measures[at]) for at in derived.parents]
        if derived.floors:
            logs = (
                (x.replaced(x < 0, 0) + floor).apply("Log")
                for x, floor in zip(sides, derived.floors, strict=True)
            )
            sides = [(x * LOG_STEPS).apply("Round") / LOG_STEPS for x in logs]
        return sides[0] if derived.second is None else sides[0] - sides[1]

    made = [
        values(derived)
        - (usual[0] if derived.within is None else _looked_up(read(*categories[derived.within]), keys, usual))
        for derived, (keys, usual) in zip(stage.numbers_, stage.usual_, strict=True)
    ]
    if stage.rates_ is not None:
        made += _rates(stage.rates_, [values(derived) for derived in stage.codes_])
    return added(X, made, len(stage.numbers_) + 2 * len(stage.codes_))


def _adapted(state: dict[str, Any], X: Tensor) -> Tensor:
    if len(state["safe"]):
        X = X.filled(state["safe"])
    columns, width = list(state["category_columns"]), state["n_features_in"]
    levels = np.split(state["category_codes"], np.cumsum(state["category_sizes"], dtype=int))[:-1]
    ranks = [X.columns(j).places(codes) for j, codes in zip(columns, levels, strict=True)]
    sizes, blocks = [len(codes) for codes in levels], []
    if "categories" in state["accepts"]:
        order = np.arange(width)
        order[columns] = width + np.arange(len(columns))
        coded = (r.cast(np.float32).replaced(r.equals(n), np.nan) for r, n in zip(ranks, sizes, strict=True))
        kept = side_by_side([X, *coded]).columns(order)
    else:
        blocks = [_one_hot(*each) for each in zip(ranks, sizes, state["category_had_missing"], strict=True)]
        if len(columns) == width:
            return side_by_side(blocks)
        kept = X.columns(np.delete(np.arange(width), columns))
    if len(state["flagged"]):
        blocks.insert(0, kept.columns(state["flagged"]).is_nan().cast(np.float32))
    if len(state["fill"]):
        kept = kept.filled(state["fill"])
    if len(state["scale"]):
        kept = ((kept - state["centre"]) / state["scale"]).clip(-1e30, 1e30)
    return side_by_side([kept, *blocks])


def _one_hot(ranks: Tensor, n_levels: int, had_missing: bool) -> Tensor:
    hot = [1] if n_levels == 2 and not had_missing else list(range(min(n_levels, MAX_ONE_HOT))) or [1]
    block = ranks.equals(hot).cast(np.float32)
    if n_levels <= MAX_ONE_HOT:
        return block
    return side_by_side([block, (ranks.cast(np.float64) / n_levels).cast(np.float32)])


def _projected(pca: PCA, X: Tensor) -> Tensor:
    X.graph.float32_sums = X.graph.float32_features = True
    made = (X.cast(np.float64) - pca.mean_) @ pca.components_.T
    if pca.whiten:
        made = made / np.maximum(np.sqrt(pca.explained_variance_), np.finfo(np.float32).eps)
    return made.cast(np.float32)
