"""A candidate and the champion, scored on the same unseen rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import listing, percent
from imbtk.data.io import ReadOptions, Table
from imbtk.data.schema import Labelled, named_column, quantities
from imbtk.lifecycle.segments import Breakdown
from imbtk.metrics import Objective, Scored, bootstrap_values, interval
from imbtk.runtime.model import Model, label_bias, label_weights
from imbtk.training.datasets import for_splitter, with_history
from imbtk.training.out_of_core import Resources, unlabelled_sums
from imbtk.training.recipe import RecipeConfig, table_splitter

_KEEP = "`keep_seen_rows=True` scores every row, even if a model was trained on it."


@dataclass
class PairedScores(Breakdown):
    """Both models' answers, with one set of labels, weights and groups. There may be no champion.

    The segments and the weak slices are the candidate's.
    """

    candidate: Scored
    champion: Scored | None
    #: The number of rows that either model was trained on, and of other rows in the groups that it was trained on.
    n_seen_rows: int
    n_in_seen_groups: int
    notes: list[Note]
    warnings: list[Note]
    #: The candidate.
    model: Model
    #: A few of the scored rows' hashes, by which a later decision recognises the same rows in any order or format.
    sketch: str | None = None
    #: The scored rows as they were written.
    table: Table | None = None

    @property
    def is_biased(self) -> bool:
        return any(map(_is_certain, self.warnings))

    def count(self, label: int) -> int:
        """Count the rows of a class whose weight is above zero."""
        rows = self.model.as_binary(self.candidate)
        return int(((rows.y == label) & (rows.weights() > 0)).sum())

    def figures(self, objective: Objective) -> dict[str, Any]:
        """Each model's metrics, and the candidate's lead in the objective with its 95% interval."""
        both_classes = self.count(0) and self.count(1)

        def of(model: Scored | None) -> dict[str, float] | None:
            if model is None or not both_classes:
                return None
            return {"objective": model.value(objective), **model.costs(objective), **model.metrics()}

        ours, theirs, lead, bounds = of(self.candidate), of(self.champion), None, None
        if ours and theirs and self.champion:
            lead = ours["objective"] - theirs["objective"]
            bounds = interval(bootstrap_values(objective, [self.candidate, self.champion]) @ [1, -1])
        return {
            "measure": objective.measure,
            "candidate": ours,
            "champion": theirs,
            "difference": lead,
            "interval": bounds,
        }


class DifferentLabels(InputError):
    """The two models read different classes from the same rows."""


@dataclass(frozen=True)
class PromotionData:
    """The labelled rows, with the options for reading and weighting them."""

    table: Table
    options: ReadOptions
    #: The column that says how many rows each stands for.
    weight: str | None = None
    past: Any = None
    related: Any = ()
    outcomes: Any = None
    segment: Any = ()

    def with_history(self, model: Model) -> tuple[Any, list[Note]]:
        tables = self.past, self.related, self.outcomes
        return with_history(model.schema, self.table, self.options, Resources(), *tables)


def score_pair(
    data: PromotionData, objective: Objective, candidate: Model, keep_seen_rows: bool, champion: Model | None
) -> PairedScores:
    models = {"champion": champion, "candidate": candidate} if champion else {"candidate": candidate}
    table, options = data.table, data.options
    # Each model has its own history columns. A model without history is not given the other's tables.
    made = {role: data.with_history(model) for role, model in models.items() if model.history}
    made = made or {"candidate": data.with_history(candidate)}
    tables = {role: made[role][0] if role in made else table for role in models}
    read = _same_rows(tables, options, models)
    cautions = [caution for _, own in made.values() for caution in own]
    notes = [note for labelled in read.values() for note in labelled.notes]
    cautions += [caution for labelled in read.values() for caution in labelled.warnings]

    seen, in_seen_group, training_side = np.zeros((3, len(read["candidate"].rows)), bool)
    for role, model in models.items():
        derived = model.training_rows.groups is not None and not model.schema.roles.group
        if derived:
            read[role] = _with_derived_groups(read[role], options, role, model, cautions)
        rows, groups = (
            model.training_rows.seen_rows(read[role].rows),
            model.training_rows.seen_groups(read[role].rows),
        )
        if rows is None or (groups is None and model.training_rows.groups is not None and not derived):
            problem = _unrecognisable(table, role, model)
            if not keep_seen_rows:
                raise InputError(f"{problem} Add the missing columns; or {_KEEP}")
            cautions.append(Note("training-rows-unknown", problem))
        seen |= False if rows is None else rows
        in_seen_group |= False if groups is None else groups
        training_side |= model.training_rows.training_side(read[role].rows)
    in_seen_group &= ~seen
    training_side &= ~(seen | in_seen_group)
    kept = np.flatnonzero(~(seen | in_seen_group | training_side) | keep_seen_rows)
    counted = f"{seen.sum():,} of the {len(seen):,} rows, because {'a' if champion else 'the'} model was trained on them"
    if in_seen_group.any():
        counted += f", and {in_seen_group.sum():,} more that belong to groups that it was trained on"
    if training_side.any():
        counted += f", and {training_side.sum():,} more from the part of the table that its training rows were sampled from"
    if not keep_seen_rows:
        unseen = f"{'Neither model was' if champion else 'The model was not'} trained on any of the {len(seen):,} rows."
        left_out = Note("training-rows-left-out", f"Left out {counted}.")
        notes.append(left_out if len(kept) < len(seen) else Note("no-training-rows", unseen))
    elif (seen | in_seen_group).any():
        text = f"Kept {(seen | in_seen_group).sum():,} rows that a model was trained on, or whose group it was trained on."
        cautions.append(Note("training-rows-scored", f"{text} They make that model look better than it is."))

    for role, model in models.items():
        time, last = read[role].rows.time, model.training_rows.last_time
        if time is not None and last is not None and (n_early := int((time[kept] < last).sum())):
            text = f"{n_early:,} scored rows are older than the {role}'s last training row."
            cautions.append(Note("rows-before-training", text))

    # The champion's weights, groups and times come first, as its objective does.
    shared: dict[str, Any] = {
        field: next(
            (values for one in read.values() if (values := getattr(one.rows, name)) is not None), None
        )
        for field, name in {"weight": "weight", "groups": "units", "time": "time", "entity": "entity"}.items()
    }
    own, column = read["candidate"], objective.column
    if data.weight is not None:
        weight = label_weights(own.table, data.weight, options, np.ones(len(seen), bool))
        shared |= {"weight": weight, "sampling_weight": weight}
        notes = [note for note in notes if note.code != "no-weight-column"]
    shared["amount"] = None if column is None else own.schema.amounts(own.table, options, column, own.rows.y)
    scored = {
        role: replace(model.scored(read[role].rows), **shared).take(kept) for role, model in models.items()
    }
    classes = enumerate(candidate.schema.labels.classes)
    if absent := [label for code, label in classes if not (scored["candidate"].y == code).any()]:
        text = f"No scored row is {listing(absent)}, so the decision does not show how well those classes are found."
        cautions.append(Note("class-not-scored", text))
    first = next(iter(models))
    unlabelled = {first: _unlabelled(replace(data, table=tables[first]), models[first], read[first])}
    found = [label_bias(model, scored[role], unlabelled.get(role)) for role, model in models.items()]
    # If the sample looks fair to the champion, it is fair, even if the candidate flags every row.
    bias = max(filter(None, found), key=_is_certain) if found[0] else None
    prevalence = next(filter(None, (model.settings.get("prevalence") for model in models.values())), None)
    if prevalence and data.weight is None and not (bias and _is_certain(bias)):
        scored, bias = _at_prevalence(scored, prevalence) or (scored, bias)
    cautions += [bias] if bias else []
    return PairedScores(
        scored["candidate"],
        scored.get("champion"),
        int(seen.sum()),
        int(in_seen_group.sum()),
        list(dict.fromkeys(notes)),
        list(dict.fromkeys(cautions)),
        candidate,
        _sketch(read[first].rows.hashes, kept),
        own.table.take(kept),
    )


def _is_certain(note: Note) -> bool:
    return note.code == "labels-not-a-fair-sample"


def _unlabelled(data: PromotionData, model: Model, read: Labelled) -> np.ndarray | None:
    """The `score_sums` of the rows without a label. Those after the last label are only waiting for theirs."""
    table, schema = data.table, model.schema
    if read.rows.time is not None and schema.roles.time:
        clock = named_column(schema, table, schema.roles.time, "time", data.options)
        table = table.take(quantities(table, clock, data.options, strict=False) <= read.rows.time.max())
    schema = replace(schema, roles=replace(schema.roles, weight=data.weight or schema.roles.weight))
    return unlabelled_sums(replace(model, schema=schema), table, data.options)


def _at_prevalence(scored: dict[str, Scored], prevalence: float) -> tuple[dict[str, Scored], Note] | None:
    """Weight the rows to the population's prevalence, if they were clearly sampled by class."""
    positive, weight = scored["candidate"].y == 1, scored["candidate"].weights()
    fraction = weight @ positive / (weight.sum() or 1)
    if not 2 * prevalence < fraction < 1:
        return None
    weight = weight * np.where(positive, 1, fraction / (1 - fraction) * (1 - prevalence) / prevalence)
    text = (
        f"{percent(fraction)} of these rows are positive, but the model is for a prevalence of {percent(prevalence)}, so "
        "the negatives were weighted to that. To weight the rows otherwise, give `weight=`."
    )
    return {role: replace(own, weight=weight) for role, own in scored.items()}, Note("sampled-by-class", text)


