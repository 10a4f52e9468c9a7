"""Which recipes `compare` runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from imbtk.comparison._leaderboard import LeaderboardRow
from imbtk.core.errors import InputError
from imbtk.core.registry import find
from imbtk.data.schema import ENCODING, Labelled, Rows
from imbtk.metrics import Objective
from imbtk.training.out_of_core import refusal
from imbtk.training.recipe import Recipe, RecipeConfig, is_encoder_slot, resolve_recipe
from imbtk.training.tuning import Budget

_DEFAULTS = (
    {"ensembler": "imbtk:bagging_rusboost"},
    {"ensembler": "imbtk:self_paced"},
    {"ensembler": "imbtk:under_bagging"},
    {"ensembler": "imbtk:single", "learner": "imbtk:lightgbm"},
    {"ensembler": "imbtk:single", "learner": "imbtk:lightgbm", "sampler": "imbtk:smote"},
    {"ensembler": "imbtk:single", "learner": "imbtk:extra_trees"},
    {"ensembler": "imbtk:single", "learner": "imbtk:logistic"},
)
UNTUNED = Budget(n_trials=0)
#: With more values than this in a row, LightGBM's 255 bins would make the baseline take most of a run's time.
_WIDE = 300


@dataclass(frozen=True)
class Rules:
    """What is compared, and on which folds. They are the same for every table."""

    #: The user's options, which override each recipe where they apply.
    asked: RecipeConfig
    #: The recipe files, by name.
    configs: Sequence[tuple[str, RecipeConfig]]
    vary: Mapping[str, Sequence[Any]]
    default_objective: str
    control: bool
    outer_folds: int
    repeats: int
    #: By which release's rules the rows are read and split.
    encoding: int = ENCODING

    def __post_init__(self) -> None:
        for kind, choices in self.vary.items():
            if kind not in ("ensembler", "learner", "sampler", "extractor") or not choices:
                raise InputError(
                    f"`vary=` takes ensembler, learner, sampler or extractor, with names; got {kind!r}."
                )
            for choice in choices:
                if isinstance(choice, str) and choice.lower() != "none":
                    find(kind, choice)  # a misspelt name is bad input, not a recipe that failed

    @property
    def objective(self) -> Objective:
        objectives = {self.asked.objective or s.objective or self.default_objective for _, s in self._bases}
        if len(objectives) > 1:
            raise InputError(
                f"The recipes have different objectives, {sorted(objectives)}. Choose one with `objective=`."
            )
        return Objective.parse(objectives.pop())

    def candidates(self, data: Labelled | None) -> list[LeaderboardRow]:
        """The recipes to compare, apart from the baseline."""
        entries: dict[str, LeaderboardRow] = {}
        asked, unused = self.asked, {*self.asked.pinned, *self.asked.search}
        for prefix, config in self._configs():
            try:
                keys = resolve_recipe(config, data).keys()
                pinned = {key: value for key, value in asked.pinned.items() if key in keys}
                search = {key: value for key, value in asked.search.items() if key in keys}
                unused -= {*pinned, *search}
                recipe = resolve_recipe(config.overridden({}, None, pinned, search), data)
                entry = LeaderboardRow(prefix + recipe.label, recipe=recipe)
            except InputError as error:
                if len(self.configs) == 1 and not self.vary:
                    raise
                entry = LeaderboardRow(prefix + _label(config), error=str(error))
            twin = entries.get(entry.name)
            if twin is None or twin.recipe != entry.recipe:
                name = entry.name if twin is None else f"{entry.name} #{len(entries) + 1}"
                entries[name] = replace(entry, name=name)
        if not any(entry.recipe for entry in entries.values()):
            raise InputError(next(iter(entries.values())).error)
        if unused:
            raise InputError(f"None of the compared recipes has the parameter {sorted(unused)[0]!r}.")
        return list(entries.values())

    def refusal(self) -> str | None:
        """Say why the comparison cannot run out of core, if so. A default recipe that cannot is just left out."""
        entries = self.candidates(None)
        reasons = [reason for entry in entries if entry.recipe and (reason := refusal(entry.recipe))]
        named = self.configs or self.vary or "sampler" in self.asked.slots
        return reasons[0] if reasons and (named or len(reasons) == len(entries)) else None

    @property
    def recipe_configs(self) -> list[RecipeConfig]:
        return [config.overridden({}, pinned=self.asked.pinned) for _, config in self._configs()]

    @property
    def _bases(self) -> Sequence[tuple[str, RecipeConfig]]:
        return self.configs or [("", RecipeConfig())]

    def _configs(self) -> Iterator[tuple[str, RecipeConfig]]:
        """Each recipe, and what its name begins with."""
        slots, objective = self.asked.slots, self.objective.text
        if self.configs or self.vary:
            bases = [(name and f"{name}: ", config.overridden(slots)) for name, config in self._bases]
        else:
            shared = {kind: slots[kind] for kind in slots if kind == "splitter" or is_encoder_slot(kind)}
            own = [slots] if slots != shared else []
            bases = [("", RecipeConfig({**chosen, **shared})) for chosen in (*own, *_DEFAULTS)]
        for (prefix, base), choices in product(bases, product(*self.vary.values())):
            varied = dict(zip(self.vary, choices, strict=True))
            if "sampler" in varied and "ensembler" not in {**base.slots, **varied}:
                varied["ensembler"] = "imbtk:single"  # also for `none`, so that only the sampler differs
            yield prefix, base.overridden(varied, objective).directed(self.asked.directions)


def _label(config: RecipeConfig) -> str:
    """Name a recipe that does not suit a table. If it suits another table, it has the same name on both."""
    try:
        return resolve_recipe(config).label
    except InputError:
        return " ".join(f"{kind}={given}" for kind, given in config.slots.items())


def baseline_recipe(recipe: Recipe, rows: Rows) -> Recipe:
    """Plain LightGBM, with the same encoders, folds and objective."""
    pinned = {"learner.max_bin": 31} if rows.X.row_cells > _WIDE else {}
    slots = {"ensembler": "imbtk:single", "learner": "imbtk:lightgbm"}
    plain = resolve_recipe(recipe.with_same_encoders(RecipeConfig(slots, pinned=pinned)))
    of_splitter = {key: value for key, value in recipe.pinned.items() if key.startswith("splitter.")}
    return replace(
        plain,
        slots={**plain.slots, "splitter": recipe.slots["splitter"]},
        objective=recipe.objective,
        directions=recipe.directions,
        pinned={**plain.pinned, **of_splitter},
    )
