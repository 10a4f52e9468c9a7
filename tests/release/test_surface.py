"""Every public name, parameter, flag, entry point and result field of each release is still there."""

import json

import pytest

from . import answers, surface

RELEASED = {
    release: json.loads((answers.folder(release) / "surface.json").read_text())
    for release in answers.RELEASES
}
#: None tells "not given" from an explicit "g_mean", which overrides a recipe. It still means g_mean.
SAME_MEANING = {
    "imbtk.ImbalancedClassifier defaults to objective=None": "imbtk.ImbalancedClassifier defaults to objective='g_mean'",
    # With `data` or `prevalence`, the objective may be left out.
    "imbtk.rethreshold needs (model_uri)": "imbtk.rethreshold needs (model_uri, objective)",
    "imbtk rethreshold needs (ARGUMENT)": "imbtk rethreshold needs (--objective, ARGUMENT)",
}


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_is_lost(part):
    now = set(part())
    now |= {SAME_MEANING[fact] for fact in now & SAME_MEANING.keys()}
    lost = [
        f"{release}: {fact}"
        for release, facts in RELEASED.items()
        for fact in facts.get(part.__name__, ())
        if fact not in now
    ]
    assert lost == []
