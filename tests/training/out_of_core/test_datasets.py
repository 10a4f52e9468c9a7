"""A dataset gives the same answers in memory and streamed."""

import numpy as np
import pytest

from imbtk.data.io import ReadOptions
from imbtk.data.schema import ENCODING, Roles
from imbtk.metrics import Objective
from imbtk.training.datasets import TrainingJob, TrainingOptions, scoring_dataset
from imbtk.training.out_of_core import Resources
from imbtk.training.recipe import RecipeConfig, resolve_recipe
from imbtk.training.tuning import Budget


@pytest.fixture(scope="module")
def jobs(folder):
    """In memory, and streamed. With a time, both hold out the same rows."""
    roles = Roles(target="fraud", time="on", weight="stake", drop=("card",))
    return [
        TrainingJob.read(
            folder,
            TrainingOptions(roles, ReadOptions(), Resources(memory, jobs=1), Budget(0), seed=0),
            ENCODING,
            Objective.parse("g_mean"),
            lambda: None,
            [],
        )
        for memory in ("4GB", "10MB")
    ]


def test_both_describe_the_whole_table(jobs):
    whole, streamed = jobs
    assert (whole.dataset.streamed, streamed.dataset.streamed) == (False, True)
    assert len(streamed.rows) < len(whole.rows)
    for name in ("name", "target", "n_rows", "n_positive", "n_columns", "n_training_rows"):
        assert whole.describe()[name] == streamed.describe()[name]
    for job in jobs:
        assert (job.scheme.kind, job.dataset.schema.roles.time, job.dataset.schema.roles.weight) == (
            "holdout",
            "on",
            "stake",
        )


def test_both_score_every_row(jobs, folder):
    job, reading = jobs[1], ReadOptions()
    recipe_config = RecipeConfig(
        {"ensembler": "single", "learner": "logistic"}, pinned={"splitter.n_splits": 2}
    )
    with job.backend() as backend:
        fitted = job.fit(resolve_recipe(recipe_config, job.dataset.labelled), backend, Budget(0))
    assert len(fitted.sampled.y) < fitted.scored.sizes().sum() == len(jobs[0].scheme.unseen)
    assert "out-of-core" in [note.code for note in job.notes]

    datasets = [scoring_dataset(folder, job.dataset.schema, reading, j.options.resources) for j in jobs]
    whole, streamed = (dataset.score(fitted.final) for dataset in datasets)
    pooled, exact = streamed.scored.metrics(), whole.scored.metrics()
    # Pooled negatives share their mean probability, so the slope is not exact.
    assert pooled.pop("calibration_slope") == pytest.approx(exact.pop("calibration_slope"), abs=0.001)
    assert pooled == pytest.approx(exact)
    np.testing.assert_array_equal(streamed.shared, whole.shared)
    assert "sample" not in vars(datasets[1]), "scoring alone needs no sample"
