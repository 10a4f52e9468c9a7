"""Python is told of arguments, and the command line of flags."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.cli import build_parser, main
from imbtk.cli._output import with_flags
from imbtk.errors import InputError

SOURCES = Path(imbtk.__file__).parent


@pytest.mark.parametrize(
    ("message", "spelled"),
    [
        ("Pass `date_order='dmy'` or `drop=`.", "Pass --date-order dmy or --drop."),
        ("`skip_lines=[2, 9]`, `control=False`", "--skip-line 2 --skip-line 9, --no-control"),
        ("`pinned={'splitter.n_splits': 3}` `sheet='Q 1'`", "--set splitter.n_splits=3 --sheet 'Q 1'"),
        ("the column '`a=b c`'", "the column '`a=b c`'"),
    ],
)
def test_options_become_flags(message, spelled):
    assert with_flags(message) == spelled


def test_each_door_names_an_option_that_it_has(capsys):
    table = pd.DataFrame({"on": ["01/02/2024", "03/04/2024"] * 30, "y": np.arange(60) % 3 == 0})
    table.to_csv("t.csv", index=False)
    assert main(["train", "t.csv"]) == 2 and "--date-order dmy" in capsys.readouterr().err
    classifier = imbtk.ImbalancedClassifier("single", "logistic", n_trials=0)
    with pytest.raises(InputError, match="`date_order='dmy'`") as caught:
        classifier.fit(table[["on"]], table["y"])
    assert caught.value.options == ["date_order"]
    assert len(classifier.set_params(date_order="dmy").fit(table[["on"]], table["y"]).predict(table)) == 60


def test_every_option_that_a_message_names_is_a_flag_and_only_the_cli_spells_one():
    commands = next(action for action in build_parser()._actions if action.choices).choices
    flags = {
        flag for command in commands.values() for action in command._actions for flag in action.option_strings
    }
    sources = [path.read_text() for path in SOURCES.rglob("*.py") if path.parent.name != "cli"]
    code = re.sub(r'(?s)""".*?"""|#[^\n]*', "", "".join(sources))
    named = {with_flags(f"`{name}=`") for name in re.findall(r"`([a-z_]+)=(?!False)", code)}
    assert len(named) > 20 and named <= flags
    assert not flags & set(re.findall(r"--[a-z][a-z-]+", code))


def test_an_explicit_default_objective_overrides_a_recipe(signal):
    recipe = {"objective": "f2", "ensembler": "single", "learner": "logistic"}
    for given, used in (({}, "f2"), ({"objective": "g_mean"}, "g_mean")):
        model = imbtk.ImbalancedClassifier(config=recipe, n_trials=0, **given).fit(*signal).model_
        assert model.recipe["objective"] == used
