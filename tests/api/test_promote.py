"""The gates, the history and rollback, on the demo table."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.cli import main
from imbtk.errors import InputError, TrackingError
from imbtk.tracking._registry import register_model


def table(seed):
    """The demo table with a column that is not a feature, and two rows to a customer."""
    rows = imbtk.demo_table(seed=seed)
    return rows.assign(customer=[f"C{seed}-{i // 2}" for i in range(len(rows))])


OLD, NEW = table(0), table(1)
TREE = {"ensembler": "single", "learner": "tree", "drop": "customer"}
RECIPES = {
    "weak": TREE | {"pinned": {"learner.max_depth": 1}},
    "strong": {"drop": "customer"},
    "narrow": TREE | {"drop": ["customer", "amount"]},
    "reversed": TREE | {"positive": "no"},
    "sampled": TREE | {"prevalence": "0.5%"},
    "grouped": TREE | {"drop": (), "group": "customer"},
}


@pytest.fixture(scope="module")
def folders(shared_store, tmp_path_factory):
    """Each recipe is trained once, and its model kept as a folder that any store can register."""
    home = tmp_path_factory.mktemp("models")
    with shared_store():
        for name, recipe in RECIPES.items():
            result = imbtk.train(OLD, "fraud", trials=0, jobs=1, control=False, report=False, **recipe)
            mlflow.artifacts.download_artifacts(result.model_uri, dst_path=str(home / name))
    return home


@pytest.fixture
def versions(folders):
    """Registers the named models as versions 1, 2, ... of "fraud". The first is champion, unless told not."""

    def register(*names, champion=True):
        for name in names:
            register_model(mlflow.MlflowClient(), "fraud", (folders / name).as_uri(), None)
        if champion:
            mlflow.MlflowClient().set_registered_model_alias("fraud", "champion", "1")

    return register


def stored():
    model = mlflow.MlflowClient().get_registered_model("fraud")
    return model.aliases, model.tags


def failed(result):
    return [gate["name"] for gate in result.gates if gate["verdict"] == "failed"]


@pytest.mark.slow
def test_a_first_champion_needs_a_requirement(versions):
    versions("strong", champion=False)
    assert failed(imbtk.promote("fraud", 1, NEW)) == ["better"]
    result = imbtk.promote("fraud", 1, NEW, require=["recall>=0.5, flagged_rate<=1%", "roc_auc>0.8"])
    assert [g["verdict"] for g in result.gates if g["name"] == "require"] == ["passed", "failed", "passed"]
    assert stored()[0] == {"challenger": 1}
    assert imbtk.promote("fraud", "challenger", NEW, require="recall>=0.5").outcome == "promoted"
    assert stored()[0] == {"champion": 1}


def test_the_record_holds_each_models_own_figures(versions):
    versions("weak", "strong")
    result = imbtk.promote("fraud", 2, NEW)
    (decision,) = imbtk.history("fraud").decisions
    assert (decision["outcome"], decision["champion"], decision["version"]) == ("promoted", 1, 2)
    assert decision["figures"] == result.figures and decision["gates"] == result.gates
    assert decision["user"] and decision["time"] and len(decision["data"]["digest"]) == 16
    for role, version in (("champion", 1), ("candidate", 2)):
        alone = imbtk.evaluate(f"models:/fraud/{version}", NEW).metrics
        assert result.figures[role] == pytest.approx(alone | {"objective": alone["g_mean"]})
    low, high = result.figures["interval"]
    assert 0 < low < result.figures["difference"] < high


def test_a_dry_run_and_promoting_the_champion_write_nothing(versions):
    versions("weak", "strong")
    before = stored()
    assert imbtk.promote("fraud", 2, NEW, dry_run=True).outcome == "promoted"
    assert imbtk.promote("fraud", 1, NEW).outcome == "unchanged"
    assert stored() == before


def test_an_equal_model_needs_a_margin(versions):
    versions("strong", "strong")
    assert failed(imbtk.promote("fraud", 2, NEW)) == ["better"]
    assert imbtk.promote("fraud", 2, NEW, margin=0.05).outcome == "promoted"


def test_other_labels_are_refused_unless_forced(versions):
    versions("weak", "reversed")
    assert failed(imbtk.promote("fraud", 2, NEW)) == ["labels"]
    result = imbtk.promote("fraud", 2, NEW, force="agreed at https://ann:s3cret@wiki.example/page")
    assert (result.outcome, result.forced) == ("promoted", True)
    assert imbtk.history("fraud").decisions[-1]["reason"] == "agreed at https://ann:***@wiki.example/page"
    assert "s3cret" not in str(stored())


def test_new_columns_must_be_allowed(versions):
    versions("narrow", "strong")
    assert failed(imbtk.promote("fraud", 2, NEW)) == ["columns"]
    assert failed(imbtk.promote("fraud", 2, NEW.drop(columns="amount"))) == ["columns"]
    with pytest.raises(InputError, match="amount"):
        imbtk.promote("fraud", 2, NEW.drop(columns="amount"), force="urgent")
    assert imbtk.promote("fraud", 2, NEW, allow_new_columns=True).outcome == "promoted"


def test_training_rows_are_left_out_which_may_leave_too_few(versions):
    versions("weak", "strong")
    result = imbtk.promote("fraud", 2, OLD)
    assert failed(result) == ["positives"]
    assert (result.data["n_seen_rows"], result.data["n_scored"]) == (1600, 400)
    assert "training-rows-left-out" in result.note_codes
    codes = imbtk.promote("fraud", 2, NEW, dry_run=True).note_codes
    assert "no-training-rows" in codes and "training-rows-left-out" not in codes
    assert "positives" not in failed(imbtk.promote("fraud", 2, OLD, min_positives=20, dry_run=True))
    assert failed(imbtk.promote("fraud", 2, NEW[NEW.fraud == "yes"])) == ["positives"]
    kept = imbtk.promote("fraud", 2, OLD, keep_seen_rows=True, dry_run=True)
    assert kept.data["n_scored"] == 2000 and "1,600" in kept.warnings[0]
    with pytest.raises(InputError, match=r"'payment_id'.*`keep_seen_rows="):
        imbtk.promote("fraud", 2, NEW.drop(columns="payment_id"))


def test_groups_that_either_model_saw_are_left_out(versions):
    versions("weak", "grouped")
    same_customers = table(2).assign(customer=OLD.customer)
    data = imbtk.promote("fraud", 2, pd.concat([NEW, same_customers]), dry_run=True).data
    assert data["n_seen_rows"] == 0 and 1400 < data["n_in_seen_groups"] < 1800
    assert data["n_scored"] == 4000 - data["n_in_seen_groups"]


def test_the_objectives_floor_fails_only_when_clearly_missed(versions):
    versions("weak", "strong")
    recall = imbtk.evaluate("models:/fraud/2", NEW).metrics["recall"]
    for floor, missed in ((recall + 0.02, False), (0.995, True)):
        result = imbtk.promote("fraud", 2, NEW, objective=f"recall>={floor:.3f}", dry_run=True)
        assert ("floor" in failed(result)) == missed


def test_rows_that_the_champion_flagged_decide_nothing_until_audited(versions):
    versions("strong", "weak")
    worklist = imbtk.predict("models:/fraud/1", NEW, worklist=True, audit=200, reasons=0)
    labelled = NEW.join(worklist["audit_weight"], how="inner")
    refused = imbtk.promote("fraud", 2, labelled[labelled.audit_weight == 1], dry_run=True)
    assert failed(refused) == ["sample"] and refused.warning_codes == ["labels-not-a-fair-sample"]
    assert "`audit=`" in refused.gates[3]["detail"]
    assert failed(imbtk.promote("fraud", 2, labelled, dry_run=True)) == ["sample"]

    # The whole table, with blanks for the rows that nobody looked at.
    whole = NEW.assign(fraud=labelled.fraud, audit_weight=labelled.audit_weight)
    result = imbtk.promote("fraud", 2, whole, weight="audit_weight")
    assert (
        failed(result) == ["better"] and not result.warnings and result.settings["weight"] == "audit_weight"
    )
    positive = labelled[labelled.fraud == "yes"]
    recall = (positive.audit_weight == 1).sum() / positive.audit_weight.sum()
    assert result.figures["champion"]["recall"] == pytest.approx(recall)
    with pytest.raises(InputError, match="has a label, so its 'audit_weight' must be a weight"):
        imbtk.promote("fraud", 2, whole.assign(fraud=NEW.fraud), weight="audit_weight")


def test_blank_labels_show_that_the_negatives_were_thinned(versions):
    versions("strong", "weak")
    kept = (NEW.fraud == "yes") | (np.arange(len(NEW)) % 4 == 0)
    assert failed(imbtk.promote("fraud", 2, NEW.assign(fraud=NEW.fraud.where(kept)))) == ["sample"]


def test_rows_that_were_sampled_by_class_are_weighted_to_the_models_prevalence(versions):
    versions("sampled", "weak")
    result = imbtk.promote("fraud", 2, NEW, dry_run=True)
    assert result.warning_codes == ["sampled-by-class"]
    own = result.figures["champion"]
    found, alarms = 0.005 * own["recall"], 0.995 * (1 - own["specificity"])
    assert own["precision"] == pytest.approx(found / (found + alarms))


def test_rows_that_judged_another_candidate_are_known_in_any_order(versions):
    versions("strong", "weak", "weak")
    assert not imbtk.promote("fraud", 2, NEW).warnings
    again = imbtk.promote("fraud", 3, NEW.sample(frac=0.9, random_state=0), dry_run=True)
    assert again.warning_codes == ["rows-used-before"] and "`confidence=0.975`" in again.warnings[0]
    assert not imbtk.promote("fraud", 3, table(2), dry_run=True).warnings


def test_a_champion_that_does_not_load_is_replaced_only_by_force(versions):
    versions("deleted", "strong")
    with pytest.raises(InputError, match="`force="):
        imbtk.promote("fraud", 2, NEW, require="recall>=0.1")
    assert imbtk.promote("fraud", 2, NEW, force="its files are gone").outcome == "promoted"
    with pytest.raises(InputError, match="no model"):
        imbtk.rollback("fraud")
    assert stored()[0] == {"champion": 2}


@pytest.mark.slow
def test_rollback_goes_step_by_step_past_deleted_versions(versions):
    versions(*["weak"] * 5)
    for version in (2, 3, 4):
        imbtk.promote("fraud", version, NEW.head(20), force="test")
    assert imbtk.rollback("fraud").version == 3
    imbtk.promote("fraud", 5, NEW.head(20), force="test")
    mlflow.MlflowClient().delete_model_version("fraud", "2")
    assert [imbtk.rollback("fraud").version for _ in range(2)] == [3, 1]
    with pytest.raises(InputError, match="no earlier champion"):
        imbtk.rollback("fraud")
    record = imbtk.history("fraud")
    assert [decision["version"] for decision in record.decisions] == [2, 3, 4, 3, 5, 3, 1]
    assert record.warnings == ["The champion changed from none to 1 outside imbtk."]


def test_format_1_is_read_and_a_newer_one_refused(versions):
    versions("weak")
    tag = json.loads(
        '{"format":1,"pending":false,"action":"promote","outcome":"promoted","version":1,"champion":null,'
        '"time":"2026-01-01T00:00:00+00:00","user":"ci","host":"a","run_id":null,"forced":true,'
        '"reason":"first","settings":null,"data":null,"figures":null,"gates":[],"added_later":1}'
    )
    mlflow.MlflowClient().set_registered_model_tag("fraud", "imbtk.decision.000001-00000000", json.dumps(tag))
    assert imbtk.history("fraud").decisions[0]["reason"] == "first"
    newer = json.dumps(tag | {"format": 2})
    mlflow.MlflowClient().set_registered_model_tag("fraud", "imbtk.decision.000002-00000000", newer)
    with pytest.raises(TrackingError, match="Upgrade imbtk"):
        imbtk.history("fraud")


def test_a_long_record_fits_the_tag_column(versions):
    versions("weak", "strong")
    bounds = [f"recall>={level:.2f}" for level in np.linspace(0.1, 0.5, 20)]
    imbtk.promote("fraud", 2, NEW, require=bounds, force="why " * 125)
    assert max(map(len, stored()[1].values())) <= 5000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"name": "other"}, "register='other'"),
        ({"name": "models:/fraud"}, "bare name"),
        ({"version": 9}, "highest is 2"),
        ({"version": "best"}, "challenger, champion, latest"),
        ({"require": "recall"}, "Quote it"),
        ({"require": "recal>=0.5"}, "Did you mean"),
        ({"require": "recall>=80"}, "from 0 to 1"),
        ({"confidence": 95}, "0.5 to 0.999"),
        ({"margin": -0.1}, "zero or more"),
        ({"force": True}, "needs a reason"),
        ({"force": "false"}, "needs a reason"),
        ({"force": " "}, "needs a reason"),
    ],
)
def test_bad_input_changes_nothing(versions, given, message):
    versions("weak", "strong")
    before = stored()
    with pytest.raises(InputError, match=message):
        imbtk.promote(**{"name": "fraud", "version": 2, "data": NEW} | given)
    assert stored() == before


def test_the_commands_print_and_give_their_status(versions, capsys):
    versions("strong", "weak")
    NEW.to_csv("new.csv", index=False)
    promote = ["promote", "fraud", "--version", "2", "--data", "new.csv"]
    assert main(promote) == 3
    shown = capsys.readouterr().out
    for part in ("champion (version 1)", "candidate (version 2)", "95% interval", "failed", "is refused"):
        assert part in shown
    assert main([*promote, "--force", "a drill", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["forced"] is True
    assert [main(["rollback", "fraud"]) for _ in range(2)] == [0, 2]
    assert main(["history", "fraud"]) == 0
    shown = capsys.readouterr().out
    for part in ("refused", "promoted (forced)", "a drill", "rolled back"):
        assert part in shown
