"""Decides which version of a registered model is `champion`, and keeps the record of it."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from typing import Any

from imbtk.api._command import command, record_of
from imbtk.api._result import Result
from imbtk.api.loading import load_model
from imbtk.core.errors import InputError, Note, TrackingError, redacted
from imbtk.data.io import ReadOptions, read_table
from imbtk.lifecycle.promotion import Criteria, PromotionData, PromotionRequest, Requirement, rows_used_before
from imbtk.lifecycle.segments import Breakdown, logged_metrics
from imbtk.metrics import FEW_POSITIVES, Objective
from imbtk.tracking import (
    Decision,
    RegisteredModel,
    Run,
    former_champions,
    launched_run_id,
    open_registry,
    open_store,
)

#: How often a decision is made again because another process changed the champion meanwhile.
_ATTEMPTS = 5
_LONGEST_REASON = 500
_SWITCH_WORDS = ("true", "false", "yes", "no", "none", "1", "0")


@dataclass
class PromotionResult(Breakdown, Result):
    """What `promote` or `rollback` decided. docs/promotion.md describes the nested fields."""

    name: str
    store: str
    #: "promoted", "refused", "unchanged" or "rolled_back"; after a dry run, what would have happened.
    outcome: str
    #: The candidate, or the version that a rollback restored.
    version: int
    #: The champion before this decision.
    champion: int | None
    dry_run: bool = False
    forced: bool = False
    reason: str | None = None
    settings: dict[str, Any] | None = None
    data: dict[str, Any] | None = None
    figures: dict[str, Any] | None = None
    gates: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        return 3 if self.outcome == "refused" else 0


@dataclass
class HistoryResult(Result):
    """A registered model's aliases now, and its decisions, oldest first."""

    name: str
    store: str
    champion: int | None
    challenger: int | None
    decisions: list[dict[str, Any]]
    warnings: list[str]


@command
def promote(
    name: str,
    version: int | str,
    data: Any,
    *,
    weight: str | None = None,
    segment: str | Iterable[str] = (),
    objective: str | None = None,
    require: str | Iterable[str] = (),
    confidence: float = 0.95,
    margin: float = 0.0,
    min_positives: int = FEW_POSITIVES,
    allow_new_columns: bool = False,
    keep_seen_rows: bool = False,
    force: str | None = None,
    dry_run: bool = False,
    past: Any = None,
    related: Any = (),
    outcomes: Any = None,
    table: str | None = None,
    query: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    date_format: Any = None,
    time_zone: str | None = None,
    missing: str | Iterable[str] | None = None,
    header_line: int | None = None,
    no_header: bool | None = None,
    header: bool | None = None,
    skip_lines: int | Iterable[int] = (),
    sheet: str | None = None,
    keep_case: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
) -> PromotionResult:
    """Make a version the champion if it passes the checks against the present champion.

    Returns
    -------
    result
        The fields of the command's JSON. A refusal raises nothing: `outcome` is ``"refused"``.

    Examples
    --------
    >>> import imbtk
    >>> run = imbtk.train(imbtk.demo_table(), target="fraud", trials=0, register="fraud")
    >>> fresh = imbtk.demo_table(seed=1)
    >>> imbtk.promote("fraud", run.version, fresh, require="recall>=0.6").outcome
    'promoted'
    """
    options = record_of(ReadOptions, locals())
    bounds = Requirement.parse_all(require)
    criteria = Criteria(bounds, confidence, margin, min_positives, allow_new_columns, keep_seen_rows)
    goal = None if objective is None else Objective.parse(objective)
    reason = None if force is None else _checked_reason(force, "force")
    store = open_registry()
    registered = RegisteredModel(store, name)
    number = registered.resolve(version)

    @cache  # the rows are read once, and only if there is something to decide
    def request() -> PromotionRequest:
        rows = PromotionData(read_table(data, options), options, weight, past, related, outcomes, segment)
        model = load_model(registered.uri(number))
        return PromotionRequest(registered, number, model, rows, goal, criteria, reason)

    return _decide(
        registered, PromotionResult(name, store.shown, "unchanged", number, number, dry_run), request
    )


def _decide(
    registered: RegisteredModel, unchanged: PromotionResult, request: Callable[[], PromotionRequest]
) -> PromotionResult:
    """Compare the candidate with the champion, and record the decision. Start again if the champion has changed."""
    name, dry_run, run_id = unchanged.name, unchanged.dry_run, launched_run_id()
    notes: list[str] = []
    for _ in range(_ATTEMPTS):
        snapshot = registered.snapshot()
        if snapshot.champion == unchanged.version:
            return unchanged
        decision, paired = request().judge(snapshot.champion)
        if dry_run or registered.record(replace(decision, run_id=run_id), snapshot):
            parts = {item.name: getattr(paired or Breakdown(), item.name) for item in fields(Breakdown)}
            if run_id and not dry_run:
                _log(Run.of(open_store(), run_id), decision, Breakdown(**parts))
            notes += paired.notes if paired else []
            cautions = [
                *(paired.warnings if paired else ()),
                *rows_used_before(decision, snapshot.decisions.values(), request().criteria.confidence),
                *(() if dry_run else _alias_left(registered, decision)),
            ]
            return _result(
                name, unchanged.store, decision, dry_run=dry_run, notes=notes, warnings=cautions, **parts
            )
        text = "The champion changed during the comparison, so the candidate was compared again."
        notes = [Note("champion-changed-meanwhile", text)]
    raise TrackingError(
        f"The champion of {name!r} changed during each of {_ATTEMPTS} comparisons, so nothing was decided. "
        "Run the command again when the other promotions have ended."
    )


