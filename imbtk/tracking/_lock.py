"""Lets one process at a time move a registered model's champion.

MLflow has no compare-and-swap, so a process writes a claim, as a tag of its own, and then reads all
claims. Of two that do so at once, at least one sees the other and steps back. A file lock in front of
this queues the processes of one machine, and proves that a claim left by one of them is dead.
"""

import hashlib
import os
import random
import socket
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from mlflow import MlflowClient

from imbtk.core.errors import TrackingError

CLAIM = "imbtk_lock_"
_OLD_CLAIM = "imbtk.lock."
#: A claim that a waiter has watched for this many seconds is taken for dead. Each process uses only its
#: own clock, so machines need not agree on the time.
LEASE = 60.0
_PATIENCE = 3


@contextmanager
def locked(client: MlflowClient, name: str, lease: float = LEASE) -> Iterator[Callable[[], None]]:
    """Hold the lock of `name`. Before a write, call the function that is yielded. It raises if the lock may be lost."""
    file = _claim_file(client.tracking_uri, name)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(file.with_suffix(".lock"), timeout=_PATIENCE * lease))
        except Timeout:
            raise _busy(name, lease) from None
        if file.exists() and (dead := file.read_text()) in _claims(client, name):
            client.delete_registered_model_tag(name, dead)
        claim, since = _claim(client, name, file, lease)

        def confirm() -> None:
            # The other half of the lease is the time that the write has to arrive.
            if claim not in _claims(client, name) or time.monotonic() - since > lease / 2:
                raise TrackingError(
                    f"This process stalled for over {lease / 2:g} s or lost the lock on {name!r}, so it "
                    "left the champion as it is. Run the command again."
                )

        try:
            yield confirm
        finally:
            client.delete_registered_model_tag(name, claim)
            file.unlink(missing_ok=True)


def _claim(client: MlflowClient, name: str, file: Path, lease: float) -> tuple[str, float]:
    """Wait until this process has the only claim on `name`. Return its tag, and when it was made."""
    deadline = time.monotonic() + _PATIENCE * lease
    first_seen: dict[str, float] = {}
    # The user may have seeded the global generator alike on every machine.
    jitter = random.SystemRandom()
    while time.monotonic() < deadline:
        others = _claims(client, name)
        for other in others:
            if time.monotonic() - first_seen.setdefault(other, time.monotonic()) > lease:
                client.delete_registered_model_tag(name, other)
        if not others:
            claim, since = CLAIM + uuid.uuid4().hex, time.monotonic()
            file.write_text(claim)
            client.set_registered_model_tag(name, claim, f"process {os.getpid()} on {socket.gethostname()}")
            if _claims(client, name) == {claim}:
                return claim, since
            client.delete_registered_model_tag(name, claim)
        time.sleep(jitter.uniform(0.05, 0.5))
    raise _busy(name, lease)


def _claims(client: MlflowClient, name: str) -> set[str]:
    return {key for key in client.get_registered_model(name).tags if key.startswith((CLAIM, _OLD_CLAIM))}


def _claim_file(store: str, name: str) -> Path:
    """The file that names this user's latest claim from this machine."""
    # Windows has no user ids, and gives each user a temporary folder.
    folder = Path(tempfile.gettempdir(), f"imbtk-locks-{os.getuid() if hasattr(os, 'getuid') else 0}")
    folder.mkdir(mode=0o700, exist_ok=True)
    key = hashlib.sha256(repr((socket.gethostname(), store, name)).encode()).hexdigest()[:32]
    return folder / f"{key}.claim"


def _busy(name: str, lease: float) -> TrackingError:
    return TrackingError(
        f"Other promotions or rollbacks held the lock on {name!r} for {_PATIENCE * lease:g} s. Nothing was "
        "changed. Run the command again when they have ended."
    )
