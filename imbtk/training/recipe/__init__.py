"""The recipe as data."""

from imbtk.training.recipe._config import (
    DIRECTIONS,
    ENCODER_SLOTS,
    SLOTS,
    RecipeConfig,
    chosen_slots,
    encoded_columns,
    is_encoder_slot,
)
from imbtk.training.recipe._directions import check_directions
from imbtk.training.recipe._recipe import RUNNER_UP_MEMBERS, RUNNERS_UP, THRESHOLD, Recipe
from imbtk.training.recipe._resolve import column_encoders, default_splitter, resolve_recipe, table_splitter
