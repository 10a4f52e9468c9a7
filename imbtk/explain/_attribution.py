"""From a model's scorer to the effect of each of the user's columns on the calibrated probability."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from imbtk.data.io import row_blocks
from imbtk.data.schema import Columns, Schema
from imbtk.explain._background import column_means, split_pipeline, synthetic_rows
from imbtk.explain._decompose import Decomposition, NoExactForm, through_links
from imbtk.explain._fractions import adding_up, derived_fractions, normalised, text_fractions
from imbtk.explain._parts import FeatureGroups, Part, Staged, SumPart
from imbtk.explain._sampling import Sampled
from imbtk.runtime.nodes import Chain, Encoded, InputValues, OpaqueEncoder, TextScore, chain, matrix_features

_CELLS_AT_ONCE, _ROWS_AT_ONCE = 2**22, 4096
#: A sampled row is scored hundreds of times, and progress is reported between pieces.
_SAMPLED_AT_ONCE = 512


class Attribution:
    """Finds the effect of each input column.

    It first finds that of each group: one column, or several that a feature was made from. It then divides a group's effect.
    """

    def __init__(self, probability: Chain, schema: Schema, background: dict[str, Any] | None) -> None:
        self._probability, self._n_inputs, self.is_exact = probability, len(schema.inputs), True
        self._schema = schema
        self._synthetic = schema.typed(background["made_up"] if background else synthetic_rows(schema))
        self._shared, members = probability.pipelines()
        # The members of a blend encode alike.
        features = [each for step in (*self._shared, *members[0].split()[0]) for each in step.features]
        self._texts = [each for each in features if isinstance(each, TextScore)]
        self._derived = [
            f for f in features if len(f.parents) > 1 and not isinstance(f, TextScore | OpaqueEncoder)
        ]
        steps = [node for node in probability.walk() if isinstance(node, Encoded)]
        self._groups = sorted(
            {each.parents for step in steps for each in step.features if len(each.parents) > 1}
        )
        self._n_groups = self._n_inputs + len(self._groups)
        usuals = background["pipelines"] if background else [None] * len(members)
        parts = [self._member(*each) for each in zip(members, usuals, strict=True)]
        self._part = parts[0]
        if members[0] is not probability:
            blend, *links = probability.split()[1]
            self._part = through_links(SumPart(parts, blend.weights), links)
        self.baseline = self._part.base

    def baselines(self, X: Columns) -> Any:
        return self.baseline

    def pieces(self, X: Columns) -> Iterator[tuple[slice, np.ndarray, pd.DataFrame | None]]:
        """Yield some rows at a time, with their effects as (rows, inputs), and the `weight` of each `word` in their text."""
        width = max(self._n_groups, _CELLS_AT_ONCE // (_ROWS_AT_ONCE if self.is_exact else _SAMPLED_AT_ONCE))
        for rows in row_blocks(len(X), width, _CELLS_AT_ONCE):
            some = X[rows]
            words = self._words(some)
            effects = self._by_input(self._part.effects((some, Chain(self._shared)(some))), some, words)
            yield rows, adding_up(effects, self._probability(some) - self.baseline), words

    def _member(self, pipeline: Chain, usual: dict[str, Any] | None) -> Part:
        """The part for one member of a blend. It takes a pair: the user's columns, and the output of the shared steps."""
        typed, preprocessors, rest = split_pipeline(pipeline)
        usual = usual or {
            "means": column_means(chain(*self._shared, *typed, *preprocessors)(self._synthetic))
        }
        try:
            owners = self._owners([*self._shared, *typed])
            for preprocessor in preprocessors:
                owners = owners[preprocessor.sources()]
            exact = Decomposition(FeatureGroups(owners, self._n_groups), **usual).decompose(rest)
            return Staged(chain(itemgetter(1), *typed, *preprocessors), exact)
        except NoExactForm:
            # The scores are calibrated first. Where all are near 0 or 1, their mean is not a typical row's score.
            self.is_exact, whole = False, chain(*self._shared, pipeline)
            return Staged(itemgetter(0), Sampled(whole, self._synthetic, self._n_inputs, self._n_groups))

    def _owners(self, steps: list[Encoded]) -> np.ndarray:
        """For each column that the steps leave or make, the number of its group."""
        if self._schema.sparse:
            return np.arange(self._n_inputs)
        parents = []
        for feature in matrix_features(self._schema, steps):
            if feature is None or (isinstance(feature, OpaqueEncoder) and len(feature.parents) > 1):
                raise NoExactForm
            parents.append(feature.parents)
        numbers = {group: self._n_inputs + i for i, group in enumerate(self._groups)}
        return np.array([numbers.get(own, own[0]) for own in parents])

    def _words(self, X: Columns) -> pd.DataFrame | None:
        return self._texts[0].word_weights(InputValues(X)) if self._texts else None

    def _by_input(self, effects: np.ndarray, X: Columns, words: pd.DataFrame | None) -> np.ndarray:
        n_inputs = self._n_inputs
        own = effects[:, :n_inputs].copy()
        derived = derived_fractions(self._derived, X, self._synthetic)
        for group, effect in zip(self._groups, effects[:, n_inputs:].T, strict=True):
            fractions = derived.get(group, np.ones((len(X), len(group))))
            if words is not None and group == self._texts[0].parents:
                fractions = text_fractions(words, group, effect)
            own[:, group] += effect[:, None] * normalised(fractions)
        return own
