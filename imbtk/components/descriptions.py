"""The functions of `imbtk.nodes`. They are public, and the classes that they give are not."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imbtk.components import base
from imbtk.runtime import nodes
from imbtk.runtime.nodes import Feature, Node

_DATE_PARTS = ("month", "day", "weekday", "hour")


def tree(
    *,
    column: ArrayLike,
    threshold: ArrayLike,
    left: ArrayLike,
    right: ArrayLike,
    value: ArrayLike,
    n_rows: ArrayLike,
    missing_left: ArrayLike | None = None,
) -> Node:
    """One decision tree, which gives the value of the leaf that a row reaches.

    Parameters
    ----------
    column, threshold : array
        For each node: a row goes left if its value in that column of X is at most the threshold.
    left, right : array
        The positions of each node's children, or -1 in a leaf. The root is at 0, and children come after their parent.
    value : array
        The value of each leaf. Those of other nodes are ignored.
    n_rows : array
        The number or the weight of the training rows that reach each node. Reasons use it.
    missing_left : array, optional
        Whether a missing value goes left. Unless this is given, it goes right.

    Examples
    --------
    >>> import numpy as np
    >>> from imbtk import nodes
    >>> stump = nodes.tree(column=[0, 0, 0], threshold=[2.5, 0, 0], left=[1, -1, -1], right=[2, -1, -1],
    ...                    value=[0, 0.1, 0.8], n_rows=[10, 7, 3])
    >>> stump(np.array([[2.0], [3.0]])).tolist()
    [0.1, 0.8]
    """
    first, second, sizes = np.asarray(left, np.intp), np.asarray(right, np.intp), np.asarray(n_rows, float)
    own, is_split = np.arange(len(first)), first >= 0
    missing = np.zeros(len(own), bool) if missing_left is None else missing_left
    if len({np.shape(each) for each in (column, threshold, first, second, value, sizes, missing)}) > 1:
        raise ValueError("A tree's arrays must have one entry for each of its nodes.")
    return nodes.Trees(
        np.array([len(own)]),
        np.where(is_split, np.asarray(column, np.intp), -1),
        np.asarray(threshold, float),
        np.asarray(missing),
        np.where(is_split, first - own, 0),
        np.where(is_split, second - own, 0),
        np.asarray(value, float),
        np.divide(sizes[first], sizes, out=np.full(len(own), 0.5), where=is_split & (sizes > 0)),
    )


def linear(weights: ArrayLike, intercept: ArrayLike = 0.0) -> Node:
    """A linear function, ``X @ weights + intercept``.

    Parameters
    ----------
    weights : array
        A vector gives a score. A matrix of shape (columns of X, features) gives an extractor's features.
    intercept : float or array
        The constant that is added, or one for each feature.
    """
    return nodes.Linear(np.asarray(weights, float), np.asarray(intercept, float)[()])


def select(columns: ArrayLike) -> Node:
    """Some columns of X.

    Parameters
    ----------
    columns : array
        Their positions.
    """
    return nodes.Select(np.asarray(columns, np.intp))


def logistic() -> Node:
    """The logistic function, which turns log-odds into a probability."""
    return nodes.Link("logistic")


def chain(*steps: Node) -> Node:
    """Several nodes in a row, each of which takes the output of the one before it.

    Parameters
    ----------
    *steps : nodes
        The nodes, in the order in which they are applied.
    """
    return nodes.chain(*steps)


def add(parts: Sequence[Node], weights: ArrayLike | None = None, offset: float = 0.0) -> Node:
    """The weighted sum of several scores, plus an offset.

    Parameters
    ----------
    parts : list of nodes
        The scores to combine.
    weights : array, optional
        One weight for each part. The default is 1 for each.
    offset : float
        A constant that is added to the sum.
    """
    factors = np.ones(len(parts)) if weights is None else np.asarray(weights, float)
    return nodes.mean(parts, factors).replaced(offset=float(offset))


def mean(parts: Sequence[Node]) -> Node:
    """The mean of several scores.

    Parameters
    ----------
    parts : list of nodes
        The scores to combine.
    """
    return nodes.mean(parts)


def describe(member: Any) -> Node:
    """The probability of the positive class that a fitted classifier gives, for an ensembler's members.

    Parameters
    ----------
    member : classifier
        If it cannot describe itself, the node calls it.
    """
    return base.describe(member)


def lookup(column: Feature, values: Mapping[Any, ArrayLike], default: ArrayLike) -> Feature:
    """For an encoder: a number, or a row of numbers, for each value of a column.

    Parameters
    ----------
    column : node
        One of the inputs that `to_nodes` gets.
    values : dict
        The numbers for each value, keyed as the encoder gets it. The key None stands for a missing value.
    default : float or array
        The numbers for any other value.
    """
    known = {key: row for key, row in values.items() if key is not None and key == key}
    if (categories := getattr(column, "categories", None)) is not None:
        known = {code: known[name] for code, name in enumerate(categories) if name in known}
    keys = sorted(known)
    table = np.array([values.get(None, default), *(known[key] for key in keys), default], float)
    return nodes.Lookup(column, np.array([-np.inf, *keys], float), table)


def difference(first: Feature, second: Feature | float) -> Feature:
    """For an encoder of numbers: one input or feature minus another, or minus a constant.

    Parameters
    ----------
    first : node
        The value to subtract from.
    second : node or float
        The value to subtract.
    """
    return (
        nodes.Difference(first, second) if isinstance(second, Feature) else nodes.Shift(first, float(second))
    )


def date_part(column: Feature, part: str) -> Feature:
    """For an encoder of dates: one part of a date.

    Parameters
    ----------
    column : node
        One of the inputs that `to_nodes` gets.
    part : {"month", "day", "weekday", "hour"}
        The part to take.
    """
    if part not in _DATE_PARTS:
        raise ValueError(f"The part must be one of {', '.join(_DATE_PARTS)}; got {part!r}.")
    return nodes.DatePart(column, part)
