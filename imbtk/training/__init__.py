"""From a recipe and rows to a fitted model."""
