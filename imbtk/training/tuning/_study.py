"""Runs the trials of one recipe on fixed folds."""

from contextlib import closing
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np
import optuna
from optuna.exceptions import UpdateFinishedTrialError
from optuna.trial import TrialState

from imbtk.core.errors import FitError, ImbtkError
from imbtk.data.schema import Rows
from imbtk.metrics import Ranking, operating_point
from imbtk.runtime.storage import plain
from imbtk.training.execution import Backend
from imbtk.training.fitting import FoldScores
from imbtk.training.recipe import RUNNERS_UP, THRESHOLD, Recipe
from imbtk.training.tuning._fidelity import Steps
from imbtk.training.tuning._frozen import as_frozen, from_frozen, running_means, suggest
from imbtk.training.tuning._quiet import quiet
from imbtk.training.tuning._selection_score import FoldPruner, SelectionScore, discounted
from imbtk.training.tuning._starts import starts
from imbtk.training.tuning._trial import Trial, label
from imbtk.training.tuning._types import Budget, Observer, Tuned
from imbtk.training.tuning._views import by_objective

_RANDOM_TRIALS = 8


def run_study(recipe: Recipe, backend: Backend, steps: Steps, budget: Budget, observer: Observer) -> Tuned:
    """The best parameters. Their scores are given only if the best trial has done the final fits of the folds."""
    with quiet():
        study = observer.shared.study if observer.shared else optuna.create_study(direction="maximize")
        if not observer.shared:
            study.add_trials(
                [as_frozen(trial.restored(recipe), recipe.space()) for trial in observer.earlier]
            )
        merit = SelectionScore.of(recipe, _finished(study))
        if not merit.by_ranking:
            steps = Steps.whole(steps.final)
        study.pruner = FoldPruner(int(_rows(recipe, backend).y[steps.folds[0].test].sum()))
        objective = _Objective(
            recipe, backend, steps, merit, observer.shared.worker if observer.shared else 0
        )
        _run_trials(study, objective, budget, observer)
        study.pruner = optuna.pruners.NopPruner()  # a pickled study must name no class of ours
        if observer.shared:
            observer.shared.claim_final_fit()
    trials = [trial.restored(recipe) for trial in _finished(study)]
    complete = [trial for trial in trials if trial.value is not None]
    if not complete:
        raise objective.first_error or FitError(f"Every trial failed. The first: {trials[0].reason}")
    ranked = sorted(complete, key=lambda trial: (trial.maximised, trial.value), reverse=True)
    best = ranked[0]
    if best.merit is not None:
        study = by_objective(study, best.merit)
    # A trial of an older release lacks the parameters that were not searched then.
    params = objective.start | {key: value for key, value in best.params.items() if key != THRESHOLD}
    if RUNNERS_UP not in recipe.pinned and (others := steps.runners_up(recipe, ranked, len(trials))):
        params[RUNNERS_UP] = others
    has_scores = objective.best_number == best.number and not steps.final_work
    return Tuned(params, [FoldScores.joined(objective.best_results)] if has_scores else [], trials, study)


def _rows(recipe: Recipe, backend: Backend) -> Rows:
    return backend.fitter.problems[recipe.problem or 0].rows


def _finished(study: optuna.Study) -> list[Trial]:
    return [from_frozen(frozen) for frozen in study.trials if frozen.state.is_finished()]


def _run_trials(study: optuna.Study, objective: "_Objective", budget: Budget, observer: Observer) -> None:
    # With nothing to vary, every trial would repeat the first.
    n_trials = budget.n_trials if objective.space else 1
    deadline = monotonic() + (budget.timeout or np.inf)
    durations: list[float] = []
    while (begun := sum(t.state != TrialState.WAITING for t in study.get_trials(deepcopy=False))) < n_trials:
        started = monotonic()
        if durations and started + max(durations[-3:]) + objective.final_seconds > deadline:
            return
        if study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
            objective.deadline = deadline
        # A seed for each trial makes a resumed study go on exactly as it would have.
        entropy = [objective.backend.fitter.seed, begun, objective.worker]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
        if begun < len(objective.starts):
            study.enqueue_trial(objective.starts[begun], skip_if_exists=True)
        observer.on_trial(_run_trial(study, objective))
        durations.append(monotonic() - started)


def _run_trial(study: optuna.Study, objective: "_Objective") -> Trial:
    reason = None
    try:
        study.optimize(objective, n_trials=1, catch=(ImbtkError,))
    except (ValueError, UpdateFinishedTrialError) as error:
        # Optuna has no class for a trial that is told its result after another process has ended it.
        if isinstance(error, ValueError) and "Cannot tell" not in str(error):
            raise
        reason = "Its process was silent for too long, so another one took it for dead."
    trial = from_frozen(study.get_trials(deepcopy=False)[objective.number])
    return replace(trial, reason=reason or trial.reason).restored(objective.recipe)


