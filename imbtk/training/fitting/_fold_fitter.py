"""Fits one recipe, with one set of parameters, on one set of rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.components.base import describe, fit_weighted, seeded_clone
from imbtk.components.encoders import Pairs, StatelessFits, gives_own_output, with_encoder_scores
from imbtk.core.errors import FitError, InputError
from imbtk.data.schema import Columns, Rows, Schema
from imbtk.runtime.nodes import (
    Chain,
    Encoded,
    Linear,
    MatrixPreprocessor,
    Node,
    Opaque,
    Select,
    Stack,
    Sum,
    chain,
    in_blocks,
)
from imbtk.runtime.tasks import task_of
from imbtk.training.fitting._columns import check_kept, check_positions, constrain, matrix_directions
from imbtk.training.fitting._stages import Stage, stages
from imbtk.training.recipe import RUNNER_UP_MEMBERS, Recipe
from imbtk.training.validation import Fold

_SMALL_CELLS = 2**21
_TAKE_MATRIX = {"extractor", "sampler", "ensembler", "learner"}


@dataclass(frozen=True)
class FoldScores:
    scores: np.ndarray
    fit_seconds: float
    predict_seconds: float
    reference: np.ndarray

    @staticmethod
    def joined(results: Sequence["FoldScores"]) -> np.ndarray:
        """The scores of all test parts, followed by those of all reference rows."""
        return np.concatenate([*(each.scores for each in results), *(each.reference for each in results)])


@dataclass
class FoldFitter:
    """The rows of one job, and what has been fitted on each fold and can be used again."""

    rows: Rows
    schema: Schema
    seed: int
    #: Whether `forget` spares the encoded folds, for a second recipe with the same encoders. Those of many
    #: problems would take too much memory.
    keeps_encodings: bool = False
    _memo: dict[tuple[Any, ...], Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self.task = task_of(self.schema.labels)
        self.problems = self.task.problems(self.rows)
        self._stateless = StatelessFits(self.rows.X)
        self._found: dict[tuple[Any, ...], Any] = {}

    def score_fold(self, recipe: Recipe, params: Mapping[str, Any], fold: Fold, n_jobs: int) -> FoldScores:
        started = perf_counter()
        steps, parts, rows = self._fit(recipe, params, fold, n_jobs)
        scorer = self._blended(_joined(parts, parts), recipe, fold, steps, rows)
        fitted = perf_counter()
        with blaming(f"The recipe {recipe.label} failed to predict"):
            scores = in_blocks(scorer, self._scored_rows(steps, fold, recipe))
            if not np.isfinite(scores).all():
                raise ValueError("some of its scores are not numbers")
        scores, reference = np.split(scores, [len(fold.test)])
        return FoldScores(scores, fitted - started, perf_counter() - fitted, reference)

    def fit(self, recipe: Recipe, params: Mapping[str, Any], fold: Fold, n_jobs: int) -> Chain:
        """The fitted recipe, as nodes. A fold's model is used once, and so is not worth describing."""
        steps, parts, rows = self._fit(recipe, params, fold, n_jobs)
        for part in parts if recipe.directions.by_place else ():
            check_kept(part, matrix_directions(recipe, self.schema, steps), rows.X)
        with blaming(f"The recipe {recipe.label} failed to predict"):
            described = _joined(parts, [describe(part.component, part.output, rows.X) for part in parts])
            return chain(*steps, self._blended(described, recipe, fold, steps, rows))

    def _blended(self, learner: Node, recipe: Recipe, fold: Fold, steps: list[Node], rows: Rows) -> Node:
        if recipe.problem is None:  # a class that these rows lack gets the probability 0
            present = np.eye(len(self.problems))[np.unique(rows.y)]
            return learner if len(present) == len(self.problems) else chain(learner, Linear(present, 0.0))
        if self._learned(recipe.problem, fold) != recipe.problem:
            return Sum([learner], [0.0], -float(recipe.scale == "vote"))
        counts = np.bincount(self.problems[recipe.problem].rows.y[fold.train])  # before any sampler
        return with_encoder_scores(learner, steps, rows, counts.min(), recipe.scale)

    def _learned(self, problem: int, fold: Fold) -> int:
        """The problem or, if its class is too small, the commonest class's, whose nodes then count for nothing."""
        if self.task.can_learn(self.problems[problem].rows.y[fold.train]):
            return problem
        return int(np.bincount(self.rows.y[fold.train]).argmax())

    def _fit(
        self, recipe: Recipe, params: Mapping[str, Any], fold: Fold, n_jobs: int
    ) -> tuple[list[Node], list[Opaque], Rows]:
        """Everything that learns from rows is fitted here, on the fold's training part alone.

        It gives the fitted stages, the ensembler followed by those of any runners-up, and the rows that they got.
        """
        if recipe.problem is None:
            return self._fit_joint(recipe, params, fold)
        fitted, rows, history = self._encode(recipe, params, fold)
        parts = []
        for number, own in enumerate([params, *([] if fold.n_members else recipe.runners_up(params))]):
            seed = (self.seed + number) % 2**32
            build = partial(
                recipe.build, params=own, random_state=seed, categorical_features=_codes(fitted) or None
            )
            ensembler = build("ensembler", n_jobs=n_jobs)
            if "learner" in recipe.slots:
                ensembler.set_params(estimator=build("learner"))
            if recipe.per_member:
                ensembler.set_params(extractor=build("extractor"))
            if recipe.declaration.votes and hasattr(ensembler, "threshold"):
                ensembler.set_params(threshold=0.0)  # the recipe's threshold is the only one
            ensembler = constrain(ensembler, recipe, self.schema, fitted, rows)
            cache = history and self._latest((history[0], "ensembler"), (history, type(ensembler)))
            with blaming(f"The recipe {recipe.label} failed to fit"):
                n_members = RUNNER_UP_MEMBERS if number else fold.n_members
                context = rows.context(ensembler.fit, cache=cache, n_members=n_members)
                fit_weighted(ensembler, rows.X, rows.y, rows.weight, seed, **context)
            parts.append(Opaque(ensembler, recipe.scale))
        return fitted, parts, rows

    def _fit_joint(
        self, recipe: Recipe, params: Mapping[str, Any], fold: Fold
    ) -> tuple[list[Node], list[Opaque], Rows]:
        """One learner for all classes. Encoders see two, so it gets what each problem's encoders make of the columns."""
        branches, matrices, known = list[Node](), list[Any](), set[bytes]()
        for problem in range(len(self.problems)):
            steps, rows, _ = self._encode(replace(recipe, problem=problem), params, fold)
            check_positions(recipe, self.schema, steps)
            if sparse.issparse(X := rows.X):  # no encoder learns from the labels of such a matrix
                break
            digests = [sha256(np.ascontiguousarray(column).data).digest() for column in X.T]
            if len(new := np.flatnonzero([digest not in known for digest in digests])):
                branches.append(chain(*steps, Select(new)))
                matrices.append(X[:, new])
            known.update(digests)
        else:
            steps, X = [Stack(branches)], np.hstack(matrices)
        learner, rows = (
            seeded_clone(recipe.build("learner", params), self.seed, 1),
            self.rows.take(fold.train, features=False),
        )
        with blaming(f"The learner {recipe.slots['learner'].component.name} failed to fit"):
            learner.fit(X, rows.y.astype(int), sample_weight=rows.weight)
        return steps, [Opaque(learner, "probabilities")], replace(rows, X=X)

    def _encode(
        self, recipe: Recipe, params: Mapping[str, Any], fold: Fold
    ) -> tuple[list[Any], Rows, tuple[str, ...] | None]:
        """The first half of `fit`: the fitted stages, the training rows as they leave them, and their history."""
        prefix = self.problems[problem := recipe.problem or 0].prefix
        rows, labels, _ = self.problems[learned := self._learned(problem, fold)]
        every, rows = rows, rows if len(fold.train) == len(rows) else rows.take(fold.train)
        if rows.sampling_weight is not None:
            # Weighted back to the table, a sample would undo an ensembler's balancing. The calibration does that.
            own = rows.weight / rows.sampling_weight
            rows = replace(rows, weight=None if (own == 1).all() else own)
        fitted: list[Any] = []
        # What has been done to the rows; None once they may differ from one trial to the next.
        history: tuple[str, ...] | None = (prefix + fold.key,)
        for stage in stages(recipe, params, self.seed, labels, self._stateless):
            step = stage.make(_codes(fitted))
            history = (*history, f"{type(step)}{step.get_params()}") if history and stage.kept else None
            with blaming(
                f"{stage.name} failed on a fold with {rows.y.sum()} rows of the class {labels.positive!r}"
            ):
                # After another encoder, the search would depend on what that has learned from this fold.
                if isinstance(step, Pairs) and fold.searched and not fitted:
                    step.found = self._found_pairs(step, every, fold.searched, learned)
                node, rows = self._fit_stage(
                    stage, step, rows, fitted, history, partial(self._store, recipe, fold)
                )
            fitted += [node] * (node is not None)
        return fitted, rows, history

    def sparse_width(self, recipe: Recipe, fold: Fold) -> int:
        """How many sparse columns the recipe's encoders make of this fold. Its other components must accept them."""
        steps = self._encode(recipe, recipe.start(), fold)[0]
        return max(step.n_made_sparse for step in steps if isinstance(step, MatrixPreprocessor))

    def forget(self) -> None:
        encoded = [place for place, held in self._memo.copy().items() if held[1].get("encoded")]
        self._memo = (
            {place: self._memo[place] for place in encoded}
            if self.keeps_encodings and len(self.problems) == 1
            else {}
        )

    def _scored_rows(self, steps: list[Any], fold: Fold, recipe: Recipe) -> Any:
        """The fold's test and reference rows after the steps. What an earlier trial made of them is used again."""
        scored = np.append(fold.test, fold.reference)
        X, digest = self.rows.X[scored], sha256(scored.data).digest()
        for n, step in enumerate(steps, 1):
            is_encoded = isinstance(step, Encoded)
            # Another thread may score other rows with the same steps, so each set of rows has its own store.
            held = self._store(recipe, fold, is_encoded, (recipe.problem, "tested", n), (steps[:n], digest))
            if "X" not in held:
                held.update(X=step(X), encoded=is_encoded)
            X = held["X"]
        return X

    def _fit_stage(
        self,
        stage: Stage,
        step: Any,
        rows: Rows,
        before: list[Any],
        history: tuple[str, ...] | None,
        store: Callable[..., dict[Any, Any]],
    ) -> tuple[Any, Rows]:
        """An earlier trial's work is used again: the fitted stage, and the rows as they left it."""
        fitted, output = {}, {}
        if history is not None:
            # What `transform` cannot repeat is kept for every fold, and the fitted stage only along with it.
            own_output = gives_own_output(step)
            output = store(own_output, (history[0] * own_output, len(history)), history)
            fitted = output if own_output else self._latest(history, history)
        if "node" not in fitted:
            after = stage.fit(step, rows, before[-1] if before else None)
            output.update(X=after.X, encoded=isinstance(after.X, Columns))
            fitted["node"] = _node(step, rows.X) if stage.kept else None
            return fitted["node"], after
        if "X" not in output:
            output["X"] = fitted["node"](rows.X)
        return fitted["node"], replace(rows, X=output["X"])

    def _store(
        self, recipe: Recipe, fold: Fold, always: bool, place: tuple[Any, ...], owner: Any
    ) -> dict[Any, Any]:
        """Where a fold's rows are kept after a step. Unless `always`, they are a matrix that is quick to make again.

        Of a large table with many folds, only the latest fold's matrix is kept. None is kept for another library's
        component, which may change its input in place.
        """
        models = (recipe.slots[kind].component.cls for kind in recipe.slots.keys() & _TAKE_MATRIX)
        if not always and any(not cls.__module__.startswith("imbtk.") for cls in models):
            return {}
        is_small = len(self.rows) * self.rows.X.row_cells <= _SMALL_CELLS
        return self._latest((fold.key if always or is_small or fold.searched else None, *place), owner)

    def _found_pairs(self, step: Pairs, rows: Rows, searched: Fold, problem: int) -> Any:
        if (key := (searched.key, problem, str(step.get_params()))) not in self._found:
            rows = rows.take(searched.train)
            self._found[key] = step.search(rows.X, rows.y, **rows.context(step.search))
        return self._found[key]

    def _latest(self, place: tuple[Any, ...], owner: Any) -> dict[Any, Any]:
        """The owner's store. Each place keeps only its latest owner's, as it can be large."""
        held = self._memo.get(place)
        if held is None or held[0] != owner:
            held = self._memo[place] = owner, {}
        return held[1]


def _joined(parts: Sequence[Opaque], scorers: Sequence[Node]) -> Node:
    """The mean of the parts' scorers, in which each member counts equally."""
    if len(parts) == 1:
        return scorers[0]
    sizes = np.array([len(part.component.estimators_) for part in parts])
    return Sum(list(scorers), (sizes / sizes.sum()).tolist())


def _node(step: Any, X: Any) -> Node | None:
    """Of a stage that was fitted on X. None if it changes nothing."""
    if isinstance(step, Node):
        return step
    return step.node if isinstance(X, Columns) else describe(step, "features", X)


def _codes(fitted: list[Any]) -> list[int]:
    return list(fitted[-1].categorical_) if fitted and isinstance(fitted[-1], MatrixPreprocessor) else []


@contextmanager
def blaming(step: str) -> Iterator[None]:
    """Whatever a component raises becomes imbtk's own error, and names the step."""
    try:
        yield
    except Exception as error:
        # scikit-learn's error for a bad parameter is both of these; its class is not public.
        bad_parameter = isinstance(error, ValueError) and isinstance(error, TypeError)
        kind = InputError if bad_parameter or isinstance(error, InputError) else FitError
        raise kind(f"{step}: {error or type(error).__name__}") from error
