"""The public interface as one-line facts, so that a later version must state all of a release's, and may add more."""

import argparse
import dataclasses
import inspect
import tomllib
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import imbtk
from imbtk.cli import build_parser

ROOT = Path(__file__).parents[2]
#: As the releases' references listed them.
NAMES = {
    "imbtk": "ImbalancedClassifier train retrain compare predict evaluate monitor rethreshold export promote "
    "rollback history log_model load_model create register demo_table",
    "imbtk.ensemblers": "BaggingRUSBoostClassifier HistoryRUSBoostClassifier SelfPacedClassifier "
    "SingleClassifier UnderBaggingClassifier",
    "imbtk.learners": "ClassWeightedKNeighborsClassifier HistogramTreeClassifier KernelSVMClassifier",
    "imbtk.splitters": "BalancedGroupKFold ExpandingWindowSplit UnderBaggingKFold",
    "imbtk.encoders": "DatePartsEncoder NgramEncoder RecentringEncoder TargetRateEncoder",
    "imbtk.extractors": "DivergenceAutoencoder",
    "imbtk.testing": "CheckResult check_component check_distribution run_checks",
    "imbtk.errors": "ImbtkError InputError ComponentError FitError ModelError TrackingError ImbtkWarning",
}
#: The docs name these for `python -m`, and a logged model names its loader.
MODULES = ("imbtk.__main__", "imbtk.kernels", "imbtk.tracking.pyfunc")
METHODS = (
    "fit predict predict_proba predict_frame predict_one explain decision_function transform fit_transform "
    "split get_n_splits"
)
READERS = "train retrain compare predict evaluate monitor promote predict_frame predict_one explain"
#: Each with a value that changes nothing. A signature may hide them in `**`, so `results` passes them all.
READ_OPTIONS = dict.fromkeys(["skip_lines", "keep_case", "categorical"], ()) | dict.fromkeys(
    [
        "encoding",
        "separator",
        "decimal",
        "header_line",
        "sheet",
        "date_order",
        "no_header",
        "header",
        "query",
        "table",
    ]
)
#: What `retrain` hands on to `train`, beside the options in its signature.
HANDED_ON = {"outer_folds": None, "control": False, "resume": None, "storage": None, "study": None}
#: Their keywords belong to a component, so no signature can list them.
OPEN_ENDED = ("imbtk.create", "imbtk.register")
MODEL = "classes_ positive_label threshold recipe evaluation guarantee offsets"
FITTED = (
    "best_params_ threshold_ pos_label_ out_of_fold_metrics_ study_ model_ classes_ n_features_in_ "
    "feature_names_in_ feature_importances_ beside_"
)
#: The fitted attributes that each component's docstring gives.
ATTRIBUTES = {
    "BaggingRUSBoostClassifier": "estimators_ weights_ extractors_",
    "HistoryRUSBoostClassifier": "alphas_",
    "SelfPacedClassifier": "estimators_",
    "UnderBaggingClassifier": "estimators_ best_rounds_",
    "ClassWeightedKNeighborsClassifier": "class_weights_ rows_ row_classes_",
    "KernelSVMClassifier": "frequencies_ phases_ amplitudes_ intercept_",
    "DivergenceAutoencoder": "reconstruction_curve_ divergence_curve_ weights_ biases_ offset_ scale_",
}


def attributes_of(component):
    return [*ATTRIBUTES.get(type(component).__name__, "").split(), "classes_", "n_features_in_"]


def python_names():
    for module, names in NAMES.items():
        for name in names.split():
            if (found := getattr(import_module(module), name, None)) is not None:
                yield from _object(f"{module}.{name}", found)
    yield from (f"the module {name} exists" for name in MODULES if find_spec(name))


def _object(path, found):
    yield f"{path} exists"
    if inspect.isclass(found):
        if issubclass(found, Exception):
            yield from (f"{path} is a {base.__name__}" for base in found.__mro__[1:-3])
            return
        yield from _methods(path, found)
    yield from _signature(path, found)


