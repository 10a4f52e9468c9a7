"""Whether labelled rows are a fair sample of the rows that a model scores (see docs/labels.md).

Drift moves the scores smoothly. Choosing rows by their scores leaves an edge, or unlabelled rows that differ.
"""

import numpy as np
from scipy.special import logit, ndtri, pdtr

from imbtk.core.errors import InputError, Note
from imbtk.data.io import ReadOptions, Table
from imbtk.data.schema import Column, quantities
from imbtk.metrics import Scored
from imbtk.runtime.model._model import Model
from imbtk.runtime.model._profile import Profile

_WAY_OUT = (
    "make the worklist with `audit=`, label all of its rows, and give `weight='audit_weight'`. For labels that were "
    "sampled in another way, `weight=` names the column with the number of rows that each stands for."
)
#: The chance of a false finding, for each test.
_LEVEL = 0.002
#: The least ratios that matter: labelled to all rows, odds to the stored odds (a shift, and a huge one), across an edge.
_UNEVEN, _SHIFT, _HUGE_SHIFT, _EDGE = 1.25, 1.5, 8.0, 2.0


def label_weights(table: Table, name: str, options: ReadOptions, labelled: np.ndarray) -> np.ndarray:
    """The column that `weight=` names. Only the `labelled` rows need a value; the others get 0 for none."""
    weight = quantities(table, Column(table.columns[table.position(name, "weight")], "number"), options)
    usable = np.isfinite(weight) & (weight >= 0)
    if (faulty := labelled & ~usable).any():
        place = table.place(int(np.argmax(faulty)))
        raise InputError(
            f"In {table.name}, {place} has a label, so its {name!r} must be a weight of zero or more."
        )
    return np.where(usable, weight, 0.0)


def score_sums(model: Model, scored: Scored) -> np.ndarray:
    """The sums over unlabelled rows that `label_bias` needs. Those of several batches can be added.

    The axes are: unweighted and weighted; the powers 0, 1 and 2; and the columns of `_indicators`.
    """
    values = _indicators(model, scored)
    return np.array(
        [[weight @ values**power for power in range(3)] for weight in (scored.sizes(), scored.weights())]
    )


def label_bias(model: Model, labelled: Scored, unlabelled: np.ndarray | None = None) -> Note | None:
    """Why the weighted `labelled` rows are not, or may not be, a fair sample. `unlabelled` is from `score_sums`."""
    rows = model.as_binary(labelled)
    if not rows.weights().any():
        return None
    found, shift = _against_training(model, rows, model.profile) if model.profile else (None, None)
    found = _edge(rows, model.profile) or found
    if not found and unlabelled is not None and unlabelled.any():
        found = _unlike_the_rest(model, labelled, unlabelled, 1.05 if shift else _UNEVEN)
    if found:
        text = f"The labelled rows are not a fair sample, so the metrics are biased: {found}. To correct that, {_WAY_OUT}"
        return Note("labels-not-a-fair-sample", text)
    text = f"{shift}. Either the data has changed, or some rows were likelier to get a label. If the latter, {_WAY_OUT}"
    return Note("labels-may-be-selected", text) if shift else None


def _indicators(model: Model, scored: Scored) -> np.ndarray:
    """For each class, whether it is predicted; then the probability of each."""
    probability = model.task.by_class(scored.probability)
    return np.hstack([scored.flagged[:, None] == np.arange(probability.shape[1]), probability])


def _variance(rows: Scored, values: np.ndarray) -> float:
    """The variance of the weighted sum of values whose mean is 0. The rows of a group vary together."""
    by_unit = 0.0 if rows.groups is None else (np.bincount(rows.units(), rows.weights() * values) ** 2).sum()
    return float(max(rows.squared_weights() @ values**2, by_unit))


def _typical_weight(rows: Scored, values: np.ndarray) -> float:
    """The typical weight of the rows that carry these values, or of any row if none does."""
    values = values if rows.weights() @ values else np.ones(len(values))
    return float(rows.squared_weights() @ values / (rows.weights() @ values))


def _z(rows: Scored, values: np.ndarray, mean: float, step: float, noise: float, scale: float = 1.0) -> float:
    """How many standard errors the values' weighted mean is from `mean`, which has the variance `noise`.

    `step` is the size of a typical value that is not near 0, and `scale` the finite population correction.
    """
    total = rows.weights().sum()
    excess, step = rows.weights() @ values - mean * total, step * _typical_weight(rows, values)
    # A sample that lacks rare rows by chance lacks their variance too.
    variance = scale * (_variance(rows, values - mean) + max(-excess, 0) * step) + step**2
    return float(abs(excess) / np.sqrt(variance + noise * total**2))


def _unlike_the_rest(model: Model, labelled: Scored, unlabelled: np.ndarray, least: float) -> str | None:
    """Compare with all rows of the table, which shows selection whatever has drifted."""
    values, sums = _indicators(model, labelled), score_sums(model, labelled)
    means, everything = sums[1, 1] / sums[1, 0], sums + unlabelled
    needed, scale = -ndtri(_LEVEL / len(means)), unlabelled[0, 0, 0] / everything[0, 0, 0]
    # The weights either scale the labelled rows up to the table, or belong to every row of it. One must fit.
    for total, first, second in everything[: 2 if unlabelled[1].any() else 1]:
        usual = first / total
        uneven = np.flatnonzero((np.maximum(means, usual) > least * np.minimum(means, usual)) & (first > 0))
        if not any(
            _z(labelled, values[:, i], usual[i], second[i] / first[i], 0, scale) > needed for i in uneven
        ):
            return None
    return (
        f"the model scores them differently from the {unlabelled[0, 0, 0]:,.0f} rows without a label, and flags "
        f"{1 - means[model.usual_class]:.1%} of them against {1 - usual[model.usual_class]:.1%} of all rows"
    )


