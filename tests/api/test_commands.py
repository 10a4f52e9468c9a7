"""The signatures, the docstrings and MLproject all agree with the declared options."""

import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import imbtk
from imbtk.api.commands import COMMANDS, REQUIRED
from imbtk.cli import build_parser, main
from imbtk.errors import InputError

ROOT = Path(imbtk.__file__).parents[1]
FUNCTIONS = [name for name in COMMANDS if name in imbtk.__all__]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_signature_has_the_declared_options_and_defaults(name):
    declared = {option.name: option for option in reversed(COMMANDS[name].options)}
    parameters = inspect.signature(getattr(imbtk, name)).parameters.values()
    defaults = {p.name: REQUIRED if p.default is p.empty else p.default for p in parameters}
    assert defaults == {key: option.default for key, option in declared.items()}
    for p in parameters:
        if declared[p.name].type in ("int", "float", "bool", "str"):
            assert declared[p.name].type in str(p.annotation), p.name


@pytest.mark.parametrize("name", [*FUNCTIONS, "log_model", "load_model", "demo_table"])
def test_every_parameter_is_explicit_and_documented(name):
    function = getattr(imbtk, name)
    assert "__signature__" not in vars(function)
    for p in inspect.signature(function).parameters.values():
        assert p.kind is not p.VAR_KEYWORD and p.annotation is not p.empty
        assert re.search(rf"^{p.name} : .+\n    \S", inspect.getdoc(function), re.MULTILINE), p.name


@pytest.mark.parametrize("name", COMMANDS)
def test_help_describes_every_flag(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    text = capsys.readouterr().out
    assert all(
        option.flag in text for group in COMMANDS[name].groups.values() for option in group if option.flag
    )
    assert not re.search(r"`\w+=", text)


def test_mlproject_passes_what_each_command_requires():
    for entry in yaml.safe_load((ROOT / "MLproject").read_text())["entry_points"].values():
        name, *words = entry["command"].partition("{caller}")[2].split()
        assert build_parser().parse_args([name, *words]).run
        required = [option for option in COMMANDS[name].options if option.default is REQUIRED]
        assert len(required) == len(entry["parameters"]) - 1 == sum(word.startswith("{") for word in words)


@pytest.mark.parametrize(
    ("function", "wrong", "meant"),
    [
        ("train", "n_trials", "trials"),
        ("train", "n_jobs", "jobs"),
        ("train", "taget", "target"),
        ("retrain", "random_state", "seed"),
        ("compare", "pos_label", "positive"),
        ("ImbalancedClassifier", "trials", "n_trials"),
        ("ImbalancedClassifier", "seed", "random_state"),
        ("predict", "reason", "reasons"),
        ("evaluate", "sep", "separator"),
        ("promote", "dryrun", "dry_run"),
        ("demo_table", "random_state", "seed"),
        ("log_model", "registry", "register"),
    ],
)
def test_a_wrong_name_gets_the_right_one(function, wrong, meant):
    with pytest.raises(TypeError) as caught:
        getattr(imbtk, function)(**{wrong: 3})
    assert isinstance(caught.value, InputError)
    assert str(caught.value) == f"{function}() has no parameter {wrong!r}. Did you mean {meant!r}?"


def test_retrain_says_why_it_takes_no_config():
    with pytest.raises(InputError, match="use train with `config=`"):
        imbtk.retrain("models:/fraud/1", "t.csv", config="recipe.yaml")


@pytest.mark.slow
def test_retrain_tells_a_default_from_what_is_not_given():
    table, quick = imbtk.demo_table(600), {"control": False, "report": False}
    recipe = {"ensembler": "single", "learner": "logistic", "trials": 0}
    model = imbtk.train(table, "fraud", seed=7, real_example=False, **recipe, **quick).model
    assert imbtk.retrain(model, table, **quick).model.settings == {"seed": 7, "real_example": False}
    again = imbtk.retrain(model, table, seed=0, real_example=True, **quick)
    assert again.model.settings == {"seed": 0, "real_example": True}


def test_a_model_suggests_the_reading_option(signal):
    model = imbtk.ImbalancedClassifier("single", "logistic", n_trials=0).fit(*signal).model_
    for method, rows in ((model.predict_frame, signal[0]), (model.predict_one, {})):
        with pytest.raises(InputError, match=r"no parameter 'decimals'. Did you mean 'decimal'\?"):
            method(rows, decimals=",")


def test_notes_and_warnings_come_with_their_codes(capsys):
    imbtk.demo_table(600).to_csv("t.csv", index=False)
    imbtk.demo_table(600, seed=1).to_csv("new.csv", index=False)
    quick = {"ensembler": "single", "trials": 0, "report": False, "outer_folds": 2}
    compared = imbtk.compare("t.csv", "fraud", vary={"learner": ["logistic"]}, control=False, **quick)
    for result, values in ((compared, compared.to_dict()), (compared.winner, compared.to_dict()["winner"])):
        assert values["note_codes"] == result.note_codes and len(result.note_codes) == len(result.notes)
        assert values["warning_codes"] == result["warning_codes"]
        assert {type(text) for text in values["notes"]} == {str}

    command = ["evaluate", compared.winner.model_uri, "new.csv"]
    assert main(command) == 0
    assert (
        "Note: The model was trained on none of these 600 rows. [no-training-rows]" in capsys.readouterr().out
    )
    assert main([*command, "--json"]) == 0
    values = json.loads(capsys.readouterr().out)
    assert dict(zip(values["note_codes"], values["notes"], strict=True))["no-training-rows"].endswith("rows.")


SCRIPT = """\
import imbtk

result = imbtk.train(imbtk.demo_table(), target="fraud", trials=3, separator=";")
reveal_type(result)
reveal_type(imbtk.evaluate(result.model, "new.csv").n_trained_on)
reveal_type(imbtk.errors.InputError("x").options)
reveal_type(imbtk.__version__)
imbtk.train("t.csv", n_trials=3)
imbtk.promote("fraud", 1, "new.csv", dry_run="yes")
imbtk.trian
"""


@pytest.mark.system
def test_mypy_sees_the_real_types(pytestconfig, tmp_path):
    Path("script.py").write_text(SCRIPT)
    cache = pytestconfig.cache.mkdir("mypy") if hasattr(pytestconfig, "cache") else tmp_path
    options = ["--config-file", ROOT / "pyproject.toml", "--cache-dir", cache, "--follow-imports", "silent"]
    lines = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "script.py"],
        env=os.environ | {"MYPYPATH": str(ROOT)},
        capture_output=True,
        text=True,
    ).stdout
    expected = {
        4: r'note: Revealed type is ".*TrainResult"',
        5: r'note: Revealed type is ".*int.*None.*"',
        6: r'note: Revealed type is ".*list\[.*str\]"',
        7: r'note: Revealed type is ".*str"',
        8: 'error: Unexpected keyword argument "n_trials"',
        9: 'error: Argument "dry_run" .* has incompatible type "str"',
        10: 'error: Module has no attribute "trian"',
    }
    assert all(re.search(rf"script.py:{line}: {text}", lines) for line, text in expected.items()), lines
    assert "script.py:3:" not in lines, lines
