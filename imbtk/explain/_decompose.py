"""Takes the nodes that follow a matrix apart, into trees, linear models and rising functions of them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imbtk.explain._parts import FeatureGroups, FourierPart, LinearPart, Part, Rescaled, SumPart, TreesPart
from imbtk.runtime.nodes import Chain, FourierTerms, Linear, Link, LogOdds, Sum, Trees


class NoExactForm(Exception):
    """The effects must be estimated by sampling."""


@dataclass
class Decomposition:
    groups: FeatureGroups
    #: The mean of each column of the matrix.
    means: np.ndarray
    #: The number of typical rows at each node of `trees`, end to end, if they were counted.
    counts: Any = ()
    trees: list[TreesPart] = field(default_factory=list)

    def decompose(self, node: Any) -> Part:
        match node:
            case Chain([first, *links]):
                return through_links(self.decompose(first), links)
            case Sum() if np.ndim(node.divisor) == 0:
                parts, weights = [*map(self.decompose, node.parts)], np.divide(node.weights, node.divisor)
                return SumPart(parts, weights.tolist(), node.offset / node.divisor)
            case Linear(weights, intercept) if weights.ndim == 1:
                return LinearPart(weights.astype(np.float64), float(intercept), self.means, self.groups)
            case FourierTerms():
                return FourierPart(node, self.means, self.groups)
            case Trees(keeps_fractions=True):
                return TreesPart(node, self.groups)
            case Trees():
                first = sum(len(part.node.column) for part in self.trees)
                self.trees.append(TreesPart(node, self.groups, self.counts[first : first + len(node.column)]))
                return self.trees[-1]
        raise NoExactForm


def through_links(part: Part, links: list[Any]) -> Part:
    if not all(isinstance(link, Link | LogOdds) for link in links):
        raise NoExactForm
    # Clipping only undoes rounding, which is no effect of a column.
    links = [link for link in links if getattr(link, "function", "") != "within_one"]
    return Rescaled(part, Chain(links)) if links else part
