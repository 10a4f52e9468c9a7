"""The autoencoder's training curves, wherever the model keeps them."""

import numpy as np

from imbtk.model import Blend, Model


def training_curves(model: Model) -> dict[str, list[float]]:
    """`reconstruction` and `divergence` for each step, averaged over the autoencoders; empty if none."""
    pipelines = model.scorer.members if isinstance(model.scorer, Blend) else [model.scorer]
    extractors = [
        extractor
        for pipeline in pipelines
        for extractor in (*pipeline.stages, *(getattr(pipeline.ensembler, "extractors_", None) or ()))
    ]
    means = {}
    for name in ("reconstruction", "divergence"):
        curves = [curve for e in extractors if len(curve := getattr(e, f"{name}_curve_", ()))]
        if curves:
            # Members train for different numbers of steps, and a mean over fewer of them would jump.
            steps = min(map(len, curves))
            means[name] = np.mean([curve[:steps] for curve in curves], axis=0, dtype=float).tolist()
    return means
