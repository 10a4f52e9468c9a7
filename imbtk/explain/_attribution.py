"""From a model's scorer to the effect of each of the user's columns on the calibrated probability."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from imbtk.data.io import row_blocks
from imbtk.data.schema import Columns, Schema
from imbtk.explain._background import column_means, made_up_rows, whole_pipelines
from imbtk.explain._exact import Dissection, NoExactForm, class_of
from imbtk.explain._origins import Parents, origins
from imbtk.explain._parts import Part, Players, Rescaled, Staged, Sum, row_sums, transformed
from imbtk.explain._sampling import Sampled
from imbtk.explain._shares import derived_shares, normalised, text_shares
from imbtk.metrics import Calibration

_CELLS_AT_ONCE, _ROWS_AT_ONCE = 2**22, 4096
#: A sampled row is scored hundreds of times, and progress is told between pieces.
_SAMPLED_AT_ONCE = 512
#: Libraries that work in float32 miss their own sums by less.
_TOLERANCE = 1e-4


class Attribution:
    """Works on players: each of the user's columns, and each group of them that something was derived from."""

    def __init__(
        self, scorer: Any, calibration: Calibration, schema: Schema, background: dict[str, Any] | None
    ) -> None:
        self._schema, self._scorer, self._calibration = schema, scorer, calibration
        self._made_up = schema.typed(background["made_up"] if background else made_up_rows(schema))
        pipelines, n_inputs = whole_pipelines(scorer), len(schema.inputs)
        found = [origins(pipeline.stages, self._made_up) for pipeline in pipelines]
        self._groups = sorted({parents for own in found for parents in own or () if len(parents) > 1})
        self._n_players = n_inputs + len(self._groups)
        # The members of a blend encode alike.
        stages = pipelines[0].stages
        self._pairs = next((stage for stage in stages if class_of(stage) == ("imbtk", "Pairs")), None)
        encoders = [stage.encoder for stage in stages if class_of(stage) == ("imbtk", "Encoding")]
        self._text = next((each for each in encoders if class_of(each) == ("imbtk", "NgramEncoder")), None)
        self.names_words = self._text is not None
        usuals = background["pipelines"] if background else [None] * len(pipelines)
        exact = [self._exact(*each) for each in zip(pipelines, found, usuals, strict=True)]
        self.is_exact = all(exact)
        self._part = self._combined(pipelines, exact)
        self.baseline = self._part.base

    def pieces(self, X: Columns) -> Iterator[tuple[slice, np.ndarray, pd.DataFrame | None]]:
        """For some rows at a time: their effects, (rows, inputs), and the `weight` of each `word` in their text."""
        width = max(self._n_players, _CELLS_AT_ONCE // (_ROWS_AT_ONCE if self.is_exact else _SAMPLED_AT_ONCE))
        for rows in row_blocks(len(X), width, _CELLS_AT_ONCE):
            some = X[rows]
            words = self._words(some)
            effects = self._by_input(self._part.effects(some), some, words)
            # What rounding has lost goes back in proportion, so that a zero stays a zero.
            lost = self._calibration.probability(self._scorer.score(some)) - self.baseline - row_sums(effects)
            sizes = np.abs(effects)
            yield rows, effects + sizes * (lost / np.maximum(row_sums(sizes), 1e-300))[:, None], words

    def _exact(self, pipeline: Any, found: list[Parents] | None, usual: dict[str, Any] | None) -> Part | None:
        if found is None:
            return None
        numbers = {group: len(self._schema.inputs) + i for i, group in enumerate(self._groups)}
        players = Players(np.array([numbers.get(parents, parents[0]) for parents in found]), self._n_players)
        matrix = transformed(pipeline.stages, self._made_up)
        usual = usual or {"means": column_means(matrix)}
        try:
            part = Dissection(players, matrix, **usual).part(pipeline.ensembler)
        except NoExactForm:
            return None
        # A parameter can change what a class computes, as another objective does in LightGBM.
        missed = part.base + row_sums(part.effects(matrix)) - pipeline.score(self._made_up)
        return part if np.abs(missed).max() <= _TOLERANCE else None

    def _combined(self, pipelines: Sequence[Any], exact: Sequence[Part | None]) -> Part:
        is_blend = hasattr(self._scorer, "members")
        # Sampling starts from the user's columns, so it cannot share a stage.
        shared = self._scorer.stages if is_blend and self.is_exact else ()

        def through(function: Callable[[np.ndarray], np.ndarray], pipeline: Any, part: Part | None) -> Part:
            if part:
                return Rescaled(Staged(pipeline.stages[len(shared) :], part), function)
            # Not rescaled: where scores are all near 0 or 1, their mean is no usual row's score.
            n_inputs = len(self._schema.inputs)
            return Sampled(lambda X: function(pipeline.score(X)), self._made_up, n_inputs, self._n_players)

        if not is_blend:
            return through(self._calibration.probability, pipelines[0], exact[0])
        members = zip(self._scorer.calibrations, pipelines, exact, strict=True)
        log_odds = [through(own.log_odds, pipeline, part) for own, pipeline, part in members]
        score = Rescaled(Sum(log_odds, self._scorer.weights, self._n_players), expit)
        return Staged(shared, Rescaled(score, self._calibration.probability))

    def _words(self, X: Columns) -> pd.DataFrame | None:
        if self._text is None or (block := X.block("text")) is None:
            return None
        words = self._text.word_weights(block.read())
        return words.assign(column=np.take(block.places, words["column"]))

    def _by_input(self, effects: np.ndarray, X: Columns, words: pd.DataFrame | None) -> np.ndarray:
        n_inputs, texts = len(self._schema.inputs), X.block("text")
        own = effects[:, :n_inputs].copy()
        derived = derived_shares(self._pairs, X, self._made_up) if self._pairs and self._groups else {}
        for group, effect in zip(self._groups, effects[:, n_inputs:].T, strict=True):
            shares = derived.get(group, np.ones((len(X), len(group))))
            if words is not None and texts is not None and group == tuple(texts.places):
                shares = text_shares(words, group, effect)
            own[:, group] += effect[:, None] * normalised(shares)
        return own
