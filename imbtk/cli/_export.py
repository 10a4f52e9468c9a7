"""`imbtk export`."""

from typing import Any

from imbtk.cli._options import add_command
from imbtk.cli._output import say, show_table
from imbtk.cli._summary import show_remarks

_MOST_SHOWN = 40


def add_commands(commands: Any) -> None:
    export = add_command(commands, "export", "write a model as one ONNX file", "export:export", _show)
    export.add_argument(
        "model", metavar="MODEL_URI", help="such as models:/NAME@champion, or a model's folder"
    )
    export.add_argument("path", metavar="FILE.onnx")


def _show(result: Any) -> None:
    shown = result.inputs[:_MOST_SHOWN]
    show_table(("input", "type", "holds"), [(each["name"], each["type"], each["holds"]) for each in shown])
    if more := len(result.inputs) - len(shown):
        say(f"And {more:,} more, which --json lists.")
    say("Each has the shape [N, 1]. A gap is NaN, or empty text.")
    say("Outputs: " + ", ".join(f"{each['name']} ({each['type']})" for each in result.outputs) + ".")
    show_remarks(result)
    say(
        f"Wrote {result.path} ({result.n_bytes / 1e6:.2f} MB). On {result.n_checked} made-up rows, ONNX Runtime "
        f"differs from the model by at most {result.largest_difference:.1g}."
    )
