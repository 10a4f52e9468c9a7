"""An argument of the wrong type is an InputError that names it."""

import inspect

import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.api.commands import COMMANDS, REQUIRED
from imbtk.errors import InputError

#: For each declared type, values that it does not allow.
WRONG = {
    "str": [["a", "b"], {"a": 1}, np.array(["a", "b"]), pd.Series(["a"])],
    "path": [["a"], 3],
    "int": ["3", 2.5, [3]],
    "float": ["0.2", [0.2]],
    "bool": ["false", [True], np.array([1, 0])],
    "dict": ["a=b", [("a", "b")]],
    "label": [["a", "b"], {"a"}],
    "callable": ["print"],
    "str or float": [["7d"]],
    "int or str": [[1]],
    "str or list of str": [[["a", "b"]], {"a": "b"}, pd.DataFrame({"a": [1]})],
    "int or list of int": ["3", [[1]]],
}
FUNCTIONS = [name for name in COMMANDS if name in imbtk.__all__]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_declared_option_refuses_another_type(name):
    function, options = getattr(imbtk, name), COMMANDS[name].options
    required = {o.name: "x" for o in options if o.default is REQUIRED}
    checked = [o for o in options if o.type in WRONG and o.name in inspect.signature(function).parameters]
    assert checked
    for option in checked:
        for value in WRONG[option.type]:
            with pytest.raises(InputError, match=f"`{option.name}=` takes"):
                function(**required | {option.name: value})


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: imbtk.train(X, ["a", "b"]),
        lambda X, y: imbtk.ImbalancedClassifier(time=["a", "b"]).fit(X, y),
        lambda X, y: imbtk.ImbalancedClassifier(n_trials="3").fit(X, y),
        lambda X, y: imbtk.HistoryFeatures("a", ["a", "b"]).fit(X),
        lambda X, y: imbtk.load_model(["a"]),
        lambda X, y: imbtk.log_model(None, register=["a"]),
        lambda X, y: imbtk.demo_table("100"),
    ],
)
def test_the_other_public_names_refuse_them_too(call):
    with pytest.raises(InputError, match="=` takes"):
        call(pd.DataFrame({"a": [1, 2], "b": [3, 4]}), [0, 1])


@pytest.mark.slow
def test_names_may_be_numbers_and_come_in_any_collection(signal):
    table = pd.DataFrame(signal[0][:, :4]).assign(y=signal[1]).rename(columns={"y": 9})
    quick = {
        "ensembler": "single",
        "learner": "logistic",
        "trials": np.int64(0),
        "report": 0,
        "control": False,
    }
    result = imbtk.train(table, 9, drop=table.columns[:1], categorical=(name for name in ()), **quick)
    assert result.model.schema.inputs == ["1", "2", "3"]
    with pytest.raises(InputError, match="`separator=` takes"):
        result.model.predict_frame(table, separator=[","])
