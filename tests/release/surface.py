"""The public interface as one-line facts, so that a later version must state all of a release's, and may add more."""

import argparse
import dataclasses
import inspect
import tomllib
from importlib import import_module
from pathlib import Path

import yaml

import imbtk
from imbtk.cli import build_parser

ROOT = Path(imbtk.__file__).parents[1]
#: As docs/reference.md lists them.
NAMES = {
    "imbtk": "ImbalancedClassifier train compare predict evaluate rethreshold promote rollback history "
    "load_model create register demo_table",
    "imbtk.ensemblers": "BaggingRUSBoostClassifier HistoryRUSBoostClassifier SelfPacedClassifier "
    "SingleClassifier UnderBaggingClassifier",
    "imbtk.learners": "ClassWeightedKNeighborsClassifier HistogramTreeClassifier",
    "imbtk.splitters": "BalancedGroupKFold ExpandingWindowSplit UnderBaggingKFold",
    "imbtk.extractors": "DivergenceAutoencoder",
    "imbtk.testing": "CheckResult check_component check_distribution run_checks",
    "imbtk.errors": "ImbtkError InputError ComponentError FitError ModelError TrackingError ImbtkWarning",
}
METHODS = "fit predict predict_proba predict_frame decision_function transform split get_n_splits"
READERS = ("train", "compare", "predict", "evaluate", "promote")
READ_OPTIONS = "encoding separator decimal header_line skip_lines sheet date_order keep_case categorical"
MODEL = "classes_ positive_label threshold recipe evaluation"
FITTED = "best_params_ threshold_ pos_label_ out_of_fold_metrics_ study_ model_ classes_ n_features_in_"


def python_names():
    for module, names in NAMES.items():
        for name in names.split():
            if (found := getattr(import_module(module), name, None)) is not None:
                yield from _object(f"{module}.{name}", found)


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
        if p.default is not p.empty and not callable(p.default):
            yield f"{path} defaults to {p.name}={p.default!r}"
    if any(p.kind == p.VAR_KEYWORD for p in given):
        keywords = READ_OPTIONS.split() if path.removeprefix("imbtk.") in READERS else ["**"]
        yield from (f"{path} takes {name}=" for name in keywords)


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


def results():
    """Runs each command, in the working directory's store."""
    table, new = imbtk.demo_table(600), imbtk.demo_table(1200, seed=1)
    quick = {"ensembler": "single", "learner": "tree", "trials": 0, "report": False, "jobs": 1}
    trained = imbtk.train(table, "fraud", register="surface", **quick)
    found = {
        "train": trained,
        "compare": imbtk.compare(table, "fraud", vary={"sampler": ["none"]}, outer_folds=2, **quick),
        "evaluate": imbtk.evaluate(trained.model, new),
        "rethreshold": imbtk.rethreshold("models:/surface/1", "f2"),
        "first promote": imbtk.promote("surface", 1, new, require="roc_auc>=0.1", min_positives=5),
        "promote": imbtk.promote("surface", 2, new, min_positives=5, force="To have two champions"),
        "rollback": imbtk.rollback("surface"),
        "history": imbtk.history("surface"),
    }
    for command, result in found.items():
        yield from (f"{command} gives the field {path}" for path in _paths(result.to_dict()))
        for name in [*result.to_dict(), "model", "folds"]:
            if hasattr(result, name) and result[name] is getattr(result, name):
                yield f"{command} gives the attribute {name}"
    yield from (f"predict gives the column {name}" for name in imbtk.predict(trained.model, new))
    yield from _methods("model", trained.model)
    yield from (f"model has {name}" for name in MODEL.split() if hasattr(trained.model, name))
    fitted = imbtk.ImbalancedClassifier("single", "tree", n_trials=0).fit(table[["amount"]], table["fraud"])
    yield from (f"a fitted classifier has {name}" for name in FITTED.split() if hasattr(fitted, name))
    yield from (f"CheckResult has {item.name}" for item in dataclasses.fields(imbtk.testing.CheckResult))


def _paths(value, prefix=""):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, prefix)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield prefix + key
            if key != "best_params":  # its keys follow the recipe
                yield from _paths(item, f"{prefix}{key}.")


PARTS = (python_names, flags, entry_points, results)
