"""Chooses the history columns that help, and the entities that help as categories, from the training rows alone.

A small LightGBM model ranks the columns. Trained on earlier rows and scored on later ones, it also tells whether they
help at all.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from imbtk.core.errors import Note
from imbtk.data.cells import counted, listing
from imbtk.data.history import History, unit_of
from imbtk.data.schema import Labelled, Rows
from imbtk.training.datasets._dataset import Dataset

_POSITIVES, _NEGATIVES = 5_000, 30_000
#: The best columns are kept until they have this fraction of the history's gain, but within these two limits.
_OF_THE_GAIN, _FEWEST, _MOST = 0.9, 12, 48
#: This many columns are tried too, since a few can help where the rest are noise.
_HANDFUL = 4
#: With fewer positives among the later rows, those rows cannot show that history is of no use.
_FEWEST_POSITIVES = 30
#: Where history has the known labels, an entity's id is tried only if it has at most this many values.
_FEW_ENTITIES = 30
#: A column with a higher rank correlation with the time mostly tells how old the table is.
_MOST_TREND = 0.7
_LIGHTGBM = {"objective": "binary", "num_leaves": 15, "lambda_l2": 10, "feature_fraction": 0.3, "max_bin": 31}
_LIGHTGBM |= {"verbose": -1, "num_threads": 1, "force_col_wise": True, "deterministic": True}


class _Selector:
    """Fits small models to a sample of the rows. Each sees the user's own columns and some of the `candidates`."""

    def __init__(self, rows: Rows, candidates: Sequence[str]) -> None:
        assert rows.hashes is not None
        y = rows.y != np.bincount(rows.y, rows.sampling_weight).argmax()
        order = np.argsort(pd.util.hash_array(rows.hashes), kind="stable")
        chosen = np.append(order[y[order]][:_POSITIVES], order[~y[order]][:_NEGATIVES])
        self.rows, self.y = rows.take(chosen), y[chosen]
        sampled = np.maximum(np.bincount(self.y, minlength=2), 1)
        self.weight = (np.bincount(y, rows.sampling_weight, 2) / sampled)[self.y * 1]
        features = self.rows.X.features
        self.X = pd.DataFrame(self.rows.X.matrix(), columns=[feature.name for feature in features])
        self.given = [feature.name for feature in features if feature.name not in candidates]
        self.categories = {feature.name for feature in features if feature.n_categories}

    def varying(self, names: Sequence[str]) -> list[str]:
        """Keep the columns that vary, except those that mostly follow the time."""
        X = self.X[list(names)].iloc[:: (step := 1 + len(self.y) // 5000)]
        X = X.loc[:, X.nunique() > 1]
        if self.rows.time is not None and len(np.unique(self.rows.time)) > 1:
            with np.errstate(all="ignore"):
                trend = X.rank().corrwith(pd.Series(self.rows.time).iloc[::step].rank()).abs()
            X = X.loc[:, ~(trend > _MOST_TREND)]
        missing = self.X[list(names)].isna().mean()
        return [n for n in names if n in X or (0 < missing[n] < 1 and self.X[n].nunique() == 1)]

    def shuffled(self, names: list[str]) -> "_Selector":
        """Return a copy in which these columns are shuffled between the rows."""
        other, order = copy(self), np.random.default_rng(0).permutation(len(self.y))
        other.X = self.X.drop(columns=names).join(self.X[names].iloc[order].reset_index(drop=True))
        return other

    def folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield earlier and later rows, with the label delay between them if it fits. Under `age=`, split by entity."""
        rows = self.rows
        along: Any = rows.groups if rows.time is None else rows.time
        middle, late = np.quantile(along, [0.5, 0.75], method="lower")
        for start, test in ((middle, (along > middle) & (along <= late)), (late, along > late)):
            train = along <= start
            if rows.known is not None and 4 * (rows.known <= start).sum() > train.sum():
                train = rows.known <= start
            if self.y[train].any() and self.y[test].any():
                yield train, test

    def fit(self, names: Sequence[str], train: Any) -> Any:
        import lightgbm

        names = [*self.given, *names]
        coded = [at for at, name in enumerate(names) if name in self.categories]
        data = lightgbm.Dataset(self.X[names].to_numpy()[train], self.y[train], categorical_feature=coded)
        return lightgbm.train(_LIGHTGBM | {"feature_fraction": max(0.3, min(1, 10 / len(names)))}, data, 100)

    def ranked(self, names: Sequence[str], train: Any = slice(None)) -> list[str]:
        """Return the best of these columns, in order of their gain."""
        gain = self.fit(names, train).feature_importance("gain")[len(self.given) :] if names else np.empty(0)
        order = np.argsort(-gain, kind="stable")
        enough = 1 + np.searchsorted(np.cumsum(gain[order]), _OF_THE_GAIN * gain.sum())
        return [names[at] for at in order[: np.clip(enough, _FEWEST, _MOST)] if gain[at] > 0]

    def precision(self, names: Sequence[str], train: np.ndarray, test: np.ndarray) -> float:
        X = self.X[[*self.given, *names]].to_numpy()[test]
        scores = self.fit(names, train).predict(X, num_threads=1) if X.shape[1] else np.zeros(len(X))
        return average_precision_score(self.y[test], scores, sample_weight=self.weight[test])


def _useful(selector: _Selector, names: list[str], ids: list[str]) -> list[str]:
    folds, best = list(selector.folds()), selector.ranked(names) or names[:_MOST]
    if (n_positive := sum(selector.y[test].sum() for _, test in folds)) < _FEWEST_POSITIVES:
        return best
    ranks = [selector.ranked(names, train) for train, _ in folds]

    def precision(size: int, more: Sequence[str] = (), on: _Selector = selector) -> float:
        each = (on.precision([*own[:size], *more], *fold) for own, fold in zip(ranks, folds, strict=True))
        return float(np.mean(list(each)))

    def clearly_above(value: float, other: float) -> bool:
        error = np.sqrt(other * (1 - other) / n_positive)
        return value - other > max(0.05 * min(other, 1 - other), 0.5 * error)

    values = {size: precision(size) for size in (0, _HANDFUL, _MOST)}
    size = _HANDFUL if 0.9 * values[_HANDFUL] > values[_MOST] else _MOST
    # Even noise can help a model with few columns, by keeping it from overfitting them.
    if selector.given:
        with_noise = precision(size, on=selector.shuffled(names))
        size = size if clearly_above(values[size], max(values[0], with_noise)) else 0
    return best[:size] + [name for name in ids if clearly_above(precision(size, [name]), values[size])]


def with_useful_history(dataset: Dataset, history: History, by_labels: bool) -> Dataset:
    """Keep the history columns that help.

    Without `by_labels`, keep all that vary. That is for jobs which score every row, and so have no labels to spare.
    """
    data, schema = dataset.labelled, dataset.schema
    asked = {*schema.options.categorical, *schema.roles.text, *dict(schema.roles.encoded)}
    ids = [name for name in history.entities if name in schema.inputs and name not in asked]
    made = [column.name for column in schema.input_columns if column.derived]
    if not len(training := dataset.split()[0]):  # the job refuses this split, and says why
        return dataset
    selector = _Selector(data.rows.take(training), made + ids)
    kept = selector.varying(made)
    if by_labels and 0 < selector.y.sum() < len(selector.y):
        # The rate of an entity's known labels says all that its id could, and stays up to date.
        few = {column.name for column in schema.input_columns if len(column.categories) <= _FEW_ENTITIES}
        kept = _useful(selector, kept, [name for name in ids if name in few or history.labels is None])
    if not kept and len(made + ids) == len(schema.inputs):
        kept = made
    schema, X = schema.without({*made, *ids} - {*kept}, data.rows.X)
    dataset.schema = schema = replace(schema, history=history.only(kept))
    dataset.labelled = data = replace(data, schema=schema, rows=replace(data.rows, X=X))
    data.notes.append(_selection_note(history, schema.history, kept))
    data.warnings.extend(_unmatched_tables(history, selector.X))
    of_labels = {feature.name for track in history.tracks if track.labels for feature in track.features}
    if by_labels and not dataset.streamed and not of_labels.isdisjoint(kept[:_HANDFUL]):
        dataset.labelled = _after_warm_up(data, history)
    return dataset


def _after_warm_up(data: Labelled, history: History) -> Labelled:
    """Leave out the rows from before any label was known, if they are few. No later row looks like them."""
    if data.rows.time is None:
        return data
    late = data.rows.time * unit_of(history.clock) > history.start + history.label_delay
    if not 0.75 <= late.mean() < 1 or (2 * np.bincount(data.rows.y, late) < np.bincount(data.rows.y)).any():
        return data
    text = (
        f"The first {counted(int((~late).sum()), 'row')} serve as history only. No label was known yet at their time, so "
        "they are unlike the rows that the model will score. To train on them too, give earlier events with `past=`."
    )
    notes = [*data.notes, Note("warm-up", text)]
    return replace(data, rows=data.rows.take(late), table=data.table.take(late), notes=notes)


def _selection_note(tried: History, history: History, kept: list[str]) -> Note:
    text = f"Of {len(tried.names):,} history columns that were tried, none helped on later rows, so the model has none."
    if best := [name for name in kept if name in history.names]:
        text = f"Kept {len(best):,} of the {len(tried.names):,} candidate history columns, such as {listing(best[:3])}."
        needs = ["`past=`"] * (history.needs_past and not history.own_clocks)
        if needs := needs + [f"`related={name!r}`" for name in history.related]:
            text += f" To score new rows, you will need to give {', '.join(needs)}."
    if ids := [name for name in history.entities if name in kept]:
        text += f" The ids in {listing(ids)} helped too, so they are used as categories."
    if history.labels is None and history.outcomes is None:
        text += " No column uses earlier labels. To use them, say with `label_delay=` how long a label takes to arrive."
    return Note("history-columns", text)


def _unmatched_tables(tried: History, X: pd.DataFrame) -> Iterator[Note]:
    for name in tried.related:
        own = [f.name for t in tried.tracks if t.table == name for f in t.features if f.name in X]
        if not X[own].fillna(0).to_numpy().any():
            cause = f"No row of the related table {name!r} comes before a training row with the same entity"
            yield Note("related-unmatched", f"{cause}, so the table is not used. Check its ids and times.")
