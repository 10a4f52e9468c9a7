"""Transformers that learn features from labelled rows."""

from imbtk.extractors._autoencoder import DivergenceAutoencoder

__all__ = ["DivergenceAutoencoder"]
