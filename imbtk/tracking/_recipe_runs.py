"""A comparison's child runs, one for each table and recipe. They are also what it resumes from."""

import json
from collections.abc import Mapping
from io import BytesIO
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from imbtk.runtime.storage import CONTENDER
from imbtk.tracking._runs import Run
from imbtk.tracking._store import failures_explained

_TAG, _SCORES = "imbtk.contender", "scores.npz"


class RecipeRuns:
    def __init__(self, parent: Run, resumed: bool) -> None:
        self.parent = parent
        self._runs: dict[tuple[int, str], Run] = {}
        self._finished: set[tuple[int, str]] = set()
        for child in parent.children() if resumed else ():
            if tag := child.data.tags.get(_TAG):
                stored = CONTENDER.current(json.loads(tag), f"The run {child.info.run_id}")
                key = stored["table"], stored["recipe"]
                self._runs[key] = Run(parent.store, child.info.run_id, parent.experiment_id)
                if child.info.status == "FINISHED":
                    self._finished.add(key)

    def run(self, table: int, recipe: str, title: str) -> Run:
        """The child run for the table with that number, which is made if there is none."""
        if (table, recipe) not in self._runs:
            tag = json.dumps(CONTENDER.stamped({"table": table, "recipe": recipe}))
            self._runs[table, recipe] = self.parent.child(title, {_TAG: tag})
        return self._runs[table, recipe]

    def scores(self, table: int, recipe: str) -> dict[str, np.ndarray] | None:
        """The scores that an earlier attempt stored with `finish`, if it got that far."""
        if (table, recipe) not in self._finished:
            return None
        run = self._runs[table, recipe]
        with failures_explained(f"The scores of run {run.id} cannot be read"), TemporaryDirectory() as folder:
            path = run.store.client.download_artifacts(run.id, _SCORES, folder)
            with np.load(path, allow_pickle=False) as arrays:
                return dict(arrays)

    @staticmethod
    def finish(run: Run, scores: Mapping[str, Any]) -> None:
        """Store the scores and end the run. The status comes last, so a finished run has all of its scores."""
        np.savez(file := BytesIO(), **scores)
        run.log_files({_SCORES: file.getvalue()})
        run.end()
