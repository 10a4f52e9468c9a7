import subprocess
import sys

import pytest

# Autologging patches scikit-learn for good, so it gets a process of its own.
SCRIPT = """
import mlflow
from sklearn.linear_model import LogisticRegression

import imbtk

mlflow.autolog(log_models=False)
table = imbtk.demo_table(600)
quick = {"ensembler": "single", "learner": "logistic"}


def count():
    runs = mlflow.MlflowClient().search_runs(["0"])
    print(sum("mlflow.parentRunId" not in run.data.tags or "mlflow.autologging" in run.data.tags for run in runs))


imbtk.ImbalancedClassifier(n_trials=1, n_jobs=2, **quick).fit(table.drop(columns="fraud"), table["fraud"])
count()
imbtk.train(table, "fraud", trials=1, report=False, **quick)
count()
two = {"ensembler": "single", "vary": {"learner": ["logistic", "lightgbm"]}}
imbtk.compare(table, "fraud", trials=0, outer_folds=2, report=False, **two)
count()
LogisticRegression().fit([[0], [1]], [0, 1])
count()
"""


@pytest.mark.system
def test_inner_fits_make_no_runs_and_the_users_own_fits_still_do():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split() == ["0", "1", "2", "3"]
