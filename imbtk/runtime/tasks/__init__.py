"""The two tasks. They hold all that differs between two classes and many."""

from imbtk.data.schema import Labels
from imbtk.runtime.tasks._binary import BinaryTask, minimum_warnings
from imbtk.runtime.tasks._multiclass import MulticlassTask
from imbtk.runtime.tasks._task import OF_CLASS, Decision, Problem, Task


def task_type(multiclass: bool) -> type[Task]:
    """For what must be known before any row is read."""
    return MulticlassTask if multiclass else BinaryTask


def task_of(labels: Labels) -> Task:
    return task_type(bool(labels.classes))(labels)
