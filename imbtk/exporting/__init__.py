"""A model as one ONNX graph. It needs the extra `onnx`."""

from imbtk.exporting._check import check_file
from imbtk.exporting._convert import Converted, convert
