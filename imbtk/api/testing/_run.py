"""Runs the checks, and collects their results."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from packaging.utils import canonicalize_name
from threadpoolctl import threadpool_limits

from imbtk.api.testing import _checks
from imbtk.api.testing._subject import Subject
from imbtk.core import registry
from imbtk.core.contract import KINDS
from imbtk.core.errors import ComponentError


@dataclass(frozen=True)
class CheckResult:
    """The verdict of one check on one component.

    Attributes
    ----------
    kind, component, check : str
    status : {"passed", "failed", "skipped"}
        A component is skipped when a module that it `requires` is not installed.
    message : str
        What went wrong, and what to change.
    """

    kind: str
    component: str
    check: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""


def check_component(kind: str, component: str | type) -> None:
    """Assert that a component keeps the contract of its kind.

    Parameters
    ----------
    kind : {"sampler", "splitter", "extractor", "encoder", "learner", "ensembler"}
    component : str or type
        An installed or registered name, or a class, which need not be installed.

    Raises
    ------
    AssertionError
        With every check that did not pass, and what to change.

    Examples
    --------
    >>> from imbtk.testing import check_component
    >>> check_component("sampler", "smote")
    """
    if problems := [result for result in run_checks(kind, component) if result.status != "passed"]:
        lines = "".join(f"\n- {result.check}: {result.message}" for result in problems)
        raise AssertionError(f"The {kind} {problems[0].component} does not pass:{lines}")


def run_checks(kind: str, component: str | type) -> list[CheckResult]:
    """The result of each check. The parameters are those of `check_component`.

    Examples
    --------
    >>> from imbtk.testing import run_checks
    >>> {result.status for result in run_checks("splitter", "stratified")}
    {'passed'}
    """
    if isinstance(component, str):
        return _run(registry.entry_named(kind, component))
    return _run(registry.entry_of_class(kind, component))


def check_distribution(distribution: str) -> list[CheckResult]:
    """The results for every component of an installed distribution.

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
    return [result for entry in own for result in _run(entry)]


def _run(entry: registry.Entry) -> list[CheckResult]:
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
            failure = _failure(check, subject)
            results.append(CheckResult(*names, check.__name__, "failed" if failure else "passed", failure))
            if failure and check in (_checks.interface, _checks.output):
                break  # the other checks would only repeat it
    return results


def _failure(check: Callable[[Subject], None], subject: Subject) -> str:
    try:
        check(subject)
    except AssertionError as error:
        return str(error) or "One of its own assertions failed."
    except Exception as error:
        given = "a data frame" if subject.kind == "encoder" else "a float32 array"
        return f"It raised {error!r}. It must work on {given} X, with y of 0 and 1."
    return ""
