"""Judges one candidate against one champion. Nothing here writes to the store."""

from dataclasses import asdict, dataclass

from imbtk.decision import Objective
from imbtk.errors import ImbtkError, InputError
from imbtk.recipe import Model
from imbtk.tables import ReadOptions, Table
from imbtk.tracking import load_model
from imbtk.tracking._champion import RegisteredModel
from imbtk.tracking._decisions import Decision
from imbtk.workflows._contest import Contest, DifferentLabels, score_contest
from imbtk.workflows._gates import Gate, Rules, measured_gates, no_new_columns, same_labels


@dataclass(frozen=True)
class Candidacy:
    """A request for promotion, which stays the same if the champion changes meanwhile."""

    registered: RegisteredModel
    version: int
    model: Model
    table: Table
    options: ReadOptions
    objective: Objective | None
    rules: Rules
    #: The reason for overriding the gates.
    force: str | None

    def judge(self, champion_version: int | None) -> tuple[Decision, Contest | None]:
        champion, gates = self._load(champion_version)
        objective = self.objective or Objective.parse((champion or self.model).recipe["objective"])
        if not gates:
            gates = [same_labels(self.model, champion), no_new_columns(self.model, champion, self.rules)]
        try:
            contest = self._score(champion if gates[0].verdict == "passed" else None)
        except DifferentLabels as error:
            gates[0] = Gate("labels", "failed", str(error))
            contest = self._score(None)
        except InputError:
            # A failed gate already explains rows that the candidate cannot read. Forcing must not put
            # a model that has scored nothing into service, though.
            if self.force or not _failed(gates):
                raise
            contest = None
        gates += measured_gates(contest, objective, self.rules, first=champion_version is None)
        decision = Decision(
            "promote",
            "refused" if _failed(gates) and not self.force else "promoted",
            self.version,
            champion_version,
            forced=bool(self.force) and _failed(gates),
            reason=self.force,
            settings={
                "objective": objective.text,
                **asdict(self.rules),
                "require": [str(bound) for bound in self.rules.require],
            },
            data=self._data(contest),
            figures=contest.figures(objective) if contest else None,
            gates=[gate._asdict() for gate in gates],
        )
        return decision, contest

    def _load(self, champion_version: int | None) -> tuple[Model | None, list[Gate]]:
        """The champion; or, since a broken one must be replaceable by force, the gate that says so."""
        if champion_version is None:
            return None, []
        try:
            return load_model(self.registered.uri(champion_version)), []
        except ImbtkError as error:
            problem = f"The champion, version {champion_version}, cannot be loaded. {error}"
            if not self.force:
                raise type(error)(f"{problem} --force REASON replaces it without a comparison.") from error
            return None, [Gate("labels", "failed", problem)]

    def _score(self, champion: Model | None) -> Contest:
        return score_contest(self.table, self.options, self.model, champion, self.rules.keep_seen_rows)

    def _data(self, contest: Contest | None) -> dict[str, object]:
        return {
            "name": self.table.name,
            "digest": self.table.digest,
            "n_rows": len(self.table),
            "n_scored": len(contest.candidate.y) if contest else 0,
            "n_positive": contest.count(1) if contest else 0,
            "n_seen_rows": contest.n_seen_rows if contest else None,
            "n_in_seen_groups": contest.n_in_seen_groups if contest else None,
        }


def _failed(gates: list[Gate]) -> bool:
    return any(gate.verdict == "failed" for gate in gates)
