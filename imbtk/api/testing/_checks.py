"""The contract, as one function for each rule. A failure says what to change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from imbtk.api.testing import _samples
from imbtk.api.testing._samples import N_COLUMNS, N_ROWS
from imbtk.api.testing._subject import Outcome, Subject, dense, groups_of
from imbtk.components.base import agree, described, describer
from imbtk.components.encoders import fit_and_transform
from imbtk.core.contract import KINDS, METHODS
from imbtk.core.errors import ImbtkError
from imbtk.core.registry import find
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Roles, from_arrays
from imbtk.runtime.nodes import Opaque
from imbtk.runtime.storage import Packer, Unpacker, read_model, write_model

STORED = ("extractor", "encoder", "learner", "ensembler")


def interface(subject: Subject) -> None:
    for method in METHODS[subject.kind]:
        _require(
            hasattr(subject.component.cls, method),
            f"It has no method {method}. Add it: every {subject.kind} needs it.",
        )
    if subject.kind == "ensembler" and (learner := subject.declaration.learner):
        find("learner", learner)
        _require(
            "estimator" in subject.params,
            "It declares a learner, but cannot receive it. Add the parameter `estimator`, with the default None.",
        )
    with _failing("It cannot be made", "Give every parameter a default, in __init__ or under `defaults`."):
        subject.build()


def cloning(subject: Subject) -> None:
    advice = "Inherit from BaseEstimator, and let the constructor store each argument unchanged under its own name."
    with _failing("sklearn.base.clone fails", advice):
        clone(subject.build()).set_params()


def output(subject: Subject) -> None:
    _check_output(subject, subject.plain)


def input_unchanged(subject: Subject) -> None:
    X, y = subject.rows()
    for name, before, after in (("X", X, subject.plain.X), ("y", y, subject.plain.y)):
        _require(
            pd.DataFrame(before).equals(pd.DataFrame(after)),
            f"It changed {name} in place, and other trials use the same array. Work on {name}.copy().",
        )


def seeding(subject: Subject) -> None:
    first, second = subject.plain.output, subject.use().output
    _require(
        len(first) == len(second) and all(map(_same, first, second)),
        "Two runs with one seed differ. Take the parameter `random_state`, and draw every random "
        "number from it, also those of inner estimators.",
    )


def no_overlap(subject: Subject) -> None:
    parts = subject.plain.output
    for number, (train, test) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
        shared = len(np.intersect1d(train, test))
        _require(
            not shared,
            f"Fold {number} has {shared} rows in both its parts. Take its test rows out of its training rows.",
        )
        if subject.derives_groups:
            groups = groups_of(subject.plain.fitted, subject.plain.X)
            _require(
                not np.isin(groups[test], groups[train]).any(),
                f"Fold {number} has a group of make_groups in both its parts. Let split take `groups`, and keep each whole.",
            )


def sample_indices(subject: Subject) -> None:
    outcome = subject.plain
    if (picked := getattr(outcome.fitted, "sample_indices_", None)) is None:
        return
    X, y = subject.rows()
    _require(
        _same(X[picked], outcome.output[0]) and _same(y[picked], outcome.output[1]),
        "X[sample_indices_] is not what fit_resample returned, so weights and groups would follow the wrong "
        "rows. List each returned row's position in order, or drop the attribute if it makes new rows.",
    )


def new_values(subject: Subject) -> None:
    X = subject.rows()[0][:2].copy()
    if subject.declaration.encodes in (None, "category", "text"):
        X.iloc[0] = -2 if subject.takes_codes else "never seen"
    X.iloc[1] = "" if subject.declaration.encodes == "text" else None
    with _failing("It fails on a new or missing value", "Give such rows a neutral answer."):
        width = subject.apply(subject.plain.fitted, X).shape[1]
    _require(width == subject.plain.output[0].shape[1], "Its columns depend on the rows. Choose them in fit.")


def no_leak(subject: Subject) -> None:
    """With only two rows for each value, a feature that predicts a random label must have been made from that label."""
    if subject.declaration.encodes not in (None, "category", "text") or subject.declaration.stateless:
        return
    X, y = subject.rows()
    y, pairs = np.random.default_rng(1).permutation(y), np.arange(N_ROWS) // 2
    words = np.char.mod("word%d", pairs).astype(object)
    X = X.assign(**dict.fromkeys(X, pairs if subject.takes_codes else words))
    made = dense(fit_and_transform(subject.build(), X, y, lambda _: {})).astype(float)
    told = [abs(np.corrcoef(column, y)[0, 1]) for column in np.nan_to_num(made).T]
    _require(
        np.nan_to_num(told).max() < 0.4,
        "Its training rows come out with their own labels in them, and the model would trust that. Define "
        "fit_transform, and encode each row there from other rows only.",
    )


def stateless(subject: Subject) -> None:
    if not subject.declaration.stateless:
        return
    X, advice = subject.rows()[0], "Remove `stateless`, or let a value alone decide its numbers."
    with _failing("It declares `stateless`, but fails on a few rows with no y", advice):
        other = subject.apply(subject.build().fit(subject.rows(new=True)[0][:5], None), X)
    _require(
        _same(other, subject.plain.output[0]), f"It declares `stateless`, but learns from its rows. {advice}"
    )


def rows_independent(subject: Subject) -> None:
    X, fitted = subject.rows()[0], subject.plain.fitted
    _require(
        _same(subject.apply(fitted, X[:1].copy()), subject.apply(fitted, X.copy())[:1], 1e-4),
        "A row's result depends on the rows sent with it, so a served model would answer differently. "
        "Learn every statistic in fit.",
    )


def saving(subject: Subject) -> None:
    fitted, advice = subject.plain.fitted, "Keep what it learns as arrays, plain values and estimators"
    more = "with no lambdas, open files or torch modules, and define its class at the top level of a module."
    with TemporaryDirectory() as scratch, _failing("It cannot be saved and loaded", f"{advice}, {more}"):
        result = subject.apply(_reloaded(subject, fitted, Path(scratch)), subject.rows()[0])
    _require(
        _same(result, subject.apply(fitted, subject.rows()[0])),
        f"It gives other results after saving and loading. {advice}, in attributes of the object.",
    )


def abilities(subject: Subject) -> None:
    for ability in sorted(subject.declaration.accepts):
        advice = f"Remove {ability!r} from `accepts`, and imbtk prepares the rows for it."
        with _failing(f"It declares that it accepts {ability!r}, but fails on such rows", advice):
            _check_output(subject, subject.outcome(ability), missing=ability == "missing")


def nodes(subject: Subject) -> None:
    """Training silently drops nodes that disagree with their component, and compares them only on its own rows."""
    declared = subject.declaration
    is_own = declared.nodes or "to_nodes" in vars(subject.component.cls)
    if describer(subject.plain.fitted) is None or (declared.contract < 2 and not is_own):
        return
    advice = "Mend the nodes, or return None in their place for settings that they cannot describe."
    with _failing("Its nodes fail", advice):
        wrong = next((rows for rows, same in _agreement(subject) if not same), None)
    _require(wrong is None, f"Its nodes give other results than it does on {wrong}. {advice}")


def search_space(subject: Subject) -> None:
    space = subject.declaration.search_space
    for name in space:
        _require(
            name in subject.params or subject.component.open_ended,
            f"Its search space names {name!r}, which is not a parameter. Use {', '.join(subject.params)}.",
        )
    ends = {name: values.choices or (values.low, values.high) for name, values in space.items()}
    for turn in range(max(map(len, ends.values()), default=0)):
        params = {name: values[turn % len(values)] for name, values in ends.items()}
        with _failing(f"It fails with {params}, from its search space", "Narrow the range."):
            _check_output(subject, subject.use(**params))


#: Each check, in order, with the kinds to which it applies.
CHECKS: dict[Callable[[Subject], None], tuple[str, ...]] = {
    interface: KINDS,
    output: KINDS,
    cloning: ("sampler", *STORED),
    input_unchanged: KINDS,
    seeding: KINDS,
    no_overlap: ("splitter",),
    sample_indices: ("sampler",),
    new_values: ("encoder",),
    no_leak: ("encoder",),
    stateless: ("encoder",),
    rows_independent: STORED,
    saving: STORED,
    abilities: ("sampler", *STORED),
    nodes: STORED,
    search_space: KINDS,
}


def _agreement(subject: Subject) -> Iterator[tuple[str, bool]]:
    """For each kind of rows, whether the component's nodes, if it has any, give what it does."""
    if subject.kind == "encoder":
        X, new = (_samples.table("encoder", subject.declaration, is_new) for is_new in (False, True))
        y, as_text = subject.plain.y, subject.encoded in ("a", "text")
        reading = ReadOptions(categorical=subject.reading.get("categorical", ()))
        schema = from_arrays(X, y, Roles(text=tuple(X) if as_text else ()), reading).schema
        (known,), (unknown,) = (schema.transform(rows).blocks for rows in (X, new))
        encoding = subject.encoding(subject.build())
        fit_and_transform(encoding.encoder, encoding.frame(known), y, lambda _: {})
        if features := encoding.described(known):
            for block in (known, unknown):
                yield "known, new or missing values", encoding.agrees(features, block)
        return
    for ability in (None, *sorted(subject.declaration.accepts)):
        try:
            fitted = subject.outcome(ability).fitted
        except Exception:  # `abilities` has reported it
            continue
        if node := described(fitted, subject.output):
            form = f" of the form {ability!r}" if ability else ""
            for is_new in (False, True):
                X = subject.rows(ability, is_new)[0]
                rows = ("new rows" if is_new else "its training rows") + form
                yield rows, agree(node(X), Opaque(fitted, subject.output)(X))


