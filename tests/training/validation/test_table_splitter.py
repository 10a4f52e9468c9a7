from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedGroupKFold

import imbtk
from imbtk.errors import InputError

QUICK = {"ensembler": "single", "learner": "logistic", "trials": 0, "report": False, "control": False}


class ByFamily(StratifiedGroupKFold):
    """The family is the first part of a name, which is no feature."""

    imbtk_declaration: ClassVar = {"table": True}
    seen: ClassVar = []

    def make_groups(self, X):
        return X["name"].str.split("/").str[0]

    def split(self, X, y, groups=None):
        self.seen.append(X)
        return super().split(X, y, groups)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    family = np.arange(600) // 6
    y = (family % 5 == 0).astype(int)
    names = [f"f{number}/{i}" for i, number in enumerate(family)]
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=600), "D")
    return pd.DataFrame({"name": names, "x": y + rng.normal(size=100)[family], "day": day, "y": y})


@pytest.mark.slow
def test_derived_groups_give_what_a_column_of_them_gives(table):
    table.to_csv("table.csv", index=False)
    ByFamily.seen.clear()
    imbtk.train("table.csv", "y", splitter=ByFamily(), **QUICK)
    seen = ByFamily.seen[0]
    assert list(seen.columns) == ["name", "x", "day"]
    assert [kind.kind for kind in seen.dtypes] == ["O", "f", "M"]
    # The holdout took whole families.
    assert (ByFamily().make_groups(seen).value_counts() == 6).all() and len(seen) == 480
    named = table.assign(family="group " + ByFamily().make_groups(table))
    # Both get the same table, since the rows that no fit learns from are chosen by their hashes.
    result = imbtk.train(named, "y", drop="family", splitter=ByFamily(), **QUICK)
    by_column = imbtk.train(named, "y", group="family", splitter=StratifiedGroupKFold(), **QUICK)
    assert result.metrics == pytest.approx(by_column.metrics)
    assert result.evaluation["intervals"]["roc_auc"] == pytest.approx(
        by_column.evaluation["intervals"]["roc_auc"]
    )


@pytest.mark.slow
def test_compare_and_the_estimator_keep_the_groups_too(table):
    options = {"splitter": ByFamily(), "ensembler": "single"}
    ranked = imbtk.compare(
        table, "y", vary={"learner": ["logistic"]}, trials=0, outer_folds=2, report=False, **options
    )
    fitted = imbtk.ImbalancedClassifier(n_trials=0, learner="logistic", **options).fit(
        table.drop(columns="y"), table["y"]
    )
    assert all(row.error is None for row in ranked.leaderboard)
    for notes in (ranked.notes, fitted.notes_):
        assert any("into 100 groups" in note for note in notes)


def test_promotion_warns_of_groups_that_it_cannot_derive_again(table):
    imbtk.train(table, "y", splitter=ByFamily(), register="families", **QUICK)
    decision = imbtk.promote("families", 1, table)
    assert (decision.data["n_seen_rows"], decision.data["n_scored"]) == (480, 120)
    assert "training-rows-unknown" in [note.code for note in decision.warnings]


def test_two_sources_of_groups_are_refused(table):
    with pytest.raises(InputError, match="derives the groups itself"):
        imbtk.train(table.assign(g=table.index // 3), "y", group="g", splitter=ByFamily(), **QUICK)
