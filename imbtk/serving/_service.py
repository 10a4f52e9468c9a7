"""Answers requests with the current version of a model, and switches to another version when its alias moves."""

import logging
import re
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from os import PathLike, fspath
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from imbtk.core.errors import InputError, redacted
from imbtk.data.cells import text_hash
from imbtk.data.history import related_tables
from imbtk.runtime.model import FEW_ROWS, Model
from imbtk.runtime.requests import Record, answer, as_records, cell, checked_label, example_rows
from imbtk.serving._log import Log
from imbtk.serving._stream import Stream

logger = logging.getLogger("imbtk.serve")
#: A version that did not load is tried again, and a lasting problem is logged again, after this many seconds.
_REPEAT_SECONDS = 60


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def new(kind: Callable[..., Any], name: str, text: str, *labels: str, **more: Any) -> Any:
            return kind(f"imbtk_{name}", text, labels, registry=registry, **more)

        buckets = [0.0005 * 2**power for power in range(14)]
        # Each request looks these three up by their labels, which is slow without a cache.
        self.requests = cache(new(Counter, "requests", "POST requests.", "route", "status").labels)
        self.seconds = cache(new(Histogram, "request_seconds", "Latency.", "route", buckets=buckets).labels)
        self.predictions = cache(new(Counter, "predictions", "Rows scored.", "version", "prediction").labels)
        self.warnings = new(Counter, "warnings", "Warnings about rows, such as a new category.", "code")
        self.version = new(Gauge, "model_info", "The version in service.", "version")
        self.failing = new(Gauge, "failing", "1 while the registry, a new version or the log fails.", "part")
        self.failures = new(Counter, "failures", "Failures of the registry, a version or the log.", "part")


@dataclass(frozen=True)
class Version:
    model: Model
    #: Its number in the registry, if it came from one.
    number: int | None
    #: What the header, the metrics and the log call it.
    name: str
    stream: Stream | None


