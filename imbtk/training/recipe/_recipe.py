"""A recipe whose components are found and whose parameters are checked."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from imbtk.core.contract import ABILITIES, Declaration, Range
from imbtk.core.errors import Note
from imbtk.core.registry import Component
from imbtk.metrics import Objective
from imbtk.runtime.storage import RECIPE, plain
from imbtk.training.recipe._config import ENCODER_SLOTS, SLOTS, RecipeConfig, is_encoder_slot, split_key

THRESHOLD = "threshold"
#: Not a parameter of the extractor: it hands the extractor to the ensembler, which fits one for each member.
PER_MEMBER = "extractor.per_member"
#: Not a parameter of the ensembler: further settings, each of which adds so many members to the ensemble.
RUNNERS_UP, RUNNER_UP_MEMBERS = "ensembler.runners_up", 3
#: Parameters that the recipe fills itself.
WIRING = ("estimator", "extractor", "n_jobs")
#: The most columns that are made of pairs. With 0 there is no search, and whole numbers are never taken for codes.
PAIRS, _N_PAIRS = "pairs", 32
#: Parameters that refer to columns by position, as LightGBM (with its aliases), XGBoost and scikit-learn name them.
_BY_POSITION = re.compile(
    r"monotone_constraints?|monotonic_cst|mc|interaction_(constraints|cst)|cat(egorical)?_(features?|column)"
    r"|feature_(contrib?|penalty|weights|types)|fc|fp|max_bin_by_feature|cegb_penalty_feature_(lazy|coupled)"
)


@dataclass(frozen=True)
class Directions:
    """The columns with which the probability may only rise, or only fall."""

    #: Their names, under "increasing" and "decreasing".
    named: Mapping[str, list[str]] = field(default_factory=dict)
    #: 1 or -1 for each such input of the model, by its place. That includes the history columns which rise with one.
    by_place: Mapping[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Slot:
    component: Component
    #: The object that the user gave in place of a name.
    prototype: Any = None

    def defaults(self) -> dict[str, Any]:
        params = self.component.default_params()
        given = (name for name in params if hasattr(self.prototype, name))
        return params | {name: getattr(self.prototype, name) for name in given}

    def build(self, params: Mapping[str, Any], supplied: Mapping[str, Any]) -> Any:
        """A fresh object. `supplied` fills those of its parameters that exist; a seed only where none is set."""
        defaults = self.defaults()
        always = ("n_jobs", "categorical_features")
        unset = {name for name in supplied.keys() & defaults if defaults[name] is None or name in always}
        if not {**defaults, **params}.get("shuffle", True) and self.component.kind == "splitter":
            unset.discard("random_state")  # scikit-learn refuses a seed for folds in order
        # Copied, since a value may be an estimator; and a recipe file has lists where tuples were.
        params = {name: supplied[name] for name in unset} | {
            name: tuple(value)
            if isinstance(value, list) and isinstance(defaults.get(name), tuple)
            else clone(value, safe=False)
            for name, value in params.items()
        }
        if self.prototype is None:
            return self.component.create(**params)
        if hasattr(self.prototype, "set_params"):
            return clone(self.prototype).set_params(**params)
        splitter = copy.deepcopy(self.prototype)
        vars(splitter).update(params)
        return splitter


@dataclass(frozen=True)
class Recipe:
    """One component for each filled slot, with parameters under keys like `learner.num_leaves`."""

    slots: Mapping[str, Slot]
    objective: Objective
    pinned: Mapping[str, Any] = field(default_factory=dict)
    #: Ranges that the user gave, beside or in place of the declared ones.
    search: Mapping[str, Range] = field(default_factory=dict)
    found: Mapping[str, Any] = field(default_factory=dict)
    #: Choices made for the user, to be shown.
    notes: tuple[Note, ...] = ()
    #: For which of its task's problems it is fitted. With None, its learner takes all classes at once.
    problem: int | None = 0
    directions: Directions = field(default_factory=Directions)

    @property
    def declaration(self) -> Declaration:
        """The ensembler's."""
        return self.slots["ensembler"].component.declaration

    @property
    def scale(self) -> str:
        """What its score is, as `Calibration` names it."""
        return "vote" if self.declaration.votes else "probability"

    @property
    def n_pairs(self) -> int:
        # An extractor makes its own features, and may rely on the number of columns, as with images.
        as_given = "extractor" in self.slots or self.declaration.by_column or self.by_position()
        return self.pinned.get(PAIRS, 0 if as_given else _N_PAIRS)

    def by_position(self) -> list[str]:
        """The keys of the parameters that the user has set, and that refer to columns by their position."""
        given = {
            f"{kind}.{name}": value
            for kind, slot in self.slots.items()
            if hasattr(slot.prototype, "get_params")
            for name, value in slot.prototype.get_params().items()
        } | {**self.found, **self.search, **self.pinned}
        return [
            key
            for key, value in given.items()
            if _BY_POSITION.fullmatch(re.split(r"\.|__", str(key))[-1])
            and key.startswith(("learner.", "ensembler.", "sampler."))
            and not (value is None or (isinstance(value, str) and not re.search(r"\d", value)))
        ]

    def constrained(self, kind: str, component: Any, directions: tuple[int, ...]) -> Any:
        """The component of that slot, with a direction for each column of its matrix."""
        declaration = self.slots[kind].component.declaration
        if isinstance(declaration.monotone, str) and ":" not in declaration.monotone:
            return component.set_params(**{declaration.monotone: directions})
        return declaration.function("monotone")(component, directions)  # type: ignore[misc]

    def with_same_encoders(self, recipe_config: RecipeConfig) -> RecipeConfig:
        """`recipe_config`, with the columns encoded as here."""

        def own(section: Mapping[str, Any]) -> dict[str, Any]:
            return {
                k: v
                for k, v in section.items()
                if k == PAIRS or is_encoder_slot(k) or is_encoder_slot(split_key(k)[0])
            }

        slots = {
            k: slot.component.qualified_name if slot.prototype is None else slot.prototype
            for k, slot in own(self.slots).items()
        }
        search = {key: values.to_dict() for key, values in own(self.search).items()}
        return recipe_config.overridden(slots, None, own(self.pinned), search)

    @property
    def per_member(self) -> bool:
        return bool(self.pinned.get(PER_MEMBER))

    @property
    def label(self) -> str:
        """Such as `smote + single(lightgbm)`."""
        name = {kind: slot.component.name for kind, slot in self.slots.items()}
        model = name["ensembler"] + (f"({name['learner']})" if "learner" in name else "")
        return " + ".join([*(name[kind] for kind in ("extractor", "sampler") if kind in name), model])

    def accepts(self, *kinds: str) -> frozenset[str]:
        """What all the components in these slots accept."""
        # XGBoost takes the zeros of a sparse matrix for missing values, which have no place in a column's order.
        return (ABILITIES - {"sparse"} if self.directions.by_place else ABILITIES).intersection(
            *(self.slots[kind].component.declaration.accepts for kind in kinds if kind in self.slots)
        )

    def keys(self) -> list[str]:
        """Every parameter that can be pinned or searched."""
        own = [
            f"{k}.{name}" for k, slot in self.slots.items() for name in slot.defaults() if name not in WIRING
        ]
        own += [PER_MEMBER] * ("extractor" in self.slots) + [RUNNERS_UP] * self.fits_some_members
        return [*own, THRESHOLD, PAIRS]

    @property
    def fits_some_members(self) -> bool:
        """Whether its ensembler can be asked to fit only a few of its members."""
        return has_fit_parameter(self.slots["ensembler"].component.cls, "n_members")

    def member_keys(self) -> list[str]:
        """The parameters in which members may differ. There are none if the user has set the number of members."""
        if "ensembler.n_estimators" in self.pinned:
            return []
        return [key for key in self.space() if split_key(key)[0] in ("ensembler", "learner")]

    def runners_up(self, params: Mapping[str, Any]) -> list[dict[str, Any]]:
        """For each runner-up, `params` with its own settings in their place."""
        keys, listed = self.member_keys(), {**params, **self.pinned}.get(RUNNERS_UP) or ()
        return [{**params, **{key: own[key] for key in keys if key in own}} for own in listed if keys]

    def space(self) -> dict[str, Range]:
        """What the study varies between fits: everything with a range that is not pinned, but the threshold."""
        learner = self.slots["learner"].component.name if "learner" in self.slots else None
        declared = {
            f"{kind}.{name}": values
            for kind, slot in self.slots.items()
            for name, values in slot.component.declaration.search_space.items()
            # Trials are compared on the same folds, so a splitter is never tuned.
            if kind != "splitter" and values.learner in (None, learner)
        }
        ranges = declared | dict(self.search)
        return {key: values for key, values in ranges.items() if key not in self.pinned and key != THRESHOLD}

    def threshold_range(self) -> tuple[float, float]:
        if THRESHOLD in self.pinned:
            return self.pinned[THRESHOLD], self.pinned[THRESHOLD]
        if THRESHOLD in self.search:
            return self.search[THRESHOLD].low, self.search[THRESHOLD].high
        return -np.inf, np.inf

    @property
    def threshold_is_free(self) -> bool:
        low, high = self.threshold_range()
        return low <= (-1 if self.scale == "vote" else 0) and high >= 1

    def start(self) -> dict[str, Any]:
        """The first trial: what an earlier study found, or else the defaults, inside the user's ranges."""
        start = {
            key: value for key, value in self.found.items() if key != THRESHOLD and key not in self.pinned
        }
        for key, values in self.space().items():
            kind, name = split_key(key)
            value = start.get(key, self.slots[kind].defaults().get(name))
            start[key] = values.nearest(value) if key in self.search else value
        return start

    def build(self, kind: str, params: Mapping[str, Any], **supplied: Any) -> Any:
        """The component of one slot, with the pinned parameters and those of a trial."""
        own = {
            key.removeprefix(f"{kind}."): value
            for key, value in {**params, **self.pinned}.items()
            if key.startswith(f"{kind}.") and key not in (PER_MEMBER, RUNNERS_UP)
        }
        return self.slots[kind].build(own, supplied)

    def components(self) -> list[dict[str, str]]:
        names = "kind", "name", "distribution", "version"
        return [{name: getattr(slot.component, name) for name in names} for slot in self.slots.values()]

    def to_dict(self) -> dict[str, Any]:
        """The content of a recipe file."""
        # A declared range that leaves out the default stays implicit, or a rerun would start elsewhere.
        start = self.start()
        ranges = {key: values for key, values in self.space().items() if start[key] in values}
        if THRESHOLD not in self.pinned:
            ranges[THRESHOLD] = self.search.get(THRESHOLD, Range(-1.0, 1.0))
        names = {
            kind: self.slots[kind].component.qualified_name if kind in self.slots else None
            for kind in (*SLOTS, *self.slots)
            if kind in self.slots or kind not in ENCODER_SLOTS
        }
        search = {key: values.to_dict() for key, values in ranges.items()}
        content = {
            "objective": self.objective.text,
            **names,
            **self.directions.named,
            "pinned": self.pinned,
            "search": search,
            "found": self.found,
        }
        return RECIPE.stamped(plain(content, finite=False))
