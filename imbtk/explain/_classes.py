"""Effects on the probability of the predicted one of many classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from imbtk.data.io import row_blocks
from imbtk.data.schema import Columns, Schema
from imbtk.explain._attribution import Attribution
from imbtk.explain._background import background_of, made_up_rows
from imbtk.explain._explainer import Explainer
from imbtk.explain._sampling import Sampled
from imbtk.metrics import ClassCalibration, decide

_CELLS_AT_ONCE, _ROWS_AT_ONCE = 2**22, 512
_N_STEPS = 24
#: Where a class's probability has moved by less, the calibration's tangent stands for its secant.
_TINY_MOVE = 1e-9


def class_background(mixture: Any, schema: Schema, X: Columns) -> dict[str, Any]:
    """As `background_of`, for each class of each member."""
    members = [
        [background_of(pipeline, schema, X) for pipeline in getattr(member, "pipelines", ())]
        for member in mixture.members
    ]
    return {"made_up": made_up_rows(schema, X), "members": members}


class ClassAttribution:
    """Finds each column's effect on every class's own score, and follows them through the softmax."""

    def __init__(
        self,
        mixture: Any,
        calibration: ClassCalibration,
        schema: Schema,
        background: dict[str, Any],
        offsets: np.ndarray,
    ) -> None:
        self._mixture, self._calibration, self._offsets = mixture, calibration, offsets
        self._n_inputs = len(schema.inputs)
        self._per_class: list[tuple[float, int, Attribution]] = []
        joint, self._base = [], np.zeros(len(offsets))
        for share, member, usual in zip(mixture.shares, mixture.members, background["members"], strict=True):
            if not usual:
                joint.append((share, member))
            for code, own in enumerate(usual):
                part = Attribution(member.pipelines[code], member.calibrations[code], schema, own)
                self._per_class.append((share, code, part))
                self._base[code] += share * part.baseline
        self._sampled = None
        if joint:

            def score(X: Columns) -> Any:
                return sum(share * member.score(X) for share, member in joint)

            made_up = schema.typed(background["made_up"])
            self._sampled = Sampled(score, made_up, self._n_inputs, self._n_inputs)
            self._base += self._sampled.start_scores.mean(axis=0)

    def baselines(self, X: Columns) -> np.ndarray:
        """For each row, what its predicted class gets before any column is known."""
        chosen = decide(self._calibration.probability(self._mixture.score(X)), self._offsets)
        return self._calibration.probability(self._base)[chosen]

    def pieces(self, X: Columns) -> Iterator[tuple[slice, np.ndarray, pd.DataFrame | None]]:
        """As `Attribution.pieces`."""
        width = max(self._n_inputs * len(self._base), _CELLS_AT_ONCE // _ROWS_AT_ONCE)
        for rows in row_blocks(len(X), width, _CELLS_AT_ONCE):
            some = X[rows]
            scores = self._mixture.score(some)
            chosen = decide(self._calibration.probability(scores), self._offsets)
            effects, words = self._on_scores(some, chosen)
            yield rows, self._on_probability(effects, scores, chosen), words

    def _on_scores(self, X: Columns, chosen: np.ndarray) -> tuple[np.ndarray, pd.DataFrame | None]:
        """(rows, inputs, classes), and the weights of each row's words for its predicted class."""
        shape = len(X), self._n_inputs, len(self._base)
        effects = np.zeros(shape) if self._sampled is None else self._sampled.effects(X)
        found = []
        for place, (share, code, part) in enumerate(self._per_class):
            for rows, own, words in part.pieces(X):
                effects[rows, :, code] += share * own
                # All members read the text alike, so the first one's words serve.
                if words is not None and place < len(self._base):
                    words = words.assign(row=words["row"] + rows.start)
                    found.append(words[chosen[words["row"]] == code])
        return effects, pd.concat(found) if found else None

    def _on_probability(self, effects: np.ndarray, scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Rescaled to the logits, and then weighted by the softmax's mean gradient on the way from the baseline."""
        logits, rows = self._calibration.logits, np.arange(len(scores))
        move = np.where(np.abs(scores - self._base) < _TINY_MOVE, _TINY_MOVE, scores - self._base)
        start = logits(self._base)
        secant, way = (logits(self._base + move) - start) / move, logits(scores) - start
        gradient, is_chosen = np.zeros_like(scores), np.eye(len(start))[chosen]
        for node, weight in zip(*np.polynomial.legendre.leggauss(_N_STEPS), strict=True):
            p = softmax(start + (node + 1) / 2 * way, axis=1)
            gradient += weight / 2 * p[rows, chosen, None] * (is_chosen - p)
        own = (effects * (gradient * secant)[:, None, :]).sum(axis=2)
        # What the quadrature has lost goes back in proportion, so that a zero stays a zero.
        lost = softmax(start + way, axis=1)[rows, chosen] - softmax(start)[chosen] - own.sum(axis=1)
        return own + np.abs(own) * (lost / np.maximum(np.abs(own).sum(axis=1), 1e-300))[:, None]


class ClassExplainer(Explainer):
    def __init__(
        self,
        mixture: Any,
        calibration: ClassCalibration,
        schema: Schema,
        background: dict[str, Any],
        offsets: np.ndarray,
    ) -> None:
        self.schema = schema
        self.attribution = ClassAttribution(mixture, calibration, schema, background, offsets)

    def _baselines(self, X: Columns) -> Any:
        return self.attribution.baselines(X)
