"""The functions with which a fitted component describes itself (see docs/plugins.md)."""

from imbtk.components.descriptions import (
    add,
    chain,
    date_part,
    describe,
    difference,
    linear,
    logistic,
    lookup,
    mean,
    select,
    tree,
)

__all__ = [
    "add",
    "chain",
    "date_part",
    "describe",
    "difference",
    "linear",
    "logistic",
    "lookup",
    "mean",
    "select",
    "tree",
]
