"""What the user says that columns are for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imbtk.io import as_tuple


@dataclass(frozen=True)
class Roles:
    """Names the label, its two classes, and the columns that are not features."""

    target: str | None = None
    positive: Any = None
    negative: Any = None
    drop: tuple[str, ...] = ()
    id: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "drop", as_tuple(self.drop))
        for name in ("positive", "negative"):
            if isinstance(label := getattr(self, name), np.generic):
                object.__setattr__(self, name, label.item())


DEFAULT_ROLES = Roles()