def _methods(path, owner):
    for name in METHODS.split():
        if hasattr(owner, name):
            yield from _signature(f"{path}.{name}", getattr(owner, name))


def _signature(path, function):
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    named = [p for p in given if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    yield f"{path} needs ({', '.join(p.name for p in named if p.default is p.empty)})"
    for position, p in enumerate(named):
        if p.kind != p.KEYWORD_ONLY:
            yield f"{path} has {p.name} at position {position}"
        if p.kind != p.POSITIONAL_ONLY:
            yield f"{path} takes {p.name}="
        # What `retrain` is not given comes from the model, whatever default its signature shows.
        from_model = path == "imbtk.retrain" and p.name != "trials"
        if p.default is not p.empty and not callable(p.default) and not from_model:
            yield f"{path} defaults to {p.name}={p.default!r}"
    if any(p.kind == p.VAR_KEYWORD for p in given):
        yield from (f"{path} takes {name}=" for name in _hidden_keywords(path))


def _hidden_keywords(path):
    """They give the same facts as they would if the signature named them."""
    if path in OPEN_ENDED:
        yield "**"
    if path.rpartition(".")[2] in READERS.split():
        yield from READ_OPTIONS
    if path == "imbtk.retrain":
        yield from HANDED_ON


def flags(parser=None, command="imbtk"):
    actions = (parser or build_parser())._actions  # argparse has no public list of them
    needed = [a.option_strings[0] if a.option_strings else "ARGUMENT" for a in actions if a.required]
    yield f"{command} needs ({', '.join(sorted(needed))})"
    for action in actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from flags(subparser, f"{command} {name}")
        for flag in action.option_strings:
            yield f"{command} {flag} {'is a switch' if action.nargs == 0 else 'takes a value'}"
            yield from (f"{command} {flag} accepts {choice}" for choice in action.choices or ())
            if isinstance(action, argparse._AppendAction):
                yield f"{command} {flag} is repeatable"


def entry_points():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = project["entry-points"] | {
        "scripts": project["scripts"],
        "extras": project["optional-dependencies"],
    }
    yield from (f"{group} has {name}" for group, names in groups.items() for name in names)
    for name, entry in yaml.safe_load((ROOT / "MLproject").read_text())["entry_points"].items():
        parameters = entry["parameters"]
        yield f"MLproject {name} needs ({', '.join(key for key in parameters if 'default' not in parameters[key])})"
        yield from (f"MLproject {name} takes {key}" for key in parameters)


def _commands():
    """Runs each command, in the working directory's store."""
    table, new = imbtk.demo_table(600), imbtk.demo_table(1200, seed=1)
    quick = {"ensembler": "single", "learner": "tree", "trials": 0, "report": False, "jobs": 1} | READ_OPTIONS
    alone, ranking = quick | {"control": False}, {"vary": {"sampler": ["none"]}, "outer_folds": 2}
    trained = imbtk.train(table, "fraud", register="surface", **quick)
    dated = new.assign(day=pd.Timestamp("2025-01-06") + pd.to_timedelta(np.arange(len(new)) % 14, "D"))
    drifted = dated.assign(amount=100 * new["amount"], channel="wallet")
    watching = {"every": "1w", "time": "day", "report": False} | READ_OPTIONS
    found = {
        "train": trained,
        "compare": imbtk.compare(table, "fraud", **ranking, **quick),
        "evaluate": imbtk.evaluate(trained.model, new, **READ_OPTIONS),
        "rethreshold": imbtk.rethreshold("models:/surface/1", "f2"),
        "first promote": imbtk.promote(
            "surface", 1, new, require="roc_auc>=0.1", min_positives=5, **READ_OPTIONS
        ),
        "promote": imbtk.promote("surface", 2, new, min_positives=5, force="To have two champions"),
        "rollback": imbtk.rollback("surface"),
        "history": imbtk.history("surface"),
        "monitor": imbtk.monitor(trained.model, drifted, **watching),
        "export": imbtk.export(trained.model, "surface.onnx"),
        "log_model": imbtk.log_model(_classifier(table, "fraud"), "notebook"),
        "train for a cost": imbtk.train(table, "fraud", objective="cost=amount:5", **alone),
        "retrain for a floor": imbtk.retrain(
            trained.model, new, objective="recall>=0.3@80%", report=False, jobs=1, **HANDED_ON, **READ_OPTIONS
        ),
        "compare on two tables": imbtk.compare(
            [table, new[:600]],
            "fraud",
            vary={"sampler": ["none", "random_under", "random_over"]},
            outer_folds=2,
            **alone,
        ),
    }
    table, new, drifted = map(_with_kinds, (table, new, drifted))
    many = imbtk.train(table, "kind", multiclass=True, register="kinds", **alone)
    return found | {
        "multiclass train": many,
        "multiclass compare": imbtk.compare(
            table, "kind", multiclass=True, final_fit=False, **ranking, **alone
        ),
        "multiclass evaluate": imbtk.evaluate(many.model, new),
        "multiclass promote": imbtk.promote("kinds", 1, new, require="macro_f1>=0.01", min_positives=5),
        "multiclass monitor": imbtk.monitor(many.model, drifted, **watching),
    }


def _with_kinds(table):
    kinds = pd.Series(np.where(np.arange(len(table)) % 2, "misuse", "takeover"))
    return table.drop(columns="fraud").assign(kind=kinds.where(table["fraud"] == "yes", "honest"))


def _classifier(table, target):
    return imbtk.ImbalancedClassifier("single", "tree", n_trials=0, random_state=0).fit(
        table[["amount"]], table[target]
    )


def results():
    found, table = _commands(), imbtk.demo_table(600)
    for command, result in found.items():
        yield from (f"{command} gives the field {path}" for path in _paths(result.to_dict()))
        for name in [*result.to_dict(), "model", "folds"]:
            if hasattr(result, name) and result[name] is getattr(result, name):
                yield f"{command} gives the attribute {name}"
    for kind, rows, target in ("", table, "fraud"), ("multiclass ", _with_kinds(table), "kind"):
        model, fitted = imbtk.load_model(found[f"{kind}train"].model_uri), _classifier(rows, target)
        outputs = {
            "predict": imbtk.predict(model, rows, **READ_OPTIONS),
            "worklist": imbtk.predict(model, rows, worklist=True),
            "predict_frame": model.predict_frame(rows[:3], reasons=1, **READ_OPTIONS),
            "predict_one": model.predict_one(rows.to_dict("records")[0], **READ_OPTIONS),
            "explain": model.explain(rows[:3], **READ_OPTIONS),
        }
        yield from (f"{kind}{way} gives the column {name}" for way in outputs for name in outputs[way])
        yield from _methods(f"{kind}model", model)
        yield from (f"{kind}model has {name}" for name in MODEL.split() if hasattr(model, name))
        yield from (
            f"a fitted {kind}classifier has {name}" for name in FITTED.split() if hasattr(fitted, name)
        )
    yield from (f"CheckResult has {item.name}" for item in dataclasses.fields(imbtk.testing.CheckResult))


def fitted_components():
    X = np.random.default_rng(0).normal(size=(60, 3))
    small = {"n_estimators": 2, "n_rounds": 2, "n_steps": 2, "n_waves": 4}
    for module in ("imbtk.ensemblers", "imbtk.learners", "imbtk.extractors"):
        for name in NAMES[module].split():
            component = getattr(import_module(module), name)()
            component.set_params(**{key: small[key] for key in small.keys() & component.get_params()})
            component.fit(X, X[:, 0] > 0.5)
            yield from (
                f"a fitted {name} has {key}" for key in attributes_of(component) if hasattr(component, key)
            )


def _paths(value, prefix=""):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, prefix)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield prefix + key
            if key != "best_params":  # its keys follow the recipe
                yield from _paths(item, f"{prefix}{key}.")


PARTS = (python_names, flags, entry_points, results, fitted_components)
