"""The stage that adds derived columns: whole numbers as codes, ratios, differences, deviations and crosses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from imbtk.components.encoders._crossfit import crossfit_parts
from imbtk.components.encoders._derived import Derived, Inputs, crossfit_deviations, usual_values
from imbtk.components.encoders._pair_search import Search
from imbtk.components.encoders._target import TargetRateEncoder
from imbtk.core.errors import Note
from imbtk.data.schema import Columns
from imbtk.runtime.nodes import Difference, Encoded, Feature, Lookup, Shift


@dataclass(eq=False, repr=False)
class Pairs(BaseEstimator):
    """Typed columns in, and the same with more numbers out. `most` bounds the derived columns."""

    most: int
    random_state: Any = None
    #: Those of the user's columns, by their places. No column is made that could not keep them.
    directions: Any = None
    #: What `search` gave on other rows. Unless it is set, `fit_transform` searches.
    found = None

    def search(
        self, X: Columns, y: np.ndarray, groups: Any = None, time: Any = None, known: Any = None
    ) -> tuple[list[int], list[Derived]]:
        """The whole numbers that behave like categories, and the derived columns that help."""
        if X.sparse:
            return [], []
        search = Search(X, y == 1, groups, time, self.random_state, known, self.directions)
        return search.coded, search.pairs(self.most)

    def fit_transform(
        self, X: Columns, y: np.ndarray, groups: Any = None, time: Any = None, known: Any = None
    ) -> Columns:
        y, (self.coded_, found) = y == 1, self.found or self.search(X, y, groups, time, known)
        inputs = Inputs.of(X, self.coded_)
        alone = range(len(inputs.categories) - len(self.coded_), len(inputs.categories))
        self.codes_ = [Derived(crossed=(at,)) for at in alone] + [
            derived for derived in found if derived.crossed
        ]
        self.numbers_ = [derived for derived in found if not derived.crossed]
        self.usual_: list[Any] = []
        self.rates_, columns = None, []
        for derived in self.numbers_:
            values = derived.values(inputs)
            # A difference of two large numbers is often large itself.
            if derived.within is None:
                median = np.nan_to_num(pd.Series(values).median())
                self.usual_.append([np.zeros(1), np.array([median])])  # keys and values, as in models of 0.2
                columns.append(values - median)
            else:
                within, parts = (
                    inputs.category(derived.within),
                    crossfit_parts(y, groups, time, 10, self.random_state),
                )
                self.usual_.append(usual_values(values, within))
                columns.append(crossfit_deviations(values, within, parts))
        if self.codes_:
            self.rates_ = TargetRateEncoder(random_state=self.random_state)
            columns.append(
                self.rates_.fit_transform(
                    np.column_stack([d.values(inputs) for d in self.codes_]), y, groups, time, known
                )
            )
        self.node = self.to_node(X)
        return X.added(np.column_stack(columns)) if columns else X

    def to_node(self, X: Columns) -> Encoded | None:
        """Given the columns that it takes. None if nothing helps."""
        inputs, features = Inputs.of(X, self.coded_), list[Feature]()
        for derived, (keys, usual) in zip(self.numbers_, self.usual_, strict=True):
            if derived.within is None:
                features.append(Shift(derived.feature(inputs), float(usual[0])))
            else:
                lookup = Lookup(inputs.category_input(derived.within), keys, usual)
                features.append(Difference(derived.feature(inputs), lookup))
        if self.rates_ is not None:
            features += self.rates_.to_nodes([derived.feature(inputs) for derived in self.codes_])
        return Encoded(features, [], self._notes(inputs)) if features else None

    def _notes(self, inputs: Inputs) -> list[str]:
        names = [derived.name(inputs) for derived in (*self.codes_, *self.numbers_)]
        codes, pairs = names[: len(self.coded_)], names[len(self.coded_) :]
        shown = "; ".join(pairs[:6]) + (f"; and {len(pairs) - 6} more" if len(pairs) > 6 else "")
        as_codes = (
            f"The whole numbers in {', '.join(codes)} are used both as numbers and as categories, because their single "
            "values predict the label. To use a column only as a category, pass `categorical=`."
        )
        notes: list[str] = [Note("numbers-as-categories", as_codes)] * bool(codes)
        return notes + [Note("derived-columns", f"Added, because they help out of fold: {shown}.")] * bool(
            pairs
        )
