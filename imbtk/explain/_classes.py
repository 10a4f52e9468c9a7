"""Effects on the probability of the predicted one of many classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from imbtk.data.io import row_blocks
from imbtk.data.schema import Columns
from imbtk.explain._attribution import Attribution
from imbtk.explain._background import of_each_class
from imbtk.explain._fractions import adding_up
from imbtk.explain._sampling import Sampled
from imbtk.runtime.model import Model
from imbtk.runtime.nodes import Sum

_CELLS_AT_ONCE, _ROWS_AT_ONCE = 2**22, 512
_N_STEPS = 24
#: Where a class's probability has moved by less, the calibration's tangent stands for its secant.
_TINY_MOVE = 1e-9


class ClassAttribution:
    """Finds each column's effect on every class's own score, and follows them through the softmax."""

    def __init__(self, model: Model, background: dict[str, Any]) -> None:
        self._model, self._n_inputs, (blend,) = model, len(model.schema.inputs), model.scorer.steps
        self._per_class: list[tuple[float, int, Attribution]] = []
        joint, self._base = Sum([], []), np.zeros(len(model.classes_))
        for weight, member, usual in zip(blend.weights, blend.parts, background["members"], strict=True):
            if not usual:
                joint = Sum([*joint.parts, member], [*joint.weights, weight])
            for code, (pipeline, own) in enumerate(zip(of_each_class(member), usual, strict=True)):
                part = Attribution(pipeline, model.schema, own)
                self._per_class.append((weight, code, part))
                self._base[code] += weight * part.baseline
        self._sampled = None
        if joint.parts:
            self._sampled = Sampled(
                joint, model.schema.typed(background["made_up"]), self._n_inputs, self._n_inputs
            )
            self._base += self._sampled.start_scores.mean(axis=0)

    def baselines(self, X: Columns) -> np.ndarray:
        """For each row, the probability of its predicted class before any column is known."""
        return self._model.calibration.probability(self._base)[self._chosen(self._model.scores(X))]

    def pieces(self, X: Columns) -> Iterator[tuple[slice, np.ndarray, pd.DataFrame | None]]:
        """As `Attribution.pieces`."""
        width = max(self._n_inputs * len(self._base), _CELLS_AT_ONCE // _ROWS_AT_ONCE)
        for rows in row_blocks(len(X), width, _CELLS_AT_ONCE):
            some = X[rows]
            scores = self._model.scores(some)
            chosen = self._chosen(scores)
            effects, words = self._on_scores(some, chosen)
            yield rows, self._on_probability(effects, scores, chosen), words

    def _chosen(self, scores: np.ndarray) -> np.ndarray:
        return self._model.decide(scores, self._model.calibration.probability(scores))

    def _on_scores(self, X: Columns, chosen: np.ndarray) -> tuple[np.ndarray, pd.DataFrame | None]:
        """(rows, inputs, classes), and the weights of each row's words for its predicted class."""
        shape = len(X), self._n_inputs, len(self._base)
        effects = np.zeros(shape) if self._sampled is None else self._sampled.effects(X)
        found = []
        for place, (weight, code, part) in enumerate(self._per_class):
            for rows, own, words in part.pieces(X):
                effects[rows, :, code] += weight * own
                # All members read the text alike, so the first one's words serve.
                if words is not None and place < len(self._base):
                    words = words.assign(row=words["row"] + rows.start)
                    found.append(words[chosen[words["row"]] == code])
        return effects, pd.concat(found) if found else None

    def _on_probability(self, effects: np.ndarray, scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Rescaled to the logits, and then weighted by the softmax's mean gradient on the way from the baseline."""
        logits, rows = self._model.calibration.log_odds, np.arange(len(scores))
        move = np.where(np.abs(scores - self._base) < _TINY_MOVE, _TINY_MOVE, scores - self._base)
        start = logits(self._base)
        secant, way = (logits(self._base + move) - start) / move, logits(scores) - start
        gradient, is_chosen = np.zeros_like(scores), np.eye(len(start))[chosen]
        for node, weight in zip(*np.polynomial.legendre.leggauss(_N_STEPS), strict=True):
            p = softmax(start + (node + 1) / 2 * way, axis=1)
            gradient += weight / 2 * p[rows, chosen, None] * (is_chosen - p)
        own = (effects * (gradient * secant)[:, None, :]).sum(axis=2)
        return adding_up(own, softmax(start + way, axis=1)[rows, chosen] - softmax(start)[chosen])
