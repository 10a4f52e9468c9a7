"""Every note and warning has a code, which the manual lists."""

import ast
import copy
import pickle
import re
from pathlib import Path

import pytest

from imbtk.core.errors import ImbtkWarning, Note, warn

ROOT = Path(__file__).parent.parent


def calls():
    for path in (ROOT / "imbtk").rglob("*.py"):
        yield from (
            node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Call)
        )


def test_the_manual_lists_each_code_of_the_source_once():
    first_arguments = [call.args[0] for call in calls() if ast.unparse(call.func) == "Note"]
    codes = {argument.value for argument in first_arguments if isinstance(argument, ast.Constant)}
    listed = re.findall(r"^\| `(.*?)` \|", (ROOT / "docs" / "warnings.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(codes)
    assert all(re.fullmatch(r"[a-z]+(-[a-z]+)*", code) for code in codes)


def test_a_note_keeps_its_code_in_another_process_and_as_a_warning():
    note = Note("empty-rows", "Skipped 2 empty rows of [a].")
    for other in (pickle.loads(pickle.dumps(note)), copy.deepcopy(note)):
        assert (other, other.code) == (note, "empty-rows")
    with pytest.warns(ImbtkWarning, match=r"\[empty-rows\]$") as caught:
        warn(note)
    assert caught[0].message.code == "empty-rows"
