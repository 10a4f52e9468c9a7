"""The stored formats and their migrations."""

from imbtk.storage._formats import CONTENDER, DECISION, MODEL, RECIPE, TRIAL, UNLOGGED
from imbtk.storage._model_file import environment, read_model, write_model
from imbtk.storage._objects import Packer, Unpacker
from imbtk.storage._plain import NOT_IN_JSON, NOT_STORED, OPTIONAL, plain
from imbtk.storage._schema import describe_schema
from imbtk.storage._yaml import check_extent, dump_recipe, load_yaml
