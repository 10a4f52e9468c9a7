"""The stored formats and their migrations."""

from imbtk.runtime.storage._formats import CONTENDER, DECISION, MODEL, RECIPE, TRIAL, UNLOGGED
from imbtk.runtime.storage._model_file import (
    environment,
    load_folder,
    no_model,
    read_model,
    unpickle_model,
    write_model,
)
from imbtk.runtime.storage._objects import Packer, Unpacker
from imbtk.runtime.storage._plain import NOT_IN_JSON, NOT_STORED, OPTIONAL, plain
from imbtk.runtime.storage._schema import describe_schema
from imbtk.runtime.storage._yaml import check_extent, dump_recipe, load_yaml
