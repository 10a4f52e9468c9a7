"""Makes a profile from a table, for a model that has none or that is to be compared with other rows."""

from dataclasses import replace

import numpy as np

from imbtk.core.errors import InputError
from imbtk.data.io import ReadOptions, Table
from imbtk.data.schema import Incoming, named_column, quantities
from imbtk.lifecycle.monitoring._labels import label_column
from imbtk.metrics import Ranking, Scored
from imbtk.runtime.model import Model, Profile
from imbtk.training.validation import profiled

_FEWEST_ROWS = 100
_DRAWN_SCORES = 20_000
_OF_LABELS = "positive_rate", "recall", "precision"


def reference_profile(model: Model, table: Table, options: ReadOptions, time: str | None = None) -> Profile:
    """Profile the rows, which need no labels. `time` names their time column, if that is not the model's."""
    if len(table) < _FEWEST_ROWS:
        raise InputError(
            f"`reference=` needs {_FEWEST_ROWS} rows or more, and {table.name} has {len(table)}."
        )
    incoming = Incoming(model.schema, table, options)
    target = label_column(table, model, [time])[0]
    y = model.schema.labels.encode(table, table.position(target))[0] if target else incoming.labels()
    rows, time = incoming.rows(y, hashed=True), time or model.schema.roles.time
    if time is not None and table.find(time) is not None:
        clock = named_column(model.schema, table, time, "time", options)
        rows = replace(rows, time=quantities(table, clock, options, strict=False))
    scored, seen = model.scored(rows), model.training_rows.seen_rows(rows)
    # A model scores its training rows differently from new ones. Without hashes, any row may be a training row.
    unseen = np.zeros(len(rows), bool) if seen is None else ~(seen | model.training_rows.training_side(rows))
    has_unseen = unseen.sum() >= _FEWEST_ROWS
    has_scores = isinstance(model.out_of_fold, Ranking)
    usual = scored.take(unseen) if has_unseen else _out_of_fold(model) if has_scores else scored
    new = {place: found.rows for place, found in incoming.new_categories().items()}
    # For the choice of rows and columns, the flags stand in for labels that are missing.
    labelled = (rows.y >= 0).all() and len(np.unique(rows.y)) > 1
    profile = profiled(
        model, rows if labelled else replace(rows, y=scored.flagged.astype(np.int8)), usual, new
    ).profile
    assert profile is not None
    profile = replace(profile, clock=profile.clock or time)
    if not labelled:  # keep what training found about the labels
        stored = model.profile.ranges if model.profile else {}
        ranges = {key: ends for key, ends in profile.ranges.items() if key[0] not in _OF_LABELS}
        ranges |= {key: ends[-1:] for key, ends in stored.items() if key[0] in _OF_LABELS}
        profile = replace(profile, rates=getattr(model.profile, "rates", None), ranges=ranges)
    if not (has_scores or has_unseen):  # keep what training found about the scores
        own = "scores", "flagged_rate", "n_scores", "score_likeness", "class_shares"
        return replace(profile, **{name: getattr(model.profile, name) for name in own})
    if model.schema.cost:  # the stored scores do not say which rows were flagged
        profile = replace(profile, flagged_rate=float((usual if has_unseen else scored).flagged.mean()))
    if rows.units is None or has_unseen:
        return profile
    # The stored scores do not say how alike those of a group are.
    return replace(profile, n_scores=profile.n_scores / profile.group_size, score_likeness=1.0)


def _out_of_fold(model: Model) -> Scored:
    ranking = model.out_of_fold
    weight = ranking.positives + ranking.negatives
    n = int(np.clip(len(model.training_rows.rows), _FEWEST_ROWS, _DRAWN_SCORES))
    score = np.quantile(ranking.scores, (np.arange(n) + 0.5) / n, weights=weight, method="inverted_cdf")
    return Scored(np.full(n, -1), score, model.calibration.probability(score), score > model.threshold)
