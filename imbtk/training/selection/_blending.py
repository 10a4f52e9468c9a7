"""From several recipes' out-of-fold scores to the members of a blend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np

from imbtk.core.catalog.portfolios import LINEAR
from imbtk.metrics import Calibration
from imbtk.training.execution import Backend
from imbtk.training.fitting import FoldFitter, FoldScores, Member, blended
from imbtk.training.recipe import Recipe, RecipeConfig, resolve_recipe
from imbtk.training.validation import Fold


@dataclass
class Candidate:
    member: Member
    #: For each of the member's fits, the scores of all folds' test parts, and then of their reference rows.
    scores: list[np.ndarray]
    #: The likely time of its fit on all rows.
    refit_seconds: float = 0.0

    @classmethod
    def of(cls, member: Member, results: Sequence[FoldScores]) -> "Candidate":
        """From the result on each fold, for one fit after another."""
        step = len(results) // len(member.fits())
        fits = [results[start : start + step] for start in range(0, len(results), step)]
        seconds = sum(1.4 * min(result.fit_seconds for result in own) for own in fits)
        return cls(member, [*map(FoldScores.joined, fits)], seconds)

    def calibrated(self, fitter: FoldFitter, tested: np.ndarray) -> "Candidate":
        if (recipe := self.member.recipe).problem is None:
            return self
        calibrations = []
        for problem, scores in zip(fitter.problems, self.scores, strict=True):
            rows = problem.rows.take(tested, features=False)
            calibrations.append(Calibration.fit(rows.y, scores[: len(tested)], recipe.scale, rows.weight))
        return replace(self, member=replace(self.member, calibrations=calibrations))

    def weighing(self, weight: float) -> "Candidate":
        return replace(self, member=replace(self.member, weight=float(weight)))


def weighed(candidates: list[Candidate], fitter: FoldFitter, tested: np.ndarray) -> list[Candidate]:
    """Those that earn a weight, calibrated and with that weight. `tested` has the rows that the scores are for."""
    task, candidates = fitter.task, [each.calibrated(fitter, tested) for each in candidates]
    outputs = [
        each.member.node(task, _readers(each.scores))(each.scores)[: len(tested)] for each in candidates
    ]
    # Trees make steps of a text's smooth score. Where the linear model leads, they must earn what they get.
    favoured = [
        each.member.name == "logistic" and "text_encoder" in each.member.recipe.slots for each in candidates
    ]
    weights = task.blend_weights(np.array(outputs), fitter.rows.take(tested, features=False), favoured)
    return [each.weighing(weight) for each, weight in zip(candidates, weights, strict=True) if weight > 0]


def blend_scores(candidates: list[Candidate], fitter: FoldFitter) -> np.ndarray:
    """The blend's own out-of-fold scores."""
    scores = [own for each in candidates for own in each.scores]
    return blended(fitter.task, [each.member for each in candidates], _readers(scores))(scores)


def _readers(scores: list[np.ndarray]) -> list[Any]:
    """In place of scorers: each takes its own from the list of scores."""
    return [itemgetter(i) for i in range(len(scores))]


def weights_in_words(candidates: list[Candidate]) -> str:
    members = sorted((each.member for each in candidates), key=lambda member: -member.weight)
    return ", ".join(f"{member.name} {member.weight:.0%}" for member in members)


def member_recipe(recipe: Recipe, listed: Mapping[str, Any], **sections: Any) -> Recipe:
    """A portfolio's recipe, with the columns encoded as in `recipe`, and these `pinned`, `search` and `found`."""
    slots = {kind: name for kind, name in listed.items() if isinstance(name, str)}
    recipe_config = replace(
        recipe.with_same_encoders(RecipeConfig(slots, pinned=listed.get("pinned", {}))),
        found=sections.pop("found", {}),
    )
    member = resolve_recipe(recipe_config.overridden({}, recipe.objective.text, **sections))
    return replace(member, problem=None if listed.get("joint") else 0, directions=recipe.directions)


def wants_linear(recipe: Recipe) -> bool:
    """The default method does, on free text, unless the user has said where its vote is to be cut."""
    default = recipe.slots["ensembler"].component.qualified_name == "imbtk:bagging_rusboost"
    return default and "text_encoder" in recipe.slots and recipe.threshold_is_free


def linear_beside(tuned: Member, backend: Backend, folds: Sequence[Fold]) -> Candidate:
    """A linear model on the same encoded columns."""
    linear = member_recipe(tuned.recipe, LINEAR)
    params = [
        {key: own.get(key, value) if "_encoder." in key else value for key, value in linear.start().items()}
        for own in tuned.params
    ]
    member = Member("logistic", linear, params)
    return Candidate.of(
        member, list(backend.score([(*fit, fold) for fit in member.fits() for fold in folds]))
    )
