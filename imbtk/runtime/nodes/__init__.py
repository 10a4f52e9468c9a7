"""A fitted model as plain data. Calling a node scores with it; `explain`, `onnx` and storage interpret it."""

from imbtk.runtime.nodes._base import KINDS, Node
from imbtk.runtime.nodes._columns import (
    CROSS_SPREAD,
    LOG_STEPS,
    Cross,
    DatePart,
    Difference,
    Feature,
    Input,
    Logarithm,
    Lookup,
    Milliseconds,
    Quantile,
    Shift,
    look_up,
)
from imbtk.runtime.nodes._encoded import (
    Encoded,
    InputValues,
    KnownOutputs,
    OpaqueEncoder,
    as_features,
    encoder_frame,
)
from imbtk.runtime.nodes._levels import MAX_ONE_HOT
from imbtk.runtime.nodes._ngrams import learn_vocabulary
from imbtk.runtime.nodes._one_row import row_scorer
from imbtk.runtime.nodes._preprocessor import MatrixPreprocessor
from imbtk.runtime.nodes._scores import (
    FourierTerms,
    Linear,
    Link,
    LogOdds,
    Opaque,
    Select,
    positive_probability,
)
from imbtk.runtime.nodes._structure import (
    Blend,
    Chain,
    Stack,
    Sum,
    calibrated,
    chain,
    in_blocks,
    matrix_features,
    mean,
)
from imbtk.runtime.nodes._text import TextScore, text_sizes
from imbtk.runtime.nodes._trees import Trees