def _sketch(hashes: np.ndarray | None, kept: np.ndarray) -> str | None:
    """The last digits of the lowest row hashes. None if equal rows are common, as other rows would give the same."""
    distinct = np.unique([] if hashes is None else hashes[kept])
    return (
        " ".join(f"{value:016x}"[-4:] for value in distinct[:8]) if len(distinct) > 0.9 * len(kept) else None
    )


def _same_rows(
    tables: dict[str, Table], options: ReadOptions, models: dict[str, Model]
) -> dict[str, Labelled]:
    """The rows for which both models know the label, as each of them reads them."""
    read: dict[str, Labelled] = {}
    for role, model in models.items():
        table = tables[role]
        if read and not read["champion"].has_label.all():
            table = table.take(read["champion"].has_label)
        read[role] = model.schema.labelled(table, options)
    if "champion" in read:
        ours, theirs = read["candidate"].rows.y, read["champion"].rows.y
        if not np.array_equal(ours, theirs):
            targets = [models[role].schema.roles.target for role in ("candidate", "champion")]
            raise DifferentLabels(
                f"The candidate's label column {targets[0]!r} and the champion's {targets[1]!r} do not give "
                f"the same classes for the rows of {table.name}."
            )
    return read


def _with_derived_groups(
    data: Labelled, options: ReadOptions, role: str, model: Model, cautions: list[Note]
) -> Labelled:
    """Group the rows with the model's splitter. A model does not store its splitter, so that may not be installed."""
    config = RecipeConfig({"splitter": model.recipe["splitter"]}, pinned=model.recipe["pinned"])
    try:
        return for_splitter(data, table_splitter([config]), options)
    except InputError as error:
        text = f"The {role}'s groups cannot be derived, so rows of groups that it was trained on may be scored. {error}"
        cautions.append(Note("training-rows-unknown", text))
        return data


def _unrecognisable(table: Table, role: str, model: Model) -> str:
    group = model.schema.roles.group
    needed = dict.fromkeys([*model.schema.hashed_columns, *([group] if group else [])])
    missing = ", ".join(repr(name) for name in needed if table.find(name) is None)
    return f"{table.name} lacks {missing}, without which the {role}'s training rows cannot be recognised."
