"""Writes docs/commands.md from the command line's parser, and docs/python.md from the docstrings."""

import argparse
import inspect
import re
from importlib import import_module
from pathlib import Path

import imbtk
from imbtk.api.commands import COMMANDS
from imbtk.cli import build_parser
from imbtk.runtime.model import Model

DOCS = Path(__file__).parents[1]
NOTICE = "<!-- `make refresh-docs` writes this page with docs/sphinx/reference.py. Edit {} instead. -->"
#: `Model` has more members, which only imbtk itself uses.
MODEL_MEMBERS = [
    "predict_frame",
    "predict_one",
    "predict",
    "predict_proba",
    "explain",
    "stream",
    "shapes",
    "classes_",
    "positive_label",
    "history",
]
#: scikit-learn and imbtk call these; users do not.
HOOKS = re.compile(r"set_\w+_request|get_metadata_routing|to_nodes|takes|made|nodes_give_vote")


def cell(text):
    """Make plain text or a docstring safe as Markdown on one line."""
    parts = re.split(r"(`[^`]*`)", " ".join(text.replace("``", "`").split()))
    for i in range(0, len(parts), 2):
        parts[i] = re.sub(r"([*<\[])", r"\\\1", parts[i])
        parts[i] = re.sub(r"(?<![\w-])--[a-z][a-z-]+", r"`\g<0>`", parts[i])
        parts[i] = re.sub(r"docs/([\w-]+\.md)", lambda page: f"[{title(page[1])}]({page[1]})", parts[i])
    return "".join(parts).replace("|", r"\|")


