"""The built-in extractors."""

DIVERGENCE_AUTOENCODER = {
    "class": "imbtk.extractors:DivergenceAutoencoder",
    "summary": "An autoencoder whose bottleneck pushes the two classes apart.",
    "accepts": ["unscaled"],
    "requires": ["torch"],
    "extra": "torch",
    # Few values, so that trials often share a fitted extractor.
    "search_space": {
        "n_components": {"choices": [16, 64]},
        "divergence_weight": {"choices": ["auto", 0.01, 0.15]},
    },
}
PCA = {
    "class": "sklearn.decomposition:PCA",
    "nodes": "imbtk.components.libraries:pca_nodes",
    "summary": "Principal components that keep a given fraction of the variance.",
    "defaults": {"n_components": 0.95},
    "search_space": {"n_components": {"low": 0.7, "high": 0.999}},
}
