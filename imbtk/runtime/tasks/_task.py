"""What a task must know. A row's `y` numbers its class, and so does a decision."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.schema import Labels, Rows
from imbtk.metrics import Objective, Scored, Swaps
from imbtk.runtime.nodes import Chain, Link, LogOdds, chain

#: Begins the key of what was found for one of many classes, as in `class[LABEL].learner.num_leaves`.
OF_CLASS = "class["


@dataclass(kw_only=True)
class Decision:
    """How scores become probabilities and labels. Two classes have a threshold, and many have offsets."""

    calibration: Any
    #: What is kept of the out-of-fold scores: a `Ranking`, or a confusion matrix.
    out_of_fold: Any = field(repr=False)
    threshold: Any = None
    offsets: Any = None
    #: The times and entities of the highest out-of-fold rows, which set the threshold for a budget.
    timeline: Any = field(default=None, repr=False)


class Problem(NamedTuple):
    """Two classes, as components see them."""

    rows: Rows
    labels: Labels
    #: Begins the keys of the parameters that were found for it.
    prefix: str = ""


@dataclass(frozen=True)
class Task(ABC):
    labels: Labels

    #: "two classes" or "many classes".
    name: ClassVar[str]
    default_objective: ClassVar[str]
    #: Its metrics, and one of them to show in an example.
    metrics: ClassVar[Sequence[str]]
    example_metric: ClassVar[str]
    #: A template for the sizes of the two classes of `as_binary`.
    positives_in_words: ClassVar[str]
    scored_type: ClassVar[type[Scored]]
    swaps: ClassVar[Swaps]
    #: From calibrated log-odds to probabilities.
    link: ClassVar[str]
    #: What it cannot do, each with the message that refuses it.
    unsupported: ClassVar[Mapping[str, str]] = {}

    def require(self, feature: str, what: str = "") -> None:
        """Refuse a feature that this task lacks. `what` is how the user asked for it."""
        if feature in self.unsupported:
            raise InputError(self.unsupported[feature].format(what=what, n_classes=len(self.names)))

    @classmethod  # noqa: B027
    def check_objective(cls, objective: Objective) -> None:
        """Refuse an objective that has no meaning for this task."""

    @cached_property
    def names(self) -> list[Any]:
        """The label of each class, by its number."""
        return self.labels.decode(np.arange(len(set(self.labels.codes(True).values())))).tolist()

    def probability_node(self, decision: Decision) -> Chain:
        """From scores to calibrated probabilities."""
        return chain(LogOdds(decision.calibration), Link(self.link))

    # Deciding

    @property
    @abstractmethod
    def outputs(self) -> list[str]:
        """The columns of `predict_frame`."""

    @abstractmethod
    def answers(self, score: Any, probability: Any, chosen: Any) -> list[Any]:
        """The `outputs` that follow the prediction, for many rows or for one."""

    @abstractmethod
    def decide(self, decision: Decision, score: Any, probability: Any) -> Any:
        """Each row's class."""

    @abstractmethod
    def by_class(self, probability: np.ndarray) -> np.ndarray:
        """The probabilities with a column for each class, in the order of the classes' numbers."""

    @abstractmethod
    def usual_class(self, decision: Decision) -> int:
        """The class that is not flagged. A row that is predicted as any other counts as flagged."""

    @abstractmethod
    def urgency(self, decision: Decision, frame: Any) -> Any:
        """What ranks the rows of a `predict_frame` on a worklist, the highest first."""

    def as_binary(self, decision: Decision, scored: Scored) -> Scored:
        """The scored rows as positive or not, and as flagged or not."""
        return scored

    def binary_probability(self, decision: Decision, score: np.ndarray) -> np.ndarray:
        """The probability that goes with a score of `as_binary`."""
        return decision.calibration.probability(score)

    # Fitting

    @abstractmethod
    def problems(self, rows: Rows) -> list[Problem]:
        """The two-class problems, for each of which the recipe is fitted once."""

    def one_problem(self, rows: Rows) -> Problem:
        """One two-class problem, for the checks that need just a rare and a common class."""
        return Problem(rows, self.labels)

    def can_learn(self, y: np.ndarray) -> bool:
        """Whether a problem's classifier is fitted on these labels. If not, it gives every row the lowest score."""
        return True

    def problem_objective(self, objective: Objective) -> Objective:
        """What each problem's study maximises."""
        return objective

    @abstractmethod
    def portfolio(self, n_rows: int, n_columns: int) -> tuple[Mapping[str, Mapping[str, Any]], list[str]]:
        """The members that `auto` knows, and those that it fits on so many rows, in order."""

    def sparse_portfolio(
        self, n_rows: int, n_columns: int
    ) -> tuple[Mapping[str, Mapping[str, Any]], list[str]]:
        """The same, where an encoder gives many sparse columns. `n_columns` counts those."""
        return self.portfolio(n_rows, n_columns)

    @abstractmethod
    def member(self, scorers: Sequence[Any], calibrations: Sequence[Any]) -> Chain:
        """What a blend adds up of one recipe, from its scorer and its calibration for each problem."""

    @abstractmethod
    def blend_weights(self, outputs: np.ndarray, tested: Rows, favoured: Sequence[bool]) -> np.ndarray:
        """Weigh the members by their out-of-fold outputs. The fit starts from the best one if that is `favoured`."""

    def after_blend(self) -> list[Link]:
        """From a blend's weighted sum to its score."""
        return []

    @abstractmethod
    def fit_decision(
        self, objective: Objective, tested: Rows, score: np.ndarray, scale: str, bounds: tuple[float, float]
    ) -> tuple[Decision, Scored, list[Note], list[Note]]:
        """Fit the calibration and the decision rule. Also return the rows as they are then decided, notes and warnings."""

    # Splitting

    @abstractmethod
    def check_class_sizes(
        self, rows: Rows, unit: np.ndarray, n_splits: int, by_group: bool, option: Callable[[int], str]
    ) -> None:
        """Refuse a class that is too small for the folds. `option` is how the user changes their number."""

    @abstractmethod
    def labels_to_split(self, y: np.ndarray, unit: np.ndarray, takes_many: bool) -> np.ndarray:
        """A label for each set of copies. `takes_many` says whether the splitter can stratify any labels."""

    def absent_class(self, y: np.ndarray, learned_from: bool = False) -> list[Any]:
        """The label of a class that these rows need and lack, or nothing."""
        counts = np.bincount(y, minlength=len(self.names))
        return [self.names[code] for code in np.flatnonzero(counts == 0)[::-1][:1]]

    def size_warnings(self, rows: Rows) -> list[Note]:
        return []

    # Measuring

    @abstractmethod
    def evaluate(self, kind: str, scored: Scored, objective: Objective, class_variance: float = 1.0) -> Any:
        """All metrics, with their intervals."""

    @abstractmethod
    def lift(self, scored: Scored, metrics: dict[str, float], objective: Objective) -> dict[str, float]:
        """How many times as good as chance some of the metrics are."""

    def joined_folds(self, joined: Scored, parts: Sequence[Scored]) -> Scored:
        """The rows that several folds' models scored, for one evaluation."""
        return joined

    def scored_first(self, y: np.ndarray) -> np.ndarray:
        """Of a table that is scored in pieces, the rows whose scores `pooling` needs beforehand."""
        return np.zeros(len(y), bool)

    @abstractmethod
    def pooling(
        self, decision: Decision, first_scores: np.ndarray, objective: Objective
    ) -> Callable[[Scored, np.ndarray], Any]:
        """From scored rows, and a number from 0 to 1 for each, to a summary that adds up and has `scored()`."""

    # Words

    @abstractmethod
    def describe(self, counts: Sequence[int] | None = None) -> dict[str, Any]:
        """The classes as a model's metadata has them or, given their rows, as a result's `data` does."""

    @abstractmethod
    def in_words(self, counts: Sequence[str]) -> str:
        """Such as "12 positives and 80 negatives", from each class's count."""

    def flagged_in_words(self, decision: Decision) -> str:
        return "Flagged"

    def own_parameters(self, found: Mapping[str, Any]) -> dict[str, Any]:
        """Keep those parameters from an earlier study that apply to this task."""
        return dict(found)
