"""One study in a database, worked on by several processes.

Study names are unique in the database, so creating a study is an election that exactly one process wins.
One election picks who opens the MLflow run, and another who fits the final model.
"""

import secrets
from collections.abc import Callable
from time import monotonic, sleep
from typing import Any

import optuna
from optuna.exceptions import DuplicatedStudyError
from optuna.trial import TrialState
from sqlalchemy import NullPool, create_engine, inspect

from imbtk.core.errors import InputError, redacted
from imbtk.training.tuning._quiet import quiet
from imbtk.training.tuning._types import LeftToAnother

#: A trial whose process has been silent for three heartbeats is marked as failed.
_HEARTBEAT_SECONDS = 10
_PATIENCE_SECONDS = 120


class SharedStudy:
    """Joins the study `name`, or begins it. `fingerprint` stands for the data and the settings."""

    def __init__(self, url: str, name: str, fingerprint: str, *, takes_over: bool = False) -> None:
        self.worker = secrets.randbits(32)
        self._name = name
        with quiet():
            self._storage = _connect(url)
            self._first = self._win(name)
            self.study = optuna.load_study(study_name=name, storage=self._storage)
        if self._first:
            self.study.set_user_attr("fingerprint", fingerprint)
        elif self._wait_for("fingerprint") != fingerprint:
            raise InputError(
                f"The study {name!r} was begun with other data or settings. Use another name for `study=`."
            )
        #: Set when resuming, to take over from a process that died during the final fit.
        self.takes_over = takes_over

    @staticmethod
    def fingerprint(url: str, name: str) -> str | None:
        """That of a study which has been begun."""
        with quiet():
            storage = _connect(url)
            try:
                return optuna.load_study(study_name=name, storage=storage).user_attrs.get("fingerprint")
            except KeyError:
                return None
            finally:
                storage.engine.dispose()

    def run_id(self, open_run: Callable[[], str]) -> str:
        """The parent run of all the processes; the first of them opens it."""
        if self._first:
            self.study.set_user_attr("run_id", open_run())
        return self._wait_for("run_id")

    def claim_final_fit(self) -> None:
        """Wait for the others' trials, and return in exactly one process."""
        watched: set[int] = set()
        while running := self.study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            sleep(0.2)
            for number in {trial.number for trial in running} - watched:
                # Optuna never takes a trial for stale if its process died before the first heartbeat.
                study_id = self._storage.get_study_id_from_name(self._name)
                self._storage.record_heartbeat(
                    self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
                )
                watched.add(number)
            optuna.storages.fail_stale_trials(self.study)
        if not self._win(f"{self._name}/final") and not self.takes_over:
            raise LeftToAnother

    def _win(self, name: str) -> bool:
        try:
            optuna.create_study(storage=self._storage, study_name=name, direction="maximize")
        except DuplicatedStudyError:
            return False
        return True

    def _wait_for(self, key: str) -> str:
        deadline = monotonic() + _PATIENCE_SECONDS
        while key not in self.study.user_attrs:
            if monotonic() > deadline:
                raise InputError(
                    f"The study {self._name!r} was not set up by imbtk. Use another name for `study=`."
                )
            sleep(0.1)
        return self.study.user_attrs[key]


def _connect(url: str) -> optuna.storages.RDBStorage:
    # The extra installs psycopg 3, whichever driver SQLAlchemy takes by default.
    url = url.replace("postgresql://", "postgresql+psycopg://", 1)
    timeouts = {"connect_args": {"connect_timeout": 5}} if url.startswith("postgresql") else {}
    for attempt in range(1, 5):
        try:
            _check_unshared(url, timeouts)
            return optuna.storages.RDBStorage(
                url,
                {"pool_pre_ping": True, **timeouts},
                heartbeat_interval=_HEARTBEAT_SECONDS,
                grace_period=3 * _HEARTBEAT_SECONDS,
            )
        except InputError:
            raise
        except ImportError as error:
            raise InputError(
                '`storage=` needs a database driver. For PostgreSQL, run pip install ".[postgres]" in a checkout of imbtk.'
            ) from error
        except Exception as error:
            # Processes that start together race to create the tables, and the losers succeed on a later try.
            reason = str(error).splitlines()[0]
            sleep(attempt * (0.2 + secrets.randbelow(200) / 1000))
    raise InputError(redacted(f"The study storage {url} cannot be opened: {reason}"))


def _check_unshared(url: str, settings: dict[str, Any]) -> None:
    """Optuna would add its tables first, and then take the other program's schema version for its own."""
    tables = set(inspect(create_engine(url, poolclass=NullPool, **settings)).get_table_names())
    if "alembic_version" in tables and ("studies" not in tables or "experiments" in tables):
        raise InputError(
            f"{redacted(url)} is the database of MLflow or another program, which Optuna cannot share: both keep "
            "a table `alembic_version`. Give `storage=` a database of its own."
        )
