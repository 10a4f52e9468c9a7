import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from imbtk import demo_table
from imbtk.errors import InputError


def test_events_are_seeded_and_in_order():
    table = demo_table(500, events=True)
    assert list(table) == ["payment_id", "time", "card", "terminal", "amount", "fraud"]
    assert len(table) == 500 and table["time"].is_monotonic_increasing
    pd.testing.assert_frame_equal(table, demo_table(500, events=True))
    with pytest.raises(InputError, match="different tables"):
        demo_table(raw=True, events=True)


def test_a_terminals_fraud_of_a_week_ago_shows_what_the_amount_does_not():
    table = demo_table(5000, events=True).assign(fraud=lambda t: t["fraud"] == "yes")
    known = table[table["fraud"]].assign(time=lambda t: t["time"] + pd.Timedelta("7D"))
    joined = pd.merge_asof(table, known, on="time", by="terminal", tolerance=pd.Timedelta("7D"))
    small = table["amount"] < table["amount"].median()
    assert roc_auc_score(table["fraud"][small], table["amount"][small]) < 0.6
    assert roc_auc_score(table["fraud"][small], joined["fraud_y"].notna()[small]) > 0.7
