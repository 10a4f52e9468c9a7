"""The roles that the user gives to columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imbtk.data.io import as_tuple


@dataclass(frozen=True)
class Roles:
    """Names the label, its two classes, and the columns that are not features."""

    target: str | None = None
    #: A label, or several that are merged into one class.
    positive: Any = None
    negative: Any = None
    drop: tuple[str, ...] = ()
    id: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    #: Features to read as free text, in addition to those that are detected as such.
    text: tuple[str, ...] = ()
    #: Keep every label as a class.
    multiclass: bool = False
    #: Columns that have an encoder of their own, each with the type that the encoder is for, if it names one.
    encoded: tuple[tuple[str, str | None], ...] = ()
    #: The columns whose values have a history, such as a card's number.
    entity: tuple[str, ...] = ()
    #: How long after its time a row's label is known: in days, or in the time's own numbers.
    label_delay: float | None = None
    #: The columns that the history step added, each with its role.
    derived: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        for name in ("drop", "text", "entity"):
            object.__setattr__(self, name, as_tuple(getattr(self, name)))
        if isinstance(self.positive, list | tuple | set | np.ndarray):
            labels = (x.item() if isinstance(x, np.generic) else x for x in self.positive)
            several = tuple(dict.fromkeys(labels))
            object.__setattr__(self, "positive", several if len(several) > 1 else next(iter(several), None))
        for name in ("positive", "negative"):
            if isinstance(label := getattr(self, name), np.generic):
                object.__setattr__(self, name, label.item())


DEFAULT_ROLES = Roles()
