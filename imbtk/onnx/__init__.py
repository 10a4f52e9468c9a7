"""A model as one ONNX graph. It needs the extra `onnx`."""

from imbtk.onnx._check import check_file, run_file
from imbtk.onnx._convert import Converted, convert
