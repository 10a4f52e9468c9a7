"""The commands under `imbtk plugins`."""

import argparse
import shlex
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from imbtk.cli._output import print_json, say, show_table
from imbtk.core.contract import KINDS


def add_commands(commands: Any) -> None:
    summary = "list, check and create plugins"
    parser = commands.add_parser("plugins", help=summary, description=f"{summary.capitalize()}.")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    listing = actions.add_parser("list", help="list the installed components")
    listing.set_defaults(run=_list)

    show = actions.add_parser("show", help="show a component's parameters and search space")
    show.add_argument("kind", metavar="KIND", choices=KINDS, help=f"One of {', '.join(KINDS)}.")
    show.add_argument("name", metavar="NAME", help="The component's name, or distribution:name.")
    show.set_defaults(run=_show)

    check = actions.add_parser("check", help="check a distribution's components; exits with 1 if one fails")
    check.add_argument("distribution", metavar="DISTRIBUTION", help="The name under which it is installed.")
    check.set_defaults(run=_check)

    new = actions.add_parser("new", help="write a package with one working component")
    new.add_argument("folder", metavar="NAME", help="The new folder, which also names the package.")
    new.add_argument("--kind", required=True, choices=KINDS, help="The kind of component.")
    new.set_defaults(run=_new)

    for action in (listing, show, check):
        action.add_argument("--json", action="store_true", help="Print one JSON object, and nothing else.")


def _list(args: argparse.Namespace) -> None:
    from imbtk.api.plugins import list_components

    components = list_components()
    if args.json:
        print_json({"components": components})
        return
    rows = ([c["kind"], c["name"], f"{c['distribution']} {c['version']}", _remark(c)] for c in components)
    show_table(["kind", "name", "distribution", "summary"], rows)


def _remark(component: dict[str, Any]) -> str:
    if component.get("error"):
        return f"BROKEN: {component['error']}"
    needs = f" (needs {', '.join(component['needs'])})" if component["needs"] else ""
    return f"{component['summary']}{needs}"


def _show(args: argparse.Namespace) -> None:
    from imbtk.api.plugins import describe

    found = describe(args.kind, args.name)
    if args.json:
        print_json(found)
        return
    say(f"{found['distribution']}:{found['name']} {found['version']}  {_remark(found)}")
    say(f"Class: {found['class']}")
    slot = f"{found['encodes'] or 'COLUMN'}_encoder" if args.kind == "encoder" else args.kind
    if args.kind not in ("splitter", "encoder"):
        say(f"Accepts: {', '.join(found['accepts']) or 'only dense, complete, scaled numbers'}")
    if args.kind == "encoder":
        say(f"Encodes: {found['encodes'] or 'any type of column, or one column as it was written'}")
    if found["stateless"]:
        say("It learns nothing, so it is run once for each distinct value.")
    if found["table"]:
        say("It gets the whole table as a data frame.")
    if found["has_nodes"]:
        say("It describes itself as nodes, so it supports exact reasons, ONNX and quick scoring of one row.")
    if found["learner"]:
        say(f"Default learner: {found['learner']}")
    defaults, space = found["parameters"], found["search_space"]
    say()
    rows = ([f"{slot}.{name}", defaults.get(name), _range(space.get(name))] for name in defaults | space)
    show_table(["parameter", "default", "range"], rows)


def _range(values: dict[str, Any] | None) -> str:
    if values is None:
        return ""
    if "choices" in values:
        return ", ".join(map(str, values["choices"]))
    return f"{values['low']} to {values['high']}" + (", log scale" if values.get("log") else "")


def _check(args: argparse.Namespace) -> int:
    from imbtk.api.testing import check_distribution

    results = check_distribution(args.distribution)
    failed = any(result.status == "failed" for result in results)
    if args.json:
        print_json({"passed": not failed, "checks": [asdict(result) for result in results]})
        return int(failed)
    for name, group in groupby(results, lambda result: f"{result.kind} {result.component}"):
        own = list(group)
        say(f"{name}: {sum(result.status == 'passed' for result in own)} of {len(own)} checks passed")
        for result in own:
            if result.status != "passed":
                say(f"  {result.status.upper()} {result.check}: {result.message}")
    return int(failed)


def _new(args: argparse.Namespace) -> None:
    from imbtk.api.plugins import scaffold

    names, folder = scaffold(args.folder, args.kind), Path(args.folder)
    say(f"Wrote the {args.kind} {names['name']} to {folder / 'src' / names['module'] / '__init__.py'}. Next:")
    say(f"  pip install -e {shlex.quote(str(folder) if folder.is_absolute() else f'./{folder}')}")
    say(f"  imbtk plugins check {names['distribution']}")
    # The default ensembler would fit a learner hundreds of times.
    flag = {"encoder": "--encoder category=", "learner": "--ensembler single --learner "}.get(
        args.kind, f"--{args.kind} "
    )
    say(f"  imbtk train DATA --target COLUMN {flag}{names['name']}")
