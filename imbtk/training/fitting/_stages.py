"""What a recipe does to the rows before its ensembler sees them. A new kind of stage is an entry in `stages`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from imbtk.components.encoders import Encoding, Pairs, StatelessFits, fit_and_transform
from imbtk.core.errors import InputError
from imbtk.data.schema import Labels, Rows
from imbtk.runtime.nodes import MatrixPreprocessor
from imbtk.runtime.tasks import Problem
from imbtk.training.recipe import Recipe, check_directions, encoded_columns
from imbtk.training.validation import Fold


def _transformed(transformer: Any, rows: Rows, _: Any) -> Rows:
    return replace(rows, X=fit_and_transform(transformer, rows.X, rows.y, rows.context))


class Stage(NamedTuple):
    #: For a message that it failed.
    name: str
    #: Makes the unfitted object, given the columns that hold category codes.
    make: Callable[[list[int]], Any]
    #: Fits that object and gives the next stage's rows. It also gets the transformer before it.
    fit: Callable[[Any, Rows, Any], Rows] = _transformed
    #: Whether new rows pass through it too.
    kept: bool = True


def stages(
    recipe: Recipe, params: Mapping[str, Any], seed: int, labels: Labels, stateless: StatelessFits
) -> Iterator[Stage]:
    def preprocessor(accepts: frozenset[str], guards_missing: bool = False) -> Stage:
        return Stage(
            "Preparing the columns",
            lambda codes: MatrixPreprocessor(accepts, codes, guards_missing),
            lambda step, rows, _: replace(rows, X=step.fit_and_apply(rows.X, rows.y)),
        )

    def component(kind: str) -> Stage:
        return Stage(
            f"The {kind} {recipe.slots[kind].component.name}",
            lambda codes: recipe.build(kind, params, random_state=seed, categorical_features=codes or None),
        )

    def resampled(sampler: Any, rows: Rows, before: MatrixPreprocessor) -> Rows:
        _check_neighbours(recipe, sampler, int(rows.y.sum()), labels)
        rows = resample(sampler, rows)
        return replace(rows, X=before.snap(rows.X))

    def encoder(kind: str, column: str | None = None) -> Iterator[Stage]:
        if slot := recipe.slots.get(name := f"{column or kind}_encoder"):
            built, declared = (
                recipe.build(name, params, random_state=seed, n_jobs=1),
                slot.component.declaration,
            )
            encoding = Encoding(
                kind,
                built,
                coded="categories" in declared.accepts,
                column=column,
                no_text=None if column and not declared.encodes else "",
                stateless=stateless if declared.stateless else None,
                directions=recipe.directions.by_place,
            )
            yield Stage(f"The encoder {slot.component.name}", lambda _: encoding)

    for column in encoded_columns(recipe.slots):
        yield from encoder("", column)
    # The costly ones come first, so that a trial which varies a later one can use their results again.
    yield from encoder("text")
    if recipe.n_pairs:
        yield Stage(
            "The search for pairs of columns",
            lambda _: Pairs(recipe.n_pairs, seed, recipe.directions.by_place),
        )
    for kind in ("date", "number", "category"):
        yield from encoder(kind)
    yield preprocessor(_input_abilities(recipe), guards_missing=True)
    if "extractor" in recipe.slots and not recipe.per_member:
        yield component("extractor")
        yield preprocessor(recipe.accepts("sampler", "ensembler", "learner"))
    if "sampler" in recipe.slots:
        yield component("sampler")._replace(fit=resampled, kept=False)
    if _sampler_needs_codes(recipe):
        yield preprocessor(recipe.accepts("ensembler", "learner"))


def _input_abilities(recipe: Recipe) -> frozenset[str]:
    """What is accepted by all the components that receive the encoded table."""
    if "extractor" not in recipe.slots:
        codes = {"categories"} if _sampler_needs_codes(recipe) else set()
        return recipe.accepts("sampler", "ensembler", "learner") | codes
    return recipe.accepts("extractor", *(("sampler", "ensembler") if recipe.per_member else ()))


def _sampler_needs_codes(recipe: Recipe) -> bool:
    """Such a sampler gets category codes even where they are one-hot encoded for the learner afterwards."""
    sampler = recipe.slots.get("sampler")
    if sampler is None or "extractor" in recipe.slots or "categories" not in recipe.accepts("sampler"):
        return False
    return "categorical_features" in sampler.defaults()


def check_fit(recipe: Recipe, problems: Sequence[Problem], folds: Sequence[Fold]) -> None:
    """Refuse, before any fitting, a recipe that cannot work on these rows."""
    check_directions(recipe)
    X = problems[0].rows.X
    if X.sparse and recipe.directions.by_place and not MatrixPreprocessor.can_densify(X.shape):
        raise InputError(
            f"`increasing=` and `decreasing=` need dense rows, and {X.shape[0]:,} × {X.shape[1]:,} values are too "
            "many for that. Use fewer columns."
        )
    if X.sparse and "sparse" not in _input_abilities(recipe) and not MatrixPreprocessor.can_densify(X.shape):
        kind = next(
            k for k in ("extractor", "sampler", "ensembler", "learner") if "sparse" not in recipe.accepts(k)
        )
        raise InputError(
            f"The {kind} {recipe.slots[kind].component.name} takes no sparse input, and {X.shape[0]:,} × "
            f"{X.shape[1]:,} values are too many to make dense. The ensemblers single and under_bagging "
            "over lightgbm or logistic keep it sparse."
        )
    if "sampler" in recipe.slots:
        sampler = recipe.build("sampler", recipe.start(), categorical_features=[])
        for rows, labels, _ in problems:
            sizes = [int(rows.y[fold.train].sum()) for fold in folds]
            # Of many classes, one with a single row is not learned.
            for size in sorted(n for n in sizes if n > 1 or len(problems) == 1)[:1]:
                _check_neighbours(recipe, sampler, size, labels)
        numeric = "extractor" in recipe.slots or not any(f.n_categories for f in X.features)
        if numeric and getattr(sampler, "categorical_features", None) == []:
            name = recipe.slots["sampler"].component.name
            raise InputError(f"The sampler {name} needs category columns, and it would get none. Use smote.")


def _check_neighbours(recipe: Recipe, sampler: Any, n_positive: int, labels: Labels) -> None:
    wanted = getattr(sampler, "k_neighbors", None)
    if isinstance(wanted, int) and wanted >= n_positive:
        way_out = f"The largest usable value is {n_positive - 1}: use `pinned={{'sampler.k_neighbors': {n_positive - 1}}}`."
        raise InputError(
            f"The sampler {recipe.slots['sampler'].component.name} looks for {wanted} neighbours, but the class "
            f"{labels.positive!r} has only {n_positive} rows in the training part of a fold. "
            + (way_out if n_positive > 1 else "Use random_over.")
        )


def resample(sampler: Any, rows: Rows) -> Rows:
    """A synthetic row gets the mean weight of its class, and has no group or time."""
    X, y = sampler.fit_resample(rows.X, rows.y)
    y = np.asarray(y, dtype=np.int8)
    X = X.tocsr().astype(np.float32) if sparse.issparse(X) else np.ascontiguousarray(X, dtype=np.float32)
    if len(np.unique(y)) < 2:
        raise ValueError("it left only one class")
    picked = getattr(sampler, "sample_indices_", None)
    if picked is not None and len(picked) == len(y):
        return replace(rows.take(np.asarray(picked), features=False), X=X, y=y, hashes=None)
    weight = None if rows.weight is None else _weights_by_value(rows, rows.weight, X, y)
    return Rows(X=X, y=y, hashes=None, weight=weight, groups=None, time=None)


def _weights_by_value(rows: Rows, weight: np.ndarray, X: Any, y: np.ndarray) -> np.ndarray:
    """Samplers that make rows do not say which ones they kept, so the kept ones are found by their values."""
    waiting: dict[bytes, list[float]] = {}
    for i in reversed(range(len(rows))):
        waiting.setdefault(_key(rows.X, rows.y, i), []).append(weight[i])
    means = [weight[rows.y == label].mean() for label in (0, 1)]
    return np.array(
        [left.pop() if (left := waiting.get(_key(X, y, i))) else means[y[i]] for i in range(len(y))]
    )


def _key(X: Any, y: np.ndarray, i: int) -> bytes:
    if sparse.issparse(X):
        span = slice(X.indptr[i], X.indptr[i + 1])
        return y[i].tobytes() + X.indices[span].astype(np.int64).tobytes() + X.data[span].tobytes()
    return y[i].tobytes() + X[i].tobytes()
