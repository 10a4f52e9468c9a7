"""Fits one recipe, with one set of parameters, on one set of rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import has_fit_parameter

from imbtk.components import fit_weighted
from imbtk.errors import FitError, InputError
from imbtk.fitting._resample import resample
from imbtk.model import Adapter, Pipeline, extract
from imbtk.recipe import Recipe
from imbtk.schema import Feature, Rows, Schema
from imbtk.validation import Fold


@dataclass(frozen=True)
class FoldScores:
    scores: np.ndarray
    fit_seconds: float
    predict_seconds: float


@dataclass
class Workspace:
    """The rows of one job, and what has been fitted on each fold and can be used again."""

    rows: Rows
    schema: Schema
    seed: int
    _memo: dict[tuple[Any, ...], Any] = field(default_factory=dict, repr=False)

    def score_fold(self, recipe: Recipe, params: Mapping[str, Any], fold: Fold, n_jobs: int) -> FoldScores:
        started = perf_counter()
        pipeline = self.fit(recipe, params, fold, n_jobs)
        fitted = perf_counter()
        with _blaming(f"The recipe {recipe.label} failed to predict"):
            scores = pipeline.score(self.rows.X[fold.test])
            if not np.isfinite(scores).all():
                raise ValueError("some of its scores are not numbers")
        return FoldScores(scores, fitted - started, perf_counter() - fitted)

    def fit(self, recipe: Recipe, params: Mapping[str, Any], fold: Fold, n_jobs: int) -> Pipeline:
        """Everything that learns from rows is fitted here, on the fold's training part alone."""
        rows = self.rows if len(fold.train) == len(self.rows) else self.rows.take(fold.train)
        accepts = input_abilities(recipe)
        features = None if self.schema.sparse else self.schema.features
        encoder = self._once((fold.key, accepts), lambda: Adapter(features, accepts).fit(rows.X))
        rows, last, stage = replace(rows, X=encoder.transform(rows.X)), encoder, (fold.key, accepts, "")

        def build(kind: str, **supplied: Any) -> Any:
            categories = list(last.categorical_) or None
            return recipe.build(
                kind, params, random_state=self.seed, categorical_features=categories, **supplied
            )

        extractor = recoder = None
        if "extractor" in recipe.slots and not recipe.per_member:
            unfitted = build("extractor")
            stage = fold.key, accepts, f"{type(unfitted)}{unfitted.get_params()}"
            with _blaming(f"The extractor {recipe.slots['extractor'].component.name} failed"):
                extractor = self._once(stage, lambda: unfitted.fit(rows.X, rows.y))
                X = extract(extractor, rows.X)
            recoder = last = Adapter(None, recipe.accepts("sampler", "ensembler", "learner")).fit(X)
            rows = replace(rows, X=recoder.transform(X))

        if "sampler" in recipe.slots:
            sampler, n_positive = build("sampler"), int(rows.y.sum())
            _check_neighbours(recipe, sampler, n_positive, self.schema)
            name, label = recipe.slots["sampler"].component.name, self.schema.labels.positive
            with _blaming(
                f"The sampler {name} failed on a fold with {n_positive} rows of the class {label!r}"
            ):
                rows = resample(sampler, rows)
            rows = replace(rows, X=last.snap(rows.X))
            if _sampler_needs_codes(recipe):
                coded = [Feature("", "", int(j in encoder.categorical_)) for j in range(rows.X.shape[1])]
                recoder = last = Adapter(coded, recipe.accepts("ensembler", "learner")).fit(rows.X)
                rows = replace(rows, X=recoder.transform(rows.X))

        ensembler = build("ensembler", n_jobs=n_jobs)
        if "learner" in recipe.slots:
            ensembler.set_params(estimator=build("learner"))
        if recipe.per_member:
            ensembler.set_params(extractor=build("extractor"))
        if recipe.votes and hasattr(ensembler, "threshold"):
            ensembler.set_params(threshold=0.0)  # the recipe's threshold is the only one
        # A sampler's rows may differ from one trial to the next, and nothing may then be reused.
        cache = None if "sampler" in recipe.slots else self._cache(stage, recipe)
        offered = {"groups": rows.groups, "time": rows.time, "cache": cache}
        extra = {
            key: value
            for key, value in offered.items()
            if value is not None and has_fit_parameter(ensembler, key)
        }
        with _blaming(f"The recipe {recipe.label} failed to fit"):
            fit_weighted(ensembler, rows.X, rows.y, rows.weight, self.seed, **extra)
        return Pipeline(encoder, extractor, recoder, ensembler, recipe.scale)

    def forget(self) -> None:
        self._memo.clear()

    def _once(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        if (made := self._memo.get(key)) is None:
            made = self._memo[key] = make()
        return made

    def _cache(self, stage: tuple[Any, ...], recipe: Recipe) -> dict[Any, Any]:
        """The ensembler's cache for this very X. Each fold keeps only its latest, as it can be large."""
        key = stage[0], "cache"
        owner = (
            stage,
            recipe.accepts("ensembler", "learner"),
            recipe.slots["ensembler"].component.qualified_name,
        )
        held = self._memo.get(key)
        if held is None or held[0] != owner:
            held = self._memo[key] = owner, {}
        return held[1]


def input_abilities(recipe: Recipe) -> frozenset[str]:
    """What is accepted by all the components that receive the encoded table."""
    if "extractor" not in recipe.slots:
        codes = {"categories"} if _sampler_needs_codes(recipe) else set()
        return recipe.accepts("sampler", "ensembler", "learner") | codes
    return (
        recipe.accepts("extractor", "sampler", "ensembler")
        if recipe.per_member
        else recipe.accepts("extractor")
    )


def _sampler_needs_codes(recipe: Recipe) -> bool:
    """Such a sampler gets category codes even where they are one-hot encoded for the learner afterwards."""
    sampler = recipe.slots.get("sampler")
    if sampler is None or "extractor" in recipe.slots or "categories" not in recipe.accepts("sampler"):
        return False
    return "categorical_features" in sampler.defaults()


def check_fit(recipe: Recipe, workspace: Workspace, folds: Sequence[Fold]) -> None:
    """Refuse, before any fitting, a recipe that cannot work on these rows."""
    X, schema = workspace.rows.X, workspace.schema
    if sparse.issparse(X) and "sparse" not in input_abilities(recipe) and not Adapter.can_densify(X.shape):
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
        _check_neighbours(recipe, sampler, min(int(workspace.rows.y[f.train].sum()) for f in folds), schema)
        numeric = (
            schema.sparse or "extractor" in recipe.slots or not any(f.n_categories for f in schema.features)
        )
        if numeric and getattr(sampler, "categorical_features", None) == []:
            name = recipe.slots["sampler"].component.name
            raise InputError(f"The sampler {name} needs category columns, and it would get none. Use smote.")


def _check_neighbours(recipe: Recipe, sampler: Any, n_positive: int, schema: Schema) -> None:
    wanted = getattr(sampler, "k_neighbors", None)
    if isinstance(wanted, int) and wanted >= n_positive:
        way_out = f"The largest usable value is {n_positive - 1}: use `pinned={{'sampler.k_neighbors': {n_positive - 1}}}`."
        raise InputError(
            f"The sampler {recipe.slots['sampler'].component.name} looks for {wanted} neighbours, but the class "
            f"{schema.labels.positive!r} has only {n_positive} rows in the training part of a fold. "
            + (way_out if n_positive > 1 else "Use random_over.")
        )


@contextmanager
def _blaming(step: str) -> Iterator[None]:
    """Whatever a component raises becomes imbtk's own error, and names the step."""
    try:
        yield
    except Exception as error:
        # scikit-learn's error for a bad parameter is both of these; its class is not public.
        bad_parameter = isinstance(error, ValueError) and isinstance(error, TypeError)
        kind = InputError if bad_parameter or isinstance(error, InputError) else FitError
        raise kind(f"{step}: {error or type(error).__name__}") from error
