"""`python -m imbtk.kernels` fills Numba's cache. Real use on a few rows gives the kernels the types of any other use."""

import gc

import numpy as np

from imbtk.components.ensemblers import HistoryRUSBoostClassifier
from imbtk.components.learners import weighted_trees

if __name__ == "__main__":
    gc.disable()  # it would take a fifth of the time
    X = np.arange(16, dtype=np.float32).reshape(8, 2)
    booster = HistoryRUSBoostClassifier(n_rounds=1, random_state=0).fit(X, X[:, 0] < 4)
    print("Boosting is compiled.", flush=True)  # `imbtk.components.compiling` waits for this
    booster.predict(X)
    booster.predict(X.repeat(100, axis=0))

    from imbtk.explain import FeatureGroups, TreesPart

    trees = TreesPart(weighted_trees(booster.trees_, booster.alphas_), FeatureGroups(np.arange(2), 2))
    trees.count(X)
    trees.effects(X)

    from imbtk import HistoryFeatures

    HistoryFeatures("x0", "x1").fit_transform(X)
