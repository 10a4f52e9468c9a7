"""Monitoring a model of many classes: each class's fraction of the predictions, and its recall and precision."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.cells import percent
from imbtk.lifecycle.monitoring._drift import Sample
from imbtk.lifecycle.monitoring._judge import RATES_BY_CLASS, Change, Judge
from imbtk.lifecycle.monitoring._tally import Tally
from imbtk.metrics import ClassScores, Scored, known_mean


def mean_rates(matrix: np.ndarray) -> dict[str, float]:
    """Recall and precision, each averaged over the classes that have one."""
    return {name: float(known_mean(rate(matrix))) for name, rate in RATES_BY_CLASS.items()}


class ClassJudge(Judge):
    """For many classes. A row counts as flagged when it is predicted as any class but the most common one."""

    assumption = Judge.assumption.replace("a positive", "each class")

    def estimated(self, tally: Tally) -> dict[str, float]:
        return mean_rates(tally.expected) | {"flagged_rate": tally.flagged / tally.size}

    def metrics(self, scored: Scored) -> dict[str, float]:
        return scored.metrics() | mean_rates(ClassScores.of(scored).matrix())

    def evaluation(self, scored: Scored) -> Any:
        return self._model.task.evaluate("test_data", scored, self._model.objective)

    def few_label_warnings(self, evaluation: Any) -> list[Note]:
        return evaluation.warnings()

    @cached_property
    def promised(self) -> dict[str, Sample]:
        return {name: Sample.rate(rate, self._then.sum()) for name, rate in mean_rates(self._then).items()}

    @property
    def usual_flagged_rate(self) -> float:
        return self._profile.flagged_rate

    @cached_property
    def _then(self) -> np.ndarray:
        """The confusion matrix as training measured it: on unseen rows, or else out of fold."""
        evaluation = self._model.evaluation
        return np.array(evaluation["confusion"] if evaluation else self._model.out_of_fold, float)

    @cached_property
    def _promises(self) -> list[dict[str, Sample]]:
        """Each class's recall and precision in training. The stored metrics are weighted, but the matrix is not."""
        stored = (self._model.evaluation or {}).get("classes")
        sizes = {"recall": self._then.sum(axis=1), "precision": self._then.sum(axis=0)}
        return [
            {
                name: Sample.rate(stored[code][name] if stored else rate(self._then)[code], sizes[name][code])
                for name, rate in RATES_BY_CLASS.items()
                if sizes[name][code] and (not stored or stored[code][name] is not None)
            }
            for code in range(len(self._then))
        ]

    def classes(self, tally: Tally) -> list[dict[str, Any]]:
        labels, scored = self._model.schema.labels.classes, tally.scored()
        matrix = np.zeros_like(self._then) if scored is None else ClassScores.of(scored).matrix()
        figures: dict[str, Any] = {
            "predicted_share": tally.predicted / tally.size,
            "usual_share": self._profile.class_shares,
        }
        for name, rate in RATES_BY_CLASS.items():
            figures[f"expected_{name}"] = [
                own[name].shares[0] if name in own else np.nan for own in self._promises
            ]
            figures |= {f"estimated_{name}": rate(tally.expected), name: rate(matrix)}
        return [
            {"label": label, **{name: float(values[code]) for name, values in figures.items()}}
            for code, label in enumerate(labels)
        ]

    def _score_changes(self, tally: Tally) -> Iterator[Change]:
        yield from super()._score_changes(tally)
        now, then = self._scores(tally)
        labels, usual = self._model.task.names, np.asarray(self._profile.class_shares)
        moved = [
            f"{labels[c]!r} for {percent(share)} of the rows, against {percent(usual[c])} {self.before}"
            for c, share in enumerate(tally.predicted / tally.size)
            if self._changed(
                ("class_shares", c), tally, Sample.rate(share, now.n), Sample.rate(usual[c], then.n)
            )
        ]
        if moved:
            yield Change("class_shares", None, f"The model predicts {'; '.join(moved)}.")

    def _falls(self, tally: Tally, scored: Scored) -> Iterator[Change]:
        labels, each = self._model.schema.labels.classes, ClassScores.of(scored).each
        for name in RATES_BY_CLASS:
            fallen = [
                f"for {label!r} is {percent(now)}, against {percent(promised[name].shares[0])} in training"
                for code, (label, own, promised) in enumerate(zip(labels, each, self._promises, strict=True))
                if name in promised
                and (
                    now := self._fallen_to(tally, replace(own, time=scored.time), name, code, promised[name])
                )
                is not None
            ]
            if fallen:
                yield Change(name, None, f"On the labelled rows, {name} {'; '.join(fallen)}.")
