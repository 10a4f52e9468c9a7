"""Runs the checks, and collects their results."""

import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from packaging.utils import canonicalize_name
from threadpoolctl import threadpool_limits

from imbtk.api.testing import _checks, _recipe, _stored
from imbtk.api.testing._subject import Subject
from imbtk.core import registry
from imbtk.core.contract import KINDS
from imbtk.core.errors import ComponentError

_SAME_PROCESS = "The model was loaded in this process, because a new one could not import the class."


@dataclass(frozen=True)
class CheckResult:
    """The verdict of one check on one component.

    Attributes
    ----------
    kind, component, check : str
    status : {"passed", "failed", "skipped"}
        A component is skipped when a module that it `requires` is not installed.
    message : str
        What went wrong and what to change or, if it passed, what could not be checked.
    """

    kind: str
    component: str
    check: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""


def check_component(kind: str, component: str | type, *, end_to_end: bool = True) -> None:
    """Assert that a component behaves as imbtk requires of its kind.

    Parameters
    ----------
    kind : {"sampler", "splitter", "extractor", "encoder", "learner", "ensembler"}
        The kind of component.
    component : str or type
        An installed or registered name, or a class, which need not be installed.
    end_to_end : bool
        False leaves out the two slow checks, which train a recipe and load it in a new process.

    Raises
    ------
    AssertionError
        With every check that did not pass, and what to change.

    Examples
    --------
    >>> from imbtk.testing import check_component
    >>> check_component("sampler", "smote")
    """
    results = run_checks(kind, component, end_to_end=end_to_end)
    if problems := [result for result in results if result.status != "passed"]:
        lines = "".join(f"\n- {result.check}: {result.message}" for result in problems)
        raise AssertionError(f"The {kind} {problems[0].component} does not pass:{lines}")


def run_checks(kind: str, component: str | type, *, end_to_end: bool = True) -> list[CheckResult]:
    """Run the checks of `check_component`, with the same parameters, and return a `CheckResult` for each.

    Examples
    --------
    >>> from imbtk.testing import run_checks
    >>> {result.status for result in run_checks("splitter", "stratified")}
    {'passed'}
    """
    if isinstance(component, str):
        return _run([registry.entry_named(kind, component)], end_to_end)
    return _run([registry.entry_of_class(kind, component)], end_to_end)


def check_distribution(distribution: str) -> list[CheckResult]:
    """Run the checks on every component of an installed distribution, and return the results.

    Parameters
    ----------
    distribution : str
        The name under which pip knows it, such as ``imbtk-example``.
    """
    known = [entry for kind in KINDS for entry in registry.entries(kind)]
    own = [entry for entry in known if entry.distribution == canonicalize_name(distribution)]
    if not own:
        names = sorted({entry.distribution for entry in known})
        raise ComponentError(
            f"No installed distribution named {distribution!r} has components."
            f"{registry.suggestion(distribution, names)} These have: {', '.join(names)}. "
            "Install a plugin with pip install -e FOLDER."
        )
    return _run(own, end_to_end=True)


def _run(entries: list[registry.Entry], end_to_end: bool) -> list[CheckResult]:
    results = [_contract(entry) for entry in entries]
    # After any other failure, the last two checks would only repeat it.
    passed = [at for at, own in enumerate(results) if end_to_end and all(r.status == "passed" for r in own)]
    for at, more in zip(passed, _end_to_end([entries[at] for at in passed]), strict=True):
        results[at] += more
    return [result for own in results for result in own]


def _end_to_end(entries: list[registry.Entry]) -> list[list[CheckResult]]:
    results: dict[Path, list[CheckResult]] = {}
    waiting: dict[Path, registry.Entry] = {}
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1), TemporaryDirectory() as scratch:
        for number, entry in enumerate(entries):
            subject, folder = Subject(registry.load(entry)), Path(scratch, str(number))
            results[folder] = [_result(entry, "training", failure := _training_failure(subject, folder))]
            if failure or entry.kind not in _checks.STORED:
                continue
            if _is_importable(subject.component.cls):
                waiting[folder] = entry
            else:
                results[folder].append(_result(entry, "stored_model", _stored.failure(folder), _SAME_PROCESS))
        for folder, failure in zip(waiting, _stored.failures_in_new_process(list(waiting)), strict=True):
            results[folder].append(_result(waiting[folder], "stored_model", failure))
    return list(results.values())


def _contract(entry: registry.Entry) -> list[CheckResult]:
    names = entry.kind, entry.qualified_name
    try:
        subject = Subject(registry.load(entry))
        if missing := subject.component.missing_modules:
            return [CheckResult(*names, "loading", "skipped", f"It needs {', '.join(missing)}.")]
        _ = subject.component.cls
    except ComponentError as error:
        return [CheckResult(*names, "loading", "failed", str(error))]

    results = [CheckResult(*names, "loading", "passed")]
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for check, kinds in _checks.CHECKS.items():
            if entry.kind not in kinds:
                continue
            results.append(_result(entry, check.__name__, failure := _failure(check, subject)))
            if failure and check in (_checks.interface, _checks.output):
                break  # the other checks would only repeat it
    return results


def _result(entry: registry.Entry, check: str, failure: str, remark: str = "") -> CheckResult:
    names = entry.kind, entry.qualified_name, check
    return CheckResult(*names, "failed" if failure else "passed", failure or remark)


def _training_failure(subject: Subject, folder: Path) -> str:
    try:
        model, rows, expected = _recipe.trained(subject)
        if subject.kind in _checks.STORED:
            _stored.store(folder, model, rows, expected)
    except Exception as error:
        return f"A small recipe with it cannot be trained and stored: {error}"
    return ""


def _is_importable(cls: type) -> bool:
    """Whether a new process can find the class, as it cannot in a script, a notebook, a function or a test."""
    is_script = re.fullmatch(r"__main__|conftest|test_.*|.*_test", cls.__module__.rpartition(".")[2])
    has_file = hasattr(sys.modules.get(cls.__module__), "__file__")
    return has_file and "<" not in cls.__qualname__ and not is_script


def _failure(check: Callable[[Subject], None], subject: Subject) -> str:
    try:
        check(subject)
    except AssertionError as error:
        return str(error) or "One of its own assertions failed."
    except Exception as error:
        if subject.kind == "encoder" or subject.declaration.table:
            return f"It raised {error!r}. It must work on a data frame X. If it needs text of one kind, declare `examples`."
        return f"It raised {error!r}. It must work on a float32 array X, with y of 0 and 1."
    return ""
