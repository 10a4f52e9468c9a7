"""Sets a model's threshold anew, and its calibration for another population. The scores stay as they are."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import counted, percent
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Incoming, Labelled, with_costs
from imbtk.metrics import (
    FEW_POSITIVES,
    RATES,
    Objective,
    Ranking,
    Scored,
    as_share,
    guaranteed_threshold,
    plain_minimum_note,
)
from imbtk.runtime.model import Model, TrainingRowIndex, label_bias
from imbtk.runtime.tasks import minimum_warnings
from imbtk.training.datasets import at_prevalence
from imbtk.training.recipe import THRESHOLD
from imbtk.training.selection import independent_units
from imbtk.training.validation import profiled, with_repeats_told_apart


@dataclass
class Adjusted:
    model: Model
    #: On the rows that set the threshold, so they are optimistic.
    metrics: dict[str, float]
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)


def from_stored_scores(source: Model, wanted: Objective, prevalence: float | None) -> Adjusted:
    """Set the threshold on the scores that the model keeps, weighted to the `prevalence` if one is given."""
    # Recall does not depend on the prevalence, so a certified minimum recall still holds at the same threshold.
    certified = bool(
        prevalence and wanted.confidence and wanted.kind == "recall" and wanted == source.objective
    )
    if wanted.column or (wanted.confidence and not certified):
        lack = f"each row's {wanted.column!r}" if wanted.column else "rows that the model did not learn from"
        raise InputError(
            f"{wanted.text} needs {lack}, which a model does not keep. Use retrain with `objective={wanted.text!r}`, "
            "or give labelled rows as `data=`."
        )
    if wanted.period and source.timeline is None:
        raise InputError(
            f"This model does not keep the times of its rows. Use retrain with `objective={wanted.text!r}`."
        )
    model, notes = _at_prevalence(source, prevalence) if prevalence else (source, [])
    point = (as_share(wanted, model.timeline) if wanted.period else wanted).sweep(model.out_of_fold)
    threshold = source.threshold if certified else point.threshold
    model = _with_threshold(replace(model, schema=replace(model.schema, cost=None)), wanted, threshold)
    model.profile = model.profile and model.profile.at_threshold(threshold)
    model.guarantee = source.guarantee if certified else None
    if wanted.minimum and point.reachable is None and not certified:
        notes.append(plain_minimum_note(wanted))
    confusion = model.out_of_fold.confusion_at(threshold)
    metrics = {name: float(rate(confusion)) for name, rate in RATES.items()}
    return Adjusted(model, metrics, notes, minimum_warnings(wanted, point))


def _at_prevalence(source: Model, prevalence: float) -> tuple[Model, list[Note]]:
    """Apply Bayes' rule, on the assumption that only the sizes of the two classes have changed."""
    before = source.out_of_fold.prevalence()
    factor = before / (1 - before) * (1 - prevalence) / prevalence
    model = replace(
        source,
        calibration=replace(
            source.calibration, intercept=float(source.calibration.intercept - np.log(factor))
        ),
        out_of_fold=replace(source.out_of_fold, negatives=factor * source.out_of_fold.negatives),
        timeline=None,
        profile=source.profile and source.profile.with_negatives_weighted(factor, source.calibration),
        settings=source.settings | {"prevalence": prevalence},
    )
    text = (
        f"The probabilities and the threshold were set for a prevalence of {percent(prevalence)}, in place of "
        f"{percent(before)}. That assumes that positives and negatives each look as they did before, and monitor still "
        "compares the columns with the earlier rows. If the rows differ in other ways, give labelled ones as `data=`."
    )
    return model, [Note("new-prevalence", text)]


def from_new_rows(
    source: Model, wanted: Objective, prevalence: float | None, data: Labelled, options: ReadOptions
) -> Adjusted:
    """Fit the calibration, the threshold and the monitoring profile on those rows that the model has not seen."""
    data = at_prevalence(with_repeats_told_apart(_unseen(source, wanted, data)), prevalence)
    before = source.scored(data.rows)
    data = with_costs(replace(data, schema=replace(data.schema, cost=None)), wanted.column, options)
    rows = data.rows
    decision, scored, notes, warnings = source.task.fit_decision(
        wanted, rows, before.score, source.calibration.scale, (-np.inf, np.inf)
    )
    model = replace(source, **vars(decision), schema=replace(source.schema, cost=data.schema.cost))
    model = _with_threshold(model, wanted, decision.threshold)
    if wanted.confidence:
        certifying = replace(scored, groups=independent_units(rows))
        threshold, guarantee = guaranteed_threshold(
            wanted, certifying, _pilot(source.out_of_fold, certifying)
        )
        model = replace(_with_threshold(model, wanted, threshold), guarantee=asdict(guarantee))
        scored = replace(scored, flagged=scored.score > threshold)
        (notes if guarantee.met else warnings).append(guarantee.sentence())

    new = {
        place: found.rows
        for place, found in Incoming(model.schema, data.table, options).new_categories().items()
    }
    model = profiled(model, rows, scored, new)
    model.training_rows = replace(
        model.training_rows, calibration=TrainingRowIndex.of(rows, np.arange(len(rows)))
    )
    model.settings = {
        name: value
        for name, value in (model.settings | {"prevalence": prevalence}).items()
        if value is not None
    }
    metrics = scored.alerts(wanted).metrics()
    notes = [*data.notes, _what_changed(data, before), *notes]
    warnings = [*data.warnings, *_doubts(source, prevalence, before), *warnings]
    return Adjusted(model, {name: metrics[name] for name in RATES}, notes, warnings)