def _check_output(subject: Subject, outcome: Outcome, missing: bool = False) -> None:
    if subject.kind == "sampler":
        _check_resampled(outcome, missing)
    elif subject.kind == "splitter":
        _check_folds(outcome)
    elif subject.kind in ("extractor", "encoder"):
        missing |= subject.kind == "encoder"  # its missing values are imputed afterwards
        (features,) = outcome.output
        _require(
            features.ndim == 2 and len(features) == N_ROWS and features.shape[1] > 0,
            f"transform gave the shape {features.shape} for {N_ROWS} rows. Return one row for each row of X.",
        )
        _require(
            missing or np.isfinite(features).all(), "transform gave NaN or infinity. Return finite numbers."
        )
    else:
        _check_scores(subject, outcome)


def _check_resampled(outcome: Outcome, missing: bool) -> None:
    _require(len(outcome.output) == 2, "fit_resample must return two things: X and y.")
    X, y = outcome.output
    _require(
        y.ndim == 1 and X.shape == (len(y), N_COLUMNS),
        f"fit_resample gave the shapes {X.shape} and {y.shape} for {N_COLUMNS} columns. Keep every column, "
        "and return one label for each row.",
    )
    _require(
        set(y.tolist()) == {0, 1},
        f"fit_resample gave the labels {np.unique(y).tolist()}. Return rows of both 0 and 1, and no other.",
    )
    _require(missing or np.isfinite(X).all(), "fit_resample gave NaN or infinity. Return finite numbers.")


