"""A recipe with nothing left open. Selecting gives one, and it can be assembled on any rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import joblib
import numpy as np

from imbtk.metrics import Calibration, Ranking
from imbtk.runtime.model import Lineage, Model
from imbtk.runtime.nodes import Blend, Chain, Link, LogOdds, chain
from imbtk.training.fitting._workspace import Workspace
from imbtk.training.recipe import THRESHOLD, Recipe

_N_PROBES = 16


@dataclass(frozen=True)
class Member:
    """One pipeline to fit. In a blend it has a calibration of its own, and a share."""

    name: str
    recipe: Recipe
    params: dict[str, Any]
    calibration: Calibration | None = None
    share: float = 1.0


@dataclass(frozen=True)
class Blueprint:
    #: As it was asked for, with what was found, the threshold included.
    recipe: Recipe
    members: Sequence[Member]
    calibration: Calibration
    out_of_fold: Ranking

    def components(self) -> list[dict[str, str]]:
        components = self.recipe.components()
        for member in self.members:
            components += [
                c for c in member.recipe.components() if c not in components and c["kind"] != "splitter"
            ]
        return components

    def model(self, pipelines: list[Chain], workspace: Workspace, subset: np.ndarray) -> Model:
        """From the members' pipelines, fitted on that subset of the rows."""
        schema = workspace.schema
        return Model(
            schema,
            blended(self.members, pipelines),
            self.calibration,
            self.recipe.found[THRESHOLD],
            self.recipe.to_dict(),
            self.components(),
            self.out_of_fold,
            Lineage.of(workspace.rows, subset),
            schema.probes(_N_PROBES),
        )


def blended(members: Sequence[Member], pipelines: list[Chain]) -> Any:
    calibrations = [member.calibration for member in members if member.calibration]
    if not calibrations:
        return pipelines[0]
    alike = (set(map(joblib.hash, steps)) for steps in zip(*(p.split()[0] for p in pipelines), strict=False))
    n_shared = len(list(takewhile(lambda hashes: len(hashes) == 1, alike)))
    parts = [chain(*p.steps[n_shared:], LogOdds(own)) for p, own in zip(pipelines, calibrations, strict=True)]
    blend = Blend(parts, [m.share for m in members], names=[m.name for m in members])
    return chain(*pipelines[0].steps[:n_shared], blend, Link("logistic"))