def _against_training(model: Model, rows: Scored, profile: Profile) -> tuple[str | None, str | None]:
    """A change that hardly any drift explains, and one that drift may explain."""
    if model.schema.roles.weight and not (profile.weighted and rows.weight is not None):
        return None, None  # only one side has that column's weights

    def in_season(key: tuple[str, int], values: np.ndarray, usual: float) -> float:
        now = np.average(values, weights=rows.weights())
        return float(profile.nearest(key, np.array([now, 1 - now]), np.array([usual, 1 - usual]))[0])

    chance, is_positive = model.task.binary_probability(model, profile.scores), rows.y == 1
    unflagged = round((1 - in_season(("flagged_rate", 0), rows.flagged, profile.flagged_rate)) * len(chance))
    prevalence = in_season(("positive_rate", 1), is_positive, chance.mean())
    if len(model.task.names) > 2:  # there are ranges for each class, and every class but one is positive
        prevalence = 1 - in_season(("positive_rate", model.usual_class), ~is_positive, 1 - chance.mean())
    false_alarms = float((1 - chance)[unflagged:].sum() / (1 - chance).sum())

    def odds_ratio(own: Scored, values: np.ndarray, usual: float, name: str) -> tuple[float, str]:
        noise = usual / profile.n_scores
        if not own.weights().any() or _z(own, 1.0 * values, usual, 1, noise) < -ndtri(_LEVEL):
            return 1.0, ""
        now = np.average(values, weights=own.weights())
        ratio = np.exp(logit(now) - logit(np.clip(usual, 1e-9, 1 - 1e-9)))
        return ratio, f"{now:.1%} of the labelled {name}, against about {usual:.1%} in training"

    negatives = rows.take(np.flatnonzero(rows.y == 0))
    flagged, of_flags = odds_ratio(negatives, negatives.flagged, false_alarms, "negatives are flagged")
    positive, of_labels = odds_ratio(rows, is_positive, prevalence, "rows are positive")
    shift = of_labels if not 1 / _SHIFT < positive < _SHIFT else of_flags if flagged > _SHIFT else None
    # The fraction of positives that the model misses, at its lowest.
    missed = chance[:unflagged].sum() / chance.sum() / 2 - 2 / (profile.n_scores * chance.mean())
    expected = missed * (rows.weights() @ is_positive) / _typical_weight(rows, 1.0 * ~rows.flagged)
    if rows.flagged[is_positive].all() and expected > -np.log(_LEVEL):
        shift = "Every positive is flagged, as if the rows that nobody reviewed had been recorded as negative"
    return f"{of_flags}, and {of_labels}" if flagged > _HUGE_SHIFT and positive > _SHIFT else None, shift


def _edge(rows: Scored, profile: Profile | None) -> str | None:
    """Look for a score on one side of which rows have labels, and on the other side far fewer."""
    counted, rate = rows.weights() > 0, profile.flagged_rate if profile else 0.5
    negative = counted & (rows.y == 0)
    for name, own in ("them", counted), ("the negatives among them", negative):
        if rows.flagged[own].all() and rate ** rows.sizes()[own].sum() < _LEVEL**2:
            return f"the model flags all of {name}"
    if profile is None:
        return None
    # For rows like the training rows, this is uniform from 0 to 1.
    place = np.searchsorted(profile.scores, rows.score) / len(profile.scores)
    if not rows.flagged[counted].any() and _falls_off(rows, counted, 1 - place, rate):
        return "the model flags none of them, although many are just below its threshold"
    for cut in place[negative].min(initial=1), 1 - rate:
        if _falls_off(rows, negative, place, cut):
            return f"far more of them are just inside the model's top {100 * (1 - cut):.2g}% than just outside it"
    return None


def _falls_off(rows: Scored, chosen: np.ndarray, place: np.ndarray, cut: float) -> bool:
    """Whether the chosen rows are far sparser just below the cut than the trend above it would have them."""
    weight, width, above = rows.weights() * chosen, min(cut, 1 - cut) / 2, place >= cut
    bands = [chosen & (place >= cut + i * width) & (place < cut + (i + 1) * width) for i in (-1, 0, 1)]
    under, near, far = (weight[band].sum() for band in bands)
    if cut < 0.02 or not near or weight[above].sum() * cut <= _EDGE * weight[~above].sum() * (1 - cut):
        return False
    # Rows count in units of what moves as one: an audited row's large weight, a group, or rows with one score.
    tied = np.bincount(np.unique(rows.score[bands[1]], return_inverse=True)[1], weight[bands[1]])
    unit = max(
        _typical_weight(rows, 1.0 * (chosen & ~above)),
        max(_variance(rows, 1.0 * bands[1]), tied @ tied) / near,
    )
    return bool(pdtr(under / unit, near * min(1, near / (far or near)) / _EDGE / unit) < _LEVEL)
