"""Stale output fails, what differs between runs does not, and a rewrite keeps the author's selection."""

from datetime import date

import pytest

from .printed import matches, rewritten

PRINTED = [
    "Data  2,000 rows",
    "",
    "  recall     0.840",
    "  precision  0.255",
    "Note: Left out 'id'. [left-out]",
]


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("recall 0.840", "  recall    0.841", True),
        ("recall 0.84", "recall 0.8437", True),
        ("recall 0.840", "recall 0.843", False),
        ("recall 0.9", "recall 0.840", False),
        ("gain -0.010", "gain 0.010", False),
        ("Finds 84 of 100", "Finds 85 of 100", False),
        ("the control has 0.8", "the baseline has 0.8", False),
        ("Note: Left ... [left-out]", "Note: Left out 'id'. [left-out]", True),
        ("Note: Left", "Note: Left out", False),
        (f"Run {'a' * 32} took 3.1 s", f"Run {'b' * 32} took 12 s", True),
        ("2020-01-01 10:00:00 promoted", f"{date.today()} 12:34:56 promoted", True),
        ("2020-01-01 10:00:00 paid", "2020-01-02 10:00:00 paid", False),
    ],
)
def test_one_line(shown, printed, same):
    assert matches([shown], [printed]) == same


def test_lines_may_be_left_out_only_where_the_page_says_so():
    assert matches(["...", "recall 0.840", "..."], PRINTED)
    assert not matches(["recall 0.840", "..."], PRINTED)
    assert not matches(["Data 2,000 rows", "precision 0.255", "..."], PRINTED)
    assert not matches(["...", "precision 0.255", "...", "recall 0.840", "..."], PRINTED)
    assert not matches([], PRINTED)


def test_a_rewrite_shows_the_same_parts():
    fresh = rewritten(["...", "recall 0.9", "...", "Note: Leaves out ..."], PRINTED)
    assert fresh == ["...", "  recall     0.840", "...", "Note: Left out ..."]
    assert matches(fresh, PRINTED)
    assert rewritten([], PRINTED) == PRINTED
