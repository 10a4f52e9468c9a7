"""Follows the directions of the user's columns into the features that are made from them."""

from collections.abc import Mapping

from imbtk.runtime.nodes import Difference, Feature, Input, Logarithm, Milliseconds, Quantile, Shift


def direction_of(feature: Feature, directions: Mapping[int, int]) -> int | None:
    """The direction that a model must keep in this feature, given those of the user's columns by their places.

    It is 0 for a feature that none of those columns enters. It is None if no direction would do, as for the month of a
    date, or the difference of two columns that both increase the probability. A model cannot use such a feature.
    """
    match feature:
        case Input():
            return directions.get(feature.place, 0)
        case Shift() | Logarithm() | Quantile() | Milliseconds():
            return direction_of(feature.of, directions)
        case Difference():
            first, second = direction_of(feature.first, directions), direction_of(feature.second, directions)
            return None if first is None or second is None or first * second > 0 else first or -second
    return 0 if directions.keys().isdisjoint(feature.parents) else None
