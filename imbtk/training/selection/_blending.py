"""From several recipes' out-of-fold scores to the members of a blend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from imbtk.data.schema import Rows
from imbtk.metrics import Calibration
from imbtk.training.execution import Backend
from imbtk.training.fitting import Member
from imbtk.training.recipe import Recipe, Spec, resolve_recipe
from imbtk.training.selection._blend_weights import blend_weights
from imbtk.training.tuning import Tuned
from imbtk.training.validation import Fold


def single(learner: str, **params: Any) -> Spec:
    pinned = {f"learner.{name}": value for name, value in params.items()}
    return Spec({"ensembler": "imbtk:single", "learner": f"imbtk:{learner}"}, pinned=pinned)


LINEAR = single("logistic", C=0.3)


@dataclass
class Candidate:
    name: str
    recipe: Recipe
    params: dict[str, Any]
    #: On each fold's test part.
    scores: list[np.ndarray]
    #: The likely time of its fit on all rows.
    refit_seconds: float = 0.0
    share: float = 0.0

    def calibration(self, tested: Rows) -> Calibration:
        return Calibration.fit(
            tested.y, np.concatenate(self.scores), self.recipe.scale, tested.weight, tested.stands_for
        )


def weighed(candidates: list[Candidate], rows: Rows, folds: Sequence[Fold]) -> list[Candidate]:
    """Those that earn a share, with that share."""
    tested = rows.take(np.concatenate([fold.test for fold in folds]))
    log_odds = np.array(
        [each.calibration(tested).log_odds(np.concatenate(each.scores)) for each in candidates]
    )
    # Trees can only coarsen the score of a text. Where that score leads, they must earn what they get.
    best = int(np.argmin(np.average(np.logaddexp(0, log_odds) - tested.y * log_odds, 1, tested.weight)))
    leads = candidates[best].name == "logistic" and "text_encoder" in candidates[best].recipe.slots
    shares = blend_weights(
        log_odds, tested.y, tested.weight, np.eye(len(candidates))[best] if leads else None
    )
    return [
        replace(each, share=float(share)) for each, share in zip(candidates, shares, strict=True) if share > 0
    ]


def settled(
    candidates: list[Candidate], rows: Rows, folds: Sequence[Fold]
) -> tuple[list[Member], list[np.ndarray], str]:
    """The members, their blend's scores on each fold, and their shares in words."""
    tested = rows.take(np.concatenate([fold.test for fold in folds]))
    members = [Member(c.name, c.recipe, c.params, c.calibration(tested), c.share) for c in candidates]
    log_odds = [
        [m.share * c.calibration(tested).log_odds(s) for s in c.scores]
        for m, c in zip(members, candidates, strict=True)
    ]
    scores = [expit(sum(terms)) for terms in zip(*log_odds, strict=True)]
    shares = ", ".join(f"{m.name} {m.share:.0%}" for m in sorted(members, key=lambda member: -member.share))
    return members, scores, shares


def wants_linear(recipe: Recipe) -> bool:
    """The default method does, on free text, unless the user has said where its vote is to be cut."""
    default = recipe.slots["ensembler"].component.qualified_name == "imbtk:bagging_rusboost"
    return default and "text_encoder" in recipe.slots and recipe.threshold_is_free


def with_linear(
    recipe: Recipe, tuned: Tuned, backend: Backend, folds: Sequence[Fold]
) -> tuple[list[Member], Tuned, list[str]]:
    """Blend a tuned recipe with a linear model on the same columns."""
    linear, rows = resolve_recipe(recipe.encoding_spec(LINEAR)), backend.workspace.rows
    params = {
        key: tuned.params.get(key, value) if "_encoder." in key else value
        for key, value in linear.start().items()
    }
    scores = [result.scores for result in backend.score([(linear, params, fold) for fold in folds])]
    candidates = [
        Candidate(recipe.label, recipe, tuned.params, tuned.scores),
        Candidate("logistic", linear, params, scores),
    ]
    members, scores, shares = settled(weighed(candidates, rows, folds), rows, folds)
    note = f"With free text, the score is a probability, blended from: {shares}."
    return members, replace(tuned, scores=scores), [note]
