"""Transformers that learn features from labelled rows."""

from imbtk.components.extractors import DivergenceAutoencoder

__all__ = ["DivergenceAutoencoder"]
