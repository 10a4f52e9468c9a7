"""A recipe as the user wrote it, in a file or in options, and the file's format."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from imbtk.core.contract import COLUMN_TYPES
from imbtk.core.errors import InputError
from imbtk.core.registry import suggestion
from imbtk.data.io import as_tuple
from imbtk.runtime.storage import RECIPE, check_extent, load_yaml

ENCODER_SLOTS = tuple(f"{kind}_encoder" for kind in COLUMN_TYPES)
SLOTS = ("ensembler", "learner", "sampler", "extractor", "splitter", *ENCODER_SLOTS)
_SECTIONS = ("pinned", "search", "found")
#: The options that give columns a direction, and the sign of each.
DIRECTIONS = {"increasing": 1, "decreasing": -1}
_KEYS = ("format", "objective", "experiment", *SLOTS, *DIRECTIONS, *_SECTIONS)
_ENCODER = "_encoder"


def is_encoder_slot(slot: str) -> bool:
    """Such a slot is named after a type of column or after one column, as in `text_encoder` and `smiles_encoder`."""
    return slot.endswith(_ENCODER)


def encoded_columns(slots: Iterable[str]) -> list[str]:
    """The columns that have an encoder of their own."""
    return [slot.removesuffix(_ENCODER) for slot in slots if is_encoder_slot(slot) and slot not in SLOTS]


def split_key(key: str) -> tuple[str, str]:
    """A parameter's slot and its name there. A column's name may hold a full stop."""
    slot, _, name = key.partition(".")
    found = None if slot in SLOTS or "[" in slot else re.fullmatch(rf"(.+{_ENCODER})\.(.+)", key)
    return (found[1], found[2]) if found else (slot, name)


def _key_as_read(key: Any) -> str:
    """In lower case, but for a column's name."""
    key = str(key).strip()
    return key if key.lower() not in _KEYS and is_encoder_slot(key) else key.lower()


@dataclass(frozen=True)
class RecipeConfig:
    """Nothing here is checked against the components yet. Parameters have keys like `learner.num_leaves`."""

    #: For each kind given, a name, an object, or "none".
    slots: Mapping[str, Any] = field(default_factory=dict)
    objective: str | None = None
    pinned: Mapping[str, Any] = field(default_factory=dict)
    search: Mapping[str, Any] = field(default_factory=dict)
    found: Mapping[str, Any] = field(default_factory=dict)
    experiment: str | None = None
    #: The columns that are named under each of `DIRECTIONS`.
    directions: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    @classmethod
    def read(cls, config: str | PathLike[str] | Mapping[str, Any] | None) -> "RecipeConfig":
        """From a recipe file, or from the mapping that it would hold."""
        if config is None:
            return cls()
        where = "The recipe" if isinstance(config, Mapping) else f"The recipe {config}"
        try:
            data = config if isinstance(config, Mapping) else load_yaml(Path(config).read_text("utf-8-sig"))
            check_extent(data)
        except (OSError, ValueError) as error:
            raise InputError(f"{where} cannot be read: {error}") from error
        if not isinstance(data, Mapping):
            raise InputError(f"{where} must be a YAML mapping with some of the keys {', '.join(_KEYS)}.")
        data = {_key_as_read(key): value for key, value in data.items() if value is not None}
        # Only format 2 had the key `encoding`, and a hand-written recipe may leave its format out.
        data = RECIPE.current({"format": 2 if "encoding" in data else RECIPE.number} | data, where)
        if "encoding" in data:
            raise InputError(
                f"{where} cannot have the key encoding; got {data['encoding']!r}. A file's character set is "
                "given with `encoding=`, and a column's encoder with a key such as category_encoder."
            )
        for key, value in data.items():
            if key not in _KEYS and not is_encoder_slot(key):
                raise InputError(
                    f"{where} has the unknown key {key!r}.{suggestion(key, _KEYS)} The keys are {', '.join(_KEYS)}."
                )
            if key in _SECTIONS and not isinstance(value, Mapping):
                raise InputError(f"{where}: {key} must map keys like ensembler.sensitivity to values.")
            if key in DIRECTIONS and not all(isinstance(name, str | int) for name in as_tuple(value)):
                raise InputError(f"{where}: {key} must be a list of column names; got {value!r}.")
            if key not in (*_SECTIONS, *DIRECTIONS) and not isinstance(value, str):
                raise InputError(
                    f"{where}: {key} must be a name; got {value!r}. Parameters go under `pinned`."
                )
        pinned, search, found = (data.get(section, {}) for section in _SECTIONS)
        slots = {kind: data[kind] for kind in data if kind in SLOTS or is_encoder_slot(kind)}
        return cls(slots, data.get("objective"), pinned, search, found, data.get("experiment")).directed(data)

    def directed(self, options: Mapping[str, Any]) -> "RecipeConfig":
        """With the `DIRECTIONS` among the options added. A column that they name loses its earlier direction."""
        given = {option: as_tuple(options.get(option)) for option in DIRECTIONS}
        named = {name for names in given.values() for name in names}
        kept = {
            option: tuple(n for n in self.directions.get(option, ()) if n not in named) for option in given
        }
        return replace(
            self, directions={option: both for option in given if (both := kept[option] + given[option])}
        )

    def overridden(
        self,
        slots: Mapping[str, Any],
        objective: str | None = None,
        pinned: Mapping[str, Any] | None = None,
        search: Mapping[str, Any] | None = None,
    ) -> "RecipeConfig":
        """With options laid over it. Another component in a slot takes the old one's parameters away."""
        try:
            check_extent([pinned, search])
        except InputError as error:
            raise InputError(f"A value in `pinned=` or `search=` cannot be used: {error}.") from None
        slots = {kind: given for kind, given in slots.items() if given is not None}
        changed = {
            kind for kind in slots.keys() & self.slots if _bare(slots[kind]) != _bare(self.slots[kind])
        }

        def kept(section: Mapping[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in section.items() if split_key(str(key))[0] not in changed}

        unpinned = {key: value for key, value in kept(self.pinned).items() if key not in (search or {})}
        return replace(
            self,
            slots={**self.slots, **slots},
            objective=objective or self.objective,
            pinned=unpinned | dict(pinned or {}),
            search=kept(self.search) | dict(search or {}),
            found=kept(self.found),
        )


def _bare(given: Any) -> Any:
    return given.rpartition(":")[2] if isinstance(given, str) else type(given)


def chosen_slots(source: Any, encoders: Any) -> dict[str, Any]:
    """The slots that are attributes of `source`, and those of `encoders`, a mapping from columns or their types."""
    if not isinstance(encoders or {}, Mapping) or not all(
        isinstance(key, str) and key for key in encoders or ()
    ):
        raise InputError(
            f"`encoders=` takes an encoder for a column's name, or for {', '.join(COLUMN_TYPES)}; got {encoders!r}."
        )
    named = {f"{key}{_ENCODER}": given for key, given in (encoders or {}).items()}
    return {kind: getattr(source, kind, None) for kind in SLOTS} | named
