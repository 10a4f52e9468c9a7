"""Every public name, parameter, flag, entry point and result field of the release is still there."""

import json
from pathlib import Path

import pytest

from . import surface

RELEASED = json.loads((Path(__file__).parents[1] / "fixtures" / "release" / "surface.json").read_text())
#: None tells "not given" from an explicit "g_mean", which overrides a recipe. It still means g_mean.
SAME_MEANING = {
    "imbtk.ImbalancedClassifier defaults to objective=None": "imbtk.ImbalancedClassifier defaults to objective='g_mean'"
}


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_is_lost(part):
    now = {SAME_MEANING.get(fact, fact) for fact in part()}
    assert [fact for fact in RELEASED[part.__name__] if fact not in now] == []
