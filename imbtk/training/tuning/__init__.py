"""The study. This is the only code that imports Optuna. The module `shared` has the study of several processes."""

from imbtk.training.tuning._trial import Trial
from imbtk.training.tuning._tune import tune
from imbtk.training.tuning._types import Budget, LeftToAnother, Observer, Tuned
