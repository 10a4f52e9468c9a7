"""The back end that fits in this process's threads."""

from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from threadpoolctl import ThreadpoolController

from imbtk.runtime.nodes import Chain
from imbtk.training.fitting import FoldFitter, FoldScores, TunedRecipe, blended
from imbtk.training.recipe import Recipe
from imbtk.training.validation import Fold

Task = tuple[Recipe, Mapping[str, Any], Fold]


class Backend:
    """Threads. Either the folds run side by side, or one component uses all the threads: pools never nest."""

    #: How many recipes `compare` should work on side by side.
    studies_at_once = 1

    def __init__(self, fitter: FoldFitter, n_jobs: int) -> None:
        self.fitter = fitter
        self.n_jobs = n_jobs
        self._libraries = ThreadpoolController()

    def score(self, tasks: Sequence[Task]) -> Generator[FoldScores, None, None]:
        """Results in the order of the tasks. Closing the generator drops the tasks that have not begun."""
        return self._map(self.fitter.score_fold, tasks)

    def fit(self, tasks: Sequence[Task]) -> list[Chain]:
        return list(self._map(self.fitter.fit, tasks))

    def assemble(self, tuned_recipe: TunedRecipe, whole: Fold) -> Chain:
        """The scorer of a tuned recipe, fitted on the fold's training part."""
        members = tuned_recipe.members
        scorers = self.fit([(*fit, whole) for member in members for fit in member.fits()])
        self.forget()
        return blended(self.fitter.task, members, scorers) if tuned_recipe.is_blend else scorers[0]

    def forget(self) -> None:
        """Free what was kept for the folds so far."""
        self.fitter.forget()

    def _map(self, function: Any, tasks: Sequence[Task]) -> Generator[Any, None, None]:
        threaded = all(recipe.declaration.threads for recipe, _, _ in tasks)
        side_by_side = 1 if threaded else min(self.n_jobs, len(tasks))
        # BLAS gives other digits on other thread counts, so it gets one.
        with self._libraries.limit(limits=1):
            if side_by_side == 1:
                yield from (function(*task, self.n_jobs) for task in tasks)
                return
            pool = ThreadPoolExecutor(side_by_side, initializer=lambda: self._libraries.limit(limits=1))
            try:
                yield from pool.map(lambda task: function(*task, self.n_jobs // side_by_side), tasks)
            finally:
                pool.shutdown(cancel_futures=True)
