"""The study. This is the only code that imports optuna."""

from imbtk.training.tuning._shared import SharedStudy
from imbtk.training.tuning._study import Budget, Observer, Tuned, tune
from imbtk.training.tuning._trial import Trial
