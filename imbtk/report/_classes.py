"""The report of a model of many classes, and its result in words."""

from collections import Counter
from typing import Any

import numpy as np

from imbtk.metrics import ClassEvaluation, ClassScores, Scored
from imbtk.report._findings import Findings
from imbtk.report._reliability import reliability
from imbtk.report._words import class_headline, remarks
from imbtk.runtime.model import watched

_MOST_BARS = 15


def class_page_values(findings: Findings) -> dict[str, Any]:
    """What `classes.html.jinja` shows."""
    model: Any = findings.model
    evaluation: Any = findings.evaluation
    assert isinstance(evaluation, ClassEvaluation)
    scored, profile = ClassScores.of(findings.scored), model.profile
    names = [name for name, _ in watched(model.schema, profile.places)]
    relied_on = [pair for pair in zip(names, profile.reliance.tolist(), strict=True) if pair[1] > 0]
    relied_on.sort(key=lambda pair: -pair[1])
    return {
        "run": findings,
        "headline": class_headline(evaluation),
        "remarks": remarks(evaluation),
        "n_present": sum(each["n_rows"] > 0 for each in evaluation.classes),
        "offsets": model.offsets.tolist(),
        "bins": list(zip(*reliability(_as_predicted(scored)), strict=True)),
        "reliance": relied_on[:_MOST_BARS],
        "states": Counter(trial["state"] for trial in findings.trials),
        "columns": model.schema.describe(),
        "warnings": findings.ordered_warnings,
    }


def _as_predicted(scored: ClassScores) -> Scored:
    """Whether each prediction is right, with the probability that the model gave to that."""
    chance = scored.probability[np.arange(len(scored.y)), scored.flagged]
    return Scored(1 * (scored.y == scored.flagged), chance, chance, chance > 0.5, scored.weight)
