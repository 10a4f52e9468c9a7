"""How imbtk compiles with Numba, and the kernel that scores with trees. It is imported on first use."""

from imbtk.core.compiler import LARGEST, as_float32, compiled, inner
from imbtk.runtime.kernels._lanes import (
    LANES,
    add,
    aligned_zeros,
    as_doubles,
    copy,
    filled,
    load,
    prefetch,
    store,
    where,
)
from imbtk.runtime.kernels._walk import (
    BITS,
    BLOCK,
    WORDS,
    add_leaves_by_blocks,
    add_leaves_by_rows,
    number_groups,
)
