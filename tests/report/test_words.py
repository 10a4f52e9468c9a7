import math

import pytest

from imbtk.data.cells import percent
from imbtk.metrics import Evaluation
from imbtk.report import Baseline
from imbtk.report._words import headline


@pytest.mark.parametrize(
    ("tp", "fn", "fp", "expected"),
    [
        (78, 22, 234, "Finds 78 of 100 'fraud' rows, at 3 false alarms for each one found."),
        (10, 0, 14, "Finds 10 of 10 'fraud' rows, at 1.4 false alarms for each one found."),
        (280, 92, 259, "Finds 280 of 372 'fraud' rows, at 0.9 false alarms for each one found."),
        (1000, 200, 4, "Finds 1,000 of 1,200 'fraud' rows, at 1 false alarm for every 250 found."),
        (1, 0, 0, "Finds 1 of 1 'fraud' row, with no false alarms."),
        (0, 5, 0, "Finds none of 5 'fraud' rows: it flags nothing."),
        (0, 5, 1, "Finds none of 5 'fraud' rows, and raises 1 false alarm."),
        (0, 0, 2, "No scored row is 'fraud', and the model raises 2 false alarms."),
    ],
)
def test_headline(tp, fn, fp, expected):
    confusion = {"tp": tp, "fn": fn, "fp": fp, "tn": 9}
    assert headline(Evaluation("holdout", tp + fn + fp + 9, tp + fn, {}, {}, confusion), "fraud") == expected


@pytest.mark.parametrize(
    ("interval", "words"),
    [
        ([0.01, 0.2], "beat"),
        ([-0.2, -0.01], "lost to"),
        ([-0.1, 0.1], "not clearly better or worse"),
        ([0.0, 0.0], "not clearly better or worse"),
        ([math.nan, math.nan], "cannot compare"),
    ],
)
def test_the_interval_decides_the_verdict(interval, words):
    assert words in Baseline("g_mean", 0.8, 0.7, interval, 30).sentence()


@pytest.mark.parametrize(("interval", "place"), [([0.01, 0.2], "ahead of"), ([-0.2, -0.01], "behind")])
def test_a_lead_on_few_positives_may_be_chance(interval, place):
    sentence = Baseline("g_mean", 0.8, 0.7, interval, 29).sentence()
    assert place in sentence and sentence.endswith("On only 29 positives, that may be chance.")


@pytest.mark.parametrize("share", [3e-6, 0.0002, 0.00049, 0.001, 0.9996, 0.99999])
def test_a_share_never_rounds_to_none_or_all(share):
    assert 0 < float(percent(share).removesuffix("%")) < 100
