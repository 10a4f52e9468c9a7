"""The members of `auto`, as recipes. They are in the order of fitting: when time runs out, the last ones are left out."""

from typing import Any


def _single(learner: str, **params: Any) -> dict[str, Any]:
    pinned = {f"learner.{name}": value for name, value in params.items()}
    return {"ensembler": "imbtk:single", "learner": f"imbtk:{learner}", "pinned": pinned}


LINEAR = _single("logistic", C=0.3)
_SMOOTH = {"min_child_samples": 5, "colsample_bytree": 0.7, "reg_lambda": 1.0}
_SHALLOW = {"min_child_samples": 50, "colsample_bytree": 0.4, "reg_lambda": 20.0, "max_bin": 63}
#: Without class weights, these suit sharply divided classes. For classes that overlap, the blend has other members.
KERNELS = {
    "gaussian_svm": _single("kernel_svm", balance=0.0),
    "laplace_svm": _single("kernel_svm", balance=0.0, kernel="laplace", C=5.0),
}
#: k-NN is no member: it adds nothing measurable to these, and would put the training rows into the model.
BINARY = {
    "bagging_rusboost": {"ensembler": "imbtk:bagging_rusboost"},
    "lightgbm": _single("lightgbm"),
    "logistic": LINEAR,
    "smooth_lightgbm": _single("lightgbm", extra_trees=True, n_estimators=200, learning_rate=0.06, **_SMOOTH),
    "shallow_lightgbm": _single("lightgbm", num_leaves=8, n_estimators=200, learning_rate=0.04, **_SHALLOW),
    "extra_trees": _single("extra_trees", criterion="entropy", n_estimators=150),
    **KERNELS,
    "self_paced": {"ensembler": "imbtk:self_paced"},
    "under_bagging": {"ensembler": "imbtk:under_bagging"},
}
_SPARSE_FOREST = {"criterion": "entropy", "n_estimators": 150}
#: For an encoder's wide sparse output. Each column says little, so members must spread their attention over many, which
#: trees on balanced samples and kernels on standardised columns do not. A `slow` one gets no trials while another can.
WIDE_SPARSE = {
    "logistic": _single("logistic", C=0.2),
    "lightgbm": _single(
        "lightgbm",
        n_estimators=200,
        learning_rate=0.04,
        reg_lambda=1.0,
        min_child_samples=5,
        colsample_bytree=0.15,
    ),
    "extra_trees": _single("extra_trees", max_features="sqrt", min_samples_leaf=2, **_SPARSE_FOREST)
    | {"slow": True},
    "random_forest": _single("random_forest", max_features="log2", **_SPARSE_FOREST) | {"slow": True},
}
#: The learner of a `joint` member takes all classes at once.
_JOINT = {"joint": True}
MULTICLASS = {
    "bagging_rusboost": BINARY["bagging_rusboost"],
    "lightgbm": _single("lightgbm", min_child_samples=10, colsample_bytree=0.7, reg_lambda=1.0, num_leaves=16)
    | _JOINT,
    "extra_trees": _single("extra_trees", criterion="entropy", n_estimators=150, max_features=0.4) | _JOINT,
    "random_forest": _single("random_forest", criterion="entropy", n_estimators=100) | _JOINT,
    "logistic": LINEAR,
}
