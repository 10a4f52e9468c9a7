"""The stored formats and their migrations."""

from imbtk.storage._formats import DECISION, TRIAL, UNLOGGED
from imbtk.storage._model_file import MODEL_FORMAT, environment, probe_rows, read_model, write_model
from imbtk.storage._objects import Packer, Unpacker
from imbtk.storage._plain import NOT_IN_JSON, OPTIONAL, plain
