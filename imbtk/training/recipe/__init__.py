"""The recipe as data."""

from imbtk.training.recipe._config import ENCODER_SLOTS, SLOTS, RecipeConfig, chosen_slots
from imbtk.training.recipe._recipe import THRESHOLD, Recipe
from imbtk.training.recipe._resolve import default_splitter, resolve_recipe
