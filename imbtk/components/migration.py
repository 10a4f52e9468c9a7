"""Models of the formats 1 and 2 held fitted components. These are rebuilt, and then describe themselves as nodes."""

import json
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from imbtk.components.base import describe
from imbtk.components.encoders import Derived, Encoding, Pairs
from imbtk.components.libraries import lightgbm_nodes
from imbtk.data.schema import Schema
from imbtk.runtime.nodes import (
    Blend,
    Chain,
    Encoded,
    Link,
    LogOdds,
    MatrixPreprocessor,
    Node,
    Select,
    Stack,
    calibrated,
    chain,
    encoder_frame,
)
from imbtk.runtime.storage import Unpacker

_CLASSES = {
    "bagging_rusboost": "ensemblers:BaggingRUSBoostClassifier",
    "rusboost": "ensemblers:HistoryRUSBoostClassifier",
    "under_bagging": "ensemblers:UnderBaggingClassifier",
    "self_paced": "ensemblers:SelfPacedClassifier",
    "single": "ensemblers:SingleClassifier",
    "tree": "learners:HistogramTreeClassifier",
    "weighted_knn": "learners:ClassWeightedKNeighborsClassifier",
    "kernel_svm": "learners:KernelSVMClassifier",
    "divergence_autoencoder": "extractors:DivergenceAutoencoder",
    "ngrams": "encoders:NgramEncoder",
    "target_rate": "encoders:TargetRateEncoder",
    "date_parts": "encoders:DatePartsEncoder",
    "recentre": "encoders:RecentringEncoder",
    "pairs": "components.encoders:Pairs",
}


@dataclass
class StoredLightGBM:
    """Predicts as the LGBMClassifier did whose booster it holds; LightGBM cannot load into that class."""

    booster_: Any
    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        second = self.booster_.predict(X, num_threads=1)
        return second if second.ndim > 1 else np.column_stack([1 - second, second])

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    to_nodes = lightgbm_nodes


class ComponentUnpacker(Unpacker):
    """What held the components together becomes a plain namespace of its fields."""

    _folder: Path
    _boosters: list[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        unpacker, boosters = super().read(folder), folder / "lightgbm.json"
        unpacker._folder, unpacker._boosters = (
            folder,
            json.loads(boosters.read_text("utf-8")) if boosters.exists() else [],
        )
        return unpacker

    def scorer(self, stored: Any, schema: Schema, probes: dict[str, Any]) -> Chain:
        return scorer_nodes(self.decode(stored["scorer"]), schema, probes)

    def build(self, stored: dict[str, Any], params: dict[str, Any], state: dict[str, Any]) -> Any:
        match stored["type"]:
            case "pipeline" | "blend" | "encoding" | "mixture" | "one_vs_rest" | "joint":
                return SimpleNamespace(**params)
            case "derived":
                return Derived(**params)
            case "lightgbm":
                import lightgbm

                if "booster" not in stored:
                    return lightgbm.LGBMClassifier(**params)
                booster = lightgbm.Booster(model_str=self._boosters[stored["booster"]])
                return StoredLightGBM(booster, self.decode(stored["classes"]))
            case "xgboost":
                import xgboost

                classifier = xgboost.XGBClassifier(**params)
                if "file" in stored:
                    classifier.load_model(self._folder / stored["file"])
                return classifier
            case name if name in _CLASSES:
                stored = {"type": "estimator", "class": f"imbtk.{_CLASSES[name]}"}
        return super().build(stored, params, state)


def scorer_nodes(scorer: Any, schema: Schema, probes: dict[str, Any]) -> Chain:
    """Of a pipeline, a blend or a mixture, each of which is known by its fields."""
    return _nodes(scorer, probes["matrix"] if "matrix" in probes else schema.typed(probes))


def _nodes(part: Any, X: Any) -> Chain:
    if hasattr(part, "ensembler"):
        stages = _stages(part.stages, X)
        return chain(stages, describe(part.ensembler, part.scale, stages(X)))
    if hasattr(part, "pipelines"):
        classes = zip(part.pipelines, part.calibrations, strict=True)
        return chain(
            Stack([calibrated(_nodes(pipeline, X), calibration) for pipeline, calibration in classes])
        )
    if hasattr(part, "branches"):
        branches = [
            chain(_stages(stages, X), Select(own))
            for stages, own in zip(part.branches, part.columns, strict=True)
        ]
        matrix = _stages(part.branches[0], X) if X.sparse else Stack(branches)
        return chain(matrix, describe(part.learner, "probabilities", matrix(X)))
    if hasattr(part, "shares"):
        return chain(Blend([_nodes(member, X) for member in part.members], part.shares, names=part.names))
    # Today a blend shares only the steps that come before the matrix.
    first = _stages(getattr(part, "stages", []), X)
    shared = Chain([step for step in first.steps if isinstance(step, Encoded)])
    members = [
        chain(*first.steps[len(shared.steps) :], _nodes(member, first(X)), LogOdds(calibration))
        for member, calibration in zip(part.members, part.calibrations, strict=True)
    ]
    return chain(shared, Blend(members, part.weights, names=part.names), Link("logistic"))


def _stages(stages: list[Any], X: Any) -> Chain:
    steps: list[Node] = []
    for stage in stages:
        if hasattr(stage, "taken"):
            block = X.block(stage.kind).only(stage.taken)
            width = np.shape(stage.encoder.transform(encoder_frame(block, stage.coded)))[1]
            step: Any = Encoding(stage.kind, stage.encoder, stage.coded).to_node(block, width)
        elif isinstance(stage, Pairs):
            step = stage.to_node(X)
        else:
            step = stage if isinstance(stage, MatrixPreprocessor) else describe(stage, "features", X)
        steps.append(step)
        X = step(X)
    return Chain(steps)
