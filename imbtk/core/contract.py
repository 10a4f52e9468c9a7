"""What a component may declare about itself, as plain data (see docs/plugins.md)."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from imbtk.core.errors import InputError

CONTRACT_VERSION = 2
#: The kinds of component, each with the methods that it must have.
METHODS = {
    "sampler": ("fit_resample",),
    "splitter": ("split", "get_n_splits"),
    "extractor": ("fit", "transform"),
    "encoder": ("fit", "transform"),
    "learner": ("fit", "predict"),
    "ensembler": ("fit", "predict"),
}
KINDS = tuple(METHODS)
#: The types of column, each of which has an encoder.
COLUMN_TYPES = ("category", "text", "date", "number")
ABILITIES = frozenset({"missing", "sparse", "categories", "unscaled"})


@dataclass(frozen=True)
class Range:
    """The values that a study may give one parameter: `choices`, or `low` to `high`."""

    low: float = 0
    high: float = 0
    log: bool = False
    choices: tuple[Any, ...] = ()
    #: An ensembler's parameter is searched only over this learner.
    learner: str | None = None

    @classmethod
    def parse(cls, name: str, spec: Any) -> "Range":
        """Read `{"low": 1, "high": 9, "log": True}` or `{"choices": [...]}`."""
        keys = set(spec) - {"learner"} if isinstance(spec, Mapping) else set()
        if keys == {"choices"} and isinstance(spec["choices"], list | tuple) and spec["choices"]:
            return cls(choices=tuple(spec["choices"]), learner=spec.get("learner"))
        if keys - {"log"} == {"low", "high"} and all(
            type(spec[end]) in (int, float) for end in ("low", "high")
        ):
            if not spec["low"] <= spec["high"] or (spec.get("log") and spec["low"] <= 0):
                raise InputError(
                    f"The range of {name} needs low <= high, and low > 0 on a log scale; got {spec!r}."
                )
            return cls(**spec)
        raise InputError(
            f"The range of {name} must have numbers `low` and `high` (and may have `log`), "
            f"or a list of `choices`; got {spec!r}."
        )

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def __contains__(self, value: Any) -> bool:
        if self.choices:
            return value in self.choices
        return type(value) in ((int,) if self.whole else (int, float)) and self.low <= value <= self.high

    def nearest(self, value: Any) -> Any:
        """`value` if it is in the range, or else the closest that is."""
        if value in self:
            return value
        if self.choices:
            return self.choices[0]
        inside = min(max(value, self.low), self.high) if isinstance(value, int | float) else self.low
        return round(inside) if self.whole else inside

    def to_dict(self) -> dict[str, Any]:
        if self.choices:
            return {"choices": list(self.choices)}
        return {"low": self.low, "high": self.high} | ({"log": True} if self.log else {})


@dataclass(frozen=True)
class Declaration:
    """A component's declaration, checked. Every field is optional."""

    contract: int = CONTRACT_VERSION
    summary: str = ""
    #: Constructor arguments used unless the user gives others.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    search_space: Mapping[str, Range] = field(default_factory=dict)
    #: Some of ABILITIES. The recipe prepares X for whatever is not listed.
    accepts: frozenset[str] = frozenset()
    #: The extra of the component's distribution that installs what it needs.
    extra: str | None = None
    #: Modules that must be importable before it is used.
    requires: tuple[str, ...] = ()
    #: The one of COLUMN_TYPES that an encoder is for; any, unless given.
    encodes: str | None = None
    #: An ensembler's default learner, by name.
    learner: str | None = None
    #: Its `decision_function` is a vote in [-1, 1], and that is the recipe's score.
    votes: bool = False
    #: It keeps `n_jobs` threads busy by itself, so folds are fitted one after another.
    threads: bool = False
    #: Slots that must stay empty beside it, each with the reason.
    refuses: Mapping[str, str] = field(default_factory=dict)
    #: It is not fitted itself: selection turns it into other recipes, and checks its keys. Only `auto` does.
    selects: bool = False
    #: It joins the portfolio of the `auto` ensembler.
    portfolio: bool = False
    #: For a class of another library, the function that describes a fitted one as nodes, or its `module:name`.
    nodes: Any = None
    #: How it keeps the directions of `increasing=` and `decreasing=`. A learner names its parameter that takes -1, 0 or 1
    #: for each column, or a function (or its `module:name`) of the learner and that tuple, which gives the learner to fit.
    #: An ensembler does the same, or has True if its score never falls when a learner's probability rises. An encoder has
    #: True if it has nodes.
    monotone: Any = None
    #: An ensembler gets each column by itself: no pairs are made, categories are not encoded, and text is refused.
    by_column: bool = False
    #: An encoder learns nothing from rows, so it is run once for each distinct value.
    stateless: bool = False
    #: The function that says whether some values of a column are of the kind that an encoder reads, or its `module:name`.
    recognises: Any = None
    #: A splitter gets the table as a data frame, and not as a matrix.
    table: bool = False
    #: Strings that the checks use as a column of text, or such lists by the names of their columns.
    examples: Sequence[str] | Mapping[str, Sequence[str]] = ()

    def function(self, key: str) -> Callable[..., Any] | None:
        given = getattr(self, key)
        return pkgutil.resolve_name(given) if isinstance(given, str) else given

    @classmethod
    def parse(cls, data: Mapping[str, Any]) -> "Declaration":
        given = {key: value for key, value in data.items() if key != "class"}
        if given.get("contract", CONTRACT_VERSION) > CONTRACT_VERSION:
            raise InputError(
                f"It is written for contract {given['contract']}, and this imbtk has contract "
                f"{CONTRACT_VERSION}. Upgrade imbtk."
            )
        known = {item.name for item in fields(cls)}
        if unknown := set(given) - known:
            raise InputError(f"Its declaration has the unknown keys {sorted(unknown)}; use {sorted(known)}.")
        accepts = frozenset(given.pop("accepts", ()))
        if unknown := set(accepts - ABILITIES):
            raise InputError(f"It declares that it accepts {sorted(unknown)}; use {sorted(ABILITIES)}.")
        if given.get("encodes") not in (None, *COLUMN_TYPES):
            raise InputError(f"It declares that it encodes {given['encodes']!r}; use one of {COLUMN_TYPES}.")
        examples = given.get("examples", ())
        for texts in examples.values() if isinstance(examples, Mapping) else [examples]:
            if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
                raise InputError(f"Its `examples` must be a list of strings; got {texts!r}.")
        space = {name: Range.parse(name, spec) for name, spec in given.pop("search_space", {}).items()}
        return cls(accepts=accepts, search_space=space, requires=tuple(given.pop("requires", ())), **given)
