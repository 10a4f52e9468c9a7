"""Judges one candidate against one champion. Nothing here writes to the store."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from imbtk.core.errors import ImbtkError, InputError, Note
from imbtk.data.cells import counted
from imbtk.lifecycle.promotion._gates import (
    Criteria,
    Gate,
    check_requirements,
    measured_gates,
    no_new_columns,
    same_labels,
)
from imbtk.lifecycle.promotion._paired import DifferentLabels, PairedScores, PromotionData, score_pair
from imbtk.lifecycle.promotion._segments import add_segments
from imbtk.metrics import Objective
from imbtk.runtime.model import Model
from imbtk.tracking import Decision, RegisteredModel, load_logged


@dataclass(frozen=True)
class PromotionRequest:
    """A request for promotion, which stays the same if the champion changes meanwhile."""

    registered: RegisteredModel
    version: int
    model: Model
    data: PromotionData
    objective: Objective | None
    criteria: Criteria
    #: The reason for overriding the gates.
    force: str | None

    def __post_init__(self) -> None:
        check_requirements(self.criteria.require, self.model)
        if self.objective:
            self.model.task.check_objective(self.objective)

    def judge(self, champion_version: int | None) -> tuple[Decision, PairedScores | None]:
        champion, gates = self._load(champion_version)
        alike = champion if champion and champion.task.name == self.model.task.name else self.model
        objective = self.objective or alike.objective
        if not gates:
            gates = [same_labels(self.model, champion), no_new_columns(self.model, champion, self.criteria)]
        score = partial(score_pair, self.data, objective, self.model, self.criteria.keep_seen_rows)
        try:
            paired = score(champion if gates[0].verdict == "passed" else None)
        except DifferentLabels as error:
            gates[0] = Gate("labels", "failed", str(error))
            paired = score(None)
        except InputError:
            # A failed gate already explains rows that the candidate cannot read. Forcing must not put
            # a model that has scored nothing into service, though.
            if self.force or not _failed(gates):
                raise
            paired = None
        if paired:
            add_segments(paired, self.data, champion, objective, self.criteria.confidence)
        gates += measured_gates(paired, objective, self.criteria, first=champion_version is None)
        decision = Decision(
            "promote",
            "refused" if _failed(gates) and not self.force else "promoted",
            self.version,
            champion_version,
            forced=bool(self.force) and _failed(gates),
            reason=self.force,
            settings={
                "objective": objective.text,
                **asdict(self.criteria),
                "require": [str(bound) for bound in self.criteria.require],
                **({"weight": self.data.weight} if self.data.weight else {}),
            },
            data=self._data(paired),
            figures=paired.figures(objective) if paired else None,
            gates=[gate._asdict() for gate in gates],
        )
        return decision, paired

    def _load(self, champion_version: int | None) -> tuple[Model | None, list[Gate]]:
        """Load the champion. If that fails under `force=`, return a failed gate, so that it can still be replaced."""
        if champion_version is None:
            return None, []
        try:
            return load_logged(self.registered.uri(champion_version)), []
        except ImbtkError as error:
            problem = f"The champion, version {champion_version}, cannot be loaded. {error}"
            if not self.force:
                raise type(error)(
                    f"{problem} A reason, given with `force=`, replaces it without a comparison."
                ) from error
            return None, [Gate("labels", "failed", problem)]

    def _data(self, paired: PairedScores | None) -> dict[str, object]:
        return {
            "name": self.data.table.name,
            "digest": self.data.table.digest,
            "n_rows": len(self.data.table),
            "n_scored": len(paired.candidate.y) if paired else 0,
            "n_positive": paired.count(1) if paired else 0,
            "n_seen_rows": paired.n_seen_rows if paired else None,
            "n_in_seen_groups": paired.n_in_seen_groups if paired else None,
            "sketch": paired.sketch if paired else None,
        }


def _failed(gates: list[Gate]) -> bool:
    return any(gate.verdict == "failed" for gate in gates)


def rows_used_before(decision: Decision, earlier: Iterable[Decision], confidence: float) -> list[Note]:
    """Warn if other candidates were tested on the same rows, since each has its own chance to pass by luck."""

    def tested(other: Decision) -> bool:
        return other.figures is not None and other.figures["difference"] is not None

    def same_rows(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
        shared = set((ours.get("sketch") or "").split()) & set((theirs.get("sketch") or "").split())
        return ours["digest"] == theirs["digest"] or len(shared) >= 3

    tried = {
        other.version
        for other in filter(tested, earlier if tested(decision) else ())
        if same_rows(decision.data or {}, other.data or {})
    } - {decision.version}
    n = len(tried) + 1
    text = (
        f"These rows, or many of them, were used before to judge {counted(n - 1, 'other candidate')}. Among {n} "
        f"candidates that are no better, one passes by luck in up to {1 - confidence**n:.0%} of cases. Use new rows, "
        f"or `confidence={min(1 - (1 - confidence) / n, 0.999):.3f}`."
    )
    return [Note("rows-used-before", text)] if tried else []