class _Objective:
    """One trial: fits fold by fold, then sweeps the threshold on the scores, which needs no refit."""

    def __init__(
        self, recipe: Recipe, backend: Backend, steps: Steps, merit: SelectionScore, worker: int
    ) -> None:
        self.recipe, self.backend, self.steps, self.worker = recipe, backend, steps, worker
        self.folds, self.space = steps.folds, recipe.space()
        self.start = {key: value for key, value in recipe.start().items() if key != RUNNERS_UP}
        self.starts = [{key: label(value) for key, value in each.items()} for each in starts(recipe)]
        self.merit = merit
        self.deadline = np.inf
        #: The likely time that the folds take with the best trial's whole ensemble, if trials fit only a part of it.
        self.final_seconds = 0.0
        #: Of the latest trial.
        self.number = -1
        self.first_error: ImbtkError | None = None
        self.best_number, self.best_value = -1, -np.inf
        self.best_results: list[FoldScores] = []

    def __call__(self, trial: optuna.Trial) -> float:
        self.number = trial.number
        # A default outside its range, such as None, is still tried first.
        searched = self.starts[0] if trial.number == 0 else self.space
        params = self.start | {key: suggest(trial, key, self.space[key]) for key in searched}
        trial.set_user_attr("params", plain(params))
        trial.set_user_attr("worker", self.worker)
        started = monotonic()
        try:
            results, qualities = self._fit_folds(trial, params)
        except ImbtkError as error:
            self.first_error = self.first_error or error
            trial.set_user_attr("reason", str(error))
            raise
        finally:
            trial.set_user_attr("seconds", monotonic() - started)
        n_screens, is_pruned = (
            len(self.steps.screening),
            len(results) < len(self.steps.screening + self.folds),
        )
        results = results[n_screens:] or results  # the screening step scores the first fold's rows
        scores = [result.scores for result in results]
        tested = np.concatenate([fold.test for fold in self.folds[: len(scores)]])
        recipe, rows = self.recipe, _rows(self.recipe, self.backend).take(tested, features=False)
        point = operating_point(
            recipe.objective, rows, np.concatenate(scores), recipe.scale, recipe.threshold_range()
        )
        trial.suggest_float(THRESHOLD, point.threshold, point.threshold)
        if is_pruned:
            raise optuna.TrialPruned
        value = self._fold_mean(scores) if recipe.objective.ranks else point.value
        if self.merit.by_ranking:
            trial.set_user_attr("objective", value)
            first = trial.study.get_trials(deepcopy=False)[0]
            value = discounted(qualities[n_screens:], first.user_attrs.get("fold_scores", [])[n_screens:])
        if value > self.best_value:
            self.best_number, self.best_value, self.best_results = trial.number, value, results
            self.final_seconds = self.steps.final_work * sum(result.fit_seconds for result in results)
        return value

    def _fold_mean(self, scores: list[np.ndarray]) -> float:
        """Of an objective on the ranking: the scores of different folds' models are not sorted together."""
        rankings = (self._ranking(fold.test, own) for fold, own in zip(self.folds, scores, strict=True))
        return float(np.mean([self.recipe.objective.sweep(ranking).value for ranking in rankings]))

    def _fit_folds(self, trial: optuna.Trial, params: dict[str, Any]) -> tuple[list[FoldScores], list[float]]:
        done: list[FoldScores] = []
        qualities: list[float] = []
        started, folds = monotonic(), self.steps.screening + self.folds
        with closing(self.backend.score([(self.recipe, params, fold) for fold in folds])) as results:
            for step, (fold, result) in enumerate(zip(folds, results, strict=True)):
                done.append(result)
                qualities.append(self.merit.of_fold(self._ranking(fold.test, result.scores)))
                trial.report(running_means(qualities)[-1], step)
                # One trial can be many times slower than those before. If it wins, it needs one more fit.
                ends = started + (monotonic() - started) / len(done) * (len(folds) + 1)
                if len(done) < len(folds) and (ends > self.deadline or trial.should_prune()):
                    break
        trial.set_user_attr("fold_scores", qualities)
        return done, qualities

    def _ranking(self, tested: np.ndarray, scores: np.ndarray) -> Ranking:
        rows = _rows(self.recipe, self.backend)
        return Ranking.of(rows.y[tested], scores, None if rows.weight is None else rows.weight[tested])
