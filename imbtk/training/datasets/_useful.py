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
from imbtk.data.schema import Labelled, Rows, Schema
from imbtk.training.datasets._dataset import Dataset

_POSITIVES, _NEGATIVES = 5_000, 30_000
#: The best columns are kept until they have this fraction of the history's gain, within these numbers.
_OF_THE_GAIN, _FEWEST, _MOST = 0.9, 12, 48
#: Where most columns are noise, so few may yet help.
_HANDFUL = 4
#: With fewer positives among the later rows, they cannot show that history is of no use.
_FEWEST_POSITIVES = 30
_FEW_ENTITIES = 30
#: A column with a higher rank correlation with the time mostly tells how old the table is.
_MOST_TREND = 0.7
_LIGHTGBM = {"objective": "binary", "num_leaves": 15, "lambda_l2": 10, "feature_fraction": 0.3, "max_bin": 31}
_LIGHTGBM |= {"verbose": -1, "num_threads": 1, "force_col_wise": True, "deterministic": True}


class _Trials:
    """Fits to a sample of the rows, on chosen columns beside those that the user gave."""

    def __init__(self, rows: Rows, open_names: Sequence[str]) -> None:
        assert rows.hashes is not None
        y = rows.y != np.bincount(rows.y, rows.sampling_weight).argmax()
        order = np.argsort(pd.util.hash_array(rows.hashes), kind="stable")
        chosen = np.append(order[y[order]][:_POSITIVES], order[~y[order]][:_NEGATIVES])
        self.rows, self.y = rows.take(chosen), y[chosen]
        self.weight = (
            np.bincount(y, rows.sampling_weight, 2) / np.maximum(np.bincount(self.y, minlength=2), 1)
        )[self.y * 1]
        features = self.rows.X.features
        self.X = pd.DataFrame(self.rows.X.matrix(), columns=[feature.name for feature in features])
        self.given = [feature.name for feature in features if feature.name not in open_names]
        self.categories = {feature.name for feature in features if feature.n_categories}

    def varying(self, names: Sequence[str]) -> list[str]:
        """Those that vary, and not just with the time."""
        X = self.X[list(names)].iloc[:: (step := 1 + len(self.y) // 5000)]
        X = X.loc[:, X.nunique() > 1]
        if self.rows.time is not None and len(np.unique(self.rows.time)) > 1:
            with np.errstate(all="ignore"):
                X = X.loc[
                    :, ~(X.rank().corrwith(pd.Series(self.rows.time).iloc[::step].rank()).abs() > _MOST_TREND)
                ]
        gaps = self.X[list(names)].isna().mean()
        return [name for name in names if name in X or (0 < gaps[name] < 1 and self.X[name].nunique() == 1)]

    def shuffled(self, names: list[str]) -> "_Trials":
        """With those columns taken from other rows."""
        other, order = copy(self), np.random.default_rng(0).permutation(len(self.y))
        other.X = self.X.drop(columns=names).join(self.X[names].iloc[order].reset_index(drop=True))
        return other

    def folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Earlier and later rows, with the label delay between them where that leaves enough; or other entities."""
        rows = self.rows
        along: Any = rows.groups if rows.time is None else rows.time
        middle, late = np.quantile(along, [0.5, 0.75], method="lower")
        for start, tested in ((middle, (along > middle) & (along <= late)), (late, along > late)):
            taught = along <= start
            if rows.known is not None and 4 * (rows.known <= start).sum() > taught.sum():
                taught = rows.known <= start
            if self.y[taught].any() and self.y[tested].any():
                yield taught, tested

    def fit(self, names: Sequence[str], taught: Any) -> Any:
        import lightgbm

        names = [*self.given, *names]
        coded = [at for at, name in enumerate(names) if name in self.categories]
        data = lightgbm.Dataset(self.X[names].to_numpy()[taught], self.y[taught], categorical_feature=coded)
        return lightgbm.train(_LIGHTGBM | {"feature_fraction": max(0.3, min(1, 10 / len(names)))}, data, 100)

    def ranked(self, names: Sequence[str], taught: Any = slice(None)) -> list[str]:
        """The best ones, in order of their gain."""
        gain = self.fit(names, taught).feature_importance("gain")[len(self.given) :] if names else np.empty(0)
        order = np.argsort(-gain, kind="stable")
        enough = np.clip(
            1 + np.searchsorted(np.cumsum(gain[order]), _OF_THE_GAIN * gain.sum()), _FEWEST, _MOST
        )
        return [names[at] for at in order[:enough] if gain[at] > 0]

    def precision(self, names: Sequence[str], taught: np.ndarray, tested: np.ndarray) -> float:
        X = self.X[[*self.given, *names]].to_numpy()[tested]
        scores = self.fit(names, taught).predict(X, num_threads=1) if X.shape[1] else np.zeros(len(X))
        return average_precision_score(self.y[tested], scores, sample_weight=self.weight[tested])


def _useful(trials: _Trials, names: list[str], ids: list[str]) -> list[str]:
    folds, best = list(trials.folds()), trials.ranked(names) or names[:_MOST]
    if (n_positive := sum(trials.y[tested].sum() for _, tested in folds)) < _FEWEST_POSITIVES:
        return best
    ranks = [trials.ranked(names, taught) for taught, _ in folds]

    def precision(size: int, more: Sequence[str] = (), on: _Trials = trials) -> float:
        each = (on.precision([*own[:size], *more], *fold) for own, fold in zip(ranks, folds, strict=True))
        return float(np.mean(list(each)))

    def clearly_above(value: float, other: float) -> bool:
        return value - other > max(
            0.05 * min(other, 1 - other), 0.5 * np.sqrt(other * (1 - other) / n_positive)
        )

    values = {size: precision(size) for size in (0, _HANDFUL, _MOST)}
    size = _HANDFUL if 0.9 * values[_HANDFUL] > values[_MOST] else _MOST
    # Even noise can help a model with few columns, by keeping it from overfitting them.
    if trials.given and not clearly_above(
        values[size], max(values[0], precision(size, on=trials.shuffled(names)))
    ):
        size = 0
    return best[:size] + [name for name in ids if clearly_above(precision(size, [name]), values[size])]


def with_useful_history(dataset: Dataset, history: History, by_labels: bool) -> Dataset:
    """Unless the labels may be used, as they may not where every row is scored, all columns that vary are kept."""
    data, schema = dataset.labelled, dataset.schema
    asked = {*schema.options.categorical, *schema.roles.text, *dict(schema.roles.encoded)}
    ids = [name for name in history.entities if name in schema.inputs and name not in asked]
    made = [column.name for column in schema.input_columns if column.derived]
    if not len(training := dataset.split()[0]):  # the job refuses this split, and says why
        return dataset
    trials = _Trials(data.rows.take(training), made + ids)
    kept = trials.varying(made)
    if by_labels and 0 < trials.y.sum() < len(trials.y):
        # The rate of an entity's known labels says all that its id could, and does not go stale.
        few = {column.name for column in schema.input_columns if len(column.categories) <= _FEW_ENTITIES}
        kept = _useful(trials, kept, [name for name in ids if name in few or history.labels is None])
    if not kept and len(made + ids) == len(schema.inputs):
        kept = made
    schema, X = schema.without({*made, *ids} - {*kept}, data.rows.X)
    dataset.schema = schema = replace(schema, history=history.only(kept))
    notes, warnings = _remarks(history, schema, kept, trials)
    dataset.labelled = replace(
        data,
        schema=schema,
        rows=replace(data.rows, X=X),
        notes=data.notes + notes,
        warnings=data.warnings + warnings,
    )
    of_labels = {feature.name for track in history.tracks if track.labels for feature in track.features}
    if by_labels and not dataset.streamed and not of_labels.isdisjoint(kept[:_HANDFUL]):
        dataset.labelled = _after_warm_up(dataset.labelled, history)
    return dataset


def _after_warm_up(data: Labelled, history: History) -> Labelled:
    """Without the rows from before any label was known, if they are few. No later row looks like them."""
    if data.rows.time is None:
        return data
    late = data.rows.time * unit_of(history.clock) > history.start + history.label_delay
    if not 0.75 <= late.mean() < 1 or (2 * np.bincount(data.rows.y, late) < np.bincount(data.rows.y)).any():
        return data
    text = f"The first {counted(int((~late).sum()), 'row')} came before any label was known, and serve as history only."
    return replace(
        data,
        rows=data.rows.take(late),
        table=data.table.take(late),
        notes=[*data.notes, Note("warm-up", text)],
    )


def _remarks(
    tried: History, schema: Schema, kept: list[str], trials: _Trials
) -> tuple[list[Note], list[Note]]:
    history, warnings = schema.history, []
    best = [name for name in kept if name in history.names]
    text = f"Of {len(tried.names):,} history columns that were tried, none helped on later rows, so the model has none."
    if best:
        needs = ["`past=`"] * (history.needs_past and not history.own_clocks) + [
            f"`related={name!r}`" for name in history.related
        ]
        text = f"Kept {len(best):,} of {len(tried.names):,} history columns, such as {listing(best[:3])}."
        text += f" Scoring needs {', '.join(needs)}." * bool(needs)
    if ids := [name for name in history.entities if name in kept]:
        text += f" As categories, {listing(ids)} helped too."
    if history.labels is None and history.outcomes is None:
        text += " No column uses earlier labels, since `label_delay=` does not say when they are known."
    for name in tried.related:
        own = [
            f.name
            for track in tried.tracks
            if track.table == name
            for f in track.features
            if f.name in trials.X
        ]
        if not trials.X[own].fillna(0).to_numpy().any():
            cause = f"No row of the related table {name!r} comes before a training row with the same entity"
            warnings.append(
                Note("related-unmatched", f"{cause}, so it is not used. Check its ids and its times.")
            )
    return [Note("history-columns", text)], warnings
