"""Searches for derived columns, within a fixed amount of work.

Candidates come from the strongest and the most alike columns. One passes the screen if it tells more than its
parents do, and each family of those is kept if it helps small trees out of fold.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from imbtk.components.base import direction_of
from imbtk.components.encoders._crossfit import Part, crossfit_parts, rare_class_sample
from imbtk.components.encoders._derived import Derived, Inputs, crossfit_deviations
from imbtk.components.encoders._evidence import NOISE, Trees, binned, gain, own_effects, surplus
from imbtk.components.encoders._target import FEW_VALUES, TargetRateEncoder, keys_of
from imbtk.data.schema import Columns
from imbtk.runtime.nodes import as_features

_MOST_MADE = 256
_SCREENED_ROWS, _JUDGED_ROWS, _MOST_ROWS = 4_000, 10_000, 50_000
#: Bounds on the columns looked at, the strongest of each type that are combined, and each family's best that are tried.
_MOST_COLUMNS, _STRONGEST, _MOST_ALIKE, _FAMILY = 300, 8, 20, 4
_CODE_Z = 4.0


def _taken(context: dict[str, Any], rows: np.ndarray) -> dict[str, Any]:
    return {name: None if values is None else values[rows] for name, values in context.items()}


class Search:
    def __init__(
        self,
        X: Columns,
        y: np.ndarray,
        groups: Any,
        time: Any,
        seed: Any,
        known: Any = None,
        directions: Any = None,
    ) -> None:
        self.directions = directions or {}
        rows = rare_class_sample(y, _MOST_ROWS, seed)
        X, self.y, self.seed = X[rows], y[rows], seed
        self.context = _taken({"groups": groups, "time": time, "known": known}, rows)
        self.n_rare = int(min(y.sum(), (~y).sum()))
        self.few = rare_class_sample(self.y, min(_SCREENED_ROWS, 12 * self.n_rare + 500), seed)
        self.X, self.inputs, self.sample = X, Inputs.of(X), Inputs.of(X[self.few])
        self.measures = [
            self.sample.measure(at) for at in range(min(len(self.sample.measures), _MOST_COLUMNS))
        ]
        self.gains = [self._gain(values) for values in self.measures]
        self.strongest = np.argsort(np.negative(self.gains), kind="stable").tolist()
        #: The whole numbers that behave like codes.
        self.coded = [at for at in range(len(self.measures)) if self._is_code(at)]
        self.inputs, self.sample = Inputs.of(X, self.coded), Inputs.of(X[self.few], self.coded)

    @cached_property
    def parts(self) -> list[Part]:
        return list(crossfit_parts(self.y, n_parts=5, random_state=self.seed, **self.context))

    def _is_code(self, at: int) -> bool:
        values = self.measures[at]
        if (
            self.inputs.measures[at][0].kind != "number"
            or self._direction(Derived(at))
            or np.nansum(values % 1)
            or len(np.unique(values)) <= FEW_VALUES
        ):
            return False
        return own_effects(self.inputs.measure(at), self.y, self.parts) > _CODE_Z

    def pairs(self, most: int) -> list[Derived]:
        """At most `most` columns that help beside the given ones."""
        categories = range(min(len(self.inputs.categories), _MOST_COLUMNS))
        rates = self._rates(list(map(self.inputs.category, categories)))
        rate_gains = [self._gain(rates[self.few, 2 * at]) for at in categories]
        keys = sorted(categories, key=lambda at: -rate_gains[at])[:_STRONGEST]
        combined = self._combinations()
        families: list[Callable[[], dict[Derived, list[np.ndarray]]]] = [
            lambda: {derived: [derived.values(self.inputs)] for derived in combined},
            lambda: self._deviations(combined, keys),
            lambda: self._crosses(keys, rate_gains),
        ]
        rows = rare_class_sample(self.y, min(_JUDGED_ROWS, 5 * self.n_rare + 500), self.seed)
        # A pair must add to what the encoders before it have made, unless that is as wide as a fingerprint.
        blocks = (b.read() for b in self.X.blocks if b.kind == "made" and len(b.places) <= _MOST_MADE)
        made = [column for block in blocks for column in as_features(block, keeps_sparse=False).T]
        base = [*map(self.inputs.measure, self.strongest[:40]), *rates.T[:80], *made]
        parts = crossfit_parts(self.y[rows], n_parts=3, random_state=self.seed, **_taken(self.context, rows))
        trees = Trees([x[rows] for x in base], self.y[rows], parts)
        kept: list[Derived] = []
        for family in filter(None, (screen() for screen in families)):
            if trees.finished:
                break
            tried = list(family)[: most - len(kept)]
            kept += tried * trees.adopt([x[rows] for derived in tried for x in family[derived]])
        return kept

    def _direction(self, derived: Derived) -> int | None:
        return direction_of(derived.feature(self.inputs), self.directions)

    def _gain(self, values: np.ndarray) -> float:
        return gain(values, self.y[self.few])

    def _rates(self, columns: list[np.ndarray]) -> np.ndarray:
        if not columns:
            return np.empty((len(self.y), 0))
        encoder = TargetRateEncoder(n_parts=5, random_state=self.seed)
        return encoder.fit_transform(np.column_stack(columns), self.y, **self.context)

    @cached_property
    def _floors(self) -> dict[int, float]:
        """For each measure that is an amount, with next to no negative values: what stands in for its zero."""
        return {
            at: float(np.quantile(x[x > 0], 0.05)) / 100
            for at, x in enumerate(self.measures)
            if self.sample.measures[at][0].kind == "number" and (x > 0).sum() > 20 * (x < 0).sum()
        }

    @cached_property
    def _varied(self) -> list[int]:
        """The measures with enough values to be worth combining, the strongest first."""
        varied = (
            at for at in self.strongest if len(np.unique(self.measures[at][:: 1 + len(self.few) // 500])) > 5
        )
        return [at for at in varied if at not in self.coded]

    def _combinations(self) -> list[Derived]:
        """The best ratios and differences."""
        if len(varied := self._varied) < 2:
            return []
        bins = np.array([binned(self.measures[at]) for at in varied])
        with np.errstate(invalid="ignore", divide="ignore"):
            alike = np.nan_to_num(np.abs(np.corrcoef(np.where(bins > 15, 7.5, bins))))
        spreads = [np.nanstd(self.measures[at]) for at in varied]
        first, second = np.triu_indices(len(varied), 1)
        closest = np.argsort(-alike[first, second], kind="stable")[:_MOST_ALIKE]
        chosen = {
            *combinations(range(min(len(varied), _STRONGEST + 2)), 2),
            *zip(first[closest], second[closest], strict=True),
        }
        found = {}
        for i, j in sorted(chosen):
            a, b = varied[i], varied[j]
            kinds, candidates = {self.sample.measures[at][0].kind for at in (a, b)}, []
            if a in self._floors and b in self._floors:
                candidates.append(Derived(a, b, (self._floors[a], self._floors[b])))
            if kinds == {"date"} or (kinds == {"number"} and 1 / 5 < spreads[i] / spreads[j] < 5):
                candidates.append(Derived(a, b))
            gains = {derived: self._gain(derived.values(self.sample)) for derived in candidates}
            if gains and self._direction(Derived(a, b)) is not None:
                best = max(gains, key=gains.__getitem__)
                found[best] = surplus(gains[best], self.gains[a], self.gains[b], alike[i, j])
        return _best(found, _FAMILY)

    def _deviations(self, combined: list[Derived], keys: list[int]) -> dict[Derived, list[np.ndarray]]:
        """The best numbers against their category's usual value."""
        own = [
            Derived(at, floors=(self._floors[at],) if at in self._floors else ())
            for at in self._varied[:_STRONGEST]
        ]
        numerous = sorted(range(len(self.inputs.categories)), key=lambda at: -self._n_values(at))[:3]
        found = {}
        for derived in (*combined, *own):
            values = derived.values(self.sample)
            for key in dict.fromkeys([*keys[:3], *numerous]):
                # Means are quick, and the screen needs no more: each row against the others of its category.
                codes, known = self._levels[key], ~np.isnan(values)
                centred = np.where(known, values - np.nanmean(values), 0)
                others = (np.bincount(codes, centred)[codes] - centred) / np.maximum(
                    np.bincount(codes, known)[codes] - known, 1
                )
                found[replace(derived, within=key)] = surplus(
                    self._gain(values - others), self._gain(values), 0
                )
        return {
            d: [crossfit_deviations(d.values(self.inputs), self.inputs.category(d.within), self.parts)]
            for d in _best(found, _FAMILY)
            if d.within is not None
        }

    def _crosses(self, keys: list[int], gains: list[float]) -> dict[Derived, list[np.ndarray]]:
        """Crosses of categories. Those of telling codes pass unscreened: each adds little, and together they help."""
        crosses = [Derived(crossed=pair) for pair in combinations(keys, 2)]
        rates, found = self._rates([cross.values(self.inputs) for cross in crosses]), {}
        for j, cross in enumerate(crosses):
            a, b = cross.crossed
            own = self._gain(rates[self.few, 2 * j])
            telling = (
                min(gains[a], gains[b]) > NOISE and min(self._n_values(a), self._n_values(b)) > FEW_VALUES
            )
            found[cross] = max(
                surplus(own, gains[a], gains[b]), own / (gains[a] + gains[b]) if telling else 0
            )
        return {
            cross: list(rates[:, 2 * crosses.index(cross) :][:, :2].T) for cross in _best(found, len(found))
        }

    @cached_property
    def _levels(self) -> list[np.ndarray]:
        """Each category's values in the screened rows, numbered from 0."""
        return [
            pd.factorize(keys_of(self.sample.category(at)))[0] for at in range(len(self.sample.categories))
        ]

    def _n_values(self, at: int) -> int:
        return int(self._levels[at].max()) + 1


def _best(found: Mapping[Derived, float], most: int) -> list[Derived]:
    return sorted((derived for derived in found if found[derived] > 0), key=lambda derived: -found[derived])[
        :most
    ]
