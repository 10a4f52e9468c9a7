"""Promotions and rollbacks as they are stored: one tag of JSON each, on the registered model."""

import json
import re
import socket
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from imbtk.core.errors import TrackingError, redacted
from imbtk.runtime.storage import DECISION, plain
from imbtk.tracking._store import user_name

#: Unity Catalog has refused "." and "-" in keys, so they are only read, in `imbtk.decision.NNNNNN-XXXXXXXX`.
_KEY = re.compile(r"imbtk[._]decision[._](\d*)")
#: The width of the column in MLflow's schema, which PostgreSQL and MySQL enforce.
_LONGEST_TAG = 5000
#: Unity Catalog's limit.
_LONGEST_SHORT_TAG = 1000
_MOVES = ("promoted", "rolled_back")


@dataclass(frozen=True)
class Decision:
    """One promotion, refusal or rollback. docs/promotion.md describes the fields."""

    #: "promote" or "rollback".
    action: str
    #: "promoted", "refused", "rolled_back", or "unfinished" for a move that was begun and did not happen.
    outcome: str
    version: int
    #: The champion before this decision.
    champion: int | None
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    user: str = field(default_factory=user_name)
    host: str = field(default_factory=socket.gethostname)
    run_id: str | None = None
    forced: bool = False
    reason: str | None = None
    settings: dict[str, Any] | None = None
    data: dict[str, Any] | None = None
    figures: dict[str, Any] | None = None
    gates: list[dict[str, str]] = field(default_factory=list)

    @property
    def moves(self) -> bool:
        return self.outcome in _MOVES


def next_key(keys: Iterable[str]) -> str:
    # The random part keeps both records if two processes ever pick one number.
    return f"imbtk_decision_{max(map(number_of, keys), default=0) + 1:06}_{uuid.uuid4().hex[:8]}"


def encode(decision: Decision, pending: bool = False, short: bool = False) -> str:
    """Write a decision as JSON. `pending` marks a move that is about to be made, so only the alias shows whether it was."""
    stored = DECISION.stamped({"pending": pending, **plain(decision)})
    for change in _shortenings(stored["gates"], stored["figures"], decision.reason):
        text = json.dumps(stored := stored | change, separators=(",", ":"), ensure_ascii=False)
        if len(text) <= (_LONGEST_SHORT_TAG if short else _LONGEST_TAG):
            break
    return text.encode(errors="replace").decode()


def _shortenings(gates: list[Any], figures: Any, reason: str | None) -> Iterator[dict[str, Any]]:
    """Yield changes that shorten a record until it fits, dropping the least needed parts first."""
    for longest in (1024, 256, 64, 0):
        yield {"gates": [gate | {"detail": redacted(gate["detail"])[:longest]} for gate in gates]}
    for role in ("champion", "candidate"):
        if figures and figures[role]:
            yield {"figures": (figures := figures | {role: {"objective": figures[role]["objective"]}})}
    yield {"gates": [gate | {"detail": ""} for gate in gates if gate["verdict"] == "failed"][:5]}
    yield from ({name: None} for name in ("settings", "figures", "data"))
    yield {"gates": [], "reason": reason and reason[:200]}


def decode(tags: Mapping[str, str]) -> dict[str, tuple[Decision, bool]]:
    """Each decision among a model's tags, oldest first, and whether it is pending."""
    known = {f.name for f in fields(Decision)}
    found = {}
    for key in sorted(filter(_KEY.match, tags), key=lambda key: (number_of(key), key)):
        try:
            stored = DECISION.current(json.loads(tags[key]), f"The decision {key}")
            found[key] = Decision(**{name: stored[name] for name in known & set(stored)}), stored["pending"]
        except (ValueError, KeyError, TypeError) as error:
            raise TrackingError(
                f"The tag {key} of the registered model is not a decision as imbtk writes them ({error!r}). "
                "Restore or delete that tag in MLflow."
            ) from error
    return found


def former_champions(decisions: Iterable[Decision]) -> list[int]:
    """The versions through which rollbacks step back, oldest first, ending with the latest move's."""
    line: list[int] = []
    for decision in decisions:
        if not decision.moves:
            continue
        if decision.champion is not None and line[-1:] != [decision.champion]:
            line.append(decision.champion)  # Its alias was set by hand.
        if decision.action == "rollback":
            while line and line.pop() != decision.version:
                pass
        line.append(decision.version)
    return line


def number_of(key: str) -> int:
    return int(_KEY.split(key)[1] or 0)
