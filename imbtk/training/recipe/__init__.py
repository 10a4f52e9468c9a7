"""The recipe as data."""

from imbtk.training.recipe._recipe import THRESHOLD, Recipe
from imbtk.training.recipe._resolve import default_splitter, resolve_recipe
from imbtk.training.recipe._spec import ENCODER_SLOTS, SLOTS, Spec, chosen_slots
