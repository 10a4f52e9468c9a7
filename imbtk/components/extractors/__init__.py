"""Transformers that learn features from labelled rows."""

from imbtk.components.extractors._autoencoder import DivergenceAutoencoder