@command
def rollback(name: str, *, reason: str | None = None) -> PromotionResult:
    """Restore the previous champion. Each call goes one step further back.

    Returns
    -------
    result
        `version` is the restored champion, and `champion` the one that it replaced.

    Raises
    ------
    imbtk.errors.InputError
        There is no earlier champion.

    Examples
    --------
    >>> import imbtk
    >>> for seed in (0, 1):
    ...     run = imbtk.train(imbtk.demo_table(), "fraud", trials=0, seed=seed, register="cards")
    ...     _ = imbtk.promote("cards", run.version, imbtk.demo_table(seed=1), force="A first try")
    >>> imbtk.rollback("cards", reason="Too many alerts").version
    1
    """
    reason = None if reason is None else _checked_reason(reason, "reason")
    store = open_registry()
    registered = RegisteredModel(store, name)
    snapshot = registered.snapshot()
    notes = []
    for version in reversed(former_champions(snapshot.decisions.values())):
        if version == snapshot.champion:
            continue
        if version not in registered.versions():
            notes.append(Note("version-deleted", f"Version {version} has been deleted, so it was skipped."))
            continue
        load_model(registered.uri(version))  # A champion that cannot be loaded must not be restored.
        decision = Decision("rollback", "rolled_back", version, snapshot.champion, reason=reason)
        if not registered.record(decision, snapshot):
            # Trying again would undo a step that the user has not seen.
            raise TrackingError(
                f"Another process changed the champion of {name!r} meanwhile, so nothing was rolled back. "
                f"See `imbtk history {name}`, and run the command again if it is still needed."
            )
        return _result(name, store.shown, decision, notes=notes, warnings=_alias_left(registered, decision))
    raise InputError(
        f"{name!r} has no earlier champion to restore.{''.join(f' {note}' for note in notes)} To choose a "
        f"version, promote it with `force=`."
    )


@command
def history(name: str) -> HistoryResult:
    """List the promotions, refusals and rollbacks of a registered model.

    Returns
    -------
    result
        `champion` and `challenger` are the versions that hold those aliases now. `decisions` has a dictionary for
        each decision, oldest first. It says who decided, when, on which data, and with what result.

    Examples
    --------
    >>> import imbtk
    >>> _ = imbtk.train(imbtk.demo_table(), "fraud", trials=0, register="payments")
    >>> _ = imbtk.promote("payments", 1, imbtk.demo_table(seed=1), require="precision>=0.99")
    >>> [decision["outcome"] for decision in imbtk.history("payments").decisions]
    ['refused']
    """
    store = open_registry()
    registered = RegisteredModel(store, name)
    snapshot = registered.snapshot()
    decisions = list(snapshot.decisions.values())
    moves = [decision for decision in decisions if decision.moves]
    left = [None, *(move.version for move in moves)]
    found = [*(move.champion for move in moves), snapshot.champion]
    changed = "The champion changed from {} to {} outside imbtk."
    cautions: list[str] = [
        Note("champion-changed-outside", changed.format(before or "none", after or "none"))
        for before, after in zip(left, found, strict=True)
        if before != after
    ]
    listed = [asdict(decision) for decision in decisions]
    return HistoryResult(
        name, store.shown, snapshot.champion, snapshot.aliases.get("challenger"), listed, cautions
    )


def _alias_left(registered: RegisteredModel, decision: Decision) -> list[str]:
    if not decision.moves or registered.snapshot().aliases.get("challenger") != decision.version:
        return []
    text = (
        f"Version {decision.version} keeps the alias `challenger` too, because deleting an alias needs the "
        "MANAGE permission. The next registered version will take that alias."
    )
    return [Note("challenger-alias-kept", text)]


def _log(run: Run, decision: Decision, found: Breakdown) -> None:
    figures = decision.figures or {}
    metrics = {
        f"{role}_{metric}": value
        for role in ("candidate", "champion")
        for metric, value in (figures.get(role) or {}).items()
    }
    run.log(metrics=metrics | logged_metrics(found), tags={"imbtk.promotion": decision.outcome})


def _checked_reason(reason: Any, option: str) -> str:
    text = reason.strip() if isinstance(reason, str) else ""
    # `mlflow run -P force=false` must not force.
    if not 0 < len(text) <= _LONGEST_REASON or text.lower() in _SWITCH_WORDS:
        raise InputError(
            f"`{option}=` needs a reason in words, which is recorded, of up to {_LONGEST_REASON} characters; "
            f"got {redacted(repr(reason))[:60]}."
        )
    return redacted(text)


def _result(name: str, store: str, decision: Decision, **more: Any) -> PromotionResult:
    shared = ("outcome", "version", "champion", "forced", "reason", "settings", "data", "figures", "gates")
    return PromotionResult(name, store, **{key: getattr(decision, key) for key in shared}, **more)
