"""Transformers that learn features from labelled rows."""

from imbtk.components.base import publish
from imbtk.components.extractors._autoencoder import DivergenceAutoencoder

publish("imbtk.extractors", DivergenceAutoencoder)