def _check_folds(outcome: Outcome) -> None:
    parts = outcome.output
    _require(bool(parts), "split gave no folds. Yield a pair (train, test) for each fold.")
    for part in parts:
        _require(
            part.ndim == 1 and part.dtype.kind in "iu" and np.isin(part, np.arange(N_ROWS)).all(),
            "split must yield row positions: integers from 0 to len(X) - 1, and no masks.",
        )
        _require(
            set(outcome.y[part].tolist()) == {0, 1},
            "A part of a fold lacks one class, so it cannot be fitted or scored. Divide each class by itself.",
        )
    stated = outcome.fitted.get_n_splits(outcome.X, outcome.y)
    _require(
        2 * stated == len(parts),
        f"get_n_splits says {stated}, and split gave {len(parts) // 2} folds. Make them agree.",
    )


def _check_scores(subject: Subject, outcome: Outcome) -> None:
    (scores,), method = outcome.output, subject.method(outcome.fitted)
    shape = (N_ROWS, 2) if method == "predict_proba" else (N_ROWS,)
    _require(scores.shape == shape, f"{method} gave the shape {scores.shape}. Return {shape}.")
    _require(np.isfinite(scores).all(), f"{method} gave NaN or infinity. Return finite numbers.")
    if method == "predict_proba":
        _require(
            (scores >= -1e-6).all() and np.allclose(scores.sum(axis=1), 1, atol=1e-4),
            "predict_proba's rows are not probabilities. Make each row non-negative, with a sum of 1.",
        )
        scores = scores[:, 1]
    _require(
        not subject.declaration.votes or np.abs(scores).max() <= 1 + 1e-6,
        "It declares `votes`, but decision_function leaves [-1, 1]. Scale it, or remove `votes`.",
    )
    X, y = subject.rows()
    _require(
        scores[y == 1].mean() >= scores[y == 0].mean() - 1e-9,
        f"{method} scores class 1 below class 0. Let the second column, or a high value, mean class 1.",
    )
    labels = dense(outcome.fitted.predict(outcome.X))
    _require(
        labels.shape == (len(X),) and set(labels.tolist()) <= {0, 1},
        f"predict gave the shape {labels.shape} and the labels {np.unique(labels)[:5].tolist()}. "
        "Return one of y's labels for each row.",
    )


def _reloaded(subject: Subject, fitted: Any, folder: Path) -> Any:
    if subject.declaration.selects:  # it is a whole model, not a part of one
        write_model(fitted.model_, folder / "model")
        return read_model(folder / "model")
    packer = Packer()
    stored = packer.encode(fitted)
    packer.write(folder)
    return Unpacker.read(folder).decode(stored)


def _same(first: np.ndarray, second: np.ndarray, tolerance: float = 1e-6) -> bool:
    return first.shape == second.shape and np.allclose(first, second, tolerance, tolerance, equal_nan=True)


@contextmanager
def _failing(what: str, advice: str) -> Iterator[None]:
    """Turn any error into a failed check that says what failed and what to change."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, AssertionError | ImbtkError) else f"{error!r}."
        raise AssertionError(f"{what}: {cause} {advice}") from error


def _require(holds: Any, message: str) -> None:
    if not holds:
        raise AssertionError(message)