def title(page):
    return re.search(r"^# (.*)", (DOCS / page).read_text(), re.MULTILINE)[1]


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def commands_page():
    parsers, first_seen = dict(subcommands(build_parser())), {}
    blocks = [
        "# Commands",
        NOTICE.format("imbtk/api/commands.py"),
        "This page lists every command and option, as `imbtk COMMAND --help` does. `python -m imbtk` is the same as "
        "`imbtk`, and\n`imbtk --version` prints the version. [Results and exit statuses](reference.md) describes what "
        "the commands return.",
        table(
            ["command", "what it does"],
            (
                [f"[`{name}`](#{name.replace(' ', '-')})", cell(summary)]
                for name, (_, summary) in parsers.items()
            ),
        ),
    ]
    for name, (parser, summary) in parsers.items():
        arguments = " ".join(spelled(action) for action in parser._actions if action.required)
        blocks += [f"## {name}", f"`imbtk {name} {arguments}".strip() + "`", cell(summary)]
        groups = [(group.title, group._group_actions) for group in parser._action_groups]
        groups[:2] = [
            ("", [action for _, actions in groups[:2] for action in actions if action.dest != "help"])
        ]
        for heading, actions in groups:
            rows = tuple((f"`{spelled(a)}`", *default_and_meaning(name, a)) for a in actions)
            label = f"**{heading[:1].upper()}{cell(heading[1:])}.**" if heading else ""
            if heading and first_seen.setdefault(rows, name) != name and len(rows) > 3:
                flags = ", ".join(f"`{action.option_strings[0]}`" for action in actions)
                blocks.append(
                    f"{label} These are as for [`{first_seen[rows]}`](#{first_seen[rows]}): {flags}."
                )
            elif rows:
                blocks += [label, table(["option", "default", "meaning"], rows)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def subcommands(parser, prefix=""):
    """Yield the full name of each command that can be run, with its parser and its summary."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._choices_actions:
                name, child = prefix + choice.dest, action.choices[choice.dest]
                summary = f"{choice.help[0].upper()}{choice.help[1:]}."
                yield from list(subcommands(child, f"{name} ")) or [(name, (child, summary))]


def spelled(action):
    value = "" if action.nargs == 0 else action.metavar or "{" + ",".join(action.choices) + "}"
    return " ".join([*action.option_strings[:1], value + "..." * (action.nargs == "+")]).strip()


def default_and_meaning(command, action):
    """The parser leaves the defaults to the functions, so they come from the declared options or from the help."""
    text = action.help.replace("%%", "%")
    if action.required or action.nargs == 0:
        return "required" if action.required else "off", cell(text)
    value = next(
        option.default for option in COMMANDS[command].options if option.flag in action.option_strings
    )
    stated = re.search(r" The default is (.+?)\.(?= |$)", text)
    default = f"`{value}`" if value not in (None, ()) else cell(stated[1]) if stated else "not set"
    return default, cell(text.replace(stated[0], "") if stated else text)


def public_names():
    """Map each public module to its public objects, by name."""
    modules = [imbtk, *(import_module(f"imbtk.{name}") for name in dir(imbtk) if name not in imbtk.__all__)]
    return {module: {name: getattr(module, name) for name in module.__all__} for module in modules}


def python_page():
    names = public_names()
    links = {
        module: ", ".join(
            f"[`{name}`](#{module.__name__.replace('.', '')}{name.lower()})" for name in objects
        )
        for module, objects in names.items()
    }
    blocks = [
        "# Python",
        NOTICE.format("the docstrings"),
        "<!-- fmt:off -->",
        "These names are imbtk's public interface, and keep working in later releases. Any other module or attribute is "
        "internal.\n[Results and exit statuses](reference.md) lists the fields of the results. A trained "
        "[model](#the-model) has methods of its own.",
        table(["module", "names"], ([f"`{module.__name__}`", text] for module, text in links.items())),
    ]
    for module, objects in names.items():
        blocks += [f"## {module.__name__}", cell(module.__doc__)]
        for name, item in objects.items():
            blocks += [f"### {module.__name__}.{name}", signature(name, item), *docstring(item)]
            if inspect.isclass(item):
                blocks += members(item, own_members(item))
    blocks += [
        "## The model",
        "You get it from `imbtk.load_model`, or as a training result's `model` or a classifier's `model_`.",
    ]
    return "\n\n".join(filter(None, [*blocks, *docstring(Model), *members(Model, MODEL_MEMBERS)])) + "\n"


def own_members(cls):
    own = [name for base in cls.__mro__ if base.__module__.startswith("imbtk") for name in vars(base)]
    return [name for name in sorted(set(own)) if not name.startswith("_") and not HOOKS.fullmatch(name)]


def members(cls, names):
    items = []
    for name in names:
        member = getattr(cls, name)
        if (callable(member) or isinstance(member, property)) and (text := inspect.getdoc(member)):
            call = f"({', '.join(parameters(member)[1:])})" if callable(member) else ""
            items.append(f"- `{name}{call}`: {cell(sections(text)[0])}")
    return ["**Methods and properties**", "\n".join(items)] if items else []


def parameters(item):
    plain = [p.replace(annotation=p.empty) for p in inspect.signature(item).parameters.values()]
    return str(inspect.Signature(plain))[1:-1].split(", ") if plain else []


def signature(name, item):
    if inspect.isclass(item) and issubclass(item, BaseException):
        return f"A subclass of `{item.__base__.__name__}`."
    lines = [f"{name}("]
    for parameter in parameters(item):
        if len(lines[-1]) + len(parameter) > 84:
            lines[-1:] = [lines[-1].rstrip(), "    "]
        lines[-1] += f"{parameter}, "
    return "```py\n" + "\n".join(lines).removesuffix(", ") + ")\n```"


def sections(text):
    """Split a NumPy-style docstring into its introduction and its sections, by heading."""
    introduction, *rest = re.split(r"\n\n(\w+)\n-+\n", text)
    return introduction, dict(zip(rest[::2], rest[1::2], strict=True))


def entries(section):
    """List the names, the type and the description of each entry of a section."""
    found = re.findall(r"^(\S.*?)(?: : (.*))?$((?:\n    .*)*)", section, re.MULTILINE)
    return [
        (names.split(", "), re.sub(", (optional|default=.*)$", "", kind), text) for names, kind, text in found
    ]


def docstring(item):
    introduction, parts = sections(inspect.getdoc(item))
    yield from map(cell, introduction.split("\n\n"))
    for heading, text in parts.items():
        if heading == "Parameters":
            yield from parameter_table(item)
        elif heading == "Attributes":
            rows = (
                [", ".join(f"`{n}`" for n in names), cell(kind), cell(what)]
                for names, kind, what in entries(text)
            )
            yield table(["attribute", "type", "meaning"], rows)
        elif heading == "Examples":
            yield f"```pycon\n{text}\n```"
        elif heading in ("Returns", "Raises"):
            for names, _, what in entries(text):
                yield f"**{heading}** `{', '.join(names)}`. {cell(what)}".strip()
        else:
            yield cell(text)


def parameter_rows(item):
    declared = inspect.signature(item).parameters
    for names, kind, text in entries(sections(inspect.getdoc(item))[1]["Parameters"]):
        values = (declared[name].default if name[0] != "*" else () for name in names)
        defaults = ("required" if value is inspect.Parameter.empty else f"`{value!r}`" for value in values)
        shown = "" if names[0][0] == "*" else ", ".join(dict.fromkeys(defaults))
        yield ", ".join(f"`{name}`" for name in names), cell(kind), shown, cell(text)


def parameter_table(item):
    rows = list(parameter_rows(item))
    shared = [row for row in parameter_rows(imbtk.train) if row in rows and item is not imbtk.train]
    if len(shared) < 10:
        shared = []
    yield table(["parameter", "type", "default", "meaning"], (row for row in rows if row not in shared))
    if shared:
        yield f"These are as for [`train`](#imbtktrain): {', '.join(row[0] for row in shared)}."


PAGES = {"commands.md": commands_page, "python.md": python_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (DOCS / file).write_text(page())