def _unseen(source: Model, wanted: Objective, data: Labelled) -> Labelled:
    """Leave out the training rows and their groups, of which the model is surer than of new rows."""
    rows, name, index = data.rows, data.table.name, source.training_rows
    if not wanted.confidence:  # rows that set an earlier threshold can serve again, but cannot certify one
        index = replace(index, calibration=None)
    if wanted.period and rows.time is None:
        raise InputError(f"{wanted.text} needs the column {source.schema.roles.time!r}, which {name} lacks.")
    if (seen := index.seen_rows(rows)) is None:
        text = f"{name} lacks some of the columns that identify a row, so training rows in it cannot be left out."
        if wanted.confidence:
            raise InputError(f"{text} To certify {wanted.text}, give it the columns of the training table.")
        data, seen = (
            replace(data, warnings=[*data.warnings, Note("training-rows-unknown", text)]),
            np.zeros(len(rows), bool),
        )
    in_group = index.seen_groups(rows)
    seen = seen | index.training_side(rows) | (False if in_group is None else in_group)
    left_out = (
        f"{seen.sum():,} of the {len(rows):,} rows of {name}, since the model has seen them or their groups"
    )
    for label in source.task.absent_class(rows.y[~seen & (True if rows.weight is None else rows.weight > 0)]):
        raise InputError(
            f"`data=` needs new rows of both classes, and has none of {label!r}."
            + f" That is after leaving out {left_out}." * bool(seen.any())
        )
    notes = [Note("training-rows-left-out", f"Left out {left_out}.")] * bool(seen.any())
    return replace(data, rows=rows.take(~seen), table=data.table.take(~seen), notes=[*data.notes, *notes])


def _pilot(stored: Ranking, rows: Scored) -> Scored:
    """Give the rows scores like the stored ones of their class. A certification must not start from their own."""
    score, rng = np.empty(len(rows.y)), np.random.default_rng(0)
    for label, weight in enumerate([stored.negatives, stored.positives]):
        places = rng.permutation(np.flatnonzero(rows.y == label))
        levels = (np.arange(len(places)) + 0.5) / len(places)
        score[places] = np.quantile(stored.scores, levels, weights=weight, method="inverted_cdf")
    return replace(rows, score=score)


def _what_changed(data: Labelled, before: Scored) -> Note:
    text = (
        f"The calibration, the threshold and the reference for monitor were set on {len(before.y):,} rows of "
        f"{data.table.name}. Their prevalence is {percent(before.ranking().prevalence())}, where the old model expected "
        f"{percent(np.average(before.probability, weights=before.weight))}. The ranking of rows is unchanged. To "
        "measure the new model, run evaluate on other rows."
    )
    return Note("new-population", text)


def _doubts(source: Model, prevalence: float | None, before: Scored) -> list[Note]:
    bias = label_bias(source, before)
    # The milder finding of `label_bias` is only that the rows differ from the training rows, as they are meant to.
    found = [bias] if bias and bias.code == "labels-not-a-fair-sample" else []
    if (n_positive := int(before.y.sum())) < FEW_POSITIVES:
        text = f"With only {counted(n_positive, 'positive')}, the new probabilities and threshold are rough."
        found.append(Note("few-positives", f"{text} Label more rows, or give `prevalence=` without `data=`."))
    if not prevalence and (stated := source.settings.get("prevalence")):
        text = f"The old model was for a stated prevalence of {percent(stated)}, and the new one follows these rows."
        found.append(
            Note("sampled-by-class", f"{text} If they too were sampled by class, give `prevalence=`.")
        )
    return found


def _with_threshold(source: Model, wanted: Objective, threshold: float) -> Model:
    recipe: dict[str, Any] = dict(source.recipe, objective=wanted.text)
    recipe["found"] = recipe["found"] | {THRESHOLD: threshold}
    for section in ("pinned", "search"):
        recipe[section] = {key: value for key, value in recipe[section].items() if key != THRESHOLD}
    # The stored metrics and guarantee belong to the old threshold.
    return replace(source, threshold=threshold, recipe=recipe, evaluation=None, guarantee=None)
