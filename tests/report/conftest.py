from dataclasses import asdict

import numpy as np
import pytest

from imbtk import demo_table
from imbtk.data.schema import from_arrays
from imbtk.metrics import Evaluation
from imbtk.report import Baseline, Findings
from imbtk.training.execution import open_backend
from imbtk.training.fitting import FoldFitter
from imbtk.training.recipe import RecipeConfig, resolve_recipe
from imbtk.training.selection import select
from imbtk.training.tuning import Budget


@pytest.fixture(scope="session")
def fit_findings():
    """Fits a real model on three rows in four, and scores the rest."""

    def fit(X, y, trials=0, weight=None, pinned=None, **slots):
        data = from_arrays(X, y, weight=weight)
        recipe = resolve_recipe(RecipeConfig.read(None).overridden(slots, None, pinned, None), data)
        held = np.arange(len(data.rows)) % 4 == 0
        with open_backend(FoldFitter(data.rows, data.schema, 0), 1) as backend:
            fitted = select(recipe, backend, Budget(trials, None), np.flatnonzero(~held))
            model = fitted.model
        unseen = data.rows.take(held)
        scored = model.scored(unseen)
        return Findings(
            "payments.csv",
            recipe.label,
            model,
            recipe.objective,
            fitted.best_params,
            Evaluation.of("holdout", scored),
            scored,
            unseen,
            data.rows.take(~held),
            fitted.out_of_fold,
            [asdict(trial) for trial in fitted.tuned.trials],
            {"ensembler.sensitivity": 0.7, "ensembler.n_estimators": 0.3} if trials else {},
            Baseline("g_mean", 0.9, 0.8, [0.05, 0.15], 30),
        )

    return fit


@pytest.fixture(scope="session")
def findings(fit_findings):
    """A run whose names and labels would be markup, or mathematics, if they were not kept as text."""
    names = {"amount": "<script>", "account_age_days": "$\\frac{年齢$", "hour": "<img src=x>"}
    table = demo_table(1200).drop(columns="payment_id").rename(columns=names)
    y = table.pop("fraud").map({"yes": "<b>詐欺 $x^$", "no": "</table>"})
    return fit_findings(table, y, trials=3)
