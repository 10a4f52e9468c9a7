"""What training or validation hands to the report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.cells import counted
from imbtk.data.io import Table
from imbtk.data.schema import Rows
from imbtk.lifecycle.segments import Breakdown
from imbtk.metrics import FEW_POSITIVES, Evaluation, Objective, Scored
from imbtk.report._words import figure, measure_name
from imbtk.runtime.model import Model
from imbtk.runtime.nodes import Opaque
from imbtk.runtime.tasks import MulticlassTask, Task

_BASELINE = "the baseline (untuned LightGBM with a tuned threshold)"


@dataclass(frozen=True)
class Baseline:
    """The objective's value for the recipe and for untuned LightGBM, on the same unseen rows."""

    measure: str
    own: float
    control: float
    #: The 95% interval of `own` minus `control`.
    interval: list[float]
    n_positive: int

    @property
    def verdict(self) -> str:
        """One of "better", "worse", "tie" and "unknown"."""
        low, high = self.interval
        if not all(map(math.isfinite, (self.own, self.control, low, high))):
            return "unknown"
        return "better" if low > 0 else "worse" if high < 0 else "tie"

    def _shown(self) -> tuple[str, str, str, float, float]:
        """The measure's name, both values and the interval. A cost is shown as a positive number."""
        name = measure_name(self.measure)
        sign = -1 if name.startswith("minus ") else 1
        low, high = sorted(sign * end for end in self.interval)
        return name.removeprefix("minus "), figure(sign * self.own), figure(sign * self.control), low, high

    def as_gain_from_tuning(self) -> Note:
        """Describe a baseline that is the recipe itself, untuned."""
        if self.verdict == "unknown":
            return Note("tuning-gain", "The unseen rows cannot tell what tuning gained.")
        name, own, control, low, high = self._shown()
        sure = self.verdict != "tie" and self.n_positive >= FEW_POSITIVES
        return Note(
            "tuning-gain",
            f"On the unseen rows, tuning moved {name} from {control} to {own}. "
            f"The 95% interval of that change is {low:+.3f} to {high:+.3f}"
            + ("." if sure else ", so it may be chance."),
        )

    def sentence(self, task: Task | None = None) -> str:
        """Say whether the recipe beat the baseline, lost to it, or is within noise of it."""
        many_classes = isinstance(task, MulticlassTask)
        control = _BASELINE.replace("with a tuned threshold", "for each class") if many_classes else _BASELINE
        if self.verdict == "unknown":
            return f"These rows cannot compare the model with {control}."
        name, own, other, low, high = self._shown()
        figures = f"{name} is {own} against {other}"
        # Where both models find the same few positives, the bootstrap takes their recalls for exactly equal.
        if self.verdict != "tie" and self.n_positive < FEW_POSITIVES:
            place = "ahead of" if self.verdict == "better" else "behind"
            few = counted(self.n_positive, "rare row" if many_classes else "positive")
            return f"The model is {place} {control}: {figures}. On only {few}, that may be chance."
        verb = {"better": "beat", "worse": "lost to", "tie": "is not clearly better or worse than"}[
            self.verdict
        ]
        return (
            f"The model {verb} {control}: {figures}, and the 95% interval of the difference is "
            f"{low:+.3f} to {high:+.3f}."
        )


@dataclass
class Findings:
    """Everything that the report shows of one run. A validation has no `training` rows and no `out_of_fold` scores."""

    data_name: str
    recipe_label: str
    model: Model
    objective: Objective
    best_params: dict[str, Any]
    evaluation: Evaluation
    #: The unseen rows. Under nested cross-validation the score is the calibrated probability.
    scored: Scored
    #: The unseen rows' features; None under nested cross-validation.
    rows: Rows | None = None
    training: Any = None
    out_of_fold: Any = None
    #: Each has number, state, params, value, fold_scores, seconds and reason.
    trials: list[dict[str, Any]] = field(default_factory=list)
    #: How much each parameter mattered in the study.
    importances: dict[str, float] = field(default_factory=dict)
    control: Baseline | None = None
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    #: `rows`, or else `training`, as the user wrote them; None if the page may show no real row.
    written: Table | None = None
    #: The scores of `rows`, where those are only a sample of the unseen rows.
    sampled: Scored | None = None
    breakdown: Breakdown = field(default_factory=Breakdown)

    @property
    def nested(self) -> bool:
        return self.evaluation.kind == "nested_cv"

    @property
    def on_model_scale(self) -> Scored:
        """The best rows whose scores can be compared with the model's threshold."""
        return self.out_of_fold if self.nested else self.scored

    @property
    def highest_threshold(self) -> float:
        """Where the decision curve ends: at a probability that few positives exceed."""
        return float(np.clip(np.quantile(self.scored.probability[self.scored.y == 1], 0.95), 1e-4, 0.9))

    @property
    def complete_trials(self) -> list[dict[str, Any]]:
        """The trials that have a value, in order."""
        valued = (t for t in self.trials if t["value"] is not None and math.isfinite(t["value"]))
        return sorted(valued, key=lambda trial: trial["number"])


def training_curves(model: Model) -> dict[str, list[float]]:
    """`reconstruction` and `divergence` for each step, averaged over the autoencoders; empty if none."""
    extractors = [node.component for node in model.scorer.walk() if isinstance(node, Opaque)]
    means = {}
    for name in ("reconstruction", "divergence"):
        curves = [curve for e in extractors if len(curve := getattr(e, f"{name}_curve_", ()))]
        if curves:
            # Members train for different numbers of steps, and a mean over fewer of them would jump.
            steps = min(map(len, curves))
            means[name] = np.mean([curve[:steps] for curve in curves], axis=0, dtype=float).tolist()
    return means
