"""The study. This is the only code that imports optuna."""

from imbtk.tuning._shared import SharedStudy
from imbtk.tuning._study import Budget, Observer, Tuned, tune
from imbtk.tuning._trial import Trial
