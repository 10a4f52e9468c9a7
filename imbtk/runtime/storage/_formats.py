"""Every stored format's number, and the steps that bring an older description up to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from imbtk.core.errors import InputError, ModelError, TrackingError
from imbtk.runtime.storage._migrations import model_to_2, model_to_3, recipe_to_2, recipe_to_3

Description = dict[str, Any]


@dataclass
class Format:
    """Reading is bytes → description → `current` → objects. Appending a migration raises the number."""

    error: type[Exception]
    #: The first turns a description of format 1 into one of format 2, and so on.
    migrations: list[Callable[[Description], Description]] = field(default_factory=list)

    @property
    def number(self) -> int:
        return 1 + len(self.migrations)

    def stamped(self, description: Mapping[str, Any]) -> Description:
        return {"format": self.number, **description}

    def current(self, stored: Mapping[str, Any], what: str) -> Description:
        """The description in today's format, without its number. `what` names it in a refusal."""
        description = dict(stored)
        number = description.pop("format", None)
        if type(number) is not int or not 1 <= number <= self.number:
            raise self.error(
                f"{what} has format {number!r}, and this imbtk reads formats up to {self.number}. Upgrade imbtk."
            )
        for migrate in self.migrations[number - 1 :]:
            description = migrate(description)
        return description


MODEL = Format(ModelError, [model_to_2, model_to_3])
RECIPE = Format(InputError, [recipe_to_2, recipe_to_3])
TRIAL = Format(InputError)
CONTENDER = Format(InputError)
UNLOGGED = Format(InputError)
DECISION = Format(TrackingError)
