"""The built-in encoders, extractors, splitters, learners and ensemblers, as plain scikit-learn objects."""
