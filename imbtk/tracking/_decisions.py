"""Promotions and rollbacks as they are stored: one tag of JSON each, on the registered model."""

import getpass
import json
import math
import os
import socket
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from imbtk.errors import TrackingError, redacted

FORMAT = 1
PREFIX = "imbtk.decision."
#: The width of the column in MLflow's schema, which PostgreSQL and MySQL enforce.
_LONGEST_TAG = 5000
_MOVES = ("promoted", "rolled_back")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _user() -> str:
    try:
        return os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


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
    time: str = field(default_factory=_now)
    user: str = field(default_factory=_user)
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
    return f"{PREFIX}{max(map(_number, keys), default=0) + 1:06}-{uuid.uuid4().hex[:8]}"


def encode(decision: Decision, pending: bool = False) -> str:
    """`pending` marks a move that is about to be made: only the alias shows whether it was."""
    stored = {"format": FORMAT, "pending": pending, **asdict(decision)}
    longest = 1024
    while True:
        text = json.dumps(_storable(stored, longest), separators=(",", ":"), ensure_ascii=False)
        if len(text) <= _LONGEST_TAG or longest <= 32:
            return text
        longest //= 2


def decode(tags: Mapping[str, str]) -> dict[str, tuple[Decision, bool]]:
    """Each decision among a model's tags, oldest first, and whether it is pending."""
    known = {f.name for f in fields(Decision)}
    found = {}
    for key in sorted((key for key in tags if key.startswith(PREFIX)), key=lambda key: (len(key), key)):
        try:
            _number(key)
            stored = json.loads(tags[key])
            if stored["format"] > FORMAT:
                raise TrackingError(
                    f"The decision {key} has format {stored['format']}, and this imbtk reads formats up to "
                    f"{FORMAT}. Upgrade imbtk."
                )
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


def _number(key: str) -> int:
    return int(key.removeprefix(PREFIX).partition("-")[0])


def _storable(value: Any, longest: int) -> Any:
    """Strict JSON, without passwords, and with each text cut to `longest` characters."""
    if isinstance(value, dict):
        return {key: _storable(item, longest) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item, longest) for item in value]
    if isinstance(value, str):
        text = redacted(value).encode(errors="replace").decode()
        return text if len(text) <= longest else text[: longest - 1] + "…"
    return None if isinstance(value, float) and not math.isfinite(value) else value
