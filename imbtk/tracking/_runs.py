"""A parent run and its children. The children are also how a study's trials are stored."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from io import BytesIO
from time import time
from typing import Any

import mlflow
import numpy as np
from mlflow.entities import Metric, Param, RunTag

from imbtk.core.errors import InputError, TrackingError, redacted
from imbtk.core.interrupts import interrupts_deferred, interrupts_watched
from imbtk.runtime.storage import TRIAL, plain
from imbtk.tracking._registry import check_registry
from imbtk.tracking._store import Store, every_page, failures_explained, user_name

_PARENT, _SETTINGS, _TRIAL = "mlflow.parentRunId", "imbtk.settings", "imbtk.trial"
_adopted: set[str | None] = set()


def launched_run_id() -> str | None:
    """The run that `mlflow run` made for this process. Only the first caller gets it."""
    if (launched := os.environ.get("MLFLOW_RUN_ID")) in _adopted:
        return None
    _adopted.add(launched)
    return launched


@dataclass
class Run:
    store: Store
    id: str
    experiment_id: str
    #: Trials that could not be logged when they finished.
    unlogged: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def start(
        cls, store: Store, name: str, experiment: str | None = None, register: str | None = None
    ) -> "Run":
        """A new run, or the one that `mlflow run` made, whatever experiment is named."""
        with failures_explained(f"No run can be started in {store.shown}"):
            adopted = cls.of(store, launched) if (launched := launched_run_id()) else None
            outer = mlflow.active_run()
            within = adopted or (outer.info if outer and not experiment else None)
            where = within.experiment_id if within else store.experiment_id(experiment)
            if register:
                check_registry(store, where)
            return adopted or cls._create(store, where, name, {_PARENT: outer.info.run_id} if outer else {})

    @classmethod
    def _create(
        cls, store: Store, where: str, name: str, tags: Mapping[str, str], started: int | None = None
    ) -> "Run":
        made = store.client.create_run(where, started, {"mlflow.user": user_name(), **tags}, name)
        return cls(store, made.info.run_id, where)

    @classmethod
    def of(cls, store: Store, run_id: str) -> "Run":
        return cls(store, run_id, _active(store, run_id).info.experiment_id)

    @classmethod
    def of_or_new(cls, store: Store, run_id: str, name: str) -> "Run":
        """Open a run. If it was deleted or is unknown, start a new one with what can still be read of it."""
        if (stored := _find(store, run_id)) is None:
            return cls.start(store, name)
        old = cls(store, run_id, stored.info.experiment_id)
        if stored.info.lifecycle_stage == "active":
            return old
        experiment = store.client.get_experiment(old.experiment_id)
        is_active = experiment.lifecycle_stage == "active"
        run = cls.start(store, stored.info.run_name, experiment.name if is_active else None)
        run.log(stored.data.params)
        run.unlogged = old.trials()
        return run

    @classmethod
    def settings(cls, store: Store, run_id: str) -> dict[str, str] | None:
        """The settings that `remember` stored, if `train` or `compare` began the run."""
        tags = _active(store, run_id).data.tags
        return json.loads(tags[_SETTINGS]) if _SETTINGS in tags else None

    @classmethod
    def resume(cls, store: Store, run_id: str, settings: Mapping[str, str]) -> "Run":
        """Reopen a run that was begun with the same `settings`, and did not finish."""
        stored = _active(store, run_id)
        if _SETTINGS not in stored.data.tags:
            raise InputError(f"The run {run_id} cannot be resumed: it was not begun by train or compare.")
        if stored.info.status == "FINISHED":
            raise InputError(f"The run {run_id} has finished; there is nothing to resume.")
        before = json.loads(stored.data.tags[_SETTINGS])
        if changed := [name for name in before if before[name] != settings.get(name)]:
            raise InputError(
                f"The run {run_id} cannot be resumed, as this differs from its start: {', '.join(changed)}. "
                "Give the same data and options as then."
            )
        store.client.update_run(run_id, status="RUNNING")
        return cls(store, run_id, stored.info.experiment_id)

    @contextmanager
    def ending(self) -> Iterator[None]:
        """Mark the run as FAILED or KILLED if anything is raised inside, so that it does not stay RUNNING."""
        with interrupts_watched() as handler:
            try:
                yield
            except BaseException as error:
                # A library may have turned the interrupt into an error of its own.
                with interrupts_deferred(), suppress(TrackingError):
                    interrupted = handler.received is not None or isinstance(error, KeyboardInterrupt)
                    self.store.check_still_there()
                    self.end("KILLED" if interrupted else "FAILED")
                raise

    def end(self, status: str = "FINISHED") -> None:
        with self.writing():
            self.store.client.set_terminated(self.id, status)

    @contextmanager
    def writing(self) -> Iterator[None]:
        failure = f"The MLflow store {self.store.shown} cannot be written"
        with interrupts_deferred(), failures_explained(failure):
            yield

    def log(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float | Sequence[float]] | None = None,
        tags: Mapping[str, Any] | None = None,
        model_id: str | None = None,
    ) -> None:
        """Log a batch. A metric with several values gets one step for each. With `model_id`, that model gets them too."""
        now = int(1000 * time())
        points = [
            Metric(key, float(value), now, step, model_id)
            for key, values in (metrics or {}).items()
            for step, value in enumerate(np.array(values, float, ndmin=1))  # a stored NaN is None
        ]
        with self.writing():
            self.store.client.log_batch(
                self.id,
                points,
                [Param(key, redacted(str(value))[:6000]) for key, value in (params or {}).items()],
                [RunTag(key, redacted(str(value))[:5000]) for key, value in (tags or {}).items()],
            )

    def log_files(self, files: Mapping[str, bytes]) -> None:
        """Log artifacts, given by their paths in the run."""
        with self.writing():
            for name, content in files.items():
                self.store.client.log_stream(self.id, BytesIO(content), name)

    def remember(self, settings: Mapping[str, str]) -> None:
        self.log(tags={_SETTINGS: json.dumps(settings)})

    def child(self, name: str, tags: Mapping[str, str] | None = None, started: int | None = None) -> "Run":
        tags = {_PARENT: self.id, **(tags or {})}
        with self.writing():
            return self._create(self.store, self.experiment_id, name, tags, started)

    def children(self) -> list[Any]:
        """MLflow's records of the child runs."""
        own = f"tags.`{_PARENT}` = '{self.id}'"
        with interrupts_deferred():
            return list(every_page(self.store.client.search_runs, [self.experiment_id], own))

    def log_trial(self, trial: dict[str, Any]) -> None:
        """Log a trial. If the store has gone away, the study goes on, and its trials wait in `unlogged`."""
        self.unlogged.append(trial)
        if len(self.unlogged) == 1:
            with suppress(TrackingError), interrupts_deferred():
                self.flush()

    def flush(self) -> None:
        self.store.check_still_there()
        while self.unlogged:
            trial = self.unlogged[0]
            # The whole trial is in the call that creates the run, so it is stored in full or not at all.
            stored = TRIAL.stamped(plain(trial) | {"reason": trial["reason"] and trial["reason"][:500]})
            started = int(1000 * (time() - trial["seconds"]))
            self.child(f"trial {trial['number']}", {_TRIAL: json.dumps(stored)}, started)._describe(trial)
            self.unlogged.pop(0)

    def trials(self) -> list[dict[str, Any]]:
        """The stored trials, in order. One whose logging was cut short is completed."""
        found = {}
        for child in self.children():
            if stored := child.data.tags.get(_TRIAL):
                trial = TRIAL.current(json.loads(stored), f"The trial {child.info.run_id}")
                found[trial["number"]] = trial
                if child.info.status == "RUNNING":
                    Run(self.store, child.info.run_id, self.experiment_id)._describe(trial)
        return [found[number] for number in sorted(found)]

    def _describe(self, trial: Mapping[str, Any]) -> None:
        metrics = {
            "fold_score": trial["fold_scores"],
            "objective": [] if trial["value"] is None else trial["value"],
            "merit": [] if trial.get("merit") is None else trial["merit"],
        }
        tags = {f"imbtk.{name}": trial[name] for name in ("state", "reason") if trial[name]}
        self.log(trial["params"], metrics, tags)
        self.end("FAILED" if trial["state"] == "failed" else "FINISHED")


@contextmanager
def running(open_run: Callable[[], Run]) -> Iterator[Run]:
    """Start or resume a run and enter its `ending`, with no moment between the two at which Ctrl-C can act."""
    with interrupts_watched(), ExitStack() as stack:
        with interrupts_deferred():
            run = open_run()
            stack.enter_context(run.ending())
        yield run


def _active(store: Store, run_id: str) -> Any:
    """MLflow's record of a run that has not been deleted."""
    if (stored := _find(store, run_id)) is None:
        raise InputError(f"There is no run {run_id} in {store.shown}.")
    if stored.info.lifecycle_stage != "active":
        raise InputError(f"The run {run_id} has been deleted. Restore it in MLflow, or begin a new one.")
    return stored


def _find(store: Store, run_id: str) -> Any:
    with interrupts_deferred(), failures_explained(f"The MLflow store {store.shown} cannot be read"):
        try:
            return store.client.get_run(run_id)
        except mlflow.MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            return None