class Service:
    """The model behind the routes. A request reads `version` once, so a switch cannot happen in the middle of it.

    `load` turns a URI into a model.
    """

    def __init__(
        self,
        model: Any,
        load: Callable[[Any], Model],
        log: Log | None,
        state: Any = None,
        past: Any = None,
        related: Any = (),
    ) -> None:
        self._load, self._log, self.metrics = load, log, Metrics()
        self._state, self._past, self._related = state, past, related_tables(related)
        #: A client may go on sending a related table that the version in service does not read.
        self._related_names = set(self._related)
        uri = fspath(model) if isinstance(model, str | PathLike) else ""
        self.uri = redacted(uri) or None
        registered = re.fullmatch(r"models:/([^/@]+)(?:/(\d+)|@(.+))", uri)
        self._name = registered[1] if registered else PurePath(redacted(uri)).name or "model"
        self.alias = registered and registered[3]
        self._last_request: tuple[Any, Record] | None = None
        self._refused: tuple[int, float] | None = None
        self._logged_at: dict[str, float] = {}
        for part in ("registry", "new_version", "log"):
            self._report(part, None)
        number = self._aliased() if self.alias else registered and int(registered[2])
        self._switch(model, number)

    def predict(self, version: Version, rows: Any, options: Record) -> list[Record]:
        model, stream = version.model, version.stream
        records = as_records(rows, model.schema) if stream or self._log else []
        if stream:
            answers, new = stream.predict_rows(records, options)
        else:
            answers, new = answer(model, rows, options), list(range(len(records)))
        if self._log and new:
            self._log.add(model.schema, [(records[at], answers[at]) for at in new], options, version.name)
        for own in answers:
            self.metrics.predictions(version.name, own["prediction"]).inc()
        if answers:
            self._last_request = rows, options
        return answers

    def label(self, version: Version, rows: Any) -> int:
        if not (version.stream or self._log):
            raise InputError("This server keeps no labels. Start it with `log=`.")
        schema = version.model.schema
        id, target = schema.roles.id, schema.roles.target
        labels = [checked_label(schema, cell(row, id), cell(row, target)) for row in as_records(rows)]
        labels = version.stream.label_rows(labels) if version.stream else labels
        if self._log:
            self._log.add_labels(labels)
        return len(labels)

    def add(self, version: Version, name: str, rows: Any) -> int:
        if not version.stream:
            raise InputError("This model has no history, and so no related table.")
        version.stream.add_rows(name, records := as_records(rows), sorted(self._related_names))
        return len(records)

    def follow(self) -> None:
        """Switch to the version that has the alias now. If anything fails, the current version stays in service."""
        part, number, now = "registry", None, time.monotonic()
        try:
            number = self._aliased()
            self._report(part, None)
            part = "new_version"
            if self._refused and self._refused[0] == number and now < self._refused[1]:
                return
            if number != self.version.number:
                self._switch(None, number)
            self._report(part, None)
        except Exception as error:
            if number is not None:
                self._refused = number, now + _REPEAT_SECONDS
            cause = "The registry cannot be read" if number is None else f"Version {number} cannot be served"
            self._report(part, f"{cause}, so version {self.version.name} stays in service. {error}")

    def flush(self, last: bool = False) -> None:
        try:
            if self._log:
                self._log.flush(self.version.model.schema, last)
            self._report("log", None)
        except Exception as error:
            self._report("log", f"The log cannot be written, and its rows wait in memory. {error}")

    def show_warning(self, message: Warning | str, *_: Any, **__: Any) -> None:
        """Count a warning. Since each request may bring one, each code is logged at most once a minute."""
        code = getattr(message, "code", None) or type(message).__name__
        self.metrics.warnings.labels(code).inc()
        self._log_rarely(code, str(message))

    def _aliased(self) -> int:
        from imbtk.tracking import aliased_version  # a model in a folder needs no MLflow

        return aliased_version(self._name, str(self.alias))

    def _switch(self, model: Any, number: int | None) -> None:
        model = self._load(model if number is None else f"models:/{self._name}/{number}")
        name = quote(self._name if number is None else str(number))
        stream = self._stream(model)
        score = partial(stream.predict_rows, keep=False) if stream else partial(answer, model)
        # The first calls compile what later ones need. An encoder may object to made-up values.
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            for n_rows in (1, FEW_ROWS + 1):
                score(as_records(example_rows(model.schema, n_rows)), {})
        # If this version needs a column that clients do not send, it fails here, and not on their requests.
        if self._last_request:
            rows, options = self._last_request
            score(as_records(rows, model.schema) if stream else rows, options)
        self.version = Version(model, number, name, stream)
        self.metrics.version.clear()
        self.metrics.version.labels(name).set(1)
        shown = f"version {number} of {self._name!r}" if number else self.uri or "loaded"
        logger.info("The model is %s.", shown)

    def _stream(self, model: Model) -> Stream | None:
        """Open the stream, if there is a state. A version without history records events too, for a later one to use."""
        if self._state is None and (model.history or self._past is not None or self._related):
            # All versions of a registered model share the file, and any other model has its own.
            place = "" if str(self.uri).startswith("models:") else f"-{text_hash(str(self.uri)) % 16**6:06x}"
            self._state = f"{self._name}{place}.state.db"
            logger.info("The state is in %s.", self._state)
        if self._state is None:
            return None
        stream = Stream(model, self._past, self._related, self._state)
        self._past, self._related = None, {}
        self._related_names |= set(model.history.related if model.history else ())
        return stream

    def _report(self, part: str, problem: str | None) -> None:
        self.metrics.failing.labels(part).set(problem is not None)
        self.metrics.failures.labels(part).inc(problem is not None)
        if problem:
            self._log_rarely(part, problem)
        else:
            self._logged_at.pop(part, None)

    def _log_rarely(self, kind: str, text: str) -> None:
        if (now := time.monotonic()) >= self._logged_at.get(kind, -_REPEAT_SECONDS) + _REPEAT_SECONDS:
            self._logged_at[kind] = now
            logger.warning("%s", redacted(text))
