"""A registered model whose versions and decisions a release stored."""

import mlflow
import pandas as pd
import pytest

import imbtk

from .answers import RELEASES, assert_includes

pytestmark = pytest.mark.parametrize("release", RELEASES)


@pytest.fixture
def then(stored):
    """Version 1, then 2, then 3 were champion, and a rollback restored 2."""
    kept, client = stored["promotions"], mlflow.MlflowClient()
    client.create_registered_model("fraud", kept["tags"])
    for name in kept["versions"]:
        model_id = client.create_logged_model("0", "model").model_id
        client.log_model_artifacts(model_id, f"models/{name}")
        client.finalize_logged_model(model_id, "READY")
        client.create_model_version("fraud", f"models:/{model_id}", model_id=model_id)
    for alias, version in kept["aliases"].items():
        client.set_registered_model_alias("fraud", alias, version)
    return kept


def test_the_history_reads_as_it_did(then):
    now = imbtk.history("fraud").to_dict()
    assert [d["outcome"] for d in now["decisions"]] == [
        "promoted",
        "promoted",
        "refused",
        "promoted",
        "rolled_back",
    ]
    assert_includes(now, then["history"] | {"store": now["store"]})


def test_a_rollback_goes_on_from_the_stored_one(then, stored, assert_scores):
    result = imbtk.rollback("fraud")
    assert (result.champion, result.version) == (2, 1)
    assert_scores(imbtk.predict("models:/fraud@champion", "later.csv"), stored["models"]["stump"]["scores"])
    assert_includes(imbtk.history("fraud").decisions[:-1], then["history"]["decisions"])


def test_two_old_versions_get_the_same_verdict(then):
    now = imbtk.promote("fraud", 3, "later.csv", dry_run=True).to_dict()
    assert_includes(now, {key: then["verdict"][key] for key in ("outcome", "settings", "data", "figures")})


def test_a_new_challenger_meets_the_old_champion_on_rows_that_neither_saw(then, stored):
    old, later = pd.read_csv("payments.csv"), pd.read_csv("later.csv")
    quick = {"ensembler": "single", "learner": "tree", "trials": 0, "control": False, "report": False}
    imbtk.train(later[:150], "fraud", test_data=later[150:], register="fraud", **quick)
    result = imbtk.promote("fraud", "challenger", pd.concat([old, later]), allow_new_columns=True)
    assert (result.version, result.champion) == (4, 2)
    assert result.data["n_seen_rows"] == stored["models"]["default"]["n_trained_on"] + 150
    assert result.data["n_scored"] == then["meeting"]["data"]["n_scored"]
    assert_includes(result.figures["champion"], then["meeting"]["champion"])
    assert [decision["version"] for decision in imbtk.history("fraud").decisions] == [1, 2, 1, 3, 2, 4]
