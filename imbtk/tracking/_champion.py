"""Reads and moves a registered model's champion, so that its history of decisions is true after every step."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from imbtk.core.errors import InputError, TrackingError, redacted
from imbtk.tracking._decisions import Decision, decode, encode, next_key, number_of
from imbtk.tracking._lock import locked
from imbtk.tracking._registry import CHALLENGER, check_model_name, set_challenger, versions
from imbtk.tracking._store import Store

CHAMPION = "champion"
#: Unity Catalog allows a model 50 tags. The rest are left for locks and for the user's own.
_MOST_DECISIONS = 30


@dataclass(frozen=True)
class RegistrySnapshot:
    """A registered model at one moment."""

    aliases: dict[str, int]
    #: The decisions by their tags, oldest first. A move that was begun and never made has the outcome "unfinished".
    decisions: dict[str, Decision]
    #: The tags of moves whose process has not yet recorded how they ended.
    pending: list[str]

    @property
    def champion(self) -> int | None:
        return self.aliases.get(CHAMPION)


@dataclass(frozen=True)
class RegisteredModel:
    """A registered model in one registry."""

    store: Store
    name: str
    #: A cache of the decisions that were moved to the versions' tags. Its key is the oldest decision left on the model.
    _older: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        check_model_name(self.name)

    @property
    def client(self) -> MlflowClient:
        return self.store.client

    def uri(self, version: int) -> str:
        return f"models:/{self.name}/{version}"

    def snapshot(self) -> RegistrySnapshot:
        with self._errors_explained():
            model = self.client.get_registered_model(self.name)
        aliases = {alias: int(version) for alias, version in model.aliases.items()}
        stored = decode(model.tags)
        if stored and number_of(oldest := next(iter(stored))) > 1:
            stored = decode(self._tags_of_versions(oldest) | model.tags)
        decisions = {
            key: replace(decision, outcome="unfinished")
            if pending and aliases.get(CHAMPION) != decision.version
            else decision
            for key, (decision, pending) in stored.items()
        }
        return RegistrySnapshot(aliases, decisions, [key for key, (_, pending) in stored.items() if pending])

    def versions(self) -> set[int]:
        with self._errors_explained():
            return versions(self.client, self.name)

    def resolve(self, version: int | str) -> int:
        """The number of a version that is given as a number, an alias or "latest"."""
        aliases, known = self.snapshot().aliases, self.versions()
        newest = max(known, default=0)
        text = str(version).strip().removeprefix("@")
        number = int(text) if text.isdecimal() else {**aliases, "latest": newest}.get(text, 0)
        if number not in known:
            raise InputError(
                f"{self.name!r} has no version {version!r}. Give a version's number (the highest is "
                f"{newest}) or one of: {', '.join([*sorted(aliases), 'latest'])}."
            )
        return number

    def record(self, decision: Decision, basis: RegistrySnapshot) -> bool:
        """Store a decision and move the alias. If the champion has changed since `basis`, do neither and return False."""
        with self._errors_explained(), locked(self.client, self.name) as confirm:
            now = self._close_pending()
            if now.champion != basis.champion:
                return False
            # A rollback's target follows from the history, which can grow and leave the same champion.
            if decision.action == "rollback" and _n_moves(now) != _n_moves(basis):
                return False
            key = next_key(now.decisions)
            if decision.moves:
                # The decision is written first, so that a killed process cannot leave a champion that the history lacks.
                self._write(key, decision, pending=True)
                confirm()
                self.client.set_registered_model_alias(self.name, CHAMPION, str(decision.version))
            self._close(key, decision)
        return True

    def _close_pending(self) -> RegistrySnapshot:
        """Record how the moves of killed processes ended, while the alias still shows it."""
        now = self.snapshot()
        for key in now.pending:
            self._close(key, now.decisions[key])
        return now

    def _close(self, key: str, decision: Decision) -> None:
        if decision.moves and self.snapshot().aliases.get(CHALLENGER) == decision.version:
            try:
                self.client.delete_registered_model_alias(self.name, CHALLENGER)
            except MlflowException as error:  # deleting an alias can need more rights than setting one
                if error.error_code != "PERMISSION_DENIED":
                    raise
            # Registering takes no lock, so the alias may have just passed to a new version.
            if (newest := max(self.versions())) > decision.version:
                set_challenger(self.client, self.name, newest)
        self._write(key, decision)

    def _write(self, key: str, decision: Decision, pending: bool = False) -> None:
        """Store a decision. If the registry limits its tags, shorten it, and move the oldest ones to the versions."""
        if not self.store.uri.startswith(("databricks-uc", "uc:")):
            try:
                return self.client.set_registered_model_tag(self.name, key, encode(decision, pending))
            except MlflowException as error:
                if error.get_http_status_code() != 400:
                    raise
        tags = self.client.get_registered_model(self.name).tags
        for old, (earlier, _) in list(decode(tags).items())[:-_MOST_DECISIONS]:
            try:
                self.client.set_model_version_tag(self.name, str(earlier.version), old, tags[old])
            except MlflowException as error:  # Its version may be deleted, or have no room either.
                if error.get_http_status_code() not in (400, 404):
                    raise
            self.client.delete_registered_model_tag(self.name, old)
        return self.client.set_registered_model_tag(self.name, key, encode(decision, pending, short=True))

    def _tags_of_versions(self, oldest: str) -> dict[str, str]:
        if oldest not in self._older:
            with self._errors_explained():
                found = [self.client.get_model_version(self.name, str(n)).tags for n in self.versions()]
            self._older[oldest] = {key: value for tags in found for key, value in tags.items()}
        return self._older[oldest]

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        store = self.store.shown
        try:
            yield
        except MlflowException as error:
            reason = redacted(str(error)).strip().rstrip(".")
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                raise InputError(
                    f"{store} lacks a registered model or version: {reason}. Check the name and "
                    f"MLFLOW_TRACKING_URI, or train with `register={self.name!r}`."
                ) from error
            raise TrackingError(
                f"The registry in {store} failed: {reason}. `imbtk history {self.name}` shows which version "
                "is champion."
            ) from error


def _n_moves(snapshot: RegistrySnapshot) -> int:
    return sum(decision.moves for decision in snapshot.decisions.values())
