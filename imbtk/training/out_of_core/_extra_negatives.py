"""Scores negatives that the sample left out, so that the threshold and the calibration are for the final model.

It has learned from more rows than the folds' models, and its scores run a little wider. At a low prevalence that
moves the mean probability, and the number of false alarms, by a tenth.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from imbtk.data.schema import Rows
from imbtk.metrics import Scored
from imbtk.runtime.model import Model
from imbtk.training.execution import Piece, Sums
from imbtk.training.out_of_core._draw import Draw
from imbtk.training.out_of_core._sample import Sample
from imbtk.training.out_of_core._scoring import portable
from imbtk.training.out_of_core._split import TRAINING, Placed, uniform

#: So many are scored for each negative in the sample.
_PER_SAMPLED = 3
#: All with a score among the top share are kept, and of the others one in so many.
_TOP_FRACTION, _THINNING = 0.05, 10


def _score_piece(model: Model, draw: Draw, top: float, piece: Piece) -> Sums:
    """Score the training part's negatives whose chances in the draw were just too high."""
    rows, low = Placed(draw.split, piece), float(draw.rates[0])
    chance = draw.chances(rows)
    just_missed = (chance >= low) & (chance < low * (1 + _PER_SAMPLED))
    if not len(chosen := np.flatnonzero(just_missed & (rows.y == 0) & (rows.sides == TRAINING))):
        return None
    scored = model.scored(model.schema.labelled(rows.table.take(chosen), draw.split.keys.options).rows)
    sampling_weight = np.where(scored.score > top, 1.0, _THINNING)
    kept = uniform(chance[chosen].view(np.uint64)) * sampling_weight < 1
    weight, amount = (np.ones(len(chosen)) if own is None else own for own in (scored.weight, scored.amount))
    return ([np.array([scored.score, sampling_weight, weight * sampling_weight, amount])[:, kept]],)


def score_extra_negatives(
    sample: Sample, model: Model, out_of_fold: Scored
) -> tuple[Rows, np.ndarray] | None:
    """One pass. Gives rows that stand for the training part's negatives, and their scores.

    None where few are left, and with groups or times: the model knows these rows' groups and period.
    """
    keys = sample.split.keys
    if keys.name("group") or keys.name("time") or sample.draw.rates[0] > 0.5:
        return None
    top = np.quantile(out_of_fold.score[out_of_fold.y == 0], 1 - _TOP_FRACTION)
    step = partial(_score_piece, portable(model), sample.draw, float(top))
    if not (sums := sample.scan.run("Setting the threshold", step)):
        return None
    found = np.hstack(sums[0])
    score, sampling_weight, weight, amount = found[:, np.lexsort(found)]
    rows = Rows(None, np.zeros(len(score), np.int8), weight=weight, sampling_weight=sampling_weight)
    return replace(rows, amount=None if out_of_fold.amount is None else amount), score
