"""A recipe with nothing left open. Selecting gives one, and it can be assembled on any rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import joblib
import numpy as np

from imbtk.metrics import Calibration
from imbtk.runtime.model import Model, TrainingRowIndex
from imbtk.runtime.nodes import Blend, Chain, chain
from imbtk.runtime.tasks import Decision, Task
from imbtk.training.fitting._fold_fitter import FoldFitter
from imbtk.training.recipe import THRESHOLD, Recipe

_N_PROBES = 16


@dataclass(frozen=True)
class Member:
    """A recipe with its parameters for each of the task's problems. In a blend it has calibrations and a weight."""

    name: str
    recipe: Recipe
    params: list[dict[str, Any]]
    calibrations: Sequence[Calibration] = ()
    weight: float = 1.0

    def fits(self) -> list[tuple[Recipe, dict[str, Any]]]:
        if self.recipe.problem is None:
            return [(self.recipe, self.params[0])]
        return [(replace(self.recipe, problem=problem), params) for problem, params in enumerate(self.params)]

    def node(self, task: Task, scorers: Sequence[Any]) -> Chain:
        """What a blend adds up, from the scorer of each of the `fits`. A learner of all classes is taken as it is."""
        return task.member(scorers, self.calibrations) if self.calibrations else chain(*scorers)


@dataclass(frozen=True)
class TunedRecipe:
    #: As it was asked for, with what was found, the threshold included.
    recipe: Recipe
    members: Sequence[Member]
    is_blend: bool

    def with_threshold(self, threshold: float | None) -> "TunedRecipe":
        found = dict(self.recipe.found) | ({} if threshold is None else {THRESHOLD: threshold})
        return replace(self, recipe=replace(self.recipe, found=found))

    def components(self) -> list[dict[str, str]]:
        components = self.recipe.components()
        for member in self.members:
            components += [
                c for c in member.recipe.components() if c not in components and c["kind"] != "splitter"
            ]
        return components

    def model(self, scorer: Chain, decision: Decision, fitter: FoldFitter, subset: np.ndarray) -> Model:
        """From the scorer that was assembled on that subset of the rows."""
        return Model(
            fitter.schema,
            scorer,
            self.recipe.to_dict(),
            self.components(),
            TrainingRowIndex.of(fitter.rows, subset),
            fitter.schema.probes(_N_PROBES),
            **vars(decision),
        )


def blended(task: Task, members: Sequence[Member], scorers: Sequence[Any]) -> Chain:
    """From the scorers of all members' `fits`. The first steps that the members have in common are run once."""
    waiting = iter(scorers)
    parts = [member.node(task, [next(waiting) for _ in member.fits()]) for member in members]
    alike = (
        set(map(joblib.hash, steps)) for steps in zip(*(part.split()[0] for part in parts), strict=False)
    )
    n_shared = len(list(takewhile(lambda hashes: len(hashes) == 1, alike)))
    rests = [Chain(part.steps[n_shared:]) for part in parts]
    blend = Blend(rests, [member.weight for member in members], names=[member.name for member in members])
    return chain(*parts[0].steps[:n_shared], blend, *task.after_blend())
