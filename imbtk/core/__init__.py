"""Errors, the plugin contract, the registry of components and the catalogue of the built-in ones."""
